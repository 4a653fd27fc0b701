// Spans through OpenTelemetry's API. The program registers an SDK, and until it does, nothing here is loaded or run.
import type * as Otel from '@opentelemetry/api'
import { openTelemetry as api } from './libraries.cjs'

export type Attributes = Record<string, string | number | boolean | string[] | undefined>

export interface Span {
  /** For log lines. */
  readonly ids: { readonly trace_id: string; readonly span_id: string }
  /** The W3C header that makes another program's spans children of this one. */
  readonly traceparent: string
  /** Spans that the work starts are children of this one. */
  within<T>(work: () => T): T
  /** `failure` marks it as failed, and must hold no data of an object. */
  end(attributes: Attributes, failure?: string): void
}

/** Where every copy of the API keeps what has been registered. Looking there spares loading one. */
const REGISTERED = Symbol.for('opentelemetry.js.api.1')
const TRACEPARENT = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/

export function isTracing(): boolean {
  return (globalThis as { [REGISTERED]?: { trace?: unknown } })[REGISTERED]?.trace !== undefined
}

function start(name: string, kind: Otel.SpanKind, attributes: Attributes, parent: Otel.Context): Span {
  const { trace, context, SpanStatusCode } = api()
  const span = trace.getTracer('kube-deputy').startSpan(name, { kind, attributes }, parent)
  const { traceId, spanId, traceFlags } = span.spanContext()
  return {
    ids: { trace_id: traceId, span_id: spanId },
    traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`,
    within: (work) => context.with(trace.setSpan(parent, span), work),
    end(more, failure) {
      if (failure !== undefined) span.setStatus({ code: SpanStatusCode.ERROR, message: failure })
      span.setAttributes(more).end()
    },
  }
}

/** Starts a trace. A run has no parent, whichever run happened to wake it. */
export function traceRun(name: string, attributes: Attributes): Span {
  return start(name, api().SpanKind.INTERNAL, attributes, api().ROOT_CONTEXT)
}

/** Continues the caller's trace, if it sent one. */
export function traceCall(name: string, attributes: Attributes, traceparent: string | undefined): Span {
  const { trace, ROOT_CONTEXT, SpanKind } = api()
  const [, traceId, spanId = '', flags = ''] = TRACEPARENT.exec(traceparent ?? '') ?? []
  const remote = traceId && { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true }
  return start(name, SpanKind.SERVER, attributes, remote ? trace.setSpanContext(ROOT_CONTEXT, remote) : ROOT_CONTEXT)
}

/** Only inside a span that is still open: a watch outlives the run that started it. */
export function traceRequest(method: string, url: URL, path: string): Span | undefined {
  const { trace, context, SpanKind } = api()
  if (!trace.getActiveSpan()?.isRecording()) return undefined
  const attributes = { 'http.request.method': method, 'server.address': url.hostname, 'url.path': path }
  return start(method, SpanKind.CLIENT, attributes, context.active())
}
