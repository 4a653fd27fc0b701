/**
 * `deputy packages`: kapp-controller's Apps, installs and repositories.
 *
 * - An App touches its target only as its own account or kubeconfig, never as the controller. The controller reads the
 *   App's Secrets and ConfigMaps, from the App's namespace alone.
 * - A repository acts as the controller, so its contents can only become Packages and PackageMetadata beside it.
 * - Fetching (`source/`) and templating (`render/`) write nothing to the target, so a failure there changes nothing.
 * - An object is in the inventory before it is applied, and stays there until it has gone.
 * - Every connection that a tenant can cause passes the address rule, and every input has a limit in `limits.ts`.
 *   The manager's ledger and lane bound all syncs together.
 * - `kapp/` decides what kapp's rules and annotations mean, and `deploy/` carries that out through the library's `apply`.
 * - A tenant's error may quote their values, so it goes to the status and never to the log. `secrets/` takes the values
 *   of Secrets out of all that a reconcile says.
 * - No reconcile waits for readiness. What is kept between reconciles is a `Phase`, and losing it costs one sync.
 */
export { crds } from './crds.js'
export { Package, PackageInstall, PackageRepository } from './kinds.js'
export { type Action, type AppPreview, previewApps, type PreviewOptions } from './preview/index.js'
export { GLOBAL_NAMESPACE, addPackages, type PackagesOptions } from './service.js'
export { createAddressCheck } from './source/addresses.js'
