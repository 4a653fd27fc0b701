import { App, Package, PackageInstall, PackageMetadata, PackageRepository } from './kinds.js'

// The name of a custom resource can hold neither "+" nor capitals, though a version can.
const nameRule = {
  rule: "self.metadata.name == self.spec.refName + '.' + self.spec.version.replace('+', '-').lowerAscii()",
  message: 'the name of a Package must be <spec.refName>.<spec.version>, in lower case and with "-" for "+"',
}

const packageCrd = {
  ...Package.crd,
  spec: {
    ...Package.crd.spec,
    versions: Package.crd.spec.versions.map((version) => ({
      ...version,
      schema: { openAPIV3Schema: { ...version.schema?.openAPIV3Schema, 'x-kubernetes-validations': [nameRule] } },
    })),
  },
}

export const crds = [App.crd, packageCrd, PackageMetadata.crd, PackageInstall.crd, PackageRepository.crd]
