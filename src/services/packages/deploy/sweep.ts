import { hasCode, type KubeObject, UnknownKindError } from '../../../index.js'
import type { RecordSpec } from '../kapp/record.js'
import { SearchBudget } from '../search-budget.js'
import { passesOver, servedKinds } from './absence.js'
import { forEachObject, groupKind, groupOf, type ObjectRef, refOf } from './objects.js'
import type { AppLabel } from './ownership.js'
import type { Place, Target } from './target.js'

// Finds objects by an App's label, for what its inventory cannot know: what kapp deployed, what controllers made, and
// what a former leader wrote after it was pruned.

/** A place, and the namespaces to try one by one if it is the whole cluster and that is forbidden. */
export type Search = Place & { readonly fallback?: readonly string[] }

export const placeId = (place: Place): string => `${groupKind(place)} ${place.namespace ?? ''}`

export function placeOf({ apiVersion, kind, namespace }: Place): Place {
  return { apiVersion, kind, namespace }
}

/** Where a record says that objects may be. Early releases of kapp noted no kinds, and then it may be any. */
export async function searchesFor(
  target: Target,
  { labelKey, labelValue, usedGKs, lastChange }: RecordSpec,
  { everywhere, namespaces }: { readonly everywhere: boolean; readonly namespaces: readonly string[] },
): Promise<Search[]> {
  const fallback = [...new Set([...namespaces, ...(lastChange?.namespaces ?? [])])].filter((name) =>
    /^[a-z0-9-]+$/.test(name),
  )
  const budget = new SearchBudget(`${labelKey}=${labelValue}`)
  // Only the record knows of what kapp deployed, so no kind of it may be passed over.
  const expected = (everywhere ? (usedGKs ?? []) : []).flatMap(({ Group, Kind }) =>
    [fallback[0], undefined].map((namespace) => ({
      apiVersion: Group ? `${Group}/v1` : 'v1',
      kind: Kind,
      namespace,
      name: 'any',
    })),
  )
  budget.countLists(expected.length)
  const served = (await servedKinds(target, expected)).filter(
    (kind) =>
      kind.verbs.includes('list') &&
      kind.verbs.includes('delete') &&
      (usedGKs?.some(({ Group, Kind }) => Kind === kind.kind && Group === groupOf(kind)) ?? kind.kind !== 'Event'),
  )
  budget.countLists(everywhere ? 0 : served.length * fallback.length)
  // The preferred version of a kind comes first.
  return [...new Map(served.toReversed().map((kind) => [groupKind(kind), kind])).values()].flatMap(
    ({ apiVersion, kind, namespaced }) => {
      if (!namespaced) return [{ apiVersion, kind }]
      return everywhere
        ? [{ apiVersion, kind, fallback }]
        : fallback.map((namespace) => ({ apiVersion, kind, namespace }))
    },
  )
}

/** What may not be listed counts as empty. Any other failure is returned, beside what was found. Past a limit it throws. */
export async function sweep(
  target: Target,
  searches: readonly Search[],
  { key, value }: AppLabel,
  wanted: (object: KubeObject) => boolean,
): Promise<{ found: ObjectRef[]; failure: unknown }> {
  const found: ObjectRef[] = []
  const budget = new SearchBudget(`${key}=${value}`)
  function visit(object: KubeObject): void {
    const isWanted = wanted(object)
    budget.countObject(object, isWanted)
    if (isWanted) found.push(refOf(object))
  }
  async function search(place: Search): Promise<void> {
    budget.countLists(1)
    try {
      await target.scan(place, { [key]: value }, visit)
    } catch (error) {
      if (error instanceof UnknownKindError || hasCode(error, 404, 405)) return
      if (passesOver(target, place.apiVersion, error)) return
      if (!hasCode(error, 403)) throw error
      for (const namespace of place.fallback ?? []) await search({ ...placeOf(place), namespace })
    }
  }
  const named = searches.map((place) => ({ place, ref: { ...placeOf(place), name: '*' } }))
  const failure = await forEachObject(named, target.signal, ({ place }) => search(place)).catch(
    (error: unknown) => error,
  )
  target.signal.throwIfAborted()
  budget.check()
  return { found, failure }
}
