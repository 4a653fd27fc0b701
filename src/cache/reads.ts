import { type ApiResource, objectPath, segment } from '../client/index.js'
import { ConfigError, NamespaceNotWatchedError } from '../core/errors.js'
import type { Kind, KubeObject, ObjectKey } from '../core/object.js'
import type { Feed } from './feed.js'
import type { Topic, Tracker, UpdateFilter } from '../tracking/dependencies.js'
import { SharedInformer, indexOf } from './informer.js'
import type { LocalQuery } from './interests.js'
import type { KindCache } from './kind-cache.js'
import { OTHERS, type Scope, scopesOf } from './namespace-set.js'
import { EVERYTHING, both, includes, selectionOf, selects } from './selection.js'
import type { CacheState } from './state.js'
import { byNamespaceAndName } from './store.js'
import type { CacheQuery } from './types.js'

/** Who is reading. Every hold is taken before the data is looked at, so no change can fall between the two. */
export interface Reading {
  readonly tracker: Tracker
  readonly signal: AbortSignal | undefined
  readonly rerunIf?: UpdateFilter | undefined
}

type Hold = (topic: Topic, where: Partial<ObjectKey>) => void

/** The key as the server would read it, or an error for one that addresses no single object. */
export function normalKey(resource: ApiResource, { namespace, name }: Partial<ObjectKey>): ObjectKey {
  const key = (resource.namespaced ? { namespace, name } : { name }) as ObjectKey
  objectPath(resource, key)
  return key
}

export async function findResource(
  state: CacheState,
  kind: Kind<KubeObject>,
  { tracker, signal }: Reading,
): Promise<ApiResource> {
  const { lookup } = state.kindCache(kind)
  return lookup.known ?? lookup.find(tracker, signal)
}

/** Waits until it is known which feed serves a read. */
async function prepare(state: CacheState, kind: Kind<KubeObject>, reading: Reading): Promise<[KindCache, ApiResource]> {
  const resource = await findResource(state, kind, reading)
  const cache = state.kindCache(kind)
  if (kind instanceof SharedInformer && !cache.informers.has(kind)) {
    throw new ConfigError(
      `this informer for ${kind.kind} is stopped or belongs to another identity: pass the kind itself`,
    )
  }
  try {
    if (resource.namespaced && state.namespacesKnown() !== true) await state.awaitNamespaces(reading.signal)
    for (const informer of cache.informers) {
      if (!informer.obstacle()) continue
      if (kind === informer) await informer.planned(reading.signal)
      else await informer.planned(reading.signal).catch(() => reading.signal?.throwIfAborted())
    }
  } catch (error) {
    reading.tracker.hold(state.namespaces.changed)
    if (kind instanceof SharedInformer) reading.tracker.hold(kind.started)
    throw error
  }
  return [state.kindCache(kind), resource]
}

function notWatched(state: CacheState, namespace: string | undefined, { tracker }: Reading): Error {
  tracker.hold(state.namespaces.changed)
  return new NamespaceNotWatchedError(namespace ?? '')
}

async function getFromFeed(
  feed: Feed,
  key: ObjectKey,
  { tracker, signal }: Reading,
  hold: Hold,
): Promise<KubeObject | undefined> {
  if (!tracker.passive) hold(feed.interests.named(key), key)
  if (!feed.availability.settled) await feed.availability.settle(signal)
  feed.availability.assertUsable()
  return feed.store.get(key)
}

function holdFor(state: CacheState, kind: Kind<KubeObject>, { tracker, rerunIf }: Reading): Hold {
  return (topic, { namespace, name }) => {
    topic.read ??= { account: state.options.account, kind, namespace, name }
    tracker.hold(topic, rerunIf)
  }
}

export async function getObject(
  state: CacheState,
  kind: Kind<KubeObject>,
  given: ObjectKey,
  reading: Reading,
): Promise<KubeObject | undefined> {
  const [cache, resource] = await prepare(state, kind, reading)
  const key = normalKey(resource, given)
  const hold = holdFor(state, kind, reading)
  if (kind instanceof SharedInformer) {
    const feed = kind.feedOf(key.namespace)
    if (!feed) throw notWatched(state, key.namespace, reading)
    return getFromFeed(feed, key, reading, hold)
  }
  const settings = key.namespace === undefined ? undefined : state.namespaces.settingsOf(key.namespace)
  const bound = state.namespaces.boundOf(settings)
  const withinBound = (object: KubeObject | undefined): KubeObject | undefined =>
    object && selects(bound.selection, object) ? object : undefined
  for (const feed of cache.plainFeeds(key.namespace, bound)) {
    // An informer with selectors of its own can vouch for what it has, but not for what it lacks.
    const complete = includes(feed.spec.selection, bound.selection)
    if (!complete && !feed.availability.settled) await feed.availability.settle(reading.signal)
    if (complete || (feed.availability.synced && feed.store.get(key)))
      return withinBound(await getFromFeed(feed, key, reading, hold))
  }
  if (key.namespace !== undefined && !settings) throw notWatched(state, key.namespace, reading)
  const watch = state.kindCache(kind).names.open(key, { transform: bound.transform, metadataOnly: state.metadataOnly })
  hold(watch, key)
  if (!watch.availability.settled) await watch.availability.settle(reading.signal)
  watch.availability.assertUsable()
  return withinBound(watch.object)
}

function scopesToList(state: CacheState, cache: KindCache, namespace: string | undefined, reading: Reading): Scope[] {
  if (namespace === undefined) return scopesOf(state.namespaces.byName())
  const declared = [...cache.plainFeeds(namespace, state.namespaces.boundOf())].length > 0
  const settings = state.namespaces.settingsOf(namespace) ?? (declared ? {} : undefined)
  if (!settings) throw notWatched(state, namespace, reading)
  return [{ namespace, except: [], settings }]
}

export async function listObjects(
  state: CacheState,
  kind: Kind<KubeObject>,
  query: CacheQuery,
  reading: Reading,
): Promise<KubeObject[]> {
  const [cache, { namespaced }] = await prepare(state, kind, reading)
  const { tracker, signal } = reading
  const hold = holdFor(state, kind, reading)
  const namespace = namespaced ? query.namespace : undefined
  if (namespace !== undefined) segment(namespace === OTHERS ? '' : namespace, 'namespace')
  else if (namespaced) tracker.hold(state.namespaces.changed)
  const asked = selectionOf(query)
  const index = indexOf(query.index)
  const parts: [Feed, LocalQuery][] = []
  if (kind instanceof SharedInformer) {
    for (const feed of namespace === undefined ? kind.feeds.values() : [kind.feedOf(namespace)]) {
      if (!feed) throw notWatched(state, namespace, reading)
      const local = { namespace, selection: asked, index }
      if (!tracker.passive) hold(feed.interests.queried(local), local)
      parts.push([feed, local])
    }
  } else {
    if (index)
      throw new ConfigError(`to list by index, pass the informer that has it in place of the kind ${kind.kind}`)
    for (const scope of namespaced ? scopesToList(state, cache, namespace, reading) : [undefined]) {
      const bound = state.namespaces.boundOf(scope?.settings)
      const selection = both(bound.selection, asked)
      const feed = cache.feedFor(scope ?? { namespace, except: [] }, selection, bound)
      // What the server selected needs no second look, and may rest on fields that a transform dropped.
      const local = {
        namespace: scope?.namespace,
        selection: includes(selection, feed.spec.selection) ? EVERYTHING : selection,
      }
      hold(feed.interests.queried(local), local)
      parts.push([feed, local])
    }
  }
  for (const [{ availability }] of parts) if (!availability.settled) await availability.settle(signal)
  // One namespace that cannot be read fails the list, or it would pass for empty.
  for (const [{ availability }] of parts) availability.assertUsable()
  return parts.flatMap(([feed, local]) => feed.select(local)).sort(byNamespaceAndName)
}
