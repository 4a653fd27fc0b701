import { DeputyError, TimeoutError } from '../../core/errors.js'
import type { Kind, KubeObject, ObjectKey } from '../../core/object.js'

/** One call of a verb. */
export interface Call {
  readonly verb: string
  readonly kind?: Kind<KubeObject> | undefined
  readonly key?: Partial<ObjectKey> | undefined
}

/** The time during which a run or a handle may act, and what it has under way. */
export class Lifetime {
  /** Why it was aborted, if it was. */
  abortReason: Error | undefined
  hasEnded = false
  /** The calls that have yet to return, oldest first. */
  readonly calls = new Set<Call>()
  lastCall: Call | undefined
  /** Rises whenever a call starts or returns. */
  progress = 0
  private readonly aborting = new AbortController()
  private streams: AbortController | undefined
  private interruption: Error | undefined
  private extension: Lifetime | undefined
  private unanswered = 0
  private onAnswered: (() => void) | undefined

  /** `assertAllowed` throws if the Lease has run out, even before the timer that says so has fired. */
  constructor(private readonly assertAllowed: () => void) {}

  get signal(): AbortSignal {
    return this.aborting.signal
  }

  /** Aborts with `signal`, and also at an end in good order. */
  get streamSignal(): AbortSignal {
    this.assertActive()
    return (this.streams ??= new AbortController()).signal
  }

  assertActive(): void {
    if (this.hasEnded) throw new DeputyError('the run has ended: await every call on its context')
    this.assertAllowed()
    this.signal.throwIfAborted()
  }

  called(call: Call): void {
    this.calls.add((this.lastCall = call))
    this.progress++
  }

  returned(call: Call): void {
    this.calls.delete(call)
    this.progress++
  }

  /** Notes a request that may change something, so that a handover waits for it or aborts it. */
  sent(request: Promise<unknown>): void {
    this.unanswered++
    const answered = (): void => {
      if (--this.unanswered === 0) this.onAnswered?.()
    }
    request.then(answered, answered)
  }

  /** A write can outlast its run, as the rest of a `Promise.all` does after the first failure. */
  onceAnswered(callback: () => void): void {
    if (this.unanswered === 0) callback()
    else this.onAnswered = callback
  }

  abort(reason: Error): void {
    if (this.hasEnded) return this.unanswered ? this.aborting.abort(reason) : undefined
    this.abortReason ??= reason
    this.aborting.abort(reason)
    this.streams?.abort(reason)
    if (reason instanceof TimeoutError) return
    this.interruption = reason
    this.extension?.abort(reason)
  }

  /** The time in which to report how a run ended. A time-out does not end it, but a lost Lease or a stop does. */
  pastTimeLimit(): Lifetime {
    if (!(this.abortReason instanceof TimeoutError) || this.interruption) return this
    return (this.extension ??= new Lifetime(this.assertAllowed))
  }

  end(): void {
    this.hasEnded = true
    this.streams?.abort(new DeputyError('the run has ended'))
  }
}
