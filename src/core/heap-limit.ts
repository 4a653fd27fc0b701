import { getHeapStatistics } from 'node:v8'

const OLD_SPACE_FLAG = /--max[-_]old[-_]space[-_]size[= ](\d+)/g

/**
 * The most that long-lived objects can take. V8's own figure includes its young generation, which on Node 24 can be
 * larger than the old one, and half of a container's memory goes to what is outside the heap.
 *
 * @example
 * const mostInputBytes = heapLimitBytes() / 32
 */
export function heapLimitBytes(): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ')
  const given = Number([...flags.matchAll(OLD_SPACE_FLAG)].at(-1)?.[1]) * 2 ** 20
  return Math.min(getHeapStatistics().heap_size_limit, given || (process.constrainedMemory() || Infinity) / 2)
}
