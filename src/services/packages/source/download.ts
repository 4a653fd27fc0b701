import { createHash } from 'node:crypto'
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
import { outbound, toError } from '../../../index.js'
import { about, PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import type { StepContext } from '../settings.js'
import { roomFor } from '../step.js'
import { openRequest } from './network.js'

export class HttpStatusError extends PackageError {
  readonly status: number
  readonly origin: string
  readonly headers: IncomingHttpHeaders

  constructor(url: URL, { statusCode = 0, statusMessage, headers }: IncomingMessage) {
    super(`${urlText(url)} answered ${statusCode} ${statusMessage}`)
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

/** Follows redirects, and throws `HttpStatusError` unless they end in a 200. */
export async function send(start: URL, context: StepContext, options: DownloadOptions = {}): Promise<Reply> {
  const { url, response } = await outbound
    .followRedirects(start, (next) => {
      const authorization = next.origin === start.origin ? options.authorization : undefined
      return about(urlText(next), () => get(next, context, { ...options, authorization }))
    })
    .catch((cause: unknown) => {
      throw cause instanceof PackageError ? cause : new PackageError(toError(cause).message, { cause })
    })
  if (response.statusCode !== 200) throw new HttpStatusError(url, response.destroy())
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
