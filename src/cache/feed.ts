import { type Kind, type KubeObject, type ObjectKey, keyText } from '../core/object.js'
import { fieldRequirement, selectorText } from '../core/selectors.js'
import { isAtMost } from '../core/version.js'
import { Availability } from './availability.js'
import type { WatchEnvironment } from './environment.js'
import type { Change } from '../tracking/dependencies.js'
import { Interests, type LocalQuery, matchesQuery } from './interests.js'
import { Lead } from './lead.js'
import { Reflector, type Sink, type Snapshot } from './reflector.js'
import { type Selection, selects } from './selection.js'
import { type Shape, shapeObject } from './shape.js'
import { type Indexer, Store } from './store.js'

export interface FeedSpec extends Shape {
  readonly kind: Kind
  /** Absent for all namespaces but those in `except`. */
  readonly namespace: string | undefined
  readonly except: readonly string[]
  readonly selection: Selection
  readonly indexers?: ReadonlyMap<string, Indexer>
  /** An informer keeps its objects while it is refused, unread, to tell its handlers later what changed. */
  readonly keepWhenRefused?: boolean
}

export interface FeedHooks {
  readonly onChange?: (change: Change, initial: boolean) => void
  /** It synced, failed or recovered. */
  readonly onStatus?: () => void
  readonly onUnheld?: () => void
}

/** The objects behind one watch, and the reads that hold them. */
export class Feed implements Sink {
  readonly availability = new Availability()
  readonly store: Store
  readonly interests: Interests
  private readonly lead: Lead
  private readonly reflector: Reflector
  private position = ''
  private listed = false
  private neighbour: KubeObject | undefined

  constructor(
    readonly spec: FeedSpec,
    private readonly environment: WatchEnvironment,
    private readonly hooks: FeedHooks,
  ) {
    const { kind, namespace, except, selection, metadataOnly, indexers = new Map<string, Indexer>() } = spec
    this.store = new Store(indexers)
    this.interests = new Interests(indexers, hooks.onUnheld)
    this.lead = new Lead(environment.clock)
    const labels = selectorText(selection.labels)
    const fields = selectorText([
      ...selection.fields,
      ...except.map((name) => fieldRequirement('metadata.namespace', false, name)),
    ])
    const target = { kind, namespace, labels, fields, metadataOnly, keepManagedFields: spec.keepManagedFields }
    this.reflector = new Reflector(target, this, environment)
  }

  reaches(namespace: string | undefined): boolean {
    return this.spec.namespace === undefined
      ? !this.spec.except.includes(namespace ?? '')
      : this.spec.namespace === namespace
  }

  select(query: LocalQuery): KubeObject[] {
    const candidates = query.index ? this.store.indexed(...query.index) : this.store.all(query.namespace)
    return candidates.filter((object) => matchesQuery(query, object))
  }

  /** Folds in the result of a write or a direct read, unless newer news has come. */
  observe(raw: KubeObject): void {
    const { metadata } = raw
    const version = metadata.resourceVersion
    if (!this.reaches(metadata.namespace) || (this.availability.error && !this.availability.synced)) return
    if (isAtMost(version, this.position) || this.lead.covers(metadata, version) || this.lead.knowsDeleted(raw)) return
    const stored = this.store.get(metadata)
    if (stored && isAtMost(version, stored.metadata.resourceVersion)) return
    this.lead.noteVersion(metadata, version)
    // The caller keeps the original, and a transform may edit what it is given.
    const copy = this.spec.transform && !this.spec.metadataOnly ? structuredClone(raw) : raw
    this.put(metadata, selects(this.spec.selection, raw) ? this.shape(copy) : undefined)
  }

  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    const storedUid = this.store.get(key)?.metadata.uid
    const deleted = uid ?? storedUid
    if (!deleted || !this.reaches(key.namespace)) return
    this.lead.noteDeletion(deleted)
    if (storedUid === deleted) this.put(key, undefined)
  }

  beginSnapshot(): Snapshot {
    this.lead.listStarted()
    const objects: KubeObject[] = []
    return {
      add: (raw) => {
        const object = this.shape(raw)
        if (object) objects.push(object)
      },
      commit: (version) => this.replace(objects, version),
    }
  }

  advance(version: string, raw?: KubeObject, deleted?: boolean): void {
    if (raw && !this.lead.covers(raw.metadata, version) && !this.lead.knowsDeleted(raw)) {
      this.put(raw.metadata, deleted ? undefined : this.shape(raw))
    }
    this.lead.caughtUp((this.position = version))
  }

  setError(error: Error | undefined): void {
    if (!error && !this.availability.error) return
    const news = error ? this.availability.fail(error) : this.availability.succeed()
    if (!this.availability.synced && !this.spec.keepWhenRefused) this.forget()
    if (news) this.interests.publishAll()
    this.hooks.onStatus?.()
  }

  /** Closes the watch. Whoever still holds or awaits it is given the reason. */
  stop(reason: Error): void {
    this.reflector.stop()
    this.availability.fail(reason, true)
    this.forget()
    this.interests.publishAll()
  }

  private forget(): void {
    this.store.clear()
    this.neighbour = undefined
  }

  /** Swaps in a whole list before anyone hears of a part of it. */
  private replace(objects: readonly KubeObject[], version: string): void {
    const changes: Change[] = []
    // Apart from the changes, since a record for each object of a first list would raise the process's peak.
    const added: KubeObject[] = []
    const missing = new Set(this.store.all())
    for (const object of objects) {
      if (this.lead.covers(object.metadata, version) || this.lead.knowsDeleted(object)) continue
      const previous = this.store.get(object.metadata)
      if (previous) {
        missing.delete(previous)
        this.swap(object.metadata, object, changes)
      } else {
        this.store.set(object)
        added.push(object)
      }
    }
    for (const { metadata } of missing)
      if (!this.lead.covers(metadata, version)) this.swap(metadata, undefined, changes)
    this.lead.caughtUp((this.position = version))
    const { synced } = this.availability
    const initial = !this.listed
    this.listed = true
    if (this.availability.succeed()) this.interests.publishAll()
    for (const change of changes) this.announce(change, synced, initial)
    for (const current of added) this.announce({ previous: undefined, current }, synced, initial)
    this.hooks.onStatus?.()
  }

  private put(key: ObjectKey, object: KubeObject | undefined): void {
    const changes: Change[] = []
    this.swap(key, object, changes)
    for (const change of changes) this.announce(change, this.availability.synced, false)
  }

  private swap(key: ObjectKey, current: KubeObject | undefined, changes: Change[]): void {
    const previous = this.store.get(key)
    const sameObject = previous?.metadata.uid === current?.metadata.uid
    if (sameObject && previous?.metadata.resourceVersion === current?.metadata.resourceVersion) return
    if (current) this.store.set(current)
    else this.store.delete(key)
    if (previous && current && !sameObject)
      changes.push({ previous, current: undefined }, { previous: undefined, current })
    else changes.push({ previous, current })
  }

  private announce(change: Change, toReaders: boolean, initial: boolean): void {
    if (toReaders) this.interests.publish(change)
    this.hooks.onChange?.(change, initial)
  }

  private shape(raw: KubeObject): KubeObject | undefined {
    const stored = this.store.get(raw.metadata)
    const { uid, resourceVersion } = raw.metadata
    if (resourceVersion && stored?.metadata.resourceVersion === resourceVersion && stored.metadata.uid === uid)
      return stored
    try {
      return (this.neighbour = shapeObject(raw, this.spec, stored ?? this.neighbour))
    } catch (err) {
      const fields = { err, kind: this.spec.kind.kind, object: keyText(raw.metadata) }
      this.environment.logger.error(fields, 'the transform threw, so this version of the object is not cached')
      return stored?.metadata.uid === uid ? stored : undefined
    }
  }
}
