import { isRecord, stringifyExactly, valueAt, type Edit, withValuesAt } from '../../../index.js'
import { groupKind } from '../deploy/objects.js'
import { PackageError } from '../errors.js'
import { asKbldWrites } from '../render/kbld/search.js'
import type { Manifest } from '../render/manifests.js'
import { parseShortText } from '../render/yaml.js'
import type { KappConfig } from './config.js'
import type { Matcher } from './matchers.js'
import { dotted, type Path, placesOf } from './paths.js'

/** A versioned object as it was rendered, and the name of the version that is deployed. */
export interface Renamed {
  readonly manifest: Manifest
  readonly name: string
}

/** One place where an object names another. */
interface Reference {
  readonly path: Path
  readonly nameKey: string
  readonly to: Matcher
  /** Set where only an object in the referrer's own namespace can be meant. */
  readonly isLocal?: boolean
}

const EXPLICIT = /^kapp\.k14s\.io\/versioned-explicit-ref($|\.)/

function builtIn(kind: string, paths: readonly string[], nameKey = 'name'): Reference[] {
  const to: Matcher = (manifest) => groupKind(manifest) === kind
  return paths.map((path) => ({ path: dotted(path), nameKey, to, isLocal: true }))
}

function inPodSpec(spec: string): Reference[] {
  const inContainers = (...paths: string[]): string[] =>
    ['containers', 'initContainers'].flatMap((list) => paths.map((path) => `${spec}.${list}.*.${path}`))
  return [
    ...builtIn('ConfigMap', inContainers('env.*.valueFrom.configMapKeyRef', 'envFrom.*.configMapRef')),
    ...builtIn('ConfigMap', [`${spec}.volumes.*.configMap`, `${spec}.volumes.*.projected.sources.*.configMap`]),
    ...builtIn('Secret', inContainers('env.*.valueFrom.secretKeyRef', 'envFrom.*.secretRef')),
    ...builtIn('Secret', [`${spec}.imagePullSecrets.*`, `${spec}.volumes.*.projected.sources.*.secret`]),
    ...builtIn('Secret', [`${spec}.volumes.*.secret`], 'secretName'),
  ]
}

function inSources(lists: readonly string[], logins: readonly string[]): Reference[] {
  return [
    ...builtIn(
      'ConfigMap',
      lists.map((list) => `${list}.*.configMapRef`),
    ),
    ...builtIn('Secret', [...lists.map((list) => `${list}.*.secretRef`), ...logins]),
  ]
}

const loginsOf = (entry: string): string[] =>
  ['image', 'imgpkgBundle', 'http', 'git', 'helmChart.repository'].map((source) => `${entry}.${source}.secretRef`)
const KUBECONFIG = 'spec.cluster.kubeconfigSecretRef'
const IN_POD_TEMPLATE = inPodSpec('spec.template.spec')
const VALUE_LISTS = ['ytt.inline.pathsFrom', 'ytt.valuesFrom', 'helmTemplate.valuesFrom', 'cue.valuesFrom']

const BUILT_IN = new Map<string, readonly Reference[]>([
  ...['Deployment.apps', 'ReplicaSet.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Job.batch'].map(
    (kind) => [kind, IN_POD_TEMPLATE] as const,
  ),
  ['CronJob.batch', inPodSpec('spec.jobTemplate.spec.template.spec')],
  ['Pod', inPodSpec('spec')],
  ['ServiceAccount', builtIn('Secret', ['imagePullSecrets.*', 'secrets.*'])],
  [
    'App.kappctrl.k14s.io',
    inSources(
      ['spec.fetch.*.inline.pathsFrom', ...VALUE_LISTS.map((list) => `spec.template.*.${list}`)],
      [
        KUBECONFIG,
        ...loginsOf('spec.fetch.*'),
        ...['age', 'pgp'].map((keys) => `spec.template.*.sops.${keys}.privateKeysSecretRef`),
      ],
    ),
  ],
  ['PackageInstall.packaging.carvel.dev', builtIn('Secret', ['spec.values.*.secretRef', KUBECONFIG])],
  ['PackageRepository.packaging.carvel.dev', inSources(['spec.fetch.inline.pathsFrom'], loginsOf('spec.fetch'))],
])

function referencesIn(manifest: Manifest, { templateRules }: KappConfig): Reference[] {
  const configured = templateRules.flatMap(({ resourceMatchers: to, affectedResources }) =>
    (affectedResources?.objectReferences ?? [])
      .filter(({ resourceMatchers }) => resourceMatchers(manifest))
      .map(({ path, nameKey }) => ({ path, nameKey: nameKey || 'name', to })),
  )
  return [...(BUILT_IN.get(groupKind(manifest)) ?? []), ...configured]
}

export const placedName = (namespace: unknown, name: string): string => stringifyExactly([namespace, name])

/** Makes a manifest name the deployed versions. `renamed` has them by their rendered names, and by `placedName`. */
export function withVersionedNames(
  manifest: Manifest,
  renamed: ReadonlyMap<string, readonly Renamed[]>,
  config: KappConfig,
): Manifest {
  function nameFor(given: unknown, { nameKey, to, isLocal }: Omit<Reference, 'path'>): string | undefined {
    const name = valueAt(given, [nameKey])
    if (!isRecord(given) || typeof name !== 'string') return undefined
    const fits = ({ manifest: other }: Renamed): boolean =>
      to(other) &&
      (given.kind || other.kind) === other.kind &&
      (given.apiVersion || other.apiVersion) === other.apiVersion
    const nearest = renamed.get(placedName(given.namespace || manifest.metadata.namespace, name))?.find(fits)
    return (nearest ?? (isLocal || given.namespace ? undefined : renamed.get(name)?.find(fits)))?.name
  }

  const edits: Edit[] = []
  for (const reference of referencesIn(manifest, config)) {
    for (const steps of placesOf(reference.path, manifest)) {
      const name = nameFor(valueAt(manifest, steps), reference)
      if (name) edits.push([[...steps, reference.nameKey], name])
    }
  }
  for (const [key, text] of Object.entries(manifest.metadata.annotations ?? {})) {
    if (!EXPLICIT.test(key)) continue
    const given = parseShortText(text)
    if (!isRecord(given) || !given.apiVersion || !given.kind || !given.name) {
      throw new PackageError(`the annotation ${key} needs apiVersion, kind and name`)
    }
    const name = nameFor(given, { nameKey: 'name', to: () => true })
    if (name) edits.push([['metadata', 'annotations', key], asKbldWrites({ ...given, name })])
  }
  return withValuesAt(manifest, edits)
}
