import type { KubeObject } from '../../../index.js'
import { PackageError } from '../errors.js'
import type { Package, PackageInstall } from '../kinds.js'
import { admitted, compareVersions, KAPP_CONTROLLER_VERSION, parseConstraints, parseVersion } from '../versions.js'

const PREFIX = 'packaging.carvel.dev/'
const EXCLUDE_GLOBAL = 'kapp-controller.carvel.dev/exclude-global-packages'
const DOWNGRADABLE = `${PREFIX}downgradable`

const versionOf = ({ spec }: Package): string => spec?.version ?? ''

/** Local Packages hide global ones of the same version. */
export function mergePackages(local: readonly Package[], global: readonly Package[]): Package[] {
  return [...new Map([...global, ...local].map((item) => [versionOf(item), item])).values()]
}

interface PackageReads {
  list(namespace: string, refName: string): Promise<Package[]>
  /** The install's Namespace. */
  home(): Promise<KubeObject | undefined>
}

/** The versions of an install's package in its own namespace and, unless that opts out, in the global one. */
export async function visiblePackages(
  { metadata, spec }: PackageInstall,
  globalNamespace: string | undefined,
  reads: PackageReads,
): Promise<Package[]> {
  const refName = spec.packageRef?.refName ?? ''
  const local = await reads.list(metadata.namespace, refName)
  const global = globalNamespace ? await reads.list(globalNamespace, refName) : []
  if (global.length === 0) return local
  return EXCLUDE_GLOBAL in ((await reads.home())?.metadata.annotations ?? {}) ? local : mergePackages(local, global)
}

/** The highest version that the install admits and that admits the cluster. */
export async function selectPackage(
  install: PackageInstall,
  packages: readonly Package[],
  kubernetesVersion: () => Promise<string>,
): Promise<Package> {
  const { refName, versionSelection } = install.spec.packageRef ?? {}
  if (!refName || !versionSelection) {
    throw new PackageError('spec.packageRef needs a refName and a versionSelection, such as {constraints: "1.2.x"}')
  }
  const excluded: string[] = []
  for (const candidate of admitted(packages, versionOf, versionSelection)) {
    const objection = await objectionOf(candidate, install, kubernetesVersion)
    if (!objection) return refuseDowngrade(install, candidate)
    excluded.push(`${candidate.spec.version} ${objection}`)
  }
  if (packages.length === 0)
    throw new PackageError(`there is no Package ${refName} in this namespace or the global one`)
  if (excluded.length > 0)
    throw new PackageError(`no version of ${refName} fits this cluster: ${excluded.slice(0, 5).join('; ')}`)
  const all = admitted(packages, versionOf, { prereleases: {} }).map(versionOf)
  const wouldFit = admitted(packages, versionOf, { ...versionSelection, prereleases: {} }).length > 0
  throw new PackageError(
    `no version of ${refName} satisfies "${versionSelection.constraints ?? ''}"; there are ${all.slice(0, 10).join(', ')}` +
      (wouldFit ? '; set versionSelection.prereleases to admit prereleases' : ''),
  )
}

async function objectionOf(
  { spec }: Package,
  { metadata: { annotations = {} } }: PackageInstall,
  kubernetesVersion: () => Promise<string>,
): Promise<string | undefined> {
  const limits = [
    ['kubernetes', spec.kubernetesVersionSelection?.constraints, kubernetesVersion],
    ['kapp-controller', spec.kappControllerVersionSelection?.constraints, async () => KAPP_CONTROLLER_VERSION],
  ] as const
  for (const [what, constraints, readVersion] of limits) {
    if (!constraints || `${PREFIX}ignore-${what}-version-selection` in annotations) continue
    // Vendors' suffixes, as in 1.30.2-gke.100, do not make a prerelease.
    const actual = (await readVersion()).replace(/[-+].*/, '')
    const version = parseVersion(actual)
    if (!version || !parseConstraints(constraints)(version)) return `needs ${what} "${constraints}", not ${actual}`
  }
  return undefined
}

function refuseDowngrade({ metadata, status }: PackageInstall, chosen: Package): Package {
  const [next, last] = [parseVersion(chosen.spec.version), parseVersion(status?.lastAttemptedVersion ?? '')]
  if (next && last && compareVersions(next, last) < 0 && !(DOWNGRADABLE in (metadata.annotations ?? {}))) {
    throw new PackageError(
      `going from ${status?.lastAttemptedVersion} to ${chosen.spec.version} is a downgrade; to allow it, add the annotation ${DOWNGRADABLE}`,
    )
  }
  return chosen
}
