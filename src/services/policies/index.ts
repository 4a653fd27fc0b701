export {
  IV_ANNOTATION,
  ManagedCluster,
  PLACEMENT_LABEL,
  PlacementDecision,
  Policy,
  PolicySet,
  type Strings,
  TEMPLATE_ERROR_ANNOTATION,
  compareText,
  keyOf,
  replicaName,
} from './api.js'
export { isRecord as isMap } from '../../core/json.js'
export { crds } from './crds.js'
export { canonicalSpec } from './dependencies.js'
export { KEY_SECRET, decodeKey } from './encryption.js'
export { decidePlacement } from './placement/decide.js'
export { PlacementReader, plainKinds, unlessUnknown } from './placement/read.js'
export { type RenderResult, accountOf, compileAll, renderReplica } from './render.js'
export type { Root } from './replica.js'
export { DAY_MS, DEFAULT_CONCURRENCY, DEFAULT_ROTATION_DAYS, MANAGER_SETTINGS, addPolicies } from './service.js'
export { type Compiler, createCompiler } from './templates/definition.js'
export { OPEN } from './templates/layout.js'
export type { Source } from './templates/lookups.js'
export { policyProblem } from './validation.js'
export { addPolicyWebhooks } from './webhooks.js'
