import { createHash } from 'node:crypto'
import { once } from 'node:events'
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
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

/** Without the login and the query, which may hold secrets. */
export function urlText({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname}`
}

export function tooLarge(limit: number = LIMITS.downloadBytes): PackageError {
  return new PackageError(`the download is larger than the limit of ${sizeText(limit)}`)
}

export async function download(url: URL, context: StepContext, options?: DownloadOptions): Promise<Buffer> {
  return (await send(url, context, options)).body
}

/** Follows redirects, and throws `HttpStatusError` unless they end in a 200. */
export async function send(start: URL, context: StepContext, options: DownloadOptions = {}): Promise<Reply> {
  let url = start
  for (let redirects = 0; redirects <= LIMITS.redirects; redirects++) {
    const authorization = url.origin === start.origin ? options.authorization : undefined
    const response = await about(urlText(url), () => get(url, context, { ...options, authorization }))
    if (response.statusCode === 200) {
      return {
        url,
        headers: response.headers,
        body: await about(urlText(url), () => readBody(response, options, context)),
      }
    }
    response.destroy()
    const { location } = response.headers
    if (!location || ![301, 302, 303, 307, 308].includes(response.statusCode ?? 0)) {
      throw new HttpStatusError(url, response)
    }
    const next = parseUrl(location, url)
    if (url.protocol === 'https:' && next.protocol !== 'https:') {
      throw new PackageError(`${urlText(url)} redirects to ${urlText(next)}, which is not encrypted`)
    }
    url = next
  }
  throw new PackageError(`${urlText(start)} redirects more than ${LIMITS.redirects} times`)
}

async function get(url: URL, context: StepContext, options: DownloadOptions): Promise<IncomingMessage> {
  const { authorization, accept = '*/*', method, isAnonymous } = options
  const headers = { accept, 'user-agent': 'kube-deputy', ...(authorization && { authorization }) }
  const request = await openRequest(url, { method, headers, isAnonymous }, context)
  // A failure after the headers is reported by the body.
  const [response] = await once(request.on('error', () => {}).end(), 'response')
  return response as IncomingMessage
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
