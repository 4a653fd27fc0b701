import type { ProxyRequest, RequestMatcher } from './request.js'

export interface ProxyOptions {
  /** Offers HTTP/1.1 alone, as some load balancers do. Default false: HTTP/2 as well. */
  readonly http1Only?: boolean | undefined
}

export interface FaultOptions {
  /** Default: every request. */
  readonly match?: RequestMatcher | undefined
  /** How many requests it affects, counting open ones. Default: all, until it is undone. */
  readonly times?: number | undefined
}

export interface StallOptions extends FaultOptions {
  /**
   * What waits: the `request`, before the server sees it; the `response`, which the server has already decided,
   * with any watch events; or watch `events` alone. Default `response`.
   */
  readonly stage?: 'request' | 'response' | 'events' | undefined
}

export interface ResetOptions extends FaultOptions {
  /** At `response`, the server acts on the request first, so a write happens unacknowledged. Default `request`. */
  readonly stage?: 'request' | 'response' | undefined
}

export interface BlackHoleOptions extends FaultOptions {
  /** Silences only the connections that are open now, as a lost NAT entry does. Default false: later ones too. */
  readonly existingOnly?: boolean | undefined
}

export interface ExpireOptions extends FaultOptions {
  /** How a new watch learns of it: an `ERROR` `event` inside a 200, or the HTTP `status`. Default `event`. */
  readonly as?: 'event' | 'status' | undefined
}

export interface ThrottleOptions extends FaultOptions {
  /** The `Retry-After` header, rounded up to seconds. Default 1,000. */
  readonly retryAfterMs?: number | undefined
}

export interface PartialDiscoveryOptions extends FaultOptions {
  /** The API groups to leave out. Default: all that are not Kubernetes' own. */
  readonly groups?: readonly string[] | undefined
}

/** A fault in force. */
export interface Fault {
  /** Ends it, and lets through whatever it kept waiting. */
  undo(): void
  /** How many requests it has affected. */
  readonly hits: number
}

/** Stands between a client and the real API server. Each fault lasts until it is undone or has used its `times`. */
export interface FaultProxy extends AsyncDisposable {
  readonly url: string
  /** The path of the administrator's kubeconfig for the way through the proxy. */
  readonly kubeconfig: string
  /**
   * Copies a kubeconfig, pointed at the proxy, and returns the copy's path. Client certificates cannot pass.
   *
   * @example
   * const client = connect({ kubeconfig: proxy.kubeconfigFor(account.kubeconfig) })
   */
  kubeconfigFor(kubeconfig: string): string
  /**
   * Makes traffic late, in order.
   *
   * @example
   * const lag = proxy.delay(300, { stage: 'events', match: { resource: 'serviceaccounts' } })
   */
  delay(ms: number, options?: StallOptions): Fault
  /**
   * Keeps traffic back until the fault is undone.
   *
   * @example
   * const held = proxy.hold({ stage: 'events' })
   */
  hold(options?: StallOptions): Fault
  /**
   * Resets the connections of open and later requests.
   *
   * @example
   * proxy.reset({ stage: 'response', match: { verb: 'create' }, times: 1 })
   */
  reset(options?: ResetOptions): Fault
  /**
   * Passes no bytes, not even pings, and leaves sockets open. With `match`, on the connections of those requests.
   *
   * @example
   * const silence = proxy.blackHole({ existingOnly: true })
   */
  blackHole(options?: BlackHoleOptions): Fault
  /**
   * Ends open watches with 410, and answers later watches so.
   *
   * @example
   * proxy.expire().undo()
   */
  expire(options?: ExpireOptions): Fault
  /**
   * Answers later requests with 429 and `Retry-After`.
   *
   * @example
   * proxy.throttle({ retryAfterMs: 2000, times: 3 })
   */
  throttle(options?: ThrottleOptions): Fault
  /**
   * Answers later requests with a `Status` of this code.
   *
   * @example
   * const outage = proxy.fail(503, { match: { resource: 'secrets' } })
   */
  fail(code: number, options?: FaultOptions): Fault
  /**
   * Leaves groups out of the answer to `/apis`, as a server that is starting does. Their objects are still served.
   *
   * @example
   * const starting = proxy.partialDiscovery({ groups: ['example.com'] })
   */
  partialDiscovery(options?: PartialDiscoveryOptions): Fault
  /**
   * Sends later requests to another API server of the cluster, as a load balancer might.
   *
   * @example
   * proxy.divert(await cluster.addApiServer(), { match: { verb: 'watch' } })
   */
  divert(server: { readonly url: string }, options?: FaultOptions): Fault
  /**
   * Resets, once, every connection, or those with a matching open request.
   *
   * @example
   * proxy.disconnect({ verb: 'watch' })
   */
  disconnect(match?: RequestMatcher): void
  /**
   * Ends open watches cleanly, once, as the server does at their time-out.
   *
   * @example
   * proxy.endWatches({ resource: 'pods' })
   */
  endWatches(match?: RequestMatcher): void
  /** Undoes every fault. */
  clear(): void
  /** Every request so far, oldest first. Empty it with `requests.length = 0`. */
  readonly requests: ProxyRequest[]
  readonly openWatches: number
  readonly openConnections: number
  stop(): Promise<void>
}
