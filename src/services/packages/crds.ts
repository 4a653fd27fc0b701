import { App, Package, PackageInstall, PackageMetadata, PackageRepository } from './kinds.js'

export const crds = [App.crd, Package.crd, PackageMetadata.crd, PackageInstall.crd, PackageRepository.crd]
