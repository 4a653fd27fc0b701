import { type Clock, sleep } from '../../core/clock.js'
import { ApiError, ConfigError, ConnectionError, DeputyError, hasCode, toError } from '../../core/errors.js'
import { stringifyExactly } from '../../core/exact-numbers.js'
import { Abort, abortable, onAbort, withEither } from '../../core/signals.js'
import { escapeUnprintable } from '../../core/text.js'
import { isTracing, traceRequest } from '../../support/tracing.js'
import type { Credential, Credentials } from '../config/credentials.js'
import { DialFailed, type HttpRequest, type HttpResponse, URL_LIMIT } from './exchange.js'
import { parseJson } from './json-stream.js'
import { type Meter, type ReplyLimit, ReplyTooLarge } from './reply-limit.js'
import {
  type ItemReader,
  type Visit,
  errorOf,
  readLines,
  readList,
  readText,
  shortened,
  warningsOf,
} from './responses.js'
import type { Transport } from './transport.js'
import type { RawRequest } from '../types.js'

/** Hears of every try of a request. */
export interface RequestObserver {
  /** The last moment at which aborting the request's signal keeps it from being sent. */
  sending(): void
  /** Code 0 means no answer. */
  answered(method: string, code: number): void
}

export interface RequesterOptions {
  readonly transport: Transport
  readonly credentials: Credentials
  readonly headers: HttpRequest['headers']
  readonly timeoutMs: number
  /** The most that one request waits, in all, for a server that asks it to come back later. */
  readonly maxRetryWaitMs: number
  readonly replyLimit: ReplyLimit
  readonly clock: Clock
  readonly throttle: (() => number) | undefined
  readonly observers: Set<RequestObserver>
  readonly onWarning: ((message: string) => void) | undefined
}

export interface Reply {
  readonly status: number
  readonly etag: string | undefined
  readonly body: unknown
}

export interface LineReader {
  readonly deadlineMs: number | undefined
  readonly onOpen: (() => void) | undefined
  readonly visit: Visit<string>
}

export type Outgoing = RawRequest & Pick<HttpRequest, 'protocols'>

/** An upgrade is a GET, but it may start a command. */
const isRead = ({ method = 'GET', protocols }: Outgoing): boolean => method === 'GET' && !protocols

/** One try of a request. It ends on its caller's signal, on its deadline, or when its connection is retired. */
interface Attempt {
  readonly signal: Abort
  readonly meter: (of: 'body' | 'objects') => Meter
  readonly finish: () => void
}

const MAX_RETRIES = 10
const MAX_BROKEN_READS = 2
const MAX_RETRY_AFTER_MS = 60_000
/** For a client that works for one tenant. Its run fails instead of waiting longer, and comes again when asked to. */
export const TENANT_RETRY_WAIT_MS = 5000
const RETIRED = Symbol('retired')

/** Sends requests as one identity, with time limits and the retries that are safe. */
export class Requester {
  private readonly closing = new AbortController()

  private readonly onSend = (): void => this.options.observers.forEach((observer) => observer.sending())

  private readonly prefix: string

  constructor(readonly options: RequesterOptions) {
    this.prefix = options.transport.endpoint.url.pathname.replace(/\/$/, '')
  }

  async json(request: Outgoing): Promise<Reply> {
    const waitMs = this.options.throttle?.()
    if (waitMs) await this.pause(waitMs, request)
    return this.retrying(request, this.options.timeoutMs, false, async (response, attempt) => {
      const { status, headers } = response
      const text = await readText(response, attempt.meter('body'))
      // A body that lasts until its connection closes looks whole when we close that ourselves.
      attempt.signal.throwIfAborted()
      const body =
        headers['content-type']?.includes('json') && status !== 304 && status !== 204 ? parseJson(text) : text
      attempt.finish()
      return { status, etag: headers.etag, body }
    })
  }

  /** Passes on each item of a list as it arrives, and resolves to the rest of the list. */
  async list(request: RawRequest, reader: ItemReader): Promise<unknown> {
    const waitMs = this.options.throttle?.()
    if (waitMs) await this.pause(waitMs, request)
    return this.retrying(request, this.options.timeoutMs, false, async (response, attempt) => {
      try {
        const rest = await readList(response, reader, attempt.meter('objects'))
        attempt.finish()
        return rest
      } catch (error) {
        // An aborted try is not repeated. A second one would mix its items with those already passed on.
        attempt.signal.abort(this.explain(error, request, attempt))
        throw error
      }
    })
  }

  /** Passes on each line of a reply until it ends. Past the deadline the server is taken for lost. */
  async stream(request: RawRequest, { deadlineMs, onOpen, visit }: LineReader): Promise<void> {
    const [response, attempt] = await this.retrying(request, deadlineMs, true, (...opened) => opened)
    try {
      onOpen?.()
      await readLines(response, visit, attempt.meter('objects'))
      attempt.signal.throwIfAborted()
    } catch (error) {
      if (attempt.signal.reason !== RETIRED) throw this.explain(error, request, attempt)
    } finally {
      attempt.signal.abort(RETIRED)
      attempt.finish()
    }
  }

  /** Keeps a reply or a WebSocket open while `use` reads it. Nothing is repeated once it has opened. */
  async session<T>(
    request: Outgoing,
    deadlineMs: number | undefined,
    use: (response: HttpResponse) => Promise<T>,
  ): Promise<T> {
    const [response, attempt] = await this.retrying(request, deadlineMs, false, (...opened) => opened)
    try {
      const result = await abortable(use(response), attempt.signal)
      attempt.signal.throwIfAborted()
      return result
    } catch (error) {
      throw this.explain(error, request, attempt)
    } finally {
      attempt.signal.abort(RETIRED)
      attempt.finish()
    }
  }

  get closed(): AbortSignal {
    return this.closing.signal
  }

  close(): void {
    this.closing.abort(new DeputyError('the client is closed'))
  }

  private async retrying<T>(
    request: Outgoing,
    deadlineMs: number | undefined,
    streaming: boolean,
    accept: (response: HttpResponse, attempt: Attempt) => T | Promise<T>,
  ): Promise<T> {
    const { credentials, transport, observers, onWarning, maxRetryWaitMs } = this.options
    let renewed = false
    let waitedMs = 0
    for (let retries = 0; ; retries++) {
      const pending = credentials.current()
      const credential = pending instanceof Promise ? await abortable(pending, request.signal) : pending
      const attempt = this.begin(request, deadlineMs)
      try {
        const outgoing = this.encode(request, credential, attempt.signal, streaming)
        const response = await (isTracing()
          ? this.sendTraced(outgoing, credential)
          : transport.send(outgoing, credential.certificate))
        for (const observer of observers) observer.answered(outgoing.method, response.status)
        if (onWarning && response.headers.warning) warningsOf(response).forEach((warning) => onWarning(warning))
        if (response.status >= 300 && response.status !== 304)
          throw errorOf(response, await readText(response, attempt.meter('body')), request.path)
        return await accept(response, attempt)
      } catch (thrown) {
        const error = this.explain(thrown, request, attempt)
        const broken =
          !attempt.signal.aborted &&
          !(thrown instanceof DialFailed || thrown instanceof ReplyTooLarge) &&
          error instanceof ConnectionError
        attempt.finish()
        if (error instanceof ConnectionError)
          for (const observer of observers) observer.answered(request.method ?? 'GET', 0)
        if (hasCode(error, 401) && credentials.rejected && !renewed) {
          renewed = true
          credentials.rejected(credential)
        } else if (error instanceof ApiError && (error.code === 429 || error.code >= 500)) {
          if (error.retryAfterMs === undefined || retries >= MAX_RETRIES) throw error
          const waitMs = Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS)
          if ((waitedMs += waitMs) > maxRetryWaitMs) throw error
          await this.pause(waitMs, request)
        } else if (!broken || !isRead(request) || retries >= MAX_BROKEN_READS) {
          throw error
        }
      }
    }
  }

  /** The span ends with the reply's headers, since the body of a watch may last for minutes. */
  private async sendTraced(outgoing: HttpRequest, { certificate }: Credential): Promise<HttpResponse> {
    const { transport } = this.options
    const span = traceRequest(outgoing.method, transport.endpoint.url, outgoing.path.split('?', 1)[0] ?? '')
    if (!span) return transport.send(outgoing, certificate)
    try {
      const headers = { ...outgoing.headers, traceparent: span.traceparent }
      const response = await transport.send({ ...outgoing, headers }, certificate)
      span.end(
        { 'http.response.status_code': response.status },
        response.status >= 400 ? `${response.status}` : undefined,
      )
      return response
    } catch (error) {
      span.end({}, 'no answer')
      throw error
    }
  }

  private pause(ms: number, request: RawRequest): Promise<void> {
    return withEither(this.closing.signal, request.signal, (signal) => sleep(this.options.clock, ms, signal))
  }

  private begin(request: RawRequest, deadlineMs: number | undefined): Attempt {
    const signal = new Abort()
    const { closing } = this
    const stopClosing = onAbort(closing.signal, () => signal.abort(closing.signal.reason))
    const stopCaller = onAbort(request.signal, () => signal.abort(request.signal?.reason))
    // Deadlines guard the network, so they run on real time even under an injected clock.
    const timer =
      deadlineMs && setTimeout(() => signal.abort(this.lost(request, `no answer within ${deadlineMs} ms`)), deadlineMs)
    let used: Meter | undefined
    const meter: Attempt['meter'] = (of) =>
      (used = this.options.replyLimit.meter(of, (reason) => signal.abort(this.lost(request, reason.message))))
    const finish = (): void => {
      used?.end()
      clearTimeout(timer)
      stopClosing()
      stopCaller()
    }
    return { signal, meter, finish }
  }

  private encode(request: Outgoing, { authorization }: Credential, signal: Abort, streaming: boolean): HttpRequest {
    let query = ''
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value === undefined) continue
      for (const each of typeof value === 'object' && value ? value : [value])
        query += `${query ? '&' : '?'}${encodeURIComponent(name)}=${encodeURIComponent(each)}`
    }
    const path = this.prefix + request.path + query
    if (path.length > URL_LIMIT)
      throw new ConfigError(
        `a name or selector makes the URL ${path.length} characters long, and the limit is ${URL_LIMIT}`,
      )
    const json = request.body === undefined ? undefined : stringifyExactly(request.body)
    // The server reads the JSON of an apply as YAML.
    const body = json && request.headers?.['content-type']?.endsWith('+yaml') ? escapeUnprintable(json) : json
    const headers: Record<string, string | string[]> = { accept: 'application/json, */*', ...this.options.headers }
    if (body) {
      headers['content-type'] = 'application/json'
      headers['content-length'] = `${Buffer.byteLength(body)}`
    }
    for (const [name, value] of Object.entries(request.headers ?? {})) headers[name.toLowerCase()] = value
    if (authorization) headers.authorization = authorization
    return {
      method: request.method ?? 'GET',
      path,
      headers,
      body,
      signal,
      protocols: request.protocols,
      onSend: this.onSend,
      onRetire: streaming ? () => signal.abort(RETIRED) : undefined,
    }
  }

  private explain(thrown: unknown, request: RawRequest, { signal }: Attempt): unknown {
    if (signal.aborted && signal.reason !== RETIRED) return signal.reason
    if (thrown instanceof ApiError && this.options.replyLimit.isUntrusted) return shortened(thrown)
    return thrown instanceof DeputyError ? thrown : this.lost(request, toError(thrown).message, thrown)
  }

  private lost({ method = 'GET', path }: RawRequest, why: string, cause?: unknown): ConnectionError {
    const { origin } = this.options.transport.endpoint.url
    if (!(cause instanceof DialFailed)) return new ConnectionError(`${method} ${origin}${path} failed: ${why}`)
    const message = `cannot connect to the API server at ${origin} (${why}): check its address and certificate authority`
    return new ConnectionError(message)
  }
}
