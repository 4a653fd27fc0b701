export { crds } from './crds.js'
export { PackageInstall } from './kinds.js'
export { GLOBAL_NAMESPACE, addPackages } from './service.js'
export { createAddressCheck } from './source/addresses.js'
