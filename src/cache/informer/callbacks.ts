import type { Logger } from '../../core/logger.js'
import { type KubeObject, keyText } from '../../core/object.js'
import type { Change } from '../../tracking/dependencies.js'
import type { Indexer } from '../store/store.js'
import type { InformerEvent, InformerOptions } from '../types.js'

export type Handler = (event: InformerEvent<KubeObject>) => unknown

/** The handlers and indexes that a program gave an informer. One that throws is logged, and harms nothing else. */
export class Callbacks {
  readonly indexers = new Map<string, Indexer>()
  private readonly handlers = new Set<Handler>()

  constructor(
    indexes: InformerOptions<never, object>['indexes'],
    private readonly logger: Logger,
  ) {
    for (const [name, valuesOf] of Object.entries(indexes ?? {})) {
      this.indexers.set(name, (object) => {
        try {
          const values = valuesOf(object)
          return typeof values === 'string' ? [values] : (values ?? [])
        } catch (error) {
          this.logThrown(object, `the index "${name}"`, error)
          return []
        }
      })
    }
  }

  /** Adds a handler, which first hears of the present objects. */
  add(handler: Handler, present: readonly KubeObject[]): () => void {
    // A wrapper, so that one function can be added twice.
    const entry: Handler = (event) => handler(event)
    this.handlers.add(entry)
    for (const object of present) this.call(entry, { type: 'add', object, initial: true })
    return () => void this.handlers.delete(entry)
  }

  changed({ previous, current }: Change, initial: boolean): void {
    if (previous && current) this.emit({ type: 'update', object: current, previous })
    else if (current) this.emit({ type: 'add', object: current, initial })
    else if (previous) this.emit({ type: 'delete', object: previous, unwatched: false })
  }

  emit(event: InformerEvent<KubeObject>): void {
    for (const handler of this.handlers) this.call(handler, event)
  }

  clear(): void {
    this.handlers.clear()
  }

  private call(handler: Handler, event: InformerEvent<KubeObject>): void {
    try {
      const result = handler(event)
      if (result instanceof Promise) result.catch((error: unknown) => this.logThrown(event.object, 'a handler', error))
    } catch (error) {
      this.logThrown(event.object, 'a handler', error)
    }
  }

  private logThrown({ kind, metadata }: KubeObject, who: string, err: unknown): void {
    this.logger.error({ err, kind, object: keyText(metadata) }, `${who} threw`)
  }
}
