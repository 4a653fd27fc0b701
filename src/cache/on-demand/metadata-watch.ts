import { DeputyError, toError } from '../../core/errors.js'
import { createLimiter } from '../../core/limiter.js'
import { type Kind, type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { shortName } from '../../core/short-name.js'
import { isSameRevision } from '../../core/version.js'
import type { Change } from '../../tracking/dependencies.js'
import { type WatchEnvironment, isWatchable } from '../environment.js'
import { retryDelayMs } from '../reflector/retry.js'
import { EVERYTHING } from '../store/selection.js'
import { WatchCache } from '../store/watch-cache.js'
import { type ObjectWatch, nameSelector } from './object-watch.js'
import { ReadAhead } from './read-ahead.js'

export interface MetadataWatchOptions {
  readonly kind: Kind
  readonly namespace: string | undefined
  readonly metadataOnly: boolean | undefined
  readonly environment: WatchEnvironment
  /** Whether this identity is writing the object, and so will soon know it without a read. */
  readonly isBeingWritten: (key: ObjectKey) => boolean
  readonly onRefused: () => void
}

interface Member {
  readonly watch: ObjectWatch
  /** `outdated` when the version moved while the object was being fetched. */
  fetch: 'none' | 'running' | 'outdated'
  failures: number
  cancelRetry?: () => void
}

const CONCURRENT_FETCHES = 16
const CLOSED = new DeputyError('the watch is closed')

/** The key under which an object's version is kept. */
const shortKey = ({ namespace, name }: ObjectKey): ObjectKey => ({ namespace, name: shortName(name) })
const idOf = (key: ObjectKey): string => keyText(shortKey(key))

/**
 * One metadata-only watch in place of many watches by name. It keeps only versions, and fetches a held object when
 * its version differs.
 */
export class MetadataWatch {
  /** Resolves once it is known whether the watch runs. It does not without the rights, or without versions. */
  readonly opened: Promise<void>
  running = false
  private readonly members = new Map<string, Member>()
  private readonly limit = createLimiter(CONCURRENT_FETCHES)
  private readonly stopping = new AbortController()
  private versions: WatchCache | undefined
  private readonly readAhead: ReadAhead
  private fetching = 0
  /** Set until it has listed again. Meanwhile its versions prove nothing, so names wait. */
  private isOutdated = false

  constructor(private readonly options: MetadataWatchOptions) {
    this.readAhead = new ReadAhead(options.kind, options.metadataOnly, options.environment, this.stopping.signal)
    this.opened = this.open().catch(() => void this.stop())
  }

  get isFetching(): boolean {
    return this.fetching > 0
  }

  outdate(): void {
    this.isOutdated = this.running
  }

  adopt(watch: ObjectWatch): void {
    const id = idOf(watch.key)
    if (this.members.get(id)?.watch === watch) return
    const member: Member = { watch, fetch: 'none', failures: 0 }
    watch.driveWith(() => {
      this.members.set(id, member)
      return {
        stop: () => {
          member.cancelRetry?.()
          this.members.delete(id)
        },
      }
    })
    this.compare(watch.key)
  }

  /** Results count from the moment that its list begins, which may predate them. */
  observe({ apiVersion, kind, metadata: { namespace, name, uid, resourceVersion } }: KubeObject): void {
    this.versions?.observe({ apiVersion, kind, metadata: { namespace, name: shortName(name), uid, resourceVersion } })
  }

  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    this.versions?.observeDeletion(shortKey(key), uid)
  }

  /** Brings a held name to the version that the watch has seen. */
  compare(key: ObjectKey): void {
    const member = this.members.get(idOf(key))
    if (!member || this.isOutdated || (member.watch.state.synced && this.options.isBeingWritten(member.watch.key)))
      return
    if (member.fetch !== 'none') member.fetch = 'outdated'
    else if (this.isCurrent(member.watch) && !member.watch.state.outdated) member.watch.setError(undefined)
    else void this.fetch(member)
  }

  /** Closes the watch, and returns the names that relied on it. */
  stop(): ObjectWatch[] {
    this.running = false
    this.stopping.abort(CLOSED)
    this.versions?.stop(CLOSED)
    this.versions = undefined
    return [...this.members.values()].map(({ watch }) => watch)
  }

  private async open(): Promise<void> {
    const { kind, namespace, environment } = this.options
    const { signal } = this.stopping
    if (!isWatchable(environment, kind)) return
    // Asking first keeps refused requests out of the audit log.
    const rights = await Promise.all(
      ['list', 'watch'].map((verb) => environment.client.can({ verb, kind, namespace, signal })),
    )
    if (rights.includes(false) || signal.aborted) return
    const spec = {
      kind,
      namespace,
      except: [],
      selection: EVERYTHING,
      metadataOnly: true,
      transform: () => ({}),
      unread: true,
      shortNames: true,
    }
    const versions = (this.versions = new WatchCache(spec, environment, {
      onChange: (change) => this.changed(change),
      onStatus: (listed) => this.statusChanged(listed),
    }))
    await versions.state.settle(signal)
    const versioned = versions.position && versions.objects.all().every(({ metadata }) => metadata.resourceVersion)
    if (versions.state.synced && versioned) this.running = true
    else this.stop()
  }

  private isCurrent(watch: ObjectWatch): boolean {
    const seen = this.versions?.objects.get(shortKey(watch.key))
    const held = watch.entry(watch.key)
    return seen && held ? isSameRevision(seen.metadata, held.metadata) : seen === held
  }

  private changed({ previous, current }: Change): void {
    const metadata = (current ?? previous)?.metadata
    if (!metadata || this.members.size === 0) return
    // The watch has no selector, so what leaves it is deleted, and there is nothing to fetch.
    const deleted = current ? undefined : this.members.get(keyText(metadata))?.watch
    deleted?.observeDeletion(deleted.key, metadata.uid)
    this.compare(metadata)
  }

  private statusChanged(listed: boolean): void {
    const { versions } = this
    if (!this.running || !versions) return
    if (!versions.state.synced) return this.options.onRefused()
    if (!listed) return
    const { isOutdated } = this
    this.isOutdated = false
    // The list speaks for every name, and overrides what each knew before it.
    for (const { watch, fetch } of this.members.values())
      if (fetch === 'none' && this.isCurrent(watch)) watch.confirm(versions.position)
      else if (isOutdated) this.compare(watch.key)
  }

  private async fetch(member: Member): Promise<void> {
    const { environment } = this.options
    const { watch } = member
    const isMember = (): boolean => this.members.get(idOf(watch.key)) === member
    member.fetch = 'running'
    this.fetching++
    member.cancelRetry?.()
    try {
      await this.limit(async () => isMember() && this.load(watch, isMember))
      member.failures = 0
    } catch (error) {
      if (!isMember()) return
      watch.setError(toError(error))
      const delayMs = retryDelayMs(error, ++member.failures, environment.pollIntervalMs, Math.random())
      member.cancelRetry = environment.clock.after(delayMs, () => this.compare(watch.key))
    } finally {
      const outdated = member.fetch !== 'running' || watch.state.outdated
      this.fetching--
      member.fetch = 'none'
      if (outdated) this.compare(watch.key)
    }
  }

  private async load(watch: ObjectWatch, isWanted: () => boolean): Promise<void> {
    const { kind, metadataOnly, environment } = this.options
    const { namespace, name } = watch.key
    const snapshot = watch.beginSnapshot()
    const count = (): number => this.versions?.objects.all(namespace).length ?? Infinity
    const listed = watch.state.synced ? undefined : await this.readAhead.take(watch.key, count)
    const { versions } = this
    const seen = versions?.objects.get(shortKey(watch.key))
    if (!versions || !isWanted()) return
    if (listed && seen && !this.isOutdated && isSameRevision(listed.metadata, seen.metadata)) {
      snapshot.add(listed)
      return snapshot.commit(versions.position)
    }
    // A list, since that is the right which is known to be there.
    const query = { namespace, fields: nameSelector(name), metadataOnly, signal: this.stopping.signal }
    const version = await environment.client.scan(kind, query, (object) => {
      this.observe(object)
      snapshot.add(object)
    })
    if (isWanted()) snapshot.commit(version)
  }
}
