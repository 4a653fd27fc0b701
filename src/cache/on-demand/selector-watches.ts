import { DeputyError } from '../../core/errors.js'
import { ensure, removeFrom } from '../../core/maps.js'
import type { Tracker } from '../../tracking/dependencies.js'
import { ReadCharge } from '../charges/object-pool.js'
import type { WatchEnvironment } from '../environment.js'
import { OTHERS } from '../namespace-set.js'
import { selectionText } from '../store/selection.js'
import { WatchCache, type WatchSpec } from '../store/watch-cache.js'

const RELEASED = new DeputyError('the watch is closed')
/** A stream, a reflector and an empty store. */
const WATCH_BYTES = 16 << 10

/** The watches of one kind that exist because a list asked for them, each with just that list's selectors. */
export class SelectorWatches {
  /** By namespace or under `*`, and then by selectors. */
  private readonly watches = new Map<string, Map<string, WatchCache>>()

  constructor(private readonly environment: WatchEnvironment) {}

  get isEmpty(): boolean {
    return this.watches.size === 0
  }

  /** The caller must hold one of the result's reads at once. With a tracker, a new watch may be refused. */
  open(spec: WatchSpec, tracker?: Tracker): WatchCache {
    const scope = spec.namespace ?? OTHERS
    const id = `${selectionText(spec.selection)}${spec.metadataOnly ? '\nmetadata' : ''}`
    if (tracker && !this.watches.get(scope)?.has(id)) this.environment.pool.admit(spec.namespace, tracker)
    const inScope = ensure(this.watches, scope, () => new Map<string, WatchCache>())
    return ensure(inScope, id, () => {
      const close = (reason: Error): void => {
        if (this.watches.get(scope)?.get(id) === watch) removeFrom(this.watches, scope, id)
        watch.stop(reason)
      }
      const watch: WatchCache = new WatchCache(spec, this.environment, { onUnheld: () => close(RELEASED) })
      const { kind, namespace, metadataOnly } = spec
      // A selector is kept as its parts, its text and a URL.
      const overhead = WATCH_BYTES + 32 * (id.length + scope.length)
      const charged = { kind, stop: (error: Error) => watch.stop(error), expire: close }
      watch.charge = new ReadCharge(this.environment.pool, charged, { namespace, overhead, metadataOnly })
      return watch
    })
  }

  reaching(namespace: string | undefined): WatchCache[] {
    if (this.isEmpty) return []
    const scopes = namespace === undefined ? [OTHERS] : [namespace, OTHERS]
    return scopes.flatMap((scope) => [...(this.watches.get(scope)?.values() ?? [])])
  }

  /** Closes the watches that reach one namespace, or all of them. */
  closeAll(reason: Error, namespace?: string): void {
    for (const scope of namespace === undefined ? [...this.watches.keys()] : [namespace, OTHERS]) {
      this.watches.get(scope)?.forEach((watch) => watch.stop(reason))
      this.watches.delete(scope)
    }
  }
}
