import type { Kind, Manager, RunContext } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import type { FaultProxy, ProxyRequest } from 'kube-deputy/testing'
import { onTestFinished } from 'vitest'
import { deferred } from '../../src/core/signals.js'

export const isStreaming = ({ query }: ProxyRequest) => 'sendInitialEvents' in query

/** How many full lists were made, streamed or not. A streaming list that gave way to a list counts once. */
export function snapshotsThrough({ requests }: FaultProxy) {
  const reads = requests.filter(({ resource }) => resource)
  const isList = (request?: ProxyRequest) => request?.verb === 'list'
  return reads.filter((request, at) => isList(request) || (isStreaming(request) && !isList(reads[at + 1]))).length
}

/** The context of a run that lasts as long as the test. It reconciles the ConfigMap `x`, which must exist. */
export function contextOf(manager: Manager, namespace: string, kind: Kind<any> = ConfigMap, name = 'x') {
  const [context, end] = [deferred<RunContext>(), deferred()]
  const informer = manager.cache.informer(kind, { namespaces: [namespace], metadataOnly: true, labels: '' })
  const reconcile = (_: unknown, ctx: RunContext) => (context.resolve(ctx), end.promise)
  manager.controller(informer, reconcile, { name: 'context', filter: ({ metadata }) => metadata.name === name })
  onTestFinished(() => end.resolve())
  void manager.start()
  return context.promise
}

export interface ReadPath {
  /** The reader's verbs on the kind. */
  readonly verbs: string[]
  readonly declare?: (manager: Manager, kind: Kind<any>) => void
  readonly read: (ctx: RunContext, kind: Kind<any>, key: { namespace: string; name: string }) => Promise<any>
  /** How many watches of the kind show that this path, and no other, serves the read. */
  readonly watches: number
}

const WATCH = ['list', 'watch']
const byName: ReadPath['read'] = (ctx, kind, key) => ctx.get(kind, key)
const byList: ReadPath['read'] = async (ctx, kind, { namespace, name }) =>
  (await ctx.list(kind, { namespace, labels: 'listed' })).find(({ metadata }) => metadata.name === name)

/** Holds enough other names that one metadata watch replaces their watches. */
export const crowd = (ctx: RunContext, kind: Kind<any>, namespace: string, count = 25) =>
  Promise.all(Array.from({ length: count }, (_, at) => ctx.get(kind, { namespace, name: `crowd-${at}` })))

/** Every way in which a read is served. Objects under test carry the label `listed`. */
export const PATHS: Record<string, ReadPath> = {
  informer: { verbs: WATCH, declare: (manager, kind) => manager.cache.informer(kind), read: byName, watches: 1 },
  selector: { verbs: WATCH, read: byList, watches: 1 },
  name: { verbs: WATCH, read: byName, watches: 1 },
  'metadata watch': {
    verbs: WATCH,
    read: async (ctx, kind, key) => (await Promise.all([crowd(ctx, kind, key.namespace), byName(ctx, kind, key)]))[1],
    watches: 1,
  },
  'polled list': { verbs: ['list'], read: byList, watches: 0 },
  'polled get': { verbs: ['get'], read: byName, watches: 0 },
  live: { verbs: ['get'], read: (ctx, kind, key) => ctx.get(kind, key, { live: true }), watches: 0 },
}
