import TinyQueue from 'tinyqueue'
import { Fifo } from '../core/fifo.js'
import { ensure, removeFrom } from '../core/maps.js'

/** Real changes go ahead of the initial list and of resyncs. */
export type Priority = 'change' | 'background'

/** Where an item waits. */
export interface Place {
  readonly namespace: string
  readonly group: string
  readonly priority: Priority
}

export interface WorkerLimits {
  readonly perNamespace: number
  readonly perGroup: number
}

/** A namespace that has items waiting or running. */
class Tenant<Item> {
  readonly lanes = { change: new Map<string, Fifo<Item>>(), background: new Map<string, Fifo<Item>>() }
  workers = 0
  /** In virtual time, which a tenant is ahead of by the milliseconds that its last runs took. */
  dueAt = 0
  /** Its place in a line, while it waits and has no worker. */
  slot: Slot<Item> | undefined
}

interface Slot<Item> {
  readonly tenant: Tenant<Item>
  readonly priority: Priority
  readonly dueAt: number
  /** Breaks ties, first come first served. */
  readonly number: number
}

function newLine<Item>(): TinyQueue<Slot<Item>> {
  return new TinyQueue<Slot<Item>>([], (left, right) => left.dueAt - right.dueAt || left.number - right.number)
}

/**
 * Decides which waiting item gets a free worker. Namespaces share the workers by time: of those without one, the
 * earliest in virtual time is next, and otherwise the one with the fewest. Within a namespace, groups take turns.
 */
export class FairOrder<Item> {
  private readonly tenants = new Map<string, Tenant<Item>>()
  /** Those that wait and have no worker, by their highest priority. */
  private readonly lines = { change: newLine<Item>(), background: newLine<Item>() }
  private now = 0
  private slots = 0
  /** Those that have no worker, and wait only in a full group. That takes a group which spans namespaces. */
  private readonly blocked = new Set<Tenant<Item>>()
  private readonly working = new Set<Tenant<Item>>()
  private readonly workersByGroup = new Map<string, number>()

  constructor(private readonly limits: WorkerLimits) {}

  add(item: Item, { namespace, group, priority }: Place): void {
    const tenant = ensure(this.tenants, namespace, () => new Tenant<Item>())
    ensure(tenant.lanes[priority], group, () => new Fifo<Item>()).add(item)
    this.file(tenant)
  }

  remove(item: Item, { namespace, group, priority }: Place): void {
    const tenant = this.tenants.get(namespace)
    if (!tenant) return
    removeFrom(tenant.lanes[priority], group, item)
    this.file(tenant)
    this.forgetIfIdle(namespace, tenant)
  }

  /** The next item, which occupies a worker until `release`. */
  take(): Item | undefined {
    const tenant = this.nextWithoutWorker() ?? this.nextWithFewest()
    const next = tenant && this.nextGroup(tenant)
    if (!tenant || !next) return undefined
    const { lane, group } = next
    const items = lane.get(group) as Fifo<Item>
    const item = items.shift()
    // Moving the group to the end makes groups take turns.
    lane.delete(group)
    if (items.size) lane.set(group, items)
    tenant.dueAt = 0
    this.countWorker(tenant, group, 1)
    return item
  }

  release({ namespace, group }: Place, tookMs: number): void {
    const tenant = this.tenants.get(namespace) as Tenant<Item>
    // Alone, it keeps nobody waiting.
    if (this.tenants.size > 1) tenant.dueAt = Math.max(tenant.dueAt, this.now) + Math.floor(tookMs)
    this.countWorker(tenant, group, -1)
    this.forgetIfIdle(namespace, tenant)
  }

  /** While every change is ahead of its time the background moves, or slow changes would starve it. */
  private nextWithoutWorker(): Tenant<Item> | undefined {
    for (;;) {
      const [change, background] = [this.first('change'), this.first('background')]
      const isBackground = background && (!change || Math.max(background.dueAt, this.now) < change.dueAt)
      const next = isBackground ? background : change
      if (!next) return undefined
      // A millisecond passes for each, so that a long initial list cannot starve a change either.
      this.now = Math.max(this.now, next.dueAt) + Number(next === background)
      next.tenant.slot = undefined
      if (this.nextGroup(next.tenant)) return next.tenant
      this.blocked.add(next.tenant)
    }
  }

  /** A slot that its tenant has left stays in the line until it reaches the front. */
  private first(priority: Priority): Slot<Item> | undefined {
    const line = this.lines[priority]
    while (line.length > 0 && line.peek()?.tenant.slot !== line.peek()) line.pop()
    return line.peek()
  }

  private nextWithFewest(): Tenant<Item> | undefined {
    let next: Tenant<Item> | undefined
    for (const tenant of this.working) {
      if (tenant.workers < (next?.workers ?? this.limits.perNamespace) && this.nextGroup(tenant)) next = tenant
    }
    return next
  }

  /** The first with the fewest workers. By turns alone, groups whose runs hang would gather them all. */
  private nextGroup({ lanes }: Tenant<Item>): { lane: Map<string, Fifo<Item>>; group: string } | undefined {
    for (const lane of [lanes.change, lanes.background]) {
      let fewest = this.limits.perGroup
      let next: string | undefined
      for (const group of lane.keys()) {
        const workers = this.workersByGroup.get(group) ?? 0
        if (workers < fewest) [next, fewest] = [group, workers]
        if (workers === 0) break
      }
      if (next !== undefined) return { lane, group: next }
    }
    return undefined
  }

  private countWorker(tenant: Tenant<Item>, group: string, change: 1 | -1): void {
    const count = (this.workersByGroup.get(group) ?? 0) + change
    if (count) this.workersByGroup.set(group, count)
    else this.workersByGroup.delete(group)
    if ((tenant.workers += change) > 0) this.working.add(tenant)
    else this.working.delete(tenant)
    this.file(tenant)
    if (change > 0 || this.blocked.size === 0) return
    for (const waiting of this.blocked) this.file(waiting)
    this.blocked.clear()
  }

  /** Puts it in the line where it belongs, keeping its place if it is there already. */
  private file(tenant: Tenant<Item>): void {
    const { lanes, workers } = tenant
    const priority =
      workers > 0 ? undefined : lanes.change.size ? 'change' : lanes.background.size ? 'background' : undefined
    if (tenant.slot?.priority === priority) return
    tenant.slot = priority && { tenant, priority, dueAt: Math.max(tenant.dueAt, this.now), number: this.slots++ }
    if (tenant.slot) this.lines[tenant.slot.priority].push(tenant.slot)
  }

  private forgetIfIdle(namespace: string, { workers, lanes }: Tenant<Item>): void {
    if (workers + lanes.change.size + lanes.background.size === 0) this.tenants.delete(namespace)
  }
}
