import type { Clock } from '../core/clock.js'
import { Dependency } from '../tracking/dependencies.js'
import { FairOrder, type Place } from './fair-order.js'

/** A place in the lane. It publishes when its turn comes, and its place or turn ends when it is no longer held. */
export class Ticket extends Dependency {
  state: 'waiting' | 'granted' | 'over' = 'waiting'
  /** On the monotonic clock. */
  grantedAt = 0

  constructor(
    readonly place: Place,
    readonly end: () => void,
  ) {
    super(end, { type: 'turn' })
  }
}

/** Where work that needs much memory takes turns. Tenants share it by time, and none fills a lane that is wider than one. */
export class Lane {
  private readonly order: FairOrder<Ticket>
  private waiting = 0
  private granted = 0

  constructor(
    private readonly clock: Clock,
    readonly width: number,
  ) {
    this.order = new FairOrder({ perNamespace: Math.max(width - 1, 1), perGroup: Infinity })
  }

  get length(): number {
    return this.waiting
  }

  /** The ticket may be granted already. The caller must hold it at once. */
  join(tenant: string): Ticket {
    const ticket: Ticket = new Ticket({ namespace: tenant, group: '', priority: 'change' }, () => this.leave(ticket))
    this.order.add(ticket, ticket.place)
    this.waiting++
    this.grant()
    return ticket
  }

  private leave(ticket: Ticket): void {
    const { state, place, grantedAt } = ticket
    ticket.state = 'over'
    if (state === 'waiting') {
      this.waiting--
      this.order.remove(ticket, place)
    } else if (state === 'granted') {
      this.granted--
      this.order.release(place, this.clock.monotonic() - grantedAt)
      this.grant()
    }
  }

  private grant(): void {
    while (this.granted < this.width) {
      const ticket = this.order.take()
      if (!ticket) return
      this.waiting--
      this.granted++
      ticket.state = 'granted'
      ticket.grantedAt = this.clock.monotonic()
      ticket.publish()
    }
  }
}
