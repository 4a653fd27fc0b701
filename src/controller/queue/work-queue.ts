import type { Clock } from '../../core/clock.js'
import { type RateLimit, TokenBucket } from '../../core/rate-limit.js'
import { FairOrder, type Place, type Priority } from '../../tenancy/index.js'

export type { Priority }

export interface Turn<Reason> {
  readonly namespace: string
  readonly priority: Priority
  /** Why it was added since its last run began: the first few reasons, oldest first. */
  readonly reasons: readonly Reason[]
  readonly waitedMs: number
  /** Gives the worker to another item, though this one is still running and cannot start again. */
  freeWorker(): void
  /** Lends the worker to other namespaces for the rest of the run. Its own namespace still counts it. */
  park(): void
}

export interface WorkQueueOptions<Item, Reason> {
  readonly concurrency: number
  readonly clock: Clock
  readonly maxPerNamespace?: number | undefined
  readonly rateLimit?: RateLimit | undefined
  readonly namespaceOf?: (item: Item) => string
  readonly groupOf?: ((item: Item) => string) | undefined
  readonly onAdd?: () => void
  /** Never rejects. Resolves to how long the item must rest before its next run. */
  readonly run: (item: Item, turn: Turn<Reason>) => Promise<number | void>
}

const MAX_REASONS = 8
/** Bounds what is added to the load of a server that is slow for everybody. */
const MAX_PARKED = 64

interface Waiting<Reason> extends Place {
  readonly reasons: Reason[]
  readonly since: number
  priority: Priority
}

/** An item waits at most once and never runs twice at a time. Added while it runs, it runs once more. */
export class WorkQueue<Item, Reason> {
  private readonly order: FairOrder<Item>
  private readonly waiting = new Map<Item, Waiting<Reason>>()
  /** Running or resting, with the way to end a rest. */
  private readonly busy = new Map<Item, { readonly until: number; readonly cancel: () => void } | undefined>()
  private readonly delayed = new Map<Item, { readonly dueAt: number; readonly cancel: () => void }>()
  private readonly runs = new Set<Promise<void>>()
  private readonly bucket: TokenBucket | undefined
  /** Set while the rate limit holds every item back. */
  private throttle: { readonly until: number; readonly cancel: () => void } | undefined
  private workers = 0
  private parked = 0
  private open = false
  private dispatching = false

  constructor(private readonly options: WorkQueueOptions<Item, Reason>) {
    const { concurrency, groupOf, maxPerNamespace: perNamespace = concurrency } = options
    this.bucket = options.rateLimit && new TokenBucket(options.rateLimit, options.clock)
    this.order = new FairOrder({
      perNamespace,
      perGroup: groupOf ? Math.max(Math.min(concurrency, perNamespace) - 1, 1) : Infinity,
    })
  }

  get depth(): number {
    return this.waiting.size
  }

  has(item: Item): boolean {
    return this.waiting.has(item)
  }

  /** When a delay, a rest or the rate limit will let the item run, on the monotonic clock. */
  dueAt(item: Item): number | undefined {
    const restsUntil = this.busy.get(item)?.until
    if (this.waiting.has(item)) return restsUntil ?? this.throttle?.until
    const dueAt = this.delayed.get(item)?.dueAt
    return dueAt === undefined ? dueAt : Math.max(dueAt, restsUntil ?? dueAt)
  }

  add(item: Item, reason: Reason, priority: Priority = 'change'): void {
    let entry = this.waiting.get(item)
    if (entry && entry.reasons.length < MAX_REASONS && !entry.reasons.includes(reason)) entry.reasons.push(reason)
    if (entry && (entry.priority === 'change' || priority === 'background')) return
    if (entry) {
      this.order.remove(item, entry)
      entry.priority = priority
    } else {
      entry = {
        namespace: this.options.namespaceOf?.(item) ?? '',
        group: this.options.groupOf?.(item) ?? '',
        since: this.options.clock.monotonic(),
        priority,
        reasons: [reason],
      }
      this.waiting.set(item, entry)
      this.options.onAdd?.()
    }
    this.line(item)
  }

  /** Of several delays the earliest wins, and a run that starts sooner makes them moot. */
  addAfter(item: Item, reason: Reason, ms: number, priority?: Priority): void {
    const { clock } = this.options
    const dueAt = clock.monotonic() + ms
    if ((this.delayed.get(item)?.dueAt ?? Infinity) <= dueAt) return
    this.undelay(item)
    const due = (): void => {
      this.delayed.delete(item)
      this.add(item, reason, priority)
    }
    this.delayed.set(item, { dueAt, cancel: clock.after(ms, due) })
  }

  /** Forgets an item's turn, delay and rest. A run in progress goes on. */
  remove(item: Item): void {
    const entry = this.waiting.get(item)
    if (entry) this.order.remove(item, entry)
    this.waiting.delete(item)
    this.undelay(item)
    const rest = this.busy.get(item)
    rest?.cancel()
    if (rest) this.busy.delete(item)
  }

  start(): void {
    this.open = true
    this.dispatchSoon()
  }

  /** Starts no more runs, and resolves when those in progress have ended. */
  async pause(): Promise<void> {
    this.open = false
    this.throttle?.cancel()
    this.throttle = undefined
    await Promise.all(this.runs)
  }

  private undelay(item: Item): void {
    this.delayed.get(item)?.cancel()
    this.delayed.delete(item)
  }

  private line(item: Item): void {
    const entry = this.waiting.get(item)
    if (!entry || this.busy.has(item)) return
    this.order.add(item, entry)
    this.dispatchSoon()
  }

  /** Waits a turn of the event loop, so that runs served wholly from the cache cannot starve sockets and timers. */
  private dispatchSoon(): void {
    if (this.dispatching || !this.open) return
    this.dispatching = true
    setImmediate(() => {
      this.dispatching = false
      while (this.open && this.workers < this.options.concurrency && this.startNext());
    })
  }

  private startNext(): boolean {
    const item = this.isThrottled() ? undefined : this.order.take()
    if (item === undefined) return false
    this.bucket?.book()
    this.begin(item, this.waiting.get(item) as Waiting<Reason>)
    return true
  }

  /** Items keep their places meanwhile, so the slots are shared as fairly as the workers. */
  private isThrottled(): boolean {
    const ms = this.waiting.size > 0 && this.bucket?.waitMs
    if (!ms || this.throttle) return Boolean(ms)
    const { clock } = this.options
    const cancel = clock.after(ms, () => {
      this.throttle = undefined
      this.dispatchSoon()
    })
    this.throttle = { until: clock.monotonic() + ms, cancel }
    return true
  }

  private begin(item: Item, entry: Waiting<Reason>): void {
    const { clock } = this.options
    const { namespace, since, priority, reasons } = entry
    const startedAt = clock.monotonic()
    this.waiting.delete(item)
    this.undelay(item)
    this.busy.set(item, undefined)
    this.workers++
    let state: 'working' | 'parked' | 'freed' = 'working'
    const park = (): void => {
      // With one worker, a program may rely on its runs never overlapping.
      if (state !== 'working' || this.parked >= MAX_PARKED || this.options.concurrency === 1) return
      state = 'parked'
      this.parked++
      this.workers--
      this.dispatchSoon()
    }
    const freeWorker = (): void => {
      if (state === 'freed') return
      if (state === 'parked') this.parked--
      else this.workers--
      state = 'freed'
      this.order.release(entry, clock.monotonic() - startedAt)
      this.dispatchSoon()
    }
    const wake = (): void => {
      this.busy.delete(item)
      this.line(item)
    }
    const run = this.options
      .run(item, { namespace, priority, reasons, waitedMs: startedAt - since, freeWorker, park })
      .then((restMs) => {
        this.runs.delete(run)
        if (restMs && this.open)
          this.busy.set(item, { until: clock.monotonic() + restMs, cancel: clock.after(restMs, wake) })
        else wake()
        // Last, so that a namespace whose only item runs again is not forgotten with its debt.
        freeWorker()
      })
    this.runs.add(run)
  }
}
