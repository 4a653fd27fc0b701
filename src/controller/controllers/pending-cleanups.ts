import type { DeclaredInformer } from '../../cache/index.js'
import { managedEntries, touches } from '../../core/managed-fields.js'
import type { KubeObject, ObjectKey } from '../../core/object.js'

type Summary = KubeObject & { readonly awaitsCleanup?: boolean }

/**
 * The objects outside an informer's selectors that are being deleted and still carry a controller's finalizer. They
 * are found by a watch of the kind's metadata, which exists only if the informer has selectors.
 */
export class PendingCleanups {
  readonly informer: DeclaredInformer | undefined

  constructor(
    narrow: DeclaredInformer,
    private readonly finalizer: string,
    private readonly fieldManager: string,
  ) {
    this.informer = narrow.withoutSelectors(({ metadata }: KubeObject) =>
      metadata.deletionTimestamp && metadata.finalizers?.includes(finalizer) ? { awaitsCleanup: true } : {},
    )
  }

  has(key: ObjectKey): boolean {
    return (this.informer?.peek(key) as Summary | undefined)?.awaitsCleanup ?? false
  }

  all(): KubeObject[] {
    return this.informer?.peekAll().filter((object: Summary) => object.awaitsCleanup) ?? []
  }

  /** Tells of each object that awaits cleanup, or has stopped doing so. Returns the function that stops that. */
  on(handler: (object: KubeObject) => void): (() => void) | undefined {
    return this.informer?.on((event) => {
      const versions: Summary[] = event.type === 'update' ? [event.previous, event.object] : [event.object]
      if (versions.some(({ awaitsCleanup }) => awaitsCleanup)) handler(event.object)
    })
  }

  /** Another deployment of the controller, with other selectors, may use the same finalizer for its own objects. */
  isOurs(live: KubeObject): boolean {
    const members = ['f:metadata', 'f:finalizers', `v:${JSON.stringify(this.finalizer)}`]
    const owners = managedEntries(live).filter(({ fieldsV1 }) => touches(fieldsV1, members))
    return owners.length === 0 || owners.some(({ manager }) => manager === this.fieldManager)
  }
}
