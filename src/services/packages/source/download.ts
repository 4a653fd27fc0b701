import { createHash } from 'node:crypto'
import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http'
import https from 'node:https'
import { rootCertificates } from 'node:tls'
import { about, PackageError, unsupported } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import type { StepContext } from '../settings.js'
import { pinnedLookup, resolveAllowed } from './addresses.js'

export class HttpStatusError extends PackageError {
  readonly status: number
  readonly headers: IncomingHttpHeaders

  constructor(url: URL, { statusCode = 0, statusMessage, headers }: IncomingMessage) {
    super(`${urlText(url)} answered ${statusCode} ${statusMessage}`)
    this.status = statusCode
    this.headers = headers
  }
}

export interface DownloadOptions {
  /** Sent to the URL's own origin only, not to where it redirects. */
  readonly authorization?: string | undefined
  readonly accept?: string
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

export function tooLarge(): PackageError {
  return new PackageError(`the download is larger than the limit of ${sizeText(LIMITS.downloadBytes)}`)
}

export async function download(start: URL, context: StepContext, options: DownloadOptions = {}): Promise<Buffer> {
  let url = start
  for (let redirects = 0; redirects <= LIMITS.redirects; redirects++) {
    const authorization = url.origin === start.origin ? options.authorization : undefined
    const response = await about(urlText(url), () => get(url, context, { ...options, authorization }))
    if (response.statusCode === 200) return about(urlText(url), () => readBody(response))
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
  const transport = { 'http:': http, 'https:': https }[url.protocol]
  if (!transport) throw unsupported(`the scheme "${url.protocol}"`, 'use https or http')
  const { authorization, accept = '*/*' } = options
  const request = transport.get(url, {
    agent: false,
    signal: context.signal,
    lookup: pinnedLookup(await resolveAllowed(url.hostname, context.checkAddress)),
    ca: context.extraCa === undefined ? undefined : [...rootCertificates, context.extraCa],
    headers: { accept, 'user-agent': 'kube-deputy', ...(authorization && { authorization }) },
  })
  return new Promise((resolve, reject) => {
    request.on('response', resolve).on('error', (error) => {
      // One failure for each of a host's addresses comes without a message of its own.
      reject(error instanceof AggregateError ? error.errors[0] : error)
    })
  })
}

async function readBody(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = []
  let size = 0
  if (Number(response.headers['content-length']) > LIMITS.downloadBytes) response.destroy(tooLarge())
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length
    if (size > LIMITS.downloadBytes) throw tooLarge()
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
