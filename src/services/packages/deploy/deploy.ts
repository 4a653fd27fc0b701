import { UnknownKindError } from '../../../index.js'
import type { Manifest } from '../render/manifests.js'
import { CRD, groupKind, groupOf, idOf, type ObjectRef } from './objects.js'
import { type Planned, planDeployment } from './plan.js'
import { type Removal, removeObjects } from './removal.js'
import type { DeployOptions } from './options.js'
import type { Target } from './target.js'

/** Plans against the kinds that the target serves now. */
export async function planFor(
  target: Target,
  manifests: readonly Manifest[],
  defaultNamespace: string,
  options: DeployOptions,
): Promise<Planned[]> {
  const keyOf = ({ apiVersion, kind }: Manifest): string => `${apiVersion} ${kind}`
  const scopes = new Map<string, boolean>()
  for (const [key, manifest] of new Map(manifests.map((each) => [keyOf(each), each]))) {
    try {
      scopes.set(key, await target.isNamespaced(manifest))
    } catch (error) {
      if (!(error instanceof UnknownKindError)) throw error
    }
  }
  return planDeployment(manifests, { defaultNamespace, options, isNamespaced: (each) => scopes.get(keyOf(each)) })
}

/** Removes what is recorded and no longer rendered. Resolves to a line for each object that is awaited. */
export async function prune(plan: readonly Planned[], removal: Removal): Promise<string[]> {
  const { ledger, target } = removal
  const rendered = new Set(plan.map(({ id }) => id))
  const stale = (await ledger.read()).filter((ref) => !rendered.has(idOf(ref)))

  // Deleting a namespace or a CRD would take with it what is still rendered.
  const namespaces = new Set([target.account?.namespace, ...plan.map(({ ref }) => ref.namespace)])
  const kinds = new Set(plan.map(({ ref }) => groupKind(ref)))
  const served = stale.some((ref) => groupKind(ref) === CRD)
    ? await target.discovery.resources({ signal: target.signal })
    : []
  const definitions = served
    .filter((kind) => kinds.has(groupKind(kind)))
    .map((kind) => `${kind.plural}.${groupOf(kind)}`)
  const isInUse = (ref: ObjectRef): boolean =>
    groupKind(ref) === 'Namespace' ? namespaces.has(ref.name) : groupKind(ref) === CRD && definitions.includes(ref.name)

  await ledger.drop(plan.filter(({ directives }) => directives.mode !== 'apply').map(({ ref }) => ref))
  return removeObjects(
    stale.filter((ref) => !isInUse(ref)),
    removal,
  )
}
