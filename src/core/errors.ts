import { type AccountKey, type Kind, type KubeObject, type OwnerReference, keyText, kindText } from './object.js'

/** The base of every error that the library raises on purpose. Its message is fit to show to a person. */
export class DeputyError extends Error {
  constructor(message: string, options?: ErrorOptions) {
    super(message, options)
    this.name = new.target.name
  }
}

/** A kubeconfig, option, flag or argument is wrong. The message is one line with the cause and the fix. */
export class ConfigError extends DeputyError {}

/** No answer came from the API server, or only part of one. A write may or may not have happened. */
export class ConnectionError extends DeputyError {}

/** Credentials could not be obtained: an exec plugin, a token file or a token request failed. See `cause`. */
export class CredentialsError extends DeputyError {}

/** Something took longer than its stated limit. */
export class TimeoutError extends DeputyError {}

/** Thrown by a reconcile to say that retrying cannot help. It runs again when something that it holds changes. */
export class TerminalError extends DeputyError {}

export interface RetryOptions extends ErrorOptions {
  /** How long until the next try. Default, also for a header that was not a number: the controller's back-off. */
  readonly afterMs?: number | undefined
}

/**
 * Thrown by a reconcile to fail, and to say when to try again. A change to something that it holds still runs it sooner.
 *
 * @example
 * throw new RetryError('the provider is busy', { afterMs: 1000 * Number(response.headers.get('retry-after')) })
 */
export class RetryError extends DeputyError {
  readonly afterMs: number | undefined

  constructor(message: string, { afterMs, ...options }: RetryOptions = {}) {
    super(message, options)
    this.afterMs = Number.isFinite(afterMs) ? Math.max(afterMs as number, 0) : undefined
  }
}

/** A run was ended through no fault of its own, as by a stop, a lost Lease or `abortIf`. Let it pass. */
export class InterruptedError extends DeputyError {}

/** The reconciled object does not fit in memory. It runs again when it does. */
export class RefusedObjectError extends TerminalError {}

/** An object does not match the schema of its kind. */
export class InvalidObjectError extends TerminalError {}

/** An object is controlled by another owner, or exists without one and may not be adopted. Nothing was written. */
export class AlreadyOwnedError extends TerminalError {
  /** Its controlling owner, if it has one. */
  readonly owner: OwnerReference | undefined

  constructor({ kind, metadata }: KubeObject, owner: OwnerReference | undefined) {
    const why = owner
      ? `is already controlled by ${owner.kind} ${owner.name}`
      : 'exists already, and is left as it is; to take it over, so that it is deleted with its owner, pass adopt: true'
    super(`${kind} ${keyText(metadata)} ${why}`)
    this.owner = owner
  }
}

/** An apply would have had to delete an object, and could not prove that safe. The object is unchanged. */
export class KeptError extends TerminalError {
  constructor({ kind, metadata }: KubeObject, reason: string, options?: ErrorOptions) {
    super(`${kind} ${keyText(metadata)} is kept and not recreated, because ${reason}`, options)
  }
}

/** A child was not created, because the garbage collector is removing or releasing its owner's children. */
export class OwnerDeletedError extends TerminalError {
  constructor({ kind, name }: Partial<OwnerReference>) {
    super(`${kind} ${name} is being deleted, so it gets no new children`)
  }
}

export interface StatusCause {
  readonly reason?: string
  readonly message?: string
  readonly field?: string
}

export interface ApiStatus {
  readonly code: number
  readonly message: string
  readonly reason?: string | undefined
  readonly details?: { readonly causes?: readonly StatusCause[]; readonly retryAfterSeconds?: number } | undefined
}

/** The API server said no. `message` is the server's own. */
export class ApiError extends DeputyError {
  /** The HTTP status, such as 403. */
  readonly code: number
  /** The server's reason, such as `Forbidden`, `Conflict` or `AlreadyExists`; empty for a plain-text reply. */
  readonly reason: string
  readonly causes: readonly StatusCause[]
  readonly retryAfterMs: number | undefined

  constructor({ code, message, reason, details }: ApiStatus) {
    super(message)
    this.code = code
    this.reason = reason ?? ''
    this.causes = details?.causes ?? []
    this.retryAfterMs = details?.retryAfterSeconds === undefined ? undefined : details.retryAfterSeconds * 1000
  }
}

/** The server does not serve this kind, for example because its CRD is not installed yet. */
export class UnknownKindError extends DeputyError {
  readonly kind: Kind

  constructor({ apiVersion, kind }: Kind<KubeObject>) {
    super(`the server does not serve the kind ${kindText({ apiVersion, kind })}; is its CRD installed?`)
    this.kind = { apiVersion, kind }
  }
}

/** A read names a namespace outside the cache's set, so nothing is known about the object. */
export class NamespaceNotWatchedError extends DeputyError {
  readonly namespace: string

  constructor(namespace: string) {
    super(`the namespace "${namespace}" is not among the watched namespaces`)
    this.namespace = namespace
  }
}

/** Something does not fit in its namespace's share of the manager's memory. It is tried again by itself. */
export class CacheLimitError extends DeputyError {
  constructor(message: string, options?: ErrorOptions) {
    super(message, options)
    // Until its stack is read, an error keeps the closures on it alive, and with them the very objects that did not fit.
    Reflect.get(this, 'stack')
  }
}

/** The service account to act as does not exist. */
export class AccountNotFoundError extends DeputyError {
  readonly account: AccountKey

  constructor({ namespace, name }: AccountKey) {
    super(`the service account ${keyText({ namespace, name })} does not exist`)
    this.account = { namespace, name }
  }
}

/** A command in a pod ended with a code other than 0. The message has the end of its standard error. */
export class ExecError extends DeputyError {
  readonly exitCode: number
  declare readonly stdout: string
  declare readonly stderr: string

  constructor(what: string, { exitCode, stdout, stderr }: { exitCode: number; stdout: string; stderr: string }) {
    const lastWords = stderr.trim().slice(-300).replace(/\s+/g, ' ')
    super(`${what} exited with code ${exitCode}${lastWords && `: ${lastWords}`}`)
    this.exitCode = exitCode
    // Not enumerable, so that logging the error does not log the output.
    Object.defineProperties(this, { stdout: { value: stdout }, stderr: { value: stderr } })
  }
}

/**
 * Whether the API server answered with one of these HTTP statuses.
 *
 * @example
 * if (!hasCode(error, 404, 409)) throw error
 */
export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code)
}

/**
 * Whether the identity behind a request is missing, unknown or lacks the right.
 *
 * @example
 * const secret = await tenant.get(Secret, key).catch((error) => (isRefusal(error) ? undefined : Promise.reject(error)))
 */
export function isRefusal(error: unknown): boolean {
  if (error instanceof CredentialsError) return isRefusal(error.cause)
  return error instanceof AccountNotFoundError || hasCode(error, 401, 403)
}

/**
 * Whether the server refused a write because its schema lacks one of the fields.
 *
 * @example
 * if (isUnknownField(error)) ctx.log.warn({}, 'the CRD is outdated')
 */
export function isUnknownField(error: unknown): boolean {
  return error instanceof ApiError && /strict decoding error|field not declared in schema/.test(error.message)
}

/** The rest of a thrown object may be a whole request, with its token. */
const TELLING_FIELDS = ['message', 'error', 'reason', 'code', 'status', 'statusCode']
const MAX_CAUSES = 8

/**
 * Whatever was thrown, as an `Error`.
 *
 * @example
 * ctx.event({ type: 'Warning', reason: 'Failed', message: toError(thrown).message })
 */
export function toError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown
  if (typeof thrown !== 'object' || thrown === null) return new Error(String(thrown))
  const told = TELLING_FIELDS.flatMap((field) => {
    const value: unknown = Reflect.get(thrown, field)
    if (typeof value !== 'string' && typeof value !== 'number') return []
    return field === 'message' ? value : `${field} ${value}`
  })
  const message = told.join(', ') || `an object was thrown, with the fields ${Object.keys(thrown).join(', ')}`
  const cause: unknown = Reflect.get(thrown, 'cause') ?? Reflect.get(thrown, 'error')
  return new Error(message, typeof cause === 'object' && cause ? { cause } : undefined)
}

/** An error's message, followed by those of its causes that it does not quote already. */
export function describeError(thrown: unknown): string {
  let text = ''
  const pending = [thrown]
  for (let count = 0; pending.length > 0 && count <= MAX_CAUSES; count++) {
    const error = toError(pending.shift())
    if (!text.includes(error.message)) text += text ? `: ${error.message}` : error.message
    // A template's error quotes its cause unless that may hold a secret.
    if (error.name === 'TemplateError') continue
    if (error instanceof AggregateError) pending.push(...error.errors.slice(0, MAX_CAUSES))
    if (error.cause != null) pending.push(error.cause)
  }
  return text || toError(thrown).name
}
