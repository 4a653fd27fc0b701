import { type Kind, kindText } from '../../core/object.js'
import { type WatchEnvironment, isWatchable } from '../environment.js'

/** A server can be upgraded, or replaced by one of its peers. */
const ASK_AGAIN_MS = 600_000

/** By server: when it last refused a streaming list of each kind. Every identity would get the same answer. */
const refusals = new WeakMap<object, Map<string, number>>()

export function streamsLists(environment: WatchEnvironment, kind: Kind): boolean {
  const refusedAt = refusals.get(environment.client.discovery)?.get(kindText(kind)) ?? -Infinity
  return environment.clock.monotonic() - refusedAt >= ASK_AGAIN_MS && isWatchable(environment, kind)
}

export function noteStreamingRefused({ client, clock }: WatchEnvironment, kind: Kind): void {
  const byKind = refusals.get(client.discovery) ?? new Map<string, number>()
  refusals.set(client.discovery, byKind.set(kindText(kind), clock.monotonic()))
}
