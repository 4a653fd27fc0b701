import type { Socket } from 'node:net'
import { type Clock, systemClock } from '../core/clock.js'
import type { Logger } from '../core/logger.js'
import { ensure } from '../core/maps.js'

export interface ConnectionLimits {
  readonly maxConnections: number
  /** For the weights of all open requests together. */
  readonly maxWeight: number
  readonly log: Logger
  readonly clock?: Clock
}

/** What one address has open. The connection that it used least lately comes first. */
interface Peer {
  readonly address: string
  readonly connections: Set<Connection>
  weight: number
}

export interface Connection {
  readonly id: string
  readonly socket: Socket
  readonly peer: Peer
  readonly requests: Set<OpenRequest>
  weight: number
}

export interface OpenRequest {
  readonly connection: Connection
  readonly startedAt: number
  weight: number
}

/** Twice the longest that the API server waits for a webhook. */
const LONGEST_REQUEST_MS = 60_000
const WARNING_INTERVAL_MS = 60_000

const idOf = ({ remoteAddress, remotePort, localAddress }: Socket): string =>
  `${remoteAddress} ${remotePort} ${localAddress}`

function first<T>(items: Set<T>): T | undefined {
  return items.values().next().value
}

function largest<T>(items: Iterable<T>, sizeOf: (item: T) => number): T {
  return [...items].reduce((most, item) => (sizeOf(item) > sizeOf(most) ? item : most))
}

/**
 * Bounds the connections and the open requests of one server. Refusing newcomers would let whoever came first lock all
 * others out. So the address that has the most gives way, and loses a connection.
 */
export class Connections {
  private readonly byId = new Map<string, Connection>()
  private readonly peers = new Map<string, Peer>()
  private readonly requests = new Set<OpenRequest>()
  private readonly clock: Clock
  private weight = 0
  private warnedAt = -Infinity

  constructor(private readonly limits: ConnectionLimits) {
    this.clock = limits.clock ?? systemClock
  }

  /** Takes a socket as it is accepted, before any handshake. */
  add(socket: Socket): void {
    const { remoteAddress: address } = socket
    // It has been reset already.
    if (address === undefined) return void socket.destroy()
    const id = idOf(socket)
    const former = this.byId.get(id)
    if (former) this.close(former)
    const peer = ensure(this.peers, address, (): Peer => ({ address, connections: new Set(), weight: 0 }))
    const connection: Connection = { id, socket, peer, requests: new Set(), weight: 0 }
    this.byId.set(id, connection)
    peer.connections.add(connection)
    socket.once('close', () => this.close(connection))
    if (this.byId.size > this.limits.maxConnections)
      this.evict(
        first(largest(this.peers.values(), ({ connections }) => connections.size).connections),
        'too many connections',
      )
  }

  /** For an accepted socket, or the TLS socket around it. Gives `undefined` once it is closed. */
  find(socket: Socket): Connection | undefined {
    return socket.destroyed ? undefined : this.byId.get(idOf(socket))
  }

  /** Gives `undefined` if the connection is closed, in which case the request must not be served. */
  begin(connection: Connection | undefined, weight: number): OpenRequest | undefined {
    const now = this.clock.monotonic()
    // A reply that is never read keeps its memory. That matters only to later requests, so it needs no timer.
    for (let oldest; (oldest = first(this.requests)) && now - oldest.startedAt > LONGEST_REQUEST_MS;)
      this.evict(oldest.connection, 'a request was open for a minute')
    if (!connection?.peer.connections.delete(connection)) return undefined
    connection.peer.connections.add(connection)
    const request = { connection, startedAt: now, weight: 0 }
    this.requests.add(request)
    connection.requests.add(request)
    return this.grow(request, weight) ? request : undefined
  }

  /** Returns whether the request is still open. */
  grow(request: OpenRequest, weight: number): boolean {
    if (!this.requests.has(request)) return false
    this.weigh(request, weight)
    while (this.weight > this.limits.maxWeight) this.evict(this.costliest(), 'too many open requests')
    return this.requests.has(request)
  }

  end(request: OpenRequest): void {
    if (!this.requests.delete(request)) return
    request.connection.requests.delete(request)
    this.weigh(request, -request.weight)
  }

  closeAll(): void {
    for (const connection of this.byId.values()) this.close(connection)
  }

  private weigh(request: OpenRequest, weight: number): void {
    request.weight += weight
    request.connection.weight += weight
    request.connection.peer.weight += weight
    this.weight += weight
  }

  /** By weight and age together, so that neither a burst of prompt requests nor one slow request is taken for a flood. */
  private costliest(): Connection {
    const now = this.clock.monotonic()
    const { connections } = largest(this.peers.values(), ({ weight }) => weight)
    return largest(connections, ({ weight, requests }) => weight * (now - (first(requests)?.startedAt ?? now) + 1))
  }

  private evict(connection: Connection | undefined, reason: string): void {
    if (!connection) return
    this.close(connection)
    const now = this.clock.monotonic()
    if (now - this.warnedAt < WARNING_INTERVAL_MS) return
    this.warnedAt = now
    this.limits.log.warn({ address: connection.peer.address, reason }, 'closed a connection to make room')
  }

  private close(connection: Connection): void {
    const { id, peer, socket, requests } = connection
    if (!peer.connections.delete(connection)) return
    for (const request of requests) this.end(request)
    this.byId.delete(id)
    if (peer.connections.size === 0) this.peers.delete(peer.address)
    socket.destroy()
  }
}
