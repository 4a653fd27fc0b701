import type { Stored } from '../../client/index.js'
import { managedEntries } from '../../core/managed-fields.js'
import { CacheLimitError, toError } from '../../core/errors.js'
import { type Kind, type KubeObject, type ObjectKey, type ObjectMeta, keyText } from '../../core/object.js'
import { isAtMost, isOlder, isSameRevision } from '../../core/version.js'
import type { Change } from '../../tracking/dependencies.js'
import { type WatchEnvironment, isWatchable } from '../environment.js'
import type { MissingVerb, ReflectorTarget, Snapshot } from '../reflector/reflector.js'
import { appliedFields, keepAppliedFields } from './applied-fields.js'
import { Failure, Failures } from './failures.js'
import type { StoreCharge } from './store-charge.js'
import type { ObjectStore } from './store.js'
import { SyncState } from './sync-state.js'
import { type TransformOptions, keepsWholeObjects, transformObject } from './transform.js'
import { WriteOverlay } from './write-overlay.js'

const REFUSALS_SHARED = 1000

export type Entry = KubeObject | Failure

/**
 * Objects kept equal to the server from lists, events and the results of writes, in the order that `WriteOverlay`
 * gives them. Informers, watches by selector, watches by name and metadata watches are all built on it.
 */
export abstract class SyncedStore implements ReflectorTarget {
  readonly state = new SyncState()
  abstract readonly objects: ObjectStore
  /** The verb for lack of which it polls, if it does. */
  missingVerb: MissingVerb | undefined
  charge: StoreCharge | undefined
  /** Made on demand, since there is a store for every name that is held. */
  failures: Failures | undefined
  private readonly overlay = new WriteOverlay<Entry>()
  private readonly versioned: boolean
  private refusals: Map<string | undefined, Error> | undefined
  private listed = false
  /** Raised by `outdate`, so that a list which began before that is not taken for new. */
  private epoch = 0

  constructor(
    readonly kind: Kind,
    protected readonly environment: WatchEnvironment,
    protected readonly options: TransformOptions,
  ) {
    this.versioned = isWatchable(environment, kind)
  }

  /** Whether the watch covers objects of this key at all. */
  abstract reaches(key: ObjectKey): boolean
  /** Whether the server would send this object to the watch. */
  protected abstract selects(raw: KubeObject): boolean
  /** `toReaders` is false while nobody can have read the previous state. */
  protected abstract announce(change: Change, toReaders: boolean, initial: boolean): void
  /** Tells readers to look again, for a reason that is no change of an object. */
  protected abstract invalidate(key?: ObjectKey, listsToo?: boolean): void
  /** The entries of indexes that find any of these versions of a refused object. */
  protected indexEntriesOf(..._versions: (KubeObject | undefined)[]): readonly string[] | undefined {
    return undefined
  }
  /** Tells the lists by index that may include one of these failures to look again. */
  protected invalidateIndexed(..._failures: (Failure | undefined)[]): void {}
  /** An object has become unreadable, is so in another version, or no longer is. */
  protected failureChanged(_key: ObjectKey): void {}
  protected abstract pollingChanged(): void
  /** It synced, failed or recovered. */
  protected abstract stateChanged(listed: boolean): void

  /** The version that the watch has reached. Empty if the server gives none. */
  get position(): string {
    return this.overlay.position
  }

  /** The object, once the watch has answered. Throws if that answer was an error, or the object cannot be read. */
  get(key: ObjectKey): KubeObject | undefined {
    this.state.assertUsable()
    const error = this.errorOf(key)
    if (error) throw this.readError(key, error)
    return this.objects.get(key)
  }

  /** Refused objects share their error, so a read adds the name. */
  protected readError(key: ObjectKey, error: Error): Error {
    if (!(error instanceof CacheLimitError)) return error
    return new CacheLimitError(`the ${this.kind.kind} ${keyText(key)} is refused: ${error.message}`)
  }

  errorOf(key: ObjectKey): Error | undefined {
    const { failures } = this
    if (!failures) return undefined
    return failures.get(key)?.error ?? (this.objects.get(key) ? undefined : failures.overflowIn(key.namespace ?? ''))
  }

  /** What an apply can be compared with. */
  stored(key: ObjectKey): Stored {
    if (!this.state.synced || !keepsWholeObjects(this.options) || this.errorOf(key)) return { type: 'unknown' }
    const object = this.objects.get(key)
    const source = this.missingVerb || this.state.error ? 'poll' : 'watch'
    return object ? { type: 'present', object, entries: appliedFields(object), source } : { type: 'absent' }
  }

  setPolling(missingVerb: MissingVerb | undefined): void {
    if (missingVerb === this.missingVerb) return
    this.missingVerb = missingVerb
    this.pollingChanged()
  }

  get missingRight(): MissingVerb | undefined {
    return this.versioned ? this.missingVerb : undefined
  }

  /** Makes reads wait for the next list. The caller sees to it that one comes. */
  outdate(): void {
    this.epoch++
    this.state.outdated = this.state.synced
  }

  /** Drops what it no longer reaches, and sends the readers to look for another source. */
  narrow(): void {
    for (const { metadata } of this.objects.all()) if (!this.reaches(metadata)) this.put(metadata, undefined)
    for (const { metadata } of this.failures?.in() ?? []) if (!this.reaches(metadata)) this.put(metadata, undefined)
    this.invalidate()
  }

  /** Whether it shows something else than this fresh list of metadata, or this error. */
  differsFrom(listed: readonly KubeObject[] | Error): boolean {
    if (listed instanceof Error) return this.state.type !== 'failed'
    if (this.state.type !== 'synced') return true
    const metadata = listed.map((object) => object.metadata)
    return this.versioned && !this.matches(metadata, () => false)
  }

  /** A deletion whose event is still to come cannot be told from a loss, and so counts against it. */
  leadsTo(listed: readonly ObjectMeta[], version: string): boolean {
    const { position, overlay } = this
    const isToCome = (metadata: ObjectMeta): boolean =>
      isOlder(position, metadata.resourceVersion) && !overlay.hides(metadata, metadata.resourceVersion)
    return !isOlder(version, position) && this.matches(listed, isToCome)
  }

  /** The newest version that is known, whether or not it could be transformed. */
  entry(key: ObjectKey): Entry | undefined {
    return this.failures?.get(key) ?? this.objects.get(key)
  }

  /** Folds in the result of a write or a direct read, unless something newer is known. */
  observe(raw: KubeObject): void {
    const { metadata } = raw
    const version = this.versioned ? metadata.resourceVersion : undefined
    if (!this.reaches(metadata) || isAtMost(version, this.position) || this.overlay.hides(metadata, version)) return
    if (isAtMost(version, this.entry(metadata)?.metadata.resourceVersion)) return
    // The caller keeps the original, and a transform may edit what it is given.
    const mustCopy = this.options.transform && !this.options.metadataOnly
    const entry = this.selects(raw) ? this.toEntry(mustCopy ? structuredClone(raw) : raw) : undefined
    this.overlay.noteResult(metadata, version, entry)
    // Nothing would keep it current, so it waits in the overlay for a list that succeeds.
    if (this.state.type !== 'failed') this.put(metadata, entry)
  }

  /** Only the object with this UID is gone: another may have taken its name since. */
  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    if (!this.reaches(key)) return
    this.overlay.noteDeletion(key, uid, this.environment.clock.monotonic())
    if (this.entry(key)?.metadata.uid === uid) this.put(key, undefined)
  }

  beginSnapshot(): Snapshot {
    const list = this.overlay.beginList()
    const { epoch } = this
    const objects: KubeObject[] = []
    const failures = new Failures()
    this.charge?.keepOnly(this.objects.all())
    this.charge?.stopWaiting?.()
    return {
      // An aggregated server may ignore field selectors.
      add: (raw) => {
        if (!this.reaches(raw.metadata)) return
        const entry = this.toEntry(raw, true)
        if (entry instanceof Failure) return void failures.add(entry, this.objects.get(raw.metadata) !== undefined)
        objects.push(entry)
        this.charge?.add(entry)
        this.charge?.enforce?.()
      },
      commit: (version) => {
        if (epoch === this.epoch) this.state.outdated = false
        this.replace(list, [...objects, ...failures.in()], version, failures)
      },
    }
  }

  advance(version: string, raw?: KubeObject, deleted?: boolean): void {
    if (raw && this.reaches(raw.metadata) && !this.overlay.hides(raw.metadata, version))
      this.put(raw.metadata, deleted ? undefined : this.toEntry(raw))
    this.overlay.advance(version, this.environment.clock)
  }

  setError(error: Error | undefined, definitive?: boolean): void {
    if (!error && this.state.synced && !this.state.error) return
    const answerDiffers = error ? this.state.fail(error, definitive) : this.state.succeed()
    if (!this.state.synced) {
      this.overlay.clear()
      this.forget()
    }
    if (error) this.charge?.keepOnly(this.objects.all())
    if (answerDiffers) this.invalidate()
    this.stateChanged(false)
  }

  /** Drops the objects, which may no longer be read. */
  protected forget(): void {
    this.objects.clear()
    this.failures = undefined
  }

  protected transform(raw: KubeObject, stored: KubeObject | undefined): KubeObject {
    const twin = this.versioned ? this.charge?.twinOf?.(raw) : undefined
    const object = transformObject(raw, this.options, twin ?? stored)
    if (raw.metadata.managedFields?.length && keepsWholeObjects(this.options))
      keepAppliedFields(object, managedEntries(raw), this.environment.fieldManagers)
    return object
  }

  /** Takes what is stored as a list at this version, on the word of another watch. */
  protected relistAs(entries: readonly Entry[], version: string): void {
    this.state.outdated = false
    this.replace(this.overlay.beginList(), entries, version, new Failures())
  }

  /** Whether it has no objects but those listed, and each at its listed version unless it is excused. */
  private matches(listed: readonly ObjectMeta[], isExcused: (metadata: ObjectMeta) => boolean): boolean {
    const unlisted = new Set<Entry>([...this.objects.all(), ...(this.failures?.in() ?? [])])
    for (const metadata of listed.filter((key) => this.reaches(key))) {
      const known = this.entry(metadata)
      const isKnown =
        known?.metadata.uid === metadata.uid && known?.metadata.resourceVersion === metadata.resourceVersion
      if (!(known ? isKnown : this.errorOf(metadata)) && !isExcused(metadata)) return false
      // An object whose transform threw is there twice.
      for (const entry of [known, this.objects.get(metadata)]) if (entry) unlisted.delete(entry)
    }
    return unlisted.size === 0
  }

  /** Swaps in a whole list before anyone hears of a part of it. */
  private replace(list: number, entries: readonly Entry[], version: string, failures: Failures): void {
    const { overlay, objects } = this
    const ahead = overlay.endList(list, version)
    const changes: Change[] = []
    // Apart from the changes, since a record for each object of a first list would raise the process's peak.
    const added: KubeObject[] = []
    const missing = new Set(objects.all())
    const failedBefore = this.failures ?? new Failures()
    this.failures = failures
    for (const entry of entries) {
      if (entry instanceof Failure) failures.delete(entry.metadata)
      if (overlay.isAhead(entry.metadata) || overlay.isDeleted(entry.metadata)) continue
      const previous = objects.get(entry.metadata)
      if (previous) missing.delete(previous)
      if (previous || entry instanceof Failure) {
        this.swap(entry.metadata, previous, entry, changes)
      } else {
        objects.set(entry)
        added.push(entry)
      }
    }
    for (const gone of missing) if (!overlay.isAhead(gone.metadata)) this.swap(gone.metadata, gone, undefined, changes)
    for (const { key, value } of ahead) this.swap(key, objects.get(key), value, changes)
    this.charge?.keepOnly(objects.all())
    const { synced } = this.state
    const initial = !this.listed
    this.listed = true
    const { keys, isSame } = failures.compare(failedBefore)
    if (failures.isEmpty) this.failures = undefined
    if (this.state.succeed() || (synced && !isSame)) this.invalidate()
    for (const key of keys) this.failureChanged(key)
    for (const change of changes) this.announce(change, synced, initial)
    for (const current of added) this.announce({ previous: undefined, current }, synced, initial)
    this.stateChanged(true)
    this.charge?.enforce?.()
  }

  private put(key: ObjectKey, entry: Entry | undefined): void {
    const changes: Change[] = []
    const before = this.failures?.get(key)
    const others = (this.failures?.countIn(key.namespace) ?? 0) - (before ? 1 : 0)
    this.failures?.delete(key)
    this.swap(key, this.objects.get(key), entry, changes)
    const after = entry instanceof Failure ? entry : undefined
    const { synced } = this.state
    // Any one refused object fails all of a namespace's lists, so a thousand need not wake them a thousand times.
    if (synced && !before !== !after) this.invalidate(key, others === 0 || !(before ?? after)?.isRefusal)
    if (synced && before !== after) this.invalidateIndexed(before, after)
    if (before !== after) this.failureChanged(key)
    for (const change of changes) this.announce(change, synced, false)
    this.charge?.enforce?.()
  }

  private swap(key: ObjectKey, previous: KubeObject | undefined, entry: Entry | undefined, changes: Change[]): void {
    const sameObject = previous?.metadata.uid === entry?.metadata.uid
    if (entry instanceof Failure) {
      ;(this.failures ??= new Failures()).add(entry, previous !== undefined)
      // Handlers keep the last version that they heard of, since the object has not gone.
      if (!sameObject) this.swap(key, previous, undefined, changes)
      return
    }
    // Equal parts are shared, so an object without a version that has not changed is the very same one.
    if (previous === entry || (previous && entry && this.isSame(previous, entry))) return
    if (entry) this.objects.set(entry)
    else this.objects.delete(key)
    if (previous) this.charge?.drop(previous)
    if (entry) this.charge?.add(entry)
    if (previous && entry && !sameObject)
      changes.push({ previous, current: undefined }, { previous: undefined, current: entry })
    else changes.push({ previous, current: entry })
  }

  private isSame(left: Entry, right: Entry): boolean {
    return this.versioned && isSameRevision(left.metadata, right.metadata)
  }

  /** A list gives an object that did not fit another chance. */
  private toEntry(raw: KubeObject, isListed = false): Entry {
    const stored = this.objects.get(raw.metadata)
    const failure = this.failures?.get(raw.metadata)
    const known = failure ?? stored
    if (known && this.isSame(known, raw) && !(isListed && failure?.isRefusal)) return known
    const { namespace, name, uid, resourceVersion, generation, labels } = raw.metadata
    const identity = { namespace, name, uid, resourceVersion, generation }
    try {
      const object = this.transform(raw, stored)
      const wasRefused = !!failure?.isRefusal && generation !== undefined && generation === failure.metadata.generation
      const refusal = this.charge?.admit?.(object, stored, wasRefused)
      if (!refusal) return object
      return new Failure(identity, this.sharedRefusal(namespace, refusal), this.indexEntriesOf(object, stored))
    } catch (err) {
      if (err instanceof CacheLimitError) return new Failure(identity, withoutStack(err))
      const fields = { err, kind: this.kind.kind, object: keyText({ namespace, name }) }
      if (!failure)
        this.environment.logger.error(fields, 'the transform threw, so reads of the object fail until it changes')
      return new Failure({ ...identity, labels }, toError(err))
    }
  }

  /** One error, and one line in the log, serve a run of refusals. */
  private sharedRefusal(namespace: string | undefined, error: Error): Error {
    const known = this.refusals?.get(namespace)
    if (known?.message === error.message) return known
    if (!this.failures?.countIn(namespace))
      this.environment.logger.warn({ kind: this.kind.kind, namespace, error: error.message }, 'refused an object')
    if (!this.refusals || this.refusals.size >= REFUSALS_SHARED) this.refusals = new Map()
    this.refusals.set(namespace, withoutStack(error))
    return error
  }
}

/** Until its stack has been read, an error keeps alive whatever its frames refer to, such as the refused object. */
function withoutStack(error: Error): Error {
  error.stack = `${error.name}: ${error.message}`
  return error
}
