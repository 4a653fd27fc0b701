import { createHash } from 'node:crypto'
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
import { setTimeout } from 'node:timers/promises'
import { z } from 'zod'
import { backoffMs, outbound, toError } from '../../../index.js'
import { about, PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import type { StepContext } from '../settings.js'
import { roomFor } from '../step.js'
import { decompress } from './archive.js'
import { openRequest } from './network.js'

export class HttpStatusError extends PackageError {
  readonly status: number
  readonly origin: string
  readonly headers: IncomingHttpHeaders

  constructor(url: URL, { statusCode = 0, statusMessage, headers }: IncomingMessage, reason: string) {
    super(`${urlText(url)} answered ${statusCode} ${statusMessage}${reason && `: ${reason}`}`)
    this.status = statusCode
    this.origin = url.origin
    this.headers = headers
  }
}

export interface DownloadOptions {
  /** Sent to the URL's own origin only, not to where it redirects. */
  readonly authorization?: string | undefined
  /** `authorization` is a token that anybody is given, so it may travel unencrypted. */
  readonly isAnonymous?: boolean
  readonly accept?: string
  readonly method?: 'GET' | 'HEAD'
  /** Default: `LIMITS.downloadBytes`. */
  readonly maxBytes?: number
}

export interface Reply {
  /** Where it came from, after redirects. */
  readonly url: URL
  readonly headers: IncomingHttpHeaders
  readonly body: Buffer
}

export function parseUrl(text: string, base?: URL): URL {
  // Not quoted, as it may hold a password.
  if (!URL.canParse(text, base?.href)) throw new PackageError('the url is not valid; write it like https://host/path')
  return new URL(text, base)
}

export const { urlText } = outbound

export function tooLarge(limit: number = LIMITS.downloadBytes): PackageError {
  return new PackageError(`the download is larger than the limit of ${sizeText(limit)}`)
}

export async function download(url: URL, context: StepContext, options?: DownloadOptions): Promise<Buffer> {
  return (await send(url, context, options)).body
}

/** A reply's body without the compression that the server added for the transfer. */
export function decoded({ headers, body }: Reply, context: StepContext): Promise<Buffer> | Buffer {
  return /^(x-)?gzip$/i.test(headers['content-encoding']?.trim() ?? '') ? decompress(body, context) : body
}

const TRIES = 3
const RETRY_BACKOFF = { initialMs: 250, maxMs: 5000 }
const PASSING_STATUSES = [408, 429, 500, 502, 503, 504]

/** Follows redirects, and throws `HttpStatusError` unless they end in a 200. A passing failure is tried again. */
export async function send(url: URL, context: StepContext, options: DownloadOptions = {}): Promise<Reply> {
  for (let tried = 1; ; tried++) {
    try {
      return await sendOnce(url, context, options)
    } catch (error) {
      if (!(error instanceof HttpStatusError) || !PASSING_STATUSES.includes(error.status) || tried >= TRIES) throw error
      const waitMs = Math.max(Number(error.headers['retry-after']) * 1000 || 0, backoffMs(RETRY_BACKOFF, tried))
      if (waitMs > RETRY_BACKOFF.maxMs) throw error
      await setTimeout(waitMs, undefined, { signal: context.signal })
    }
  }
}

const ERROR_BYTES = 16_384
const ERROR_CHARACTERS = 300
const registryErrors = z.object({ errors: z.array(z.object({ code: z.string(), message: z.string().optional() })) })

/** Only a registry's own format is quoted. Any other body could show a tenant what an internal server says. */
async function reasonIn(response: IncomingMessage, context: StepContext): Promise<string> {
  try {
    if (!/json/.test(response.headers['content-type'] ?? '')) return ''
    const body = await readBody(response, { maxBytes: ERROR_BYTES }, context)
    const { errors } = registryErrors.parse(JSON.parse(body.toString()))
    const text = errors.map(({ code, message }) => (message ? `${code}: ${message}` : code)).join('; ')
    return text.replaceAll(/\s+/g, ' ').slice(0, ERROR_CHARACTERS)
  } catch {
    return ''
  } finally {
    response.destroy()
  }
}

async function sendOnce(start: URL, context: StepContext, options: DownloadOptions): Promise<Reply> {
  const { url, response } = await outbound
    .followRedirects(start, (next) => {
      const authorization = next.origin === start.origin ? options.authorization : undefined
      return about(urlText(next), () => get(next, context, { ...options, authorization }))
    })
    .catch((cause: unknown) => {
      throw cause instanceof PackageError ? cause : new PackageError(toError(cause).message, { cause })
    })
  if (response.statusCode !== 200) throw new HttpStatusError(url, response, await reasonIn(response, context))
  return {
    url,
    headers: response.headers,
    body: await about(urlText(url), () => readBody(response, options, context)),
  }
}

async function get(url: URL, context: StepContext, options: DownloadOptions): Promise<IncomingMessage> {
  const { authorization, accept = '*/*', method, isAnonymous } = options
  const headers = { accept, 'user-agent': 'kube-deputy', ...(authorization && { authorization }) }
  return outbound.responseTo(await openRequest(url, { method, headers, isAnonymous }, context))
}

async function readBody(
  response: IncomingMessage,
  { maxBytes = LIMITS.downloadBytes }: DownloadOptions,
  context: StepContext,
): Promise<Buffer> {
  const chunks: Buffer[] = []
  let size = 0
  if (Number(response.headers['content-length']) > maxBytes) response.destroy(tooLarge(maxBytes))
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length
    if (size > maxBytes) throw tooLarge(maxBytes)
    await roomFor(context, 'downloadBytes', size)
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

export function sha256(bytes: Buffer | string): string {
  return createHash('sha256').update(bytes).digest('hex')
}

export function verifySha256(bytes: Buffer, expected: string): void {
  const actual = sha256(bytes)
  if (
    actual !==
    expected
      .trim()
      .toLowerCase()
      .replace(/^sha256:/, '')
  ) {
    throw new PackageError(`the download's sha256 is ${actual}, but ${expected} was expected`)
  }
}
