import { DeputyError } from '../../core/errors.js'
import { ensure, removeFrom } from '../../core/maps.js'
import { type Kind, type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import type { WatchEnvironment } from '../environment.js'
import { MetadataWatch } from './metadata-watch.js'
import { ObjectWatch, type ObjectWatchOptions, type ObjectWatchOwner } from './object-watch.js'

export interface ObjectWatchesOptions {
  readonly metadataOnly: boolean | undefined
  /** Whether one watch may span all namespaces, rights permitting. */
  readonly maySpanNamespaces: () => boolean
}

interface Attempt {
  readonly watch: MetadataWatch
  refusedAt?: number
  reconsideredAt?: number | undefined
}

/** Up to this many names of a kind get a watch each. */
const NAMES_WATCHED_ALONE = 24
/** An identity keeps so few once all identities together are past that, or each account would pay it again. */
const NAMES_ALONE_IN_A_CROWD = 3
/** Up to this many namespaces get a metadata watch each, rather than one for the cluster. */
const NAMESPACES_WATCHED_APART = 4
const ASK_AGAIN_MS = 60_000
const RECONSIDER_MS = 1000
const CLUSTER = ''
const RELEASED = new DeputyError('the watch is closed')

/** The names of one kind that are held, and the fewest narrow watches that keep them current. */
export class ObjectWatches implements ObjectWatchOwner {
  private readonly byNamespace = new Map<string, Map<string, ObjectWatch>>()
  /** By namespace, or under `CLUSTER`. */
  private readonly shared = new Map<string, Attempt>()
  private readonly writes = new Map<string, number>()
  private readonly kindId: string
  private size = 0

  constructor(
    readonly kind: Kind,
    readonly environment: WatchEnvironment,
    private readonly options: ObjectWatchesOptions,
  ) {
    this.kindId = `${kind.apiVersion} ${kind.kind}`
  }

  get isEmpty(): boolean {
    return this.size === 0
  }

  find({ namespace = CLUSTER, name }: ObjectKey): ObjectWatch | undefined {
    return this.byNamespace.get(namespace)?.get(name)
  }

  /** The caller must hold the result at once. */
  open(key: ObjectKey, options: ObjectWatchOptions): ObjectWatch {
    const existing = this.find(key)
    if (existing) return existing
    const watch = new ObjectWatch(key, options, this)
    ensure(this.byNamespace, key.namespace ?? CLUSTER, () => new Map()).set(key.name, watch)
    this.count(1)
    // An absent name loads nothing, so this is the only time that its watch is weighed.
    watch.charge?.enforce?.()
    void this.place(watch)
    return watch
  }

  /** A write's own event can beat its response; fetching the object then would be wasted. */
  async whileWriting<T>(key: ObjectKey, write: () => Promise<T>): Promise<T> {
    const id = keyText(key)
    this.writes.set(id, (this.writes.get(id) ?? 0) + 1)
    try {
      return await write()
    } finally {
      const left = (this.writes.get(id) ?? 1) - 1
      if (left) this.writes.set(id, left)
      else this.writes.delete(id)
      for (const shared of this.sharedFor(key)) shared.compare(key)
    }
  }

  observe(raw: KubeObject): void {
    this.find(raw.metadata)?.observe(raw)
    for (const shared of this.sharedFor(raw.metadata)) shared.observe(raw)
  }

  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    this.find(key)?.observeDeletion(key, uid)
    for (const shared of this.sharedFor(key)) shared.observeDeletion(key, uid)
  }

  /** Whether a read of this name could be answered from a list that has already begun. */
  mayContain(key: ObjectKey): boolean {
    return this.find(key) !== undefined || this.sharedFor(key).length > 0
  }

  /** Whether a name that a metadata watch has seen change has yet to be fetched. */
  get isFetching(): boolean {
    return [...this.shared.values()].some(({ watch }) => watch.isFetching)
  }

  /** Those that rely on a metadata watch are confirmed or fetched once it has listed again. */
  outdate(): void {
    for (const watch of this.within(CLUSTER)) watch.outdate()
    for (const { watch } of this.shared.values()) watch.outdate()
  }

  /** Closes the names in one namespace, or all of them. */
  closeAll(reason: Error, namespace?: string): void {
    for (const watch of this.within(namespace ?? CLUSTER)) this.close(watch, reason)
  }

  released(watch: ObjectWatch): void {
    this.close(watch, RELEASED)
  }

  /** Rights have changed, so a metadata watch that was refused may now be allowed. */
  recovered(watch: ObjectWatch): void {
    const now = this.environment.clock.monotonic()
    for (const scope of [CLUSTER, watch.key.namespace ?? CLUSTER]) {
      const attempt = this.shared.get(scope)
      if (attempt?.refusedAt === undefined || now - (attempt.reconsideredAt ?? -Infinity) < RECONSIDER_MS) continue
      attempt.refusedAt = -Infinity
      attempt.reconsideredAt = now
    }
    void this.place(watch)
  }

  private within(scope: string): ObjectWatch[] {
    const groups = scope === CLUSTER ? [...this.byNamespace.values()] : [this.byNamespace.get(scope)]
    return groups.flatMap((names) => [...(names?.values() ?? [])])
  }

  /** The metadata watches that cover a key, those that are still starting included. */
  private sharedFor({ namespace }: ObjectKey): MetadataWatch[] {
    const found: MetadataWatch[] = []
    for (const scope of namespace ? [CLUSTER, namespace] : [CLUSTER]) {
      const attempt = this.shared.get(scope)
      if (attempt && attempt.refusedAt === undefined) found.push(attempt.watch)
    }
    return found
  }

  private close(watch: ObjectWatch, reason: Error): void {
    if (this.find(watch.key) !== watch) return
    const { namespace = CLUSTER, name } = watch.key
    removeFrom(this.byNamespace, namespace, name)
    watch.stop(reason)
    if (!this.byNamespace.has(namespace)) this.dismiss(namespace)
    this.count(-1)
    if (this.size === 0) this.dismiss(CLUSTER)
  }

  private count(change: 1 | -1): void {
    const { heldNames } = this.environment
    const total = (heldNames.get(this.kindId) ?? 0) + change
    if (total) heldNames.set(this.kindId, total)
    else heldNames.delete(this.kindId)
    this.size += change
  }

  private async place(watch: ObjectWatch): Promise<void> {
    const { namespace = CLUSTER } = watch.key
    const crowded = this.size > NAMES_WATCHED_ALONE
    const inACrowd =
      (this.byNamespace.get(namespace)?.size ?? 0) > NAMES_ALONE_IN_A_CROWD &&
      (this.environment.heldNames.get(this.kindId) ?? 0) > NAMES_WATCHED_ALONE
    const spread =
      namespace === CLUSTER || (this.byNamespace.size > NAMESPACES_WATCHED_APART && this.options.maySpanNamespaces())
    const candidates: [scope: string, wanted: boolean][] = [
      [CLUSTER, crowded && spread],
      [namespace, inACrowd || (crowded && (this.byNamespace.get(namespace)?.size ?? 0) > 1)],
    ]
    for (const [scope, wanted] of candidates) {
      const shared = watch.closed ? undefined : this.metadataWatch(scope, wanted)
      if (shared && !shared.running) await shared.opened
      if (shared?.running) return shared.adopt(watch)
    }
    if (!watch.driver) watch.watchAlone()
  }

  private metadataWatch(scope: string, wanted: boolean): MetadataWatch | undefined {
    const { kind, environment } = this
    const { clock } = environment
    const known = this.shared.get(scope)
    if (known && known.refusedAt === undefined) return known.watch
    if (!wanted || clock.monotonic() - (known?.refusedAt ?? -Infinity) < ASK_AGAIN_MS) return undefined
    const giveUp = (): void => {
      attempt.refusedAt = clock.monotonic()
      for (const member of watch.stop()) member.watchAlone()
    }
    const watch = new MetadataWatch({
      kind,
      environment,
      metadataOnly: this.options.metadataOnly,
      namespace: scope === CLUSTER ? undefined : scope,
      isBeingWritten: (key) => this.writes.has(keyText(key)),
      onRefused: giveUp,
    })
    const attempt: Attempt = { watch, reconsideredAt: known?.reconsideredAt }
    this.shared.set(scope, attempt)
    void watch.opened.then(() => (watch.running ? this.gather(scope, watch) : giveUp()))
    return watch
  }

  private gather(scope: string, shared: MetadataWatch): void {
    if (scope !== CLUSTER && this.shared.get(CLUSTER)?.watch.running) return this.dismiss(scope)
    for (const watch of this.within(scope)) shared.adopt(watch)
    if (scope === CLUSTER) for (const other of this.shared.keys()) if (other !== CLUSTER) this.dismiss(other)
  }

  private dismiss(scope: string): void {
    this.shared.get(scope)?.watch.stop()
    this.shared.delete(scope)
  }
}
