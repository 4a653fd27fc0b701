export type { Account } from './accounts/account.js'
export { type AccountOptions, Accounts } from './accounts/accounts.js'
