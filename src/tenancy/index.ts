/**
 * What tenants share in one process: memory and turns. A tenant is a namespace, and `''` is the program itself.
 *
 * - There is one `Ledger`, for informers, reads, accounts and the state of keys. What does not fit is refused, says so,
 *   and is never taken for absent.
 * - A charge is a hold. It ends when its last holder lets go, and whoever was refused wakes when there is room.
 * - Workers and the `Lane` for heavy work are shared by time, in one `FairOrder`.
 */
export { FairOrder, type Place, type Priority } from './fair-order.js'
export { Footprint } from './footprint.js'
export { heapLimitBytes } from '../core/heap-limit.js'
export { Lane, type Ticket } from './lane.js'
export { type Evictable, Ledger, Reservation } from './ledger.js'
