import type { z } from 'zod'
import { ApiError, DeputyError, hasCode, isRefusal, toError } from '../../index.js'

/** Something is wrong with a tenant's App, source or output. It may quote their data, so it goes in the status only. */
export class PackageError extends DeputyError {}

export function unsupported(what: string, advice?: string): PackageError {
  return new PackageError(`${what} is not supported${advice ? `; ${advice}` : ''}`)
}

/** Puts `subject` in front of the message of whatever `work` throws. */
export async function about<T>(subject: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work()
  } catch (error) {
    throw new PackageError(`${subject}: ${toError(error).message}`, { cause: error })
  }
}

/** Checks a tenant's document against a schema, and names the first field that does not fit. */
export function parseAs<T>(schema: z.ZodType<T>, document: unknown, subject?: string): T {
  const result = schema.safeParse(document)
  if (result.success) return result.data
  const { path = [], message = '' } = result.error.issues[0] ?? {}
  throw new PackageError([subject, fieldText(path), message].filter(Boolean).join(': '))
}

export function fieldText(path: readonly PropertyKey[]): string {
  const text = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('')
  return text.replace(/^\./, '')
}

/** The server could not ask a webhook. That is no verdict on the object, and passes when the webhook's pods are up. */
export function isWebhookDown(error: unknown): boolean {
  return (
    hasCode(error, 500) && /failed calling (admission )?webhook|conversion webhook for .* failed/.test(error.message)
  )
}

/** The missing account or right behind an error, if that is what it comes down to. */
export function refusalBehind(error: unknown): Error | undefined {
  if (!(error instanceof Error)) return undefined
  return isRefusal(error) ? error : refusalBehind(error.cause)
}

const LONGEST_RETRY_AFTER_MS = 600_000

/** How long the server asked to be left alone, if that is what an error comes down to. */
export function retryAfterMsBehind(error: unknown): number {
  if (error instanceof ApiError) return Math.min(error.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS)
  return error instanceof Error ? retryAfterMsBehind(error.cause) : 0
}

const MOST_LISTED = 10

/** One item a line, cut short so that it fits in a status. */
export function listed(items: readonly string[]): string {
  const rest = items.length - MOST_LISTED
  return [...items.slice(0, MOST_LISTED), ...(rest > 0 ? [`and ${rest} more`] : [])].join('\n')
}
