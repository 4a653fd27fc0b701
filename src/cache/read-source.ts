import type { KubeObject, ObjectKey } from '../core/object.js'
import type { NamespaceLimits, WatchRange } from './namespace-set.js'
import { type Selection, includes } from './store/selection.js'
import type { WatchSpec } from './store/watch-cache.js'

/** As much of a declared informer's watch as the choice depends on. */
export interface Candidate {
  readonly spec: Pick<WatchSpec, 'selection' | 'except' | 'only' | 'transform' | 'metadataOnly'>
  readonly state: { readonly type: 'pending' | 'synced' | 'failed' }
  readonly objects: { get(key: ObjectKey): KubeObject | undefined }
}

export type ReadSource<Watch> =
  | { readonly type: 'informer'; readonly watch: Watch }
  /** This informer may turn out to have the object, so choose again once it has synced. */
  | { readonly type: 'undecided'; readonly watch: Watch }
  /** A watch narrowed to the name or the selectors. */
  | { readonly type: 'on-demand' }

const ON_DEMAND = { type: 'on-demand' } as const

/** Whether an informer keeps objects as a read of the plain kind expects them. */
export function keepsPlainObjects({ spec }: Candidate, limits: NamespaceLimits): boolean {
  return spec.transform === limits.transform && !spec.metadataOnly
}

export function sourceOfGet<Watch extends Candidate>(
  declared: readonly Watch[],
  key: ObjectKey,
  limits: NamespaceLimits,
): ReadSource<Watch> {
  for (const watch of declared) {
    if (!keepsPlainObjects(watch, limits) || (key.namespace && watch.spec.only?.(key.namespace) === false)) continue
    if (includes(watch.spec.selection, limits.selection)) return { type: 'informer', watch }
    // An informer with selectors of its own can vouch for what it has, but not for what it lacks.
    if (watch.state.type === 'pending') return { type: 'undecided', watch }
    if (watch.state.type === 'synced' && watch.objects.get(key)) return { type: 'informer', watch }
  }
  return ON_DEMAND
}

export function sourceOfList<Watch extends Candidate>(
  declared: readonly Watch[],
  { namespace, except }: Pick<WatchRange, 'namespace' | 'except'>,
  selection: Selection,
  limits: NamespaceLimits,
): Exclude<ReadSource<Watch>, { type: 'undecided' }> {
  const watch = declared.find(
    (candidate) =>
      keepsPlainObjects(candidate, limits) &&
      (!candidate.spec.only || (namespace !== undefined && candidate.spec.only(namespace))) &&
      (namespace !== undefined || candidate.spec.except.join() === except.join()) &&
      includes(candidate.spec.selection, selection),
  )
  return watch ? { type: 'informer', watch } : ON_DEMAND
}
