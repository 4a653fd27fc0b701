import { median } from '../../bench/harness/statistics.js'
import type { Reading } from './fleet/replica.js'

const MIB = 2 ** 20

/** Fewer readings cannot tell a trend from warming up. */
export const LEAST_READINGS = 9

interface Measure {
  readonly name: string
  readonly read: (reading: Reading) => number
  /** How much it may rise from the middle third of a run to the last. */
  readonly allowance: number
  /** Default: the median. */
  readonly summarise?: (values: readonly number[]) => number
}

export const MEASURES: readonly Measure[] = [
  { name: 'heap (MiB)', read: ({ heapBytes }) => heapBytes / MIB, allowance: 1 },
  { name: 'without code', read: ({ heapBytes, codeBytes }) => (heapBytes - codeBytes) / MIB, allowance: 0.75 },
  { name: 'buffers (MiB)', read: ({ externalBytes }) => externalBytes / MIB, allowance: 0.5 },
  { name: 'sockets', read: ({ sockets }) => sockets, allowance: 1 },
  // One watch may still stand in for a tenant's names, so the count moves between a few levels.
  { name: 'most watches', read: ({ watches }) => watches, allowance: 2, summarise: (values) => Math.max(...values) },
  { name: 'timers', read: ({ timers }) => timers, allowance: 10 },
]

export interface Trend {
  readonly name: string
  /** The figures of the run's first, middle and last third. */
  readonly thirds: readonly number[]
  readonly isFlat: boolean
}

/** The first third is shown but not judged: code is still being loaded and compiled then. */
export function trends(readings: readonly Reading[]): Trend[] {
  const cut = (third: number): number => Math.round((readings.length * third) / 3)
  return MEASURES.map(({ name, read, allowance, summarise = median }) => {
    const thirds = [0, 1, 2].map((third) => summarise(readings.slice(cut(third), cut(third + 1)).map(read)))
    const [, middle = NaN, last = NaN] = thirds
    return { name, thirds, isFlat: last - middle <= allowance }
  })
}
