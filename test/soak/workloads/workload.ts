import { isDeepStrictEqual } from 'node:util'
import type { Admin } from '../admin.js'
import type { Journal } from '../journal.js'
import type { Random } from '../random.js'
import type { TenantAccount } from '../tenant-account.js'

export interface WorkloadContext {
  readonly admin: Admin
  readonly journal: Journal
  readonly random: Random
}

/** Writes what one service acts on, and keeps a model of it. A model never uses the service's code. */
export interface Workload {
  /** The pause between two steps of churn. */
  readonly pauseMs: number
  /** The accounts that the service acts as. */
  readonly accounts: readonly TenantAccount[]
  setUp(): Promise<void>
  /** Makes one random change. */
  step(): Promise<void>
  /** Changes every input once, which shows up a watch that has silently died. */
  touch(): Promise<void>
  /** Brings the objects to one fixed number and shape, so that measurements can be compared. */
  standardise(): Promise<void>
  /** How the server differs from the model now. */
  differences(): Promise<string[]>
  /** Deletes everything that the service acts on. */
  tearDown(): Promise<void>
}

export type Picture = ReadonlyMap<string, unknown>

/** One line for each thing that is missing, stale or orphaned. */
export function compare(what: string, expected: Picture, found: Picture): string[] {
  const lines: string[] = []
  for (const [key, value] of expected) {
    if (!found.has(key)) lines.push(`missing ${what} ${key}`)
    else if (!isDeepStrictEqual(found.get(key), value))
      lines.push(`stale ${what} ${key}: expected ${JSON.stringify(value)}, found ${JSON.stringify(found.get(key))}`)
  }
  for (const key of found.keys()) if (!expected.has(key)) lines.push(`orphaned ${what} ${key}`)
  return lines
}
