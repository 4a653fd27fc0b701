import { type Kind, type KubeObject, type Manager, type Proof, toError, UnknownKindError } from '../../../index.js'
import { presenceOf } from '../served.js'
import type { PlacementKinds } from './read.js'

type Stamp = (object: KubeObject) => string

const existence: Stamp = ({ metadata }) => metadata.uid
const spec: Stamp = ({ metadata }) => `${metadata.uid} ${metadata.generation}`
const content: Stamp = ({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`

/**
 * Whether the cache has all that the server now holds about placement in a namespace. A watch can stall, and then
 * the cache goes on showing a Placement as deleted long after it has come back.
 */
export async function cacheIsCurrent(
  { client, cache }: Manager,
  kinds: PlacementKinds,
  namespace: string,
  signal: AbortSignal,
): Promise<Proof> {
  async function compare(cached: Kind<KubeObject>, stamp: Stamp): Promise<Proof> {
    const kind = { apiVersion: cached.apiVersion, kind: cached.kind }
    const live: string[] = []
    try {
      for await (const { items } of client.pages(kind, { namespace, metadataOnly: true, signal }))
        live.push(...items.map(stamp))
    } catch (error) {
      if (!(error instanceof UnknownKindError)) throw error
      return (await presenceOf(client, kind, namespace)) === 'absent' || `its ${kind.kind}s cannot be listed`
    }
    const known = new Set(live.length > 0 ? (await cache.list(cached, { namespace })).map(stamp) : [])
    return live.every((each) => known.has(each)) || `the service has yet to hear of a change to a ${kind.kind}`
  }

  try {
    const bindings = await cache.list(kinds.bindings, { namespace })
    const usesRules = bindings.some((binding) => binding.placementRef.kind === 'PlacementRule')
    const proofs = await Promise.all([
      compare(kinds.bindings, spec),
      compare(kinds.sets, spec),
      compare(kinds.placements, existence),
      compare(kinds.decisions, content),
      ...(usesRules && kinds.rules ? [compare(kinds.rules, content)] : []),
    ])
    return proofs.find((proof) => proof !== true) ?? true
  } catch (error) {
    return `its placement cannot be confirmed: ${toError(error).message}`
  }
}
