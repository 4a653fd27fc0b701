import type { Clock } from '../../core/clock.js'
import { ConfigError } from '../../core/errors.js'
import { type Log, type Logger, logOf } from '../../core/logger.js'
import type { Mutable, UntypedObject } from '../../core/object.js'
import { diff } from './patch.js'
import { type Objection, denialOf } from './denial.js'
import type { Verdict } from './review.js'
import type { AdmissionRequest, MutationContext, PatchOperation, Unvalidated } from './types.js'

type Copy = Mutable<Unvalidated<UntypedObject>>

/** Collects one handler's verdict. The signal, the logger and the copy cost nothing until they are asked for. */
export class ReviewContext implements MutationContext {
  readonly #request: AdmissionRequest
  readonly #deadline: number
  readonly #clock: Clock
  readonly #routeLog: Logger
  #log: Log | undefined
  #controller: AbortController | undefined
  #copy: Copy | undefined
  #objections: Objection[] | undefined
  #warnings: string[] | undefined

  constructor(request: AdmissionRequest, deadline: number, clock: Clock, routeLog: Logger) {
    this.#request = request
    this.#deadline = deadline
    this.#clock = clock
    this.#routeLog = routeLog
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal
  }

  get log(): Log {
    const { uid, namespace, name } = this.#request
    return (this.#log ??= logOf(this.#routeLog.child({ review: uid, namespace, name })))
  }

  readonly timeLeftMs = (): number => Math.max(this.#deadline - this.#clock.monotonic(), 0)

  readonly warn = (message: string): void => {
    // A warning travels on as an HTTP header, and the API server drops one with a control character.
    ;(this.#warnings ??= []).push(message.replaceAll(/\p{Cc}+/gu, ' '))
  }

  readonly deny: MutationContext['deny'] = (message, options) => {
    ;(this.#objections ??= []).push({ ...options, message })
  }

  readonly edit = (): Copy => {
    const { object, operation } = this.#request
    if (!object) throw new ConfigError(`a ${operation} review has no object to edit`)
    return (this.#copy ??= structuredClone(object) as Copy)
  }

  abort(reason: Error): void {
    ;(this.#controller ??= new AbortController()).abort(reason)
  }

  /** The verdict of a validating handler that returned this. */
  validation(returned: unknown): Verdict {
    // Such a handler surely means to refuse, and must not admit everything in silence.
    if (returned === false || typeof returned === 'string') {
      throw new ConfigError('a validating handler refuses by calling ctx.deny, not by returning a value')
    }
    return { denial: this.#objections && denialOf(this.#objections, this.#request), warnings: this.#warnings }
  }

  /** The verdict of a mutating handler that returned this. */
  mutation(returned: unknown): Verdict {
    if (returned !== undefined && !Array.isArray(returned)) {
      throw new ConfigError('a mutating handler must return an array of patch operations, or nothing')
    }
    const given = returned as PatchOperation[] | undefined
    const operations = this.#copy ? [...diff(this.#request.object, this.#copy), ...(given ?? [])] : given
    return {
      denial: this.#objections && denialOf(this.#objections, this.#request),
      warnings: this.#warnings,
      operations,
    }
  }
}
