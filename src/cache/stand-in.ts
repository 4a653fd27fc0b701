import { DeputyError, toError } from '../core/errors.js'
import { createLimiter } from '../core/limiter.js'
import { type Kind, type KubeObject, type ObjectKey, keyText } from '../core/object.js'
import { isAtMost } from '../core/version.js'
import type { WatchEnvironment } from './environment.js'
import { Feed } from './feed.js'
import type { Change } from '../tracking/dependencies.js'
import { type NamedWatch, nameSelector } from './named-watch.js'
import { EVERYTHING } from './selection.js'
import { retryDelayMs } from './watch-plan.js'

export interface StandInOptions {
  readonly kind: Kind
  readonly namespace: string | undefined
  readonly metadataOnly: boolean | undefined
  readonly environment: WatchEnvironment
  /** Whether this identity is writing the object, and so will soon know it without a read. */
  readonly isBeingWritten: (key: ObjectKey) => boolean
  readonly onRefused: () => void
}

interface Member {
  readonly watch: NamedWatch
  fetching?: boolean
  again?: boolean
  failures?: number
  cancelRetry?: () => void
}

const CONCURRENT_FETCHES = 16
const CLOSED = new DeputyError('the watch is closed')

/**
 * One metadata-only watch in place of many watches by name. It keeps only versions, and fetches a held object when
 * its version moves.
 */
export class StandIn {
  /** Whether the identity may watch this widely, known once the watch has synced. */
  readonly usable: Promise<boolean>
  private readonly members = new Map<string, Member>()
  private readonly limit = createLimiter(CONCURRENT_FETCHES)
  private readonly stopping = new AbortController()
  private feed: Feed | undefined

  constructor(private readonly options: StandInOptions) {
    this.usable = this.open().catch(() => false)
  }

  get running(): boolean {
    return this.feed?.availability.synced ?? false
  }

  adopt(watch: NamedWatch): void {
    const id = keyText(watch.key)
    if (this.members.get(id)?.watch === watch) return
    const member: Member = { watch }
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

  observe(raw: KubeObject): void {
    this.feed?.observe(raw)
  }

  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    this.feed?.observeDeletion(key, uid)
  }

  /** Brings a held name up to the version that the watch has seen. */
  compare(key: ObjectKey): void {
    const member = this.members.get(keyText(key))
    if (!member || !this.feed) return
    const { object, availability } = member.watch
    if (availability.synced && this.options.isBeingWritten(key)) return
    const seen = this.feed.store.get(key)?.metadata.resourceVersion
    const upToDate = seen === undefined ? !object : object && isAtMost(seen, object.metadata.resourceVersion)
    if (member.fetching) member.again = true
    else if (upToDate) member.watch.setError(undefined)
    else void this.fetch(member)
  }

  /** Closes the watch, and returns the names that relied on it. */
  stop(): NamedWatch[] {
    this.stopping.abort(CLOSED)
    this.feed?.stop(CLOSED)
    this.feed = undefined
    return [...this.members.values()].map(({ watch }) => watch)
  }

  private async open(): Promise<boolean> {
    const { kind, namespace, environment, onRefused } = this.options
    const { signal } = this.stopping
    // Asking first keeps refused requests out of the audit log.
    const rights = await Promise.all(
      ['list', 'watch'].map((verb) => environment.client.can({ verb, kind, namespace, signal })),
    )
    if (rights.includes(false) || signal.aborted) return false
    const spec = { kind, namespace, except: [], selection: EVERYTHING, metadataOnly: true, transform: () => ({}) }
    let everSynced = false
    const feed: Feed = new Feed(spec, environment, {
      onChange: (change) => this.changed(change),
      onStatus: () => {
        if (everSynced && !feed.availability.synced) onRefused()
        everSynced ||= feed.availability.synced
      },
    })
    this.feed = feed
    await feed.availability.settle(signal)
    if (!feed.availability.synced) this.stop()
    return this.running
  }

  private changed({ previous, current }: Change): void {
    const metadata = (current ?? previous)?.metadata
    if (!metadata) return
    // The watch has no selector, so what leaves it is deleted, and there is nothing to fetch.
    if (!current) this.members.get(keyText(metadata))?.watch.observeDeletion(metadata.uid)
    this.compare(metadata)
  }

  private async fetch(member: Member): Promise<void> {
    const { kind, metadataOnly, environment } = this.options
    const { watch } = member
    const { namespace, name } = watch.key
    const isMember = (): boolean => this.members.get(keyText(watch.key)) === member
    member.fetching = true
    member.cancelRetry?.()
    try {
      await this.limit(async () => {
        if (!isMember()) return
        const snapshot = watch.beginSnapshot()
        // A list, since that is the right which is known to be there.
        const query = { namespace, fields: nameSelector(name), metadataOnly, signal: this.stopping.signal }
        for await (const { items, resourceVersion } of environment.client.pages(kind, query)) {
          if (items[0]) snapshot.add(items[0])
          if (isMember()) snapshot.commit(resourceVersion)
          break
        }
      })
      member.failures = 0
    } catch (error) {
      if (!isMember()) return
      watch.setError(toError(error))
      const delayMs = retryDelayMs(error, (member.failures = (member.failures ?? 0) + 1), environment.pollIntervalMs)
      member.cancelRetry = environment.clock.after(delayMs, () => this.compare(watch.key))
    } finally {
      const { again } = member
      member.fetching = member.again = false
      if (again) this.compare(watch.key)
    }
  }
}
