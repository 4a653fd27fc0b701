import { once } from 'node:events'
import { type IncomingHttpHeaders, type IncomingMessage, type OutgoingHttpHeaders, STATUS_CODES } from 'node:http'
import { type Agent, request as httpsRequest } from 'node:https'
import type { Readable, Writable } from 'node:stream'
import { buffer, text } from 'node:stream/consumers'
import { sleep, systemClock } from '../../core/clock.js'
import { withoutGroups } from './discovery.js'
import type { ActiveFault, Effect, Intercept, Stage } from './faults.js'
import type { Relay } from './relay.js'
import type { ProxyRequest } from './request.js'

export type Incoming = Readable & { readonly headers: IncomingHttpHeaders }
export type Outgoing = Writable & {
  writeHead(code: number, headers: OutgoingHttpHeaders): unknown
  flushHeaders?(): void
}

export interface Upstream {
  readonly url: string
  readonly agent: Agent
}

const HOP_BY_HOP = /^(:.*|host|connection|keep-alive|transfer-encoding|upgrade|te)$/
const JSON_TYPE = { 'content-type': 'application/json' }
const NEWLINE = 0x0a
const EXPIRED = status(410, 'too old resource version')
const EXPIRED_EVENT = `{"type":"ERROR","object":${EXPIRED}}\n`

function status(code: number, message: string): string {
  const reason = code === 410 ? 'Expired' : code === 500 ? 'InternalError' : STATUS_CODES[code]?.replaceAll(' ', '')
  return JSON.stringify({ kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Failure', message, reason, code })
}

function endToEnd(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)))
}

/** One request and its answer, on their way through the faults. */
export class Exchange {
  readonly #over = new AbortController()

  constructor(
    readonly request: ProxyRequest,
    readonly relay: Relay,
    private readonly outgoing: Outgoing,
    private readonly faults: ReadonlySet<ActiveFault>,
  ) {
    outgoing.on('close', () => this.#over.abort()).on('error', () => {})
  }

  get isOpen(): boolean {
    return !this.#over.signal.aborted
  }

  async run(incoming: Incoming, upstream: Upstream): Promise<void> {
    let onAnswer: ReturnType<Intercept> = undefined
    try {
      const body = await buffer(incoming)
      for (const fault of this.faults) {
        if (fault.effect.type === 'intercept') onAnswer = fault.effect.intercept(this.request, body)
        if (fault.effect.type === 'blackHole' && fault.claim(this.request)) this.relay.silence(fault.undone)
      }
      await this.#stall(['request'], performance.now())
      if (this.#intercept()) return
      const partial = this.#claim((effect) => effect.type === 'partialDiscovery')
      const headers = endToEnd(incoming.headers)
      if (partial) for (const name of ['if-none-match', 'accept-encoding']) delete headers[name]
      const diversion = this.#claim((effect) => effect.type === 'divert')
      const url = diversion?.type === 'divert' ? diversion.url : upstream.url
      const response = await this.#send({ ...upstream, url }, headers, body)
      const verdict = onAnswer?.(response.statusCode)
      onAnswer = undefined
      if (verdict === 'lose') return void this.outgoing.destroy()
      await this.#stall(['response'], performance.now())
      if (this.#claim((effect) => effect.type === 'reset' && effect.stage === 'response')) return this.relay.reset()
      if (partial?.type !== 'partialDiscovery' || response.statusCode !== 200) return await this.#forward(response)
      const index = withoutGroups(await text(response), partial.groups)
      this.#end(200, index, { 'content-type': response.headers['content-type'] })
    } catch {
      // The server is down or broke off, and the client should see just that.
      if (this.isOpen) this.relay.reset()
    } finally {
      onAnswer?.(undefined)
    }
  }

  /** Ends a watch with 410, which can only be an event once the headers have gone. */
  expire(as: 'event' | 'status'): void {
    if (as === 'status' && this.request.code === undefined) this.#end(410, EXPIRED)
    else this.#end(200, EXPIRED_EVENT)
  }

  endWatch(): void {
    this.#end(200, '')
  }

  #end(code: number, body: string, headers: OutgoingHttpHeaders = JSON_TYPE): void {
    if (!this.isOpen) return
    if (this.request.code === undefined) this.#writeHead(code, headers)
    this.outgoing.end(body)
    this.#over.abort()
  }

  #writeHead(code: number, headers: OutgoingHttpHeaders): void {
    this.#over.signal.throwIfAborted()
    Object.assign(this.request, { code })
    this.outgoing.writeHead(code, headers)
  }

  #claim(isRelevant: (effect: Effect) => boolean): Effect | undefined {
    return [...this.faults].find((fault) => isRelevant(fault.effect) && fault.claim(this.request))?.effect
  }

  /** Answers in the server's stead, if a fault says so. */
  #intercept(): boolean {
    const effect = this.#claim((candidate) =>
      candidate.type === 'reset'
        ? candidate.stage === 'request'
        : ['expire', 'throttle', 'fail'].includes(candidate.type),
    )
    if (effect?.type === 'reset') this.relay.reset()
    if (effect?.type === 'expire') this.expire(effect.as)
    if (effect?.type === 'fail') this.#end(effect.code, status(effect.code, 'the fault proxy refused this request'))
    if (effect?.type === 'throttle') {
      const headers = { 'content-type': 'text/plain; charset=utf-8', 'retry-after': String(effect.seconds) }
      this.#end(429, 'Too many requests, please try again later.\n', headers)
    }
    return effect !== undefined
  }

  async #stall(stages: readonly Stage[], since: number): Promise<void> {
    for (const fault of this.faults) {
      const { effect } = fault
      if (effect.type !== 'stall' || !stages.includes(effect.stage) || !fault.claim(this.request)) continue
      const leftMs = since + effect.ms - performance.now()
      if (leftMs > 0)
        await sleep(systemClock, leftMs, AbortSignal.any([fault.undone, this.#over.signal])).catch(() => {})
    }
    this.#over.signal.throwIfAborted()
  }

  async #send(upstream: Upstream, headers: OutgoingHttpHeaders, body: Buffer): Promise<IncomingMessage> {
    const { method, uri: path } = this.request
    const length = body.length > 0 ? { 'content-length': body.length } : {}
    const request = httpsRequest(upstream.url, {
      method,
      path,
      headers: { ...headers, ...length },
      agent: upstream.agent,
    })
    // Destroying a finished request leaves its pooled socket alone.
    this.#over.signal.addEventListener('abort', () => request.destroy())
    request.on('error', () => {})
    const [response] = (await once(request.end(body), 'response')) as [IncomingMessage]
    return response.on('error', () => {})
  }

  async #forward(response: IncomingMessage): Promise<void> {
    const { statusCode = 502, headers } = response
    this.#writeHead(statusCode, endToEnd(headers))
    this.outgoing.flushHeaders?.()
    const isWatch = this.request.verb === 'watch' && statusCode === 200
    const isLines = isWatch && headers['content-type']?.startsWith('application/json')
    // Reading runs ahead of writing, so that each event is late by the delay rather than by the sum of delays.
    let written = Promise.resolve()
    let partial: Buffer = Buffer.alloc(0)
    try {
      for await (const chunk of response as AsyncIterable<Buffer>) {
        // Whole lines only, so that an injected event never lands inside a real one.
        const pending = partial.length > 0 ? Buffer.concat([partial, chunk]) : chunk
        const end = isLines ? pending.lastIndexOf(NEWLINE) + 1 : pending.length
        partial = pending.subarray(end)
        const arrived = performance.now()
        written = written.then(async () => {
          if (isWatch) await this.#stall(['response', 'events'], arrived).catch(() => {})
          if (this.isOpen && end > 0) this.outgoing.write(pending.subarray(0, end))
        })
      }
    } finally {
      await written
    }
    this.#end(statusCode, partial.toString())
  }
}
