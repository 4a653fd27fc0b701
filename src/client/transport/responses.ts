import type { Http2Stream } from 'node:http2'
import type { Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { ApiError, type ApiStatus, toError } from '../../core/errors.js'
import type { HttpResponse } from './exchange.js'
import { LineSplitter, ListSplitter } from './json-stream.js'
import { type Meter, ReplyLimit } from './reply-limit.js'

const INFLATED_CHUNK = 128 << 10
const OF_SECRETS = /\/namespaces\/[^/]+\/secrets(?:\/|$)/
const CUT_SHORT = 'the reply was cut short'

/** Reading ends if it throws, and pauses for a promise that it returns. */
export type Visit<T> = (value: T) => Promise<void> | void

/** Passes on each chunk of a body, inflated if need be. */
export function readChunks({ headers, body }: HttpResponse, onChunk: Visit<Buffer>): Promise<void> {
  return new Promise((resolve, reject) => {
    // Node ends a cancelled HTTP/2 stream, or one whose connection dropped, as if the server had finished it.
    const onEnd = (): void => ((body as Partial<Http2Stream>).rstCode ? reject(new Error(CUT_SHORT)) : resolve())
    // It ends an empty body unasked, sometimes before the headers have reached the caller.
    if (body.readableEnded) return onEnd()
    const isGzip = headers['content-encoding'] === 'gzip'
    const source: Readable = isGzip ? body.pipe(createGunzip({ chunkSize: INFLATED_CHUNK })) : body
    const fail = (error: Error): void => {
      reject(error)
      source.destroy()
      body.destroy()
    }
    const onClose = (): void => {
      if (!body.readableEnded) fail(new Error(CUT_SHORT))
    }
    if (isGzip) source.on('error', fail)
    body.on('error', fail).on('close', onClose)
    source.on('end', onEnd).on('data', (chunk: Buffer) => {
      try {
        const wait = onChunk(chunk)
        if (!wait) return
        source.pause()
        void wait.then(() => source.resume())
      } catch (error) {
        fail(toError(error))
      }
    })
    if (body.destroyed) onClose()
  })
}

export async function readText(response: HttpResponse, meter = new ReplyLimit().meter('body')): Promise<string> {
  const chunks: Buffer[] = []
  let size = 0
  await readChunks(response, (chunk) => {
    meter.arriving((size += chunk.length), chunks.push(chunk))
  })
  return meter.text(Buffer.concat(chunks.splice(0)))
}

export function readLines(response: HttpResponse, visit: Visit<string>, meter: Meter): Promise<void> {
  const lines = new LineSplitter(meter)
  return readChunks(response, (chunk) => {
    let wait: ReturnType<typeof visit> = undefined
    for (const line of lines.push(chunk)) wait = visit(line)
    return wait
  })
}

export interface ItemReader {
  readonly parse: (text: string) => unknown
  readonly visit: (item: unknown) => void
}

/** Passes on each item of a list as it arrives, and resolves to the rest of the list. */
export async function readList(response: HttpResponse, { parse, visit }: ItemReader, meter: Meter): Promise<unknown> {
  const splitter = new ListSplitter(parse, meter)
  await readChunks(response, (chunk) => {
    for (const item of splitter.push(chunk)) visit(item)
  })
  return splitter.end()
}

/** The server quotes a value that it cannot decode, and for a bad patch it quotes the whole object. */
function withoutValues<Status extends Partial<ApiStatus>>(status: Status): Status {
  const hide = (text: string | undefined): string | undefined =>
    text
      ?.replace(/Invalid value: "(?:\{|\[|map\[)(?:[^"\\]|\\.)*"/gs, 'Invalid value')
      .replace(/\{Value:.*/gs, (rest) => rest.slice(rest.lastIndexOf('}') + 1 || rest.length))
  const causes = status.details?.causes?.map((cause) => ({ ...cause, message: hide(cause.message) }))
  return { ...status, message: hide(status.message), details: { ...status.details, causes } }
}

/** A refusal is usually a `Status`, but proxies, throttling and unknown groups answer in plain text. */
export function errorOf({ status, headers }: HttpResponse, text: string, path = ''): ApiError {
  let reply: Partial<ApiStatus> & { kind?: string } = {}
  try {
    reply = (JSON.parse(text) as typeof reply | null) ?? {}
  } catch {}
  const { message, reason, details } =
    reply.kind === 'Status'
      ? OF_SECRETS.test(path) || text.includes('strict decoding error')
        ? withoutValues(reply)
        : reply
      : ({} as typeof reply)
  const seconds = /^\d+$/.test(headers['retry-after'] ?? '') ? Number(headers['retry-after']) : undefined
  return new ApiError({
    code: status,
    message: message || text.trim().replace(/\s+/g, ' ').slice(0, 300) || `the server answered ${status}`,
    reason,
    details: { ...details, retryAfterSeconds: seconds },
  })
}

/** The texts of a `Warning` header, which holds entries like `299 - "text"`. */
export function warningsOf({ headers }: HttpResponse): string[] {
  const entries = (headers.warning ?? '').matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)
  return [...entries].map(([, text = '']) => text.replace(/\\(.)/g, '$1'))
}

/** An error lives on in logs and statuses, and is searched for what to mend, so a stranger's must be short. */
export function shortened({ code, reason, message, causes, retryAfterMs }: ApiError): ApiError {
  const cut = (text: unknown, length: number): string | undefined =>
    typeof text === 'string' ? text.slice(0, length) : undefined
  const few = (Array.isArray(causes) ? causes.slice(0, 100) : []) as ApiError['causes']
  // A slice of a string keeps all of it alive, and a copy does not.
  const status = structuredClone({
    code,
    reason: cut(reason, 100),
    message: message.slice(0, 16_000),
    details: {
      causes: few.map((cause) => ({
        reason: cut(cause?.reason, 100),
        field: cut(cause?.field, 1000),
        message: cut(cause?.message, 1000),
      })),
      retryAfterSeconds: retryAfterMs === undefined ? undefined : retryAfterMs / 1000,
    },
  })
  return new ApiError(status)
}
