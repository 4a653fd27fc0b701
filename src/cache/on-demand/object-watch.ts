import { type Kind, type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { fieldRequirement } from '../../core/selectors.js'
import { type Change, Dependency } from '../../tracking/dependencies.js'
import { ReadCharge } from '../charges/object-pool.js'
import type { WatchEnvironment } from '../environment.js'
import { Reflector } from '../reflector/reflector.js'
import { type Selection, selects } from '../store/selection.js'
import { Slot } from '../store/store.js'
import { SyncedStore } from '../store/synced-store.js'
import { type TransformOptions, keepsWholeObjects } from '../store/transform.js'

/** What keeps a name current: a reflector of its own, or a metadata watch. */
export interface Driver {
  stop(): void
}

export interface ObjectWatchOptions extends TransformOptions {
  /** An object that does not match is reported as not found. */
  readonly selection: Selection
}

export interface ObjectWatchOwner {
  readonly kind: Kind
  readonly environment: WatchEnvironment
  released(watch: ObjectWatch): void
  /** It can be read again after a failure. */
  recovered(watch: ObjectWatch): void
}

const WATCH_BYTES = 3 << 10

/** Judged before the transform, which may drop what the selectors look at. */
const unselected = new WeakSet<KubeObject>()

export function nameSelector(name: string): string {
  return fieldRequirement('metadata.name', true, name).text
}

/** One object, or its absence, held by name. */
export class ObjectWatch extends SyncedStore {
  readonly objects = new Slot()
  readonly dependency = new Dependency(() => this.owner.released(this))
  driver: Driver | undefined
  closed = false

  constructor(
    readonly key: ObjectKey,
    protected override readonly options: ObjectWatchOptions,
    private readonly owner: ObjectWatchOwner,
  ) {
    super(owner.kind, owner.environment, options)
    const { namespace } = key
    // A name is also kept in a selector, a URL and the server's refusals.
    const overhead = WATCH_BYTES + 8 * keyText(key).length
    this.charge = new ReadCharge(owner.environment.pool, this, {
      namespace,
      overhead,
      metadataOnly: options.metadataOnly,
    })
  }

  driveWith(start: () => Driver): void {
    this.driver?.stop()
    this.missingVerb = undefined
    this.driver = this.closed ? undefined : start()
  }

  watchAlone(): void {
    const { namespace, name } = this.key
    const { metadataOnly } = this.options
    const request = {
      kind: this.kind,
      namespace,
      name,
      fields: nameSelector(name),
      metadataOnly,
      whole: keepsWholeObjects(this.options),
    }
    this.driveWith(() => new Reflector(request, this, this.environment))
  }

  reaches({ namespace, name }: ObjectKey): boolean {
    return name === this.key.name && (namespace || undefined) === this.key.namespace
  }

  override get(): KubeObject | undefined {
    const object = super.get(this.key)
    return object && unselected.has(object) ? undefined : object
  }

  /** A metadata list at this version has shown that what is cached is current. */
  confirm(version: string): void {
    const entry = this.entry(this.key)
    this.relistAs(entry ? [entry] : [], version)
  }

  stop(reason: Error): void {
    this.closed = true
    this.driver?.stop()
    this.driver = undefined
    this.charge?.close()
    this.setError(reason, true)
  }

  expire(): void {
    this.owner.released(this)
    this.dependency.publish()
  }

  protected selects(): boolean {
    return true
  }

  protected announce(change: Change, toReaders: boolean): void {
    if (toReaders) this.dependency.publish(change)
  }

  protected invalidate(): void {
    this.dependency.publish()
    if (this.state.synced) queueMicrotask(() => this.owner.recovered(this))
  }

  protected pollingChanged(): void {
    this.dependency.publishPolling()
  }

  protected stateChanged(): void {}

  protected override transform(raw: KubeObject, stored: KubeObject | undefined): KubeObject {
    const selected = selects(this.options.selection, raw)
    const object = super.transform(raw, stored)
    if (selected) unselected.delete(object)
    else unselected.add(object)
    return object
  }
}
