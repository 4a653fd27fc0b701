/**
 * `deputy policies`: copies root policies to their clusters, sums up what the clusters report, and runs automations.
 *
 * - A replica is a function of its root, its cluster and what its templates read. It is written only when it would
 *   change, and a change of status never renders it.
 * - Templates read as the policy's account, or as the service within the policy's namespace. Nothing read as one
 *   identity is shown to another.
 * - What is computed from `fromSecret`, `copySecretData`, `protect` or a `lookup` of Secrets is encrypted with the
 *   cluster's key, or its definition fails. It never appears in an error.
 * - A definition that fails is marked, and affects no other. A passing fault leaves a replica as it is.
 * - Only the service's own replicas are overwritten or deleted. A withdrawal for a reason of placement waits until that
 *   reason has lasted, and the server has confirmed it.
 * - Only a digest of each replica is cached. Anything more is read when it is needed.
 * - An object past a limit is refused, and never taken for absent. The replicas that depend on it stay as they are.
 * - Each trigger of an automation makes exactly one AnsibleJob, wherever the process stops.
 */
export {
  IV_ANNOTATION,
  ManagedCluster,
  PLACEMENT_LABEL,
  PlacementDecision,
  Policy,
  type PolicyKey,
  PolicySet,
  ROOT_LABEL,
  type Strings,
  TEMPLATE_ERROR_ANNOTATION,
  compareText,
  keyOf,
  replicaName,
  rootOf,
} from './api.js'
export { crds } from './crds.js'
export { canonicalSpec } from './dependencies.js'
export { CIPHERTEXT, KEY_SECRET, decodeKey } from './encryption.js'
export { type Target, decidePlacement } from './placement/decide.js'
export { NOT_A_REPLICA, NOT_MARKED, isMarked, isOwnReplica, wasRoot, writtenByPropagator } from './ownership.js'
export { PlacementReader, plainKinds } from './placement/read.js'
export { type RenderResult, templateAccountOf, renderReplica } from './render.js'
export type { Root } from './replica.js'
export { unlessUninstalled } from './served.js'
export {
  DAY_MS,
  DEFAULT_CONCURRENCY,
  DEFAULT_ROTATION_DAYS,
  DEFAULT_WITHDRAWAL_DELAY_MS,
  MANAGER_SETTINGS,
  addPolicies,
} from './service.js'
export { type Compiler, createCompiler } from './templates/compiler.js'
export type { Dialect } from './templates/definition.js'
export { OPEN } from './templates/layout.js'
export type { Source } from './templates/lookups.js'
export { policyProblem } from './validation.js'
export { addPolicyWebhooks } from './webhooks.js'
