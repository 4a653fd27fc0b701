import { toError } from '../core/errors.js'
import type { Kind, KubeObject, ObjectKey } from '../core/object.js'
import { fieldRequirement } from '../core/selectors.js'
import { isAtMost } from '../core/version.js'
import { Availability } from './availability.js'
import type { WatchEnvironment } from './environment.js'
import { Topic } from '../tracking/dependencies.js'
import { Reflector, type Sink, type Snapshot } from './reflector.js'
import { type Shape, shapeObject } from './shape.js'

/** What keeps a name current: its own watch, or a stand-in. */
export interface Driver {
  stop(): void
}

export function nameSelector(name: string): string {
  return fieldRequirement('metadata.name', true, name).text
}

/** One object, or its absence, held by name. */
export class NamedWatch extends Topic implements Sink {
  readonly availability = new Availability()
  object: KubeObject | undefined
  driver: Driver | undefined
  closed = false
  private version = ''
  private deletedUid: string | undefined
  /** Counts news from writes, which a snapshot under way may predate. */
  private observations = 0

  constructor(
    readonly key: ObjectKey,
    private readonly shape: Shape,
    onUnheld: () => void,
    private readonly onRecovery: (watch: NamedWatch) => void,
  ) {
    super(onUnheld)
  }

  driveWith(start: () => Driver): void {
    this.driver?.stop()
    this.driver = this.closed ? undefined : start()
  }

  watchAlone(kind: Kind, environment: WatchEnvironment): void {
    const { namespace, name } = this.key
    const target = { kind, namespace, name, fields: nameSelector(name), metadataOnly: this.shape.metadataOnly }
    this.driveWith(() => new Reflector(target, this, environment))
  }

  observe(raw: KubeObject): void {
    if (this.availability.error && !this.availability.synced) return
    this.observations++
    this.advance(raw.metadata.resourceVersion, this.shape.transform ? structuredClone(raw) : raw)
  }

  observeDeletion(uid: string | undefined): void {
    this.observations++
    this.deletedUid = uid ?? this.object?.metadata.uid
    if (this.object?.metadata.uid === this.deletedUid) this.put(undefined)
  }

  beginSnapshot(): Snapshot {
    const { observations } = this
    let found: KubeObject | undefined
    return {
      add: (object) => (found = object),
      commit: (listVersion) => {
        const version = listVersion || (found?.metadata.resourceVersion ?? '')
        const overtaken = observations !== this.observations && (!version || isAtMost(version, this.version))
        if (!overtaken) this.version = version
        if (overtaken || this.put(found)) this.setError(undefined)
      },
    }
  }

  advance(version: string, raw?: KubeObject, deleted?: boolean): void {
    if (!raw || isAtMost(version, this.version)) return
    this.version = version
    if (this.put(deleted ? undefined : raw) && this.availability.error) this.setError(undefined)
  }

  setError(error: Error | undefined, definitive?: boolean): void {
    const news = error ? this.availability.fail(error, definitive) : this.availability.succeed()
    if (!this.availability.synced) [this.object, this.version] = [undefined, '']
    if (news) this.publish()
    if (news && !error) queueMicrotask(() => this.onRecovery(this))
  }

  stop(reason: Error): void {
    this.closed = true
    this.driver?.stop()
    this.driver = undefined
    this.setError(reason, true)
  }

  /** Returns false if the object could not be shaped. */
  private put(raw: KubeObject | undefined): boolean {
    const previous = this.object
    const live = raw?.metadata.uid === this.deletedUid && raw?.metadata.uid ? undefined : raw
    const sameObject = previous?.metadata.uid === live?.metadata.uid
    if (sameObject && previous?.metadata.resourceVersion === live?.metadata.resourceVersion) return true
    try {
      this.object = live && shapeObject(live, this.shape, previous)
    } catch (error) {
      this.setError(toError(error), true)
      return false
    }
    if (!this.availability.synced) return true
    if (!sameObject && previous && live) this.publish({ previous, current: undefined })
    this.publish({ previous: sameObject || !live ? previous : undefined, current: this.object })
    return true
  }
}
