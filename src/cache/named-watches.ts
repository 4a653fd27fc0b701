import { DeputyError } from '../core/errors.js'
import { ensure, removeFrom } from '../core/maps.js'
import { type Kind, type KubeObject, type ObjectKey, keyText } from '../core/object.js'
import type { WatchEnvironment } from './environment.js'
import { NamedWatch } from './named-watch.js'
import type { Shape } from './shape.js'
import { StandIn } from './stand-in.js'

export interface NamedWatchesOptions {
  readonly kind: Kind
  readonly environment: WatchEnvironment
  readonly metadataOnly: boolean | undefined
  /** Whether one watch may span all namespaces, rights permitting. */
  readonly maySpanNamespaces: () => boolean
}

interface Attempt {
  readonly standIn: StandIn
  refusedAt?: number
  reconsideredAt?: number | undefined
}

/** Up to this many names of a kind get a watch each. */
const NAMES_WATCHED_ALONE = 24
/** Up to this many namespaces get a stand-in each, rather than one for the cluster. */
const NAMESPACES_WATCHED_APART = 4
const ASK_AGAIN_MS = 60_000
const CLUSTER = ''
const RELEASED = new DeputyError('the watch is closed')

/** The names of one kind that are held, and the fewest narrow watches that keep them current. */
export class NamedWatches {
  private readonly byNamespace = new Map<string, Map<string, NamedWatch>>()
  private readonly standIns = new Map<string, Attempt>()
  private readonly writes = new Map<string, number>()
  private size = 0

  constructor(private readonly options: NamedWatchesOptions) {}

  get isEmpty(): boolean {
    return this.size === 0
  }

  find({ namespace = CLUSTER, name }: ObjectKey): NamedWatch | undefined {
    return this.byNamespace.get(namespace)?.get(name)
  }

  /** The caller must hold the result at once. */
  open(key: ObjectKey, shape: Shape): NamedWatch {
    const existing = this.find(key)
    if (existing) return existing
    const watch: NamedWatch = new NamedWatch(key, shape, () => this.close(watch, RELEASED), this.reconsider)
    ensure(this.byNamespace, key.namespace ?? CLUSTER, () => new Map()).set(key.name, watch)
    this.size++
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
      this.runningFor(key)?.compare(key)
    }
  }

  observe(raw: KubeObject): void {
    this.find(raw.metadata)?.observe(raw)
    this.runningFor(raw.metadata)?.observe(raw)
  }

  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    this.find(key)?.observeDeletion(uid)
    this.runningFor(key)?.observeDeletion(key, uid)
  }

  /** Whether a read of this name would be answered without asking the server. */
  knows(key: ObjectKey): boolean {
    return this.find(key) !== undefined || this.runningFor(key) !== undefined
  }

  /** Closes the names in one namespace, or all of them. */
  closeAll(reason: Error, namespace?: string): void {
    for (const watch of this.within(namespace ?? CLUSTER)) this.close(watch, reason)
  }

  private within(scope: string): NamedWatch[] {
    const groups = scope === CLUSTER ? [...this.byNamespace.values()] : [this.byNamespace.get(scope)]
    return groups.flatMap((names) => [...(names?.values() ?? [])])
  }

  private runningFor({ namespace = CLUSTER }: ObjectKey): StandIn | undefined {
    return [CLUSTER, namespace].map((scope) => this.standIns.get(scope)?.standIn).find((standIn) => standIn?.running)
  }

  private close(watch: NamedWatch, reason: Error): void {
    if (watch.closed) return
    const { namespace = CLUSTER, name } = watch.key
    removeFrom(this.byNamespace, namespace, name)
    watch.stop(reason)
    if (!this.byNamespace.has(namespace)) this.dismiss(namespace)
    if (--this.size === 0) this.dismiss(CLUSTER)
  }

  private async place(watch: NamedWatch): Promise<void> {
    const { kind, environment, maySpanNamespaces } = this.options
    const { namespace = CLUSTER } = watch.key
    const crowded = this.size > NAMES_WATCHED_ALONE
    const spread = namespace === CLUSTER || (this.byNamespace.size > NAMESPACES_WATCHED_APART && maySpanNamespaces())
    const candidates: [scope: string, wanted: boolean][] = [
      [CLUSTER, crowded && spread],
      [namespace, crowded && (this.byNamespace.get(namespace)?.size ?? 0) > 1],
    ]
    for (const [scope, wanted] of candidates) {
      const standIn = watch.closed ? undefined : this.standInFor(scope, wanted)
      if (standIn && (standIn.running || (await standIn.usable)) && standIn.running) return standIn.adopt(watch)
    }
    if (!watch.driver) watch.watchAlone(kind, environment)
  }

  private standInFor(scope: string, wanted: boolean): StandIn | undefined {
    const { clock } = this.options.environment
    const known = this.standIns.get(scope)
    if (known && known.refusedAt === undefined) return known.standIn
    if (!wanted || (known?.refusedAt !== undefined && clock.monotonic() - known.refusedAt < ASK_AGAIN_MS))
      return undefined
    const giveUp = (): void => {
      entry.refusedAt = clock.monotonic()
      for (const watch of standIn.stop()) watch.watchAlone(this.options.kind, this.options.environment)
    }
    const standIn = new StandIn({
      ...this.options,
      namespace: scope === CLUSTER ? undefined : scope,
      isBeingWritten: (key) => this.writes.has(keyText(key)),
      onRefused: giveUp,
    })
    const entry: Attempt = { standIn, reconsideredAt: known?.reconsideredAt }
    this.standIns.set(scope, entry)
    void standIn.usable.then(() =>
      standIn.running ? this.gather(scope, standIn) : (entry.refusedAt = clock.monotonic()),
    )
    return standIn
  }

  private gather(scope: string, standIn: StandIn): void {
    if (scope !== CLUSTER && this.standIns.get(CLUSTER)?.standIn.running) return this.dismiss(scope)
    for (const watch of this.within(scope)) standIn.adopt(watch)
    if (scope === CLUSTER) for (const other of this.standIns.keys()) if (other !== CLUSTER) this.dismiss(other)
  }

  private dismiss(scope: string): void {
    this.standIns.get(scope)?.standIn.stop()
    this.standIns.delete(scope)
  }

  /** A name that was refused can be read again. Rights have changed, so a stand-in that was refused may now be allowed. */
  private readonly reconsider = (watch: NamedWatch): void => {
    const { clock } = this.options.environment
    for (const scope of [CLUSTER, watch.key.namespace ?? CLUSTER]) {
      const entry = this.standIns.get(scope)
      if (entry?.refusedAt === undefined || clock.monotonic() - (entry.reconsideredAt ?? -Infinity) < 1000) continue
      entry.refusedAt = -Infinity
      entry.reconsideredAt = clock.monotonic()
    }
    void this.place(watch)
  }
}
