import { setMaxListeners } from 'node:events'
import { matches, type ProxyRequest } from './request.js'
import type { Fault, FaultOptions } from './types.js'

export type Stage = 'request' | 'response' | 'events'

/**
 * Sees each request before any fault does. What it returns is called once the server has answered, or failed to, and
 * may have that one answer lost while the connection lives on.
 */
export type Intercept = (
  request: ProxyRequest,
  body: Buffer,
) => ((code: number | undefined) => 'lose' | undefined) | void

export type Effect =
  | { readonly type: 'intercept'; readonly intercept: Intercept }
  | { readonly type: 'stall'; readonly stage: Stage; readonly ms: number }
  | { readonly type: 'reset'; readonly stage: Stage }
  | { readonly type: 'blackHole' }
  | { readonly type: 'expire'; readonly as: 'event' | 'status' }
  | { readonly type: 'throttle'; readonly seconds: number }
  | { readonly type: 'fail'; readonly code: number }
  | { readonly type: 'divert'; readonly url: string }
  | { readonly type: 'partialDiscovery'; readonly groups: readonly string[] | undefined }

export interface ActiveFault extends Fault {
  readonly effect: Effect
  /** Aborts when the fault is undone. */
  readonly undone: AbortSignal
  /** Whether the fault affects this request. The first yes for a request uses up one of `times`. */
  claim(request: ProxyRequest): boolean
}

export function createFault(effect: Effect, { match, times = Infinity }: FaultOptions): ActiveFault {
  const claimed = new WeakSet<ProxyRequest>()
  const undone = new AbortController()
  setMaxListeners(0, undone.signal)
  const watchesOnly = effect.type === 'expire' || (effect.type === 'stall' && effect.stage === 'events')
  let hits = 0
  return {
    effect,
    undone: undone.signal,
    undo: () => undone.abort(),
    get hits() {
      return hits
    },
    claim(request) {
      if (claimed.has(request)) return true
      if (hits >= times || (watchesOnly && request.verb !== 'watch') || !matches(match, request)) return false
      claimed.add(request)
      hits++
      return true
    },
  }
}
