import { UnknownKindError } from '../../../index.js'
import { baseOf, type History, isRenewed, isVersioned, versionOf } from '../kapp/versions.js'
import { isKappConfig, type Manifest } from '../render/manifests.js'
import { CRD, forEachObject, groupKind, groupOf, idOf, type ObjectRef, refOf } from './objects.js'
import type { Output, Plan } from './plan.js'
import type { Target } from './target.js'

export const versionKindOf = ({ apiVersion, kind }: Manifest): string => `${apiVersion} ${kind}`

/** Whether each kind that the target serves now is namespaced, by `versionKindOf`. */
export async function readScopes(target: Target, manifests: readonly Manifest[]): Promise<Map<string, boolean>> {
  const scopes = new Map<string, boolean>()
  for (const [key, manifest] of new Map(manifests.map((each) => [versionKindOf(each), each]))) {
    try {
      if (!isKappConfig(manifest)) scopes.set(key, await target.isNamespaced(manifest))
    } catch (error) {
      if (!(error instanceof UnknownKindError)) throw error
    }
  }
  return scopes
}

/** What the next version or renewal of each object depends on. `recorded` is the inventory. */
export async function readHistories(
  target: Target,
  { manifests, isServed }: Output,
  recorded: readonly ObjectRef[],
): Promise<Map<string, History>> {
  const numbers = new Map<string, number[]>()
  for (const { base, version } of recorded.flatMap((ref) => baseOf(ref) ?? [])) {
    numbers.set(idOf(base), [...(numbers.get(idOf(base)) ?? []), version])
  }
  const histories = new Map<string, History>()
  const wanted = manifests.filter((manifest) => isServed(manifest) && (isVersioned(manifest) || isRenewed(manifest)))
  await forEachObject(
    wanted.map((manifest) => ({ ref: refOf(manifest), manifest })),
    target.signal,
    async ({ ref, manifest }) => {
      const versions = isVersioned(manifest) ? (numbers.get(idOf(ref)) ?? []).sort((a, b) => b - a) : []
      let latest: History['latest']
      for (const version of versions) latest ??= await target.follow(versionOf(ref, version))
      histories.set(idOf(ref), { versions, latest, plain: isRenewed(manifest) ? await target.follow(ref) : undefined })
    },
  )
  return histories
}

/** What is recorded and no longer rendered. */
export async function staleAmong(recorded: readonly ObjectRef[], plan: Plan, target: Target): Promise<ObjectRef[]> {
  const wanted = [...plan.items.map(({ ref }) => ref), ...plan.spared]
  const ids = new Set(wanted.map(idOf))
  const spared = new Set(plan.spared.map(idOf))
  const stale = recorded.filter((ref) => !ids.has(idOf(ref)) && !spared.has(idOf(baseOf(ref)?.base ?? ref)))

  // Deleting a namespace or a CRD would take with it what is still rendered.
  const namespaces = new Set([target.account?.namespace, ...wanted.map(({ namespace }) => namespace)])
  const kinds = new Set(wanted.map(groupKind))
  const served = stale.some((ref) => groupKind(ref) === CRD)
    ? await target.discovery.resources({ signal: target.signal })
    : []
  const definitions = served
    .filter((kind) => kinds.has(groupKind(kind)))
    .map((kind) => `${kind.plural}.${groupOf(kind)}`)
  const isInUse = (ref: ObjectRef): boolean =>
    groupKind(ref) === 'Namespace' ? namespaces.has(ref.name) : groupKind(ref) === CRD && definitions.includes(ref.name)
  return stale.filter((ref) => !isInUse(ref))
}
