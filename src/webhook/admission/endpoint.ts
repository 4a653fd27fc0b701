import type { Clock } from '../../core/clock.js'
import { ConnectionError, TimeoutError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { Kind, KubeObject } from '../../core/object.js'
import type { Bodies } from './bodies.js'
import { type Span, isTracing, traceCall } from '../../support/tracing.js'
import { ReviewContext } from './context.js'
import type { Exchange } from './exchange.js'
import { budgetMs, decodeReview, encodeReview, type Envelope, isJsonMediaType } from './review.js'
import type { AdmissionReply, AdmissionRequest, MutationContext } from './types.js'

export const TEXT = 'text/plain; charset=utf-8'
const JSON_TYPE = 'application/json'

export interface EndpointOptions {
  readonly path: string
  readonly kind: Kind<KubeObject> | undefined
  readonly mutating: boolean
  readonly handler: (request: AdmissionRequest, ctx: MutationContext) => unknown
  readonly bodies: Bodies
  readonly emptyReviewCode: number
  readonly onReply: (reply: AdmissionReply) => void
  readonly log: Logger
  readonly clock: Clock
}

/** Taking another library's promise for a result would admit the request before the handler had decided. */
function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function'
}

/** One handler's path: reads a review, runs the handler within its deadline, and replies exactly once. */
export class Endpoint {
  readonly #options: EndpointOptions
  /** Those of the reviews that have yet to be answered. */
  readonly #spans = new Map<Exchange, Span>()
  // An API server sends the same query every time.
  #lastQuery = { text: '', budgetMs: budgetMs('') }

  constructor(options: EndpointOptions) {
    this.#options = options
  }

  serve(exchange: Exchange, query: string): void {
    const { clock, bodies } = this.#options
    const startedAt = clock.monotonic()
    if (!isJsonMediaType(exchange.contentType)) {
      return this.#fail(exchange, startedAt, 415, 'the Content-Type must be application/json')
    }
    if (query !== this.#lastQuery.text) this.#lastQuery = { text: query, budgetMs: budgetMs(query) }
    const deadline = startedAt + this.#lastQuery.budgetMs
    bodies.read(exchange, deadline, (body) => {
      if (typeof body === 'string') this.#review(exchange, body, startedAt, deadline)
      else this.#fail(exchange, startedAt, body.code, body.message)
    })
  }

  #review(exchange: Exchange, body: string, startedAt: number, deadline: number): void {
    const { kind, handler, clock, log, emptyReviewCode } = this.#options
    const review = decodeReview(body, kind)
    if (!review.request) {
      const denial = { message: review.problem, code: 400, reason: 'BadRequest' }
      const code = review.empty ? emptyReviewCode : 200
      exchange.reply(code, JSON_TYPE, encodeReview(review, { denial }))
      return this.#report(exchange, startedAt, code, false)
    }

    const { request } = review
    const span = isTracing() ? this.#trace(exchange, request) : undefined
    const ctx = new ReviewContext(request, deadline, clock, span ? log.child(span.ids) : log)
    let result: unknown
    try {
      result = span ? span.within(() => handler(request, ctx)) : handler(request, ctx)
    } catch (error) {
      return this.#crash(exchange, startedAt, ctx, error)
    }
    if (isThenable(result)) this.#await(exchange, startedAt, review, ctx, Promise.resolve(result))
    else this.#answer(exchange, startedAt, review, ctx, result)
  }

  #trace(exchange: Exchange, { operation, kind, namespace, name }: AdmissionRequest): Span {
    const attributes = {
      'deputy.operation': operation,
      'deputy.kind': kind?.kind,
      'deputy.namespace': namespace,
      'deputy.name': name,
    }
    const span = traceCall(`admit ${this.#options.path}`, attributes, exchange.traceparent?.toString())
    this.#spans.set(exchange, span)
    exchange.onClose(() => this.#spans.delete(exchange) && span.end({}, 'the caller stopped waiting'))
    return span
  }

  #await(exchange: Exchange, startedAt: number, review: Envelope, ctx: ReviewContext, result: Promise<unknown>): void {
    let open = true
    const settle = (): boolean => {
      const first = open
      open = false
      if (first) cancelTimer()
      return first
    }
    const cancelTimer = this.#options.clock.after(ctx.timeLeftMs(), () => {
      settle()
      const error = new TimeoutError('the webhook did not decide before its deadline')
      ctx.log.error({}, error.message)
      this.#fail(exchange, startedAt, 504, error.message)
      ctx.abort(error)
    })
    exchange.onClose(() => {
      if (settle()) ctx.abort(new ConnectionError('the API server stopped waiting for this review'))
    })
    result.then(
      (value) => settle() && this.#answer(exchange, startedAt, review, ctx, value),
      (error: unknown) => settle() && this.#crash(exchange, startedAt, ctx, error),
    )
  }

  #answer(exchange: Exchange, startedAt: number, review: Envelope, ctx: ReviewContext, result: unknown): void {
    let text: string
    let allowed: boolean
    try {
      const verdict = this.#options.mutating ? ctx.mutation(result) : ctx.validation(result)
      allowed = !verdict.denial
      text = encodeReview(review, verdict)
    } catch (error) {
      return this.#crash(exchange, startedAt, ctx, error)
    }
    exchange.reply(200, JSON_TYPE, text)
    this.#report(exchange, startedAt, 200, allowed)
  }

  #crash(exchange: Exchange, startedAt: number, ctx: ReviewContext, err: unknown): void {
    ctx.log.error({ err }, 'the webhook handler failed')
    // The API server shows this text to its client, who may not be entitled to the details.
    this.#fail(exchange, startedAt, 500, 'the webhook failed; its log has the cause')
  }

  #fail(exchange: Exchange, startedAt: number, code: number, message: string): void {
    exchange.body.resume()
    exchange.reply(code, TEXT, `${message}\n`)
    this.#report(exchange, startedAt, code, false)
  }

  #report(exchange: Exchange, startedAt: number, code: number, allowed: boolean): void {
    const span = this.#spans.size > 0 && this.#spans.get(exchange)
    if (span && this.#spans.delete(exchange))
      span.end({ 'http.response.status_code': code, 'deputy.allowed': allowed }, code >= 500 ? `${code}` : undefined)
    const { method } = exchange
    const { path, clock, onReply, log } = this.#options
    try {
      onReply({ method, path, code, allowed, durationMs: clock.monotonic() - startedAt })
    } catch (err) {
      log.error({ err }, 'onReply failed')
    }
  }
}
