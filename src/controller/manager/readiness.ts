import { type DeclaredInformer, isDefinitive } from '../../cache/index.js'
import type { Runnable } from '../api/index.js'

/** The server may need this very pod to list such a kind, and a Service sends nothing to a pod that is not ready. */
export function isConvertedHere(informer: DeclaredInformer, runnables: readonly Runnable[]): boolean {
  return runnables.some((runnable) => runnable.converts?.(informer))
}

/** Why an informer keeps the manager from being ready: none of its namespaces has synced. */
export function obstacleIn(informer: DeclaredInformer, runnables: readonly Runnable[]): string | undefined {
  const statuses = informer.status()
  if (statuses.length === 0 || statuses.some(({ synced }) => synced)) return undefined
  const error = statuses[0]?.error
  if (isConvertedHere(informer, runnables) && !isDefinitive(error)) return undefined
  return `${informer.kind}: ${error?.message ?? 'not synced yet'}`
}
