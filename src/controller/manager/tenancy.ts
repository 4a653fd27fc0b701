import { systemClock } from '../../core/clock.js'
import { ConfigError } from '../../core/errors.js'
import { checkByteLimit } from '../../core/memory.js'
import { Lane, Ledger, heapLimitBytes } from '../../tenancy/index.js'
import type { ManagerOptions } from '../api/index.js'

/** The rest of the heap is for the program itself, for the runs in progress and for garbage. */
const LEDGER_SHARE = 1 / 2
const HEAP_PER_HEAVY_RUN = 2 ** 30

export function tenancyOf({ memory = {}, maxCachedBytes, clock = systemClock }: ManagerOptions): {
  ledger: Ledger
  lane: Lane
} {
  const heap = heapLimitBytes()
  const { bytes = heap * LEDGER_SHARE, heavyRuns = Math.max(Math.floor(heap / HEAP_PER_HEAVY_RUN), 1) } = memory
  if (!Number.isInteger(heavyRuns) || heavyRuns < 1)
    throw new ConfigError('memory.heavyRuns must be a whole number from 1')
  const limits = {
    bytes: checkByteLimit('memory.bytes', bytes),
    readBytes: checkByteLimit('maxCachedBytes', maxCachedBytes),
  }
  return { ledger: new Ledger(limits), lane: new Lane(clock, heavyRuns) }
}
