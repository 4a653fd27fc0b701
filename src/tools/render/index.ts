/**
 * `deputy render`: the replica of a policy that a cluster would get, and with `--diff` how the hub's replicas differ.
 * `deputy packages diff`: the same for the objects of Carvel's Apps.
 *
 * - A replica is made by the policy service's own code, so a preview and the service cannot disagree.
 * - Nothing on the hub is changed. A policy that names an account is rendered with that account's rights.
 * - Whatever depends on a Secret is masked, in errors too, unless `showSecrets` is set.
 */
export { diffApps, formatAppComparison, formatAppTally } from './apps.js'
export { isNamespaceName } from './check.js'
export { type Comparison, diffPolicies } from './diff.js'
export { formatComparison, formatReplicas, formatTally } from './format.js'
export { renderPolicies } from './render.js'
