/**
 * `deputy secrets`: secretgen-controller's templates, exports, imports, placeholders and generators.
 *
 * - A Secret is written only if its object controls it, or if it is a placeholder, and only if it would change.
 * - Whatever fails leaves the last good Secret. Nothing is withdrawn until the API server itself has confirmed why.
 * - Secrets are read by name. Of all the others, only one flag is kept: whether each is a placeholder.
 * - No error quotes a value, so every error may go to a status, an Event and the log.
 */
export { accessPolicies } from './access.js'
export * from './kinds.js'
export { MANAGER_NAME, addSecrets } from './service.js'
