import { getOrInsert, UnknownKindError } from '../../../index.js'
import { baseOf, type History, isRenewed, isVersioned, versionOf } from '../kapp/versions.js'
import { isKappConfig, type Manifest } from '../render/manifests.js'
import { createFinder } from './absence.js'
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
  const bases = new Map<string, ObjectRef>()
  for (const { base, version } of recorded.flatMap((ref) => baseOf(ref) ?? [])) {
    getOrInsert(numbers, idOf(base), (): number[] => []).push(version)
    bases.set(idOf(base), base)
  }
  const find = createFinder(target)
  const histories = new Map<string, History>()
  const wanted = manifests.filter((manifest) => isVersioned(manifest) || isRenewed(manifest))
  await forEachObject(
    wanted.map((manifest) => ({ ref: refOf(manifest), manifest })),
    target.signal,
    async ({ ref, manifest }) => {
      const versions = isVersioned(manifest) ? (numbers.get(idOf(ref)) ?? []).sort((a, b) => b - a) : []
      let latest: History['latest']
      for (const version of versions) {
        if (isServed(manifest)) latest ??= await target.follow(versionOf(ref, version))
        // Starting anew would overwrite an earlier version, and prune the later ones.
        latest ??= await find(versionOf(bases.get(idOf(ref)) ?? ref, version))
      }
      const plain = isRenewed(manifest) && isServed(manifest) ? await target.follow(ref) : undefined
      histories.set(idOf(ref), { versions, latest, plain })
    },
  )
  return histories
}

/** What is recorded and no longer rendered. */
export async function staleAmong(recorded: readonly ObjectRef[], plan: Plan, target: Target): Promise<ObjectRef[]> {
  const wanted = [...plan.items.map(({ ref }) => ref), ...plan.spared]
  // The plan takes a kind that discovery lacks for a namespaced one, which it may not be.
  const idsOf = (refs: readonly ObjectRef[]): Set<string> =>
    new Set(refs.flatMap((ref) => [idOf(ref), idOf({ ...ref, namespace: undefined })]))
  const ids = idsOf(wanted)
  const spared = idsOf([
    ...plan.spared,
    ...plan.items.flatMap(({ ref, served }) => (!served && baseOf(ref)?.base) || []),
  ])
  const stale = recorded.filter((ref) => !ids.has(idOf(ref)) && !spared.has(idOf(baseOf(ref)?.base ?? ref)))

  // A namespace or a CRD stays the App's while something that is rendered needs it.
  const namespaces = new Set([target.account?.namespace, ...wanted.map(({ namespace }) => namespace)])
  const definitions = new Set<string>()
  const kinds = stale.some((ref) => groupKind(ref) === CRD) ? new Map(wanted.map((ref) => [groupKind(ref), ref])) : []
  for (const [, ref] of kinds) {
    const plural = await target.pluralOf(ref).catch((error: unknown) => {
      if (!(error instanceof UnknownKindError)) throw error
      return '*'
    })
    definitions.add(`${plural}.${groupOf(ref)}`)
  }
  const isInUse = (ref: ObjectRef): boolean =>
    groupKind(ref) === 'Namespace'
      ? namespaces.has(ref.name)
      : groupKind(ref) === CRD && (definitions.has(ref.name) || definitions.has(ref.name.replace(/^[^.]*/, '*')))
  return stale.filter((ref) => !isInUse(ref))
}
