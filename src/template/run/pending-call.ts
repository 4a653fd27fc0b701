import type { Callable, Missing, Value } from '../values/value.js'

/** A call whose arguments are being evaluated. */
export interface PendingCall {
  readonly name: string
  readonly callable: Callable
  readonly args: Value[]
  /** The arguments that are missing values, by position. A method's receiver is at -1. */
  missing?: Map<number, Missing> | undefined
  /** Whether what was computed before this call, and waits for its result, is sensitive. */
  readonly followsSensitive?: boolean
}
