/**
 * Who a request is from.
 *
 * - An account is its UID. When its name passes to another account, its token and its cached data are dropped.
 * - Each account has a client and a cache of its own, and never gets the manager's credentials or connections.
 * - The server decides what is allowed. Watching RBAC only tells when to ask it again.
 */
export type { Account } from './accounts/account.js'
export { type AccountOptions, Accounts } from './accounts/accounts.js'
