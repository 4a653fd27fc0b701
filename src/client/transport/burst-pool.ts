import type { Socket } from 'node:net'
import type { Clock } from '../../core/clock.js'
import { BurstConnection } from './burst-connection.js'
import type { HttpRequest, HttpResponse, Liveness } from './exchange.js'

const WINDOW_MS = 1000
/** Below this many in a window, loading undici and shaking hands would cost more than they save. */
const LEAST_REQUESTS = 32
const MAX_CONNECTIONS = 16
const REST_MS = 60_000
/** The API server gives up on a write after 34 s, so a longer silence means that it is gone. */
const LEAST_SILENCE_MS = 45_000

/**
 * HTTP/1.1 connections beside an HTTP/2 one, for bursts of requests about single objects, which cost less CPU that way.
 * No request ever waits for one: they are dialled in the background, and whatever finds none free goes over HTTP/2.
 */
export class BurstPool {
  /** The last is the one used last, so that those which a burst does not need run out. */
  private readonly idle: BurstConnection[] = []
  private readonly busy = new Set<BurstConnection>()
  private isDialling = false
  /** Connections that were dialled in an earlier one are not used again. */
  private generation = 0
  private inWindow = 0
  private windowEnd = -Infinity
  private burstEnd = -Infinity
  private restEnd = -Infinity

  constructor(
    private readonly origin: string,
    private readonly open: () => Promise<Socket>,
    private readonly liveness: Liveness,
    private readonly clock: Clock,
  ) {}

  get isInUse(): boolean {
    return this.busy.size > 0 || this.clock.monotonic() < this.burstEnd
  }

  /** Counts a request, and sends it if a connection is free. */
  trySend(request: HttpRequest): Promise<HttpResponse> | undefined {
    const now = this.clock.monotonic()
    if (now >= this.windowEnd) [this.windowEnd, this.inWindow] = [now + WINDOW_MS, 0]
    if (++this.inWindow >= LEAST_REQUESTS) this.burstEnd = this.windowEnd + WINDOW_MS
    if (now >= this.burstEnd || now < this.restEnd) return undefined
    for (let connection; (connection = this.idle.pop());) if (connection.isOpen) return this.send(connection, request)
    if (!this.isDialling && this.busy.size < MAX_CONNECTIONS) void this.grow()
    return undefined
  }

  /** Closes the connections after their present requests, so that new ones are dialled afresh. */
  retire(): void {
    this.generation++
    for (const connection of this.idle.splice(0)) connection.destroy()
  }

  destroy(reason?: Error): void {
    this.retire()
    for (const connection of this.busy) connection.destroy(reason)
  }

  private async send(connection: BurstConnection, request: HttpRequest): Promise<HttpResponse> {
    const { generation } = this
    this.busy.add(connection)
    try {
      const response = await connection.send(request)
      this.keep(connection, generation)
      return response
    } catch (error) {
      connection.destroy()
      if (!request.signal.aborted) this.rest()
      throw error
    } finally {
      this.busy.delete(connection)
    }
  }

  private async grow(): Promise<void> {
    const { generation, liveness } = this
    const silenceMs = Math.ceil(Math.max(liveness.pingAfterMs + liveness.pingTimeoutMs, LEAST_SILENCE_MS))
    this.isDialling = true
    try {
      this.keep(new BurstConnection(this.origin, await this.open(), silenceMs), generation)
    } catch {
      // HTTP/2 carries on, and reports whatever is wrong with the server.
      this.rest()
    } finally {
      this.isDialling = false
    }
  }

  private keep(connection: BurstConnection, generation: number): void {
    if (generation === this.generation) this.idle.push(connection)
    else connection.destroy()
  }

  private rest(): void {
    this.restEnd = this.clock.monotonic() + REST_MS
  }
}
