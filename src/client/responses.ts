import type { Readable } from 'node:stream'
import { promisify } from 'node:util'
import { gunzip } from 'node:zlib'
import { ApiError, type ApiStatus } from '../core/errors.js'
import type { HttpResponse } from './exchange.js'

// Far above a page of 500 large objects, and below what would take the process down.
const BODY_LIMIT = 480 << 20
const LINE_LIMIT = 64 << 20
const NEWLINE = 10

export async function readText({ headers, body }: HttpResponse): Promise<string> {
  const bytes = await new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = []
    let size = 0
    body
      .on('data', (chunk: Buffer) => {
        chunks.push(chunk)
        if ((size += chunk.length) > BODY_LIMIT) body.destroy(new Error('the reply is larger than 480 MiB'))
      })
      .on('end', () => resolve(Buffer.concat(chunks.splice(0))))
      .on('error', reject)
      .on('close', () => body.readableEnded || reject(new Error('the reply was cut short')))
    if (body.destroyed) reject(new Error('the reply was cut short'))
  })
  if (headers['content-encoding'] !== 'gzip') return bytes.toString()
  return (await promisify(gunzip)(bytes, { maxOutputLength: BODY_LIMIT, chunkSize: 1 << 18 })).toString()
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    // The parser's message would quote the text, which may be a Secret.
    throw new Error('the reply is cut short or is not JSON')
  }
}

/** Splits a watch into lines. Chunks can end inside a line or a character; an unfinished last line is dropped. */
export async function* readLines(body: Readable): AsyncGenerator<string> {
  let parts: Buffer[] = []
  let size = 0
  for await (const chunk of body as AsyncIterable<Buffer>) {
    let start = 0
    for (let end; (end = chunk.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
      const line = size
        ? Buffer.concat([...parts, chunk.subarray(0, end)]).toString()
        : chunk.toString('utf8', start, end)
      if (size) [parts, size] = [[], 0]
      if (line) yield line
    }
    if (start < chunk.length) parts.push(chunk.subarray(start))
    if ((size += chunk.length - start) > LINE_LIMIT) throw new Error('a watch event is larger than 64 MiB')
  }
}

/** A refusal is usually a `Status`, but proxies, throttling and unknown groups answer in plain text. */
export function errorOf({ status, headers }: HttpResponse, text: string): ApiError {
  let reply: Partial<ApiStatus> & { kind?: string } = {}
  try {
    reply = (JSON.parse(text) as typeof reply | null) ?? {}
  } catch {}
  const { message, reason, details } = reply.kind === 'Status' ? reply : ({} as typeof reply)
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
  const entries = headers.warning?.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g) ?? []
  return [...entries].map(([, text = '']) => text.replace(/\\(.)/g, '$1'))
}
