/**
 * The checker: runs a controller's steps under each single fault, and compares the outcome with runs that have none.
 *
 * - A schedule has one fault, a namespace of its own and a new manager.
 * - A crashed manager is frozen and not aborted, so none of its `catch` or `finally` blocks runs before the verdict.
 * - Waiting is for idleness. Timers that would take long are skipped to, on the manager's clock.
 * - A difference counts only if every fault-free run disagrees with it. What cannot be judged is reported as left out.
 * - `schedules.ts` and `compare/` are pure; `run/` does the I/O.
 */
export { checkController } from './check.js'
export type { CheckFailure, CheckOptions, CheckProgress, CheckReport } from './types.js'
