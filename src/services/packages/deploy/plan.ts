import { listed, messageOf, PackageError, unsupported } from '../errors.js'
import type { Manifest } from '../render/manifests.js'
import { type Directives, directivesOf } from './directives.js'
import { CRD, fieldAt, groupKind, idOf, type ObjectRef, refText } from './objects.js'
import type { DeployOptions } from './options.js'
import { deadlocked, type Ordered, rankOf } from './order.js'

/** One rendered object, with its place in the cluster and in the order. */
export interface Planned extends Ordered {
  readonly id: string
  readonly ref: ObjectRef
  readonly manifest: Manifest
  readonly directives: Directives
  /** False until the cluster knows its kind. */
  readonly served: boolean
}

export interface Placement {
  readonly defaultNamespace: string
  readonly options: Pick<DeployOptions, 'intoNs' | 'mapNs' | 'allowEmpty'>
  /** Whether the object's kind is namespaced, or `undefined` if the cluster does not serve it. */
  readonly isNamespaced: (manifest: Manifest) => boolean | undefined
}

const definedKind = (crd: Manifest): string =>
  `${String(fieldAt(crd, 'spec.names.kind'))}.${String(fieldAt(crd, 'spec.group'))}`

/** Decides where each object goes and when. Throws for anything that can be seen to be wrong before writing. */
export function planDeployment(manifests: readonly Manifest[], placement: Placement): Planned[] {
  if (manifests.length === 0 && !placement.options.allowEmpty) {
    throw new PackageError(
      'the output holds no objects, which would delete everything; to allow that, add the raw option --dangerous-allow-empty-list-of-resources',
    )
  }
  const definitions = new Map(manifests.filter((crd) => groupKind(crd) === CRD).map((crd) => [definedKind(crd), crd]))
  const planned = new Map<string, Planned>()
  const problems: string[] = []
  for (const manifest of manifests) {
    try {
      const item = planOne(manifest, definitions.get(groupKind(manifest)), placement)
      const twin = planned.get(item.id)
      if (twin && JSON.stringify(twin.manifest) !== JSON.stringify(manifest)) {
        throw new PackageError('it is rendered twice, with different contents')
      }
      planned.set(item.id, item)
    } catch (error) {
      problems.push(`${manifest.kind} ${manifest.metadata.name}: ${messageOf(error)}`)
    }
  }
  if (problems.length > 0) throw new PackageError(listed(problems))
  const items = [...planned.values()]
  const stuck = [...deadlocked(items), ...deadlocked(items.map((item) => ({ ...item, ...item.directives.deleting })))]
  if (stuck.length > 0) {
    throw new PackageError(
      `the change rules form a cycle, which holds up:\n${listed(stuck.map(({ ref }) => refText(ref)))}`,
    )
  }
  return items
}

function planOne(manifest: Manifest, definition: Manifest | undefined, placement: Placement): Planned {
  const { apiVersion, kind, metadata } = manifest
  if (groupKind(manifest) === 'Config.kapp.k14s.io' || metadata.labels?.['kapp.k14s.io/config'] !== undefined) {
    throw unsupported('a kapp Config', 'remove it, and leave out of the manifests any field that others should set')
  }
  const known = placement.isNamespaced(manifest)
  const namespaced = known ?? (!definition || fieldAt(definition, 'spec.scope') !== 'Cluster')
  const ref = {
    apiVersion,
    kind,
    name: metadata.name,
    namespace: namespaced ? namespaceOf(manifest, placement) : undefined,
  }
  const directives = directivesOf(ref, metadata.annotations)
  const needs = [...directives.upserting.needs]
  // A change rule may wait for an operator that brings the kind with it.
  if (
    known === undefined &&
    !definition &&
    directives.mode === 'apply' &&
    !needs.some((need) => need.startsWith('after '))
  ) {
    throw new PackageError(`the cluster does not serve ${kind} (${apiVersion}), and the output has no CRD for it`)
  }
  const provides = [...directives.upserting.provides]
  if (ref.namespace) needs.push(`namespace ${ref.namespace}`)
  if (definition) needs.push(`kind ${groupKind(ref)}`)
  if (groupKind(ref) === 'Namespace') provides.push(`namespace ${ref.name}`)
  if (groupKind(ref) === CRD) provides.push(`kind ${definedKind(manifest)}`)
  return { id: idOf(ref), ref, manifest, directives, served: known !== undefined, rank: rankOf(ref), needs, provides }
}

function namespaceOf({ metadata }: Manifest, { defaultNamespace, options: { intoNs, mapNs } }: Placement): string {
  const namespace = intoNs || metadata.namespace || defaultNamespace
  if (mapNs.size === 0) return namespace
  const mapped = mapNs.get(namespace)
  if (!mapped) throw new PackageError(`mapNs has no entry for the namespace "${namespace}"`)
  return mapped
}
