/**
 * Controllers. Imports point down these folders only: manager, observe, controllers, context, writes, runs, queue,
 * leadership, clusters, api.
 *
 * - A key waits in the queue at most once and never runs twice at a time.
 * - What a run reads, applies, acts as or keeps replaces what the last run held. A change to any of it queues the key,
 *   unless the change is only the run's own write, and the run had not read it before.
 * - A run acts only while this replica holds its key's shard, and not after it has ended. A single leader holds the
 *   one shard there is.
 * - One `Observer` makes all logs, metrics, spans, warnings and history of runs. None of them holds an object's values.
 * - `Cluster` holds all that belongs to an API server; the manager adds controllers, leadership and ports.
 * - An object in another cluster is never taken for one of the same name here.
 * - A run that waits, for a turn or for a server, does not keep other namespaces from a worker.
 */
export { runAlone } from './controllers/single-run.js'
export { holdersOf } from './leadership/roster.js'
export type { Activity } from './manager/activity.js'
export { DEBUG_ANNOTATION, type DebugNote } from './manager/inspection.js'
export { activityOf, createManager } from './manager/manager.js'
export { causeText } from './runs/causes.js'
export { targetText } from './observe/holds.js'
export { writeText } from './observe/outcome.js'
export type * from './api/index.js'
