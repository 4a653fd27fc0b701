import type { Clock } from '../../core/clock.js'
import { Fifo } from '../../core/fifo.js'
import { ensure, removeFrom } from '../../core/maps.js'

/** Real changes go ahead of the initial list and of resyncs. */
export type Priority = 'change' | 'background'

export interface Turn<Reason> {
  readonly priority: Priority
  /** Why it was added since its last run began: the first few reasons, oldest first. */
  readonly reasons: readonly Reason[]
  readonly waitedMs: number
  /** Gives the worker to another item, though this one is still running and cannot start again. */
  freeWorker(): void
}

export interface WorkQueueOptions<Item, Reason> {
  readonly concurrency: number
  readonly clock: Clock
  readonly groupOf?: ((item: Item) => string) | undefined
  readonly onAdd?: () => void
  /** Never rejects. Resolves to how long the item must rest before its next run. */
  readonly run: (item: Item, turn: Turn<Reason>) => Promise<number | void>
}

const MAX_REASONS = 8

interface Waiting<Reason> {
  readonly reasons: Reason[]
  readonly group: string
  readonly since: number
  priority: Priority
}

/** An item waits at most once and never runs twice at a time. Added while it runs, it runs once more. */
export class WorkQueue<Item, Reason> {
  private readonly lanes = { change: new Map<string, Fifo<Item>>(), background: new Map<string, Fifo<Item>>() }
  private readonly waiting = new Map<Item, Waiting<Reason>>()
  /** Running or resting, with the way to end a rest. */
  private readonly busy = new Map<Item, (() => void) | undefined>()
  private readonly delayed = new Map<Item, { readonly dueAt: number; readonly cancel: () => void }>()
  private readonly workersByGroup = new Map<string, number>()
  private readonly runs = new Set<Promise<void>>()
  private workers = 0
  private open = false
  private dispatching = false

  constructor(private readonly options: WorkQueueOptions<Item, Reason>) {}

  get depth(): number {
    return this.waiting.size
  }

  has(item: Item): boolean {
    return this.waiting.has(item)
  }

  add(item: Item, reason: Reason, priority: Priority = 'change'): void {
    let entry = this.waiting.get(item)
    if (entry && entry.reasons.length < MAX_REASONS && !entry.reasons.includes(reason)) entry.reasons.push(reason)
    if (entry && (entry.priority === 'change' || priority === 'background')) return
    if (entry) {
      removeFrom(this.lanes.background, entry.group, item)
      entry.priority = priority
    } else {
      entry = {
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
  addAfter(item: Item, reason: Reason, ms: number): void {
    const { clock } = this.options
    const dueAt = clock.monotonic() + ms
    if ((this.delayed.get(item)?.dueAt ?? Infinity) <= dueAt) return
    this.undelay(item)
    const due = (): void => {
      this.delayed.delete(item)
      this.add(item, reason)
    }
    this.delayed.set(item, { dueAt, cancel: clock.after(ms, due) })
  }

  /** Forgets an item's turn, delay and rest. A run in progress goes on. */
  remove(item: Item): void {
    const entry = this.waiting.get(item)
    if (entry) removeFrom(this.lanes[entry.priority], entry.group, item)
    this.waiting.delete(item)
    this.undelay(item)
    const endRest = this.busy.get(item)
    endRest?.()
    if (endRest) this.busy.delete(item)
  }

  start(): void {
    this.open = true
    this.dispatchSoon()
  }

  /** Starts no more runs, and resolves when those in progress have ended. */
  async pause(): Promise<void> {
    this.open = false
    await Promise.all(this.runs)
  }

  private undelay(item: Item): void {
    this.delayed.get(item)?.cancel()
    this.delayed.delete(item)
  }

  private line(item: Item): void {
    const entry = this.waiting.get(item)
    if (!entry || this.busy.has(item)) return
    ensure(this.lanes[entry.priority], entry.group, () => new Fifo<Item>()).add(item)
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
    for (const lane of [this.lanes.change, this.lanes.background]) {
      const next = this.nextGroup(lane)
      if (!next) continue
      const [group, items] = next
      const item = items.shift() as Item
      // Moving the group to the end makes groups take turns.
      lane.delete(group)
      if (items.size) lane.set(group, items)
      this.begin(item, this.waiting.get(item) as Waiting<Reason>)
      return true
    }
    return false
  }

  /** The first with the fewest workers. By turns alone, groups whose runs hang would gather them all. */
  private nextGroup(lane: Map<string, Fifo<Item>>): [string, Fifo<Item>] | undefined {
    const { concurrency, groupOf } = this.options
    let fewest = groupOf ? Math.max(concurrency - 1, 1) : concurrency
    let next: [string, Fifo<Item>] | undefined
    for (const entry of lane) {
      const workers = this.workersByGroup.get(entry[0]) ?? 0
      if (workers < fewest) [next, fewest] = [entry, workers]
      if (workers === 0) break
    }
    return next
  }

  private begin(item: Item, { group, since, priority, reasons }: Waiting<Reason>): void {
    const { clock } = this.options
    this.waiting.delete(item)
    this.undelay(item)
    this.busy.set(item, undefined)
    this.countWorker(group, 1)
    let working = true
    const freeWorker = (): void => {
      if (working) this.countWorker(group, -1)
      working = false
      this.dispatchSoon()
    }
    const wake = (): void => {
      this.busy.delete(item)
      this.line(item)
    }
    const run = this.options
      .run(item, { priority, reasons, waitedMs: clock.monotonic() - since, freeWorker })
      .then((restMs) => {
        this.runs.delete(run)
        freeWorker()
        if (restMs && this.open) this.busy.set(item, clock.after(restMs, wake))
        else wake()
      })
    this.runs.add(run)
  }

  private countWorker(group: string, change: number): void {
    this.workers += change
    const count = (this.workersByGroup.get(group) ?? 0) + change
    if (count) this.workersByGroup.set(group, count)
    else this.workersByGroup.delete(group)
  }
}
