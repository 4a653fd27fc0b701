import { type AccessPolicy, accountAccessPolicy } from '../../index.js'
import { PACKAGE_INPUTS } from './install/package-inputs.js'
import { App, Package, PackageInstall, PackageRepository } from './kinds.js'

const LOGINS = ['http', 'git', 'image', 'imgpkgBundle']
const EXTENSIONS =
  "object.metadata.?annotations.orValue({}).filter(key, key.startsWith('ext.packaging.carvel.dev/') && key.contains('-secret-name'))" +
  '.map(key, object.metadata.annotations[key])'

const INPUTS = `object.metadata.?annotations[?'${PACKAGE_INPUTS}'].orValue('').split(',').map(name, name.trim()).filter(name, name != '')`

function namedBySource(source: string): { secrets: string[]; configMaps: string[] } {
  return {
    secrets: [...LOGINS, 'inline.pathsFrom[]'].map((holder) => `${source}.${holder}.secretRef.name`),
    configMaps: [`${source}.inline.pathsFrom[].configMapRef.name`],
  }
}

function namedByApp(spec: string): { secrets: string[]; configMaps: string[] } {
  const fetched = namedBySource(`${spec}.fetch[]`)
  const step = `${spec}.template[]`
  const inputs = ['ytt.inline.pathsFrom[]', 'ytt.valuesFrom[]', 'helmTemplate.valuesFrom[]', 'cue.valuesFrom[]']
  return {
    secrets: [
      ...fetched.secrets,
      `${spec}.fetch[].helmChart.repository.secretRef.name`,
      ...inputs.map((input) => `${step}.${input}.secretRef.name`),
      ...['age', 'pgp'].map((keys) => `${step}.sops.${keys}.privateKeysSecretRef.name`),
    ],
    configMaps: [...fetched.configMaps, ...inputs.map((input) => `${step}.${input}.configMapRef.name`)],
  }
}

/** Whoever names an account, or something that the controller reads with its own rights, must be able to use it. */
export function accessPolicies(): AccessPolicy[] {
  const accounts = ['spec.serviceAccountName']
  const kubeconfig = 'spec.cluster.kubeconfigSecretRef.name'
  const app = namedByApp('spec')
  return [
    accountAccessPolicy(App, { ...app, accounts, secrets: [kubeconfig, ...app.secrets] }),
    accountAccessPolicy(PackageInstall, {
      accounts,
      secrets: [kubeconfig, 'spec.values[].secretRef.name', { expression: EXTENSIONS }, { expression: INPUTS }],
      configMaps: [{ expression: INPUTS }],
    }),
    accountAccessPolicy(PackageRepository, namedBySource('spec.fetch')),
    // Its template becomes the App of whoever installs it.
    accountAccessPolicy(Package, namedByApp('spec.template.spec')),
  ]
}
