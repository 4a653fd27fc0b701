import { type Client, connect } from '../../../client/index.js'
import { systemClock } from '../../../core/clock.js'
import { DeputyError, toError } from '../../../core/errors.js'
import { abortable } from '../../../core/signals.js'
import type { FaultProxy } from '../../proxy/types.js'
import type { CheckOptions } from '../types.js'
import type { Written } from './objects.js'
import type { Kinds } from './requests.js'

export interface StepRecord {
  readonly writes: number
  readonly kinds: ReadonlySet<string>
}

/** One of the test's own steps has thrown. */
export class StepFailed extends DeputyError {}

/** Beyond a few times its usual duration, a step is taken to be waiting for the controller. */
const LEAST_WAIT_MS = 1500
const WAIT_FACTOR = 5

/** Takes the user's steps through a proxy, to learn what each writes and whether the server answers it as usual. */
export class Steps {
  private readonly client: Client
  /** By step: every answer that it has had with the controller at rest, and the longest that it took. */
  private readonly usual: { readonly answers: Set<string>; tookMs: number }[]

  constructor(
    private readonly options: CheckOptions,
    private readonly proxy: FaultProxy,
    private readonly kinds: Kinds,
    private readonly written: Written,
    private readonly signal: AbortSignal,
  ) {
    this.client = connect({ kubeconfig: proxy.kubeconfig })
    this.usual = options.steps.map(() => ({ answers: new Set(), tookMs: 0 }))
  }

  async prepare(namespace: string): Promise<void> {
    await this.perform('prepare', this.options.prepare, namespace)
  }

  async take(step: number, namespace: string): Promise<StepRecord> {
    const usual = this.usual[step] as (typeof this.usual)[number]
    const startedAt = systemClock.monotonic()
    await this.perform(`step ${step + 1}`, this.options.steps[step], namespace)
    usual.tookMs = Math.max(usual.tookMs, systemClock.monotonic() - startedAt)
    for (const answer of this.answers()) usual.answers.add(answer)
    const kinds = this.proxy.requests.flatMap((request) => this.kinds.writtenBy(request)?.kind ?? [])
    return { writes: kinds.length, kinds: new Set(kinds) }
  }

  /** Resolves to why the schedule cannot be judged, if the step turns out to rely on the controller. */
  async takeUnderFault(step: number, namespace: string, lift: () => Promise<void>): Promise<string | undefined> {
    const { answers, tookMs } = this.usual[step] as (typeof this.usual)[number]
    const name = `step ${step + 1}`
    let lifted: Promise<void> | undefined
    // Lifting the fault lets the step end, where abandoning it would leave its timers behind.
    const cancel = systemClock.after(Math.max(LEAST_WAIT_MS, WAIT_FACTOR * tookMs), () => {
      lifted = lift()
      // It is awaited below.
      lifted.catch(() => {})
    })
    try {
      await this.perform(name, this.options.steps[step], namespace)
    } catch (error) {
      if (!(error instanceof StepFailed)) throw error
      return `${name} relies on the controller: ${toError(error.cause).message}`
    } finally {
      cancel()
      await lifted
    }
    if (lifted) return `${name} waits for the controller`
    const unusual = this.answers().find((answer) => !answers.has(answer))
    return unusual && `${name} relies on the controller: it got ${unusual}`
  }

  async close(): Promise<void> {
    this.client.close()
    await this.proxy.stop()
  }

  private async perform(name: string, step: CheckOptions['prepare'], namespace: string): Promise<void> {
    this.proxy.requests.length = 0
    try {
      await abortable(Promise.resolve(step?.(this.client, namespace)), this.signal)
    } catch (cause) {
      this.signal.throwIfAborted()
      throw new StepFailed(`${name} failed: ${toError(cause).message}`, { cause })
    } finally {
      for (const request of this.proxy.requests) {
        const kind = this.kinds.writtenBy(request)
        if (kind) this.written.set(kind, this.written.get(kind) || request.namespace !== namespace)
      }
    }
  }

  private answers(): string[] {
    return this.proxy.requests.flatMap(({ code, verb, resource }) =>
      resource ? `${code} for ${verb} ${resource}` : [],
    )
  }
}
