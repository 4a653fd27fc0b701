import { randomBytes } from 'node:crypto'
import type { Client } from '../../../client/index.js'
import { DeputyError, toError } from '../../../core/errors.js'
import { jsonEqual } from '../../../core/json.js'
import type { KubeObject } from '../../../core/object.js'
import { deferred } from '../../../core/signals.js'
import type { Intercept } from '../../proxy/faults.js'
import { type State, normalize } from '../compare/normalize.js'
import type { Fault, WindowFault, Write, WriteFault } from '../schedules.js'
import type { CheckOptions } from '../types.js'
import { Incarnation } from './incarnation.js'
import { type Written, collectGarbage, purge, readObjects } from './objects.js'
import { type Kinds, writeText } from './requests.js'
import { type Timetable, isSchedule } from './timetable.js'
import type { StepRecord, Steps } from './steps.js'

/** What all trials of one check share. */
export interface Bench {
  readonly options: CheckOptions
  readonly signal: AbortSignal
  readonly kinds: Kinds
  readonly steps: Steps
  readonly written: Written
  readonly namespaces: string[]
  /** How many rounds of timers must change nothing for the controller to count as settled. */
  patience: number
  /** Set once the controller has turned out to work on a schedule. */
  timetable: Timetable | undefined
}

/** The controller does not come to rest. */
export class Unsettled extends DeputyError {}

/** Its timers keep changing the outcome, as slowly as those of a CronJob. */
export class OnSchedule extends Unsettled {}

/** The schedule did not go as planned, which says nothing of the controller. */
export class Inconclusive extends DeputyError {}

export const HORIZON_MS = 600_000
/** No watch is late by much more, and the controller's own time limits should not pass meanwhile. */
const LATE_HORIZON_MS = 5000
const MOST_ROUNDS = 40
/** Later firings of a schedule repeat these, so faults are not tried in them. */
const FIRINGS_WITH_FAULTS = 2

/** One run of the steps in a namespace of its own, with at most one fault. */
export class Trial {
  readonly namespace = `check-${randomBytes(5).toString('hex')}`
  readonly writes: Write[] = []
  readonly states: (State | undefined)[] = []
  readonly stepRecords: StepRecord[] = []
  /** By step, the kinds whose objects changed. */
  readonly changed: Set<string>[] = []
  readonly watched = new Set<string>()
  /** How many writes came before the fault. Absent until it has struck. */
  struckAt: number | undefined
  /** The most rounds of timers that changed nothing before one that did. */
  longestLull = 0
  private readonly lives: Incarnation[] = []
  private readonly inFlight = new Set<Promise<void>>()
  private objects: readonly KubeObject[] = []
  private restarting: Promise<void> | undefined
  private step = 0

  constructor(
    private readonly bench: Bench,
    private readonly fault?: Fault,
  ) {}

  private get admin(): Client {
    return this.bench.options.cluster.client
  }

  private get current(): Incarnation {
    return this.lives.at(-1) as Incarnation
  }

  async run(): Promise<void> {
    const { options, namespaces, steps, written, timetable } = this.bench
    const window = this.fault && 'first' in this.fault ? this.fault : undefined
    namespaces.push(this.namespace)
    await options.cluster.createNamespace(this.namespace)
    try {
      await steps.prepare(this.namespace)
      await this.start()
      await this.idle()
      for (; this.step < options.steps.length; this.step++) {
        const before = this.objects
        if (this.step === window?.first) await this.takeStepsUnder(window)
        else this.stepRecords[this.step] = await steps.take(this.step, this.namespace)
        this.states[this.step] = await (timetable ? this.passTime(timetable.endOf(this.step)) : this.settle())
        this.changed[this.step] = changedKinds(before, this.objects)
      }
      const failure = this.current.failure()
      if (failure) throw new Unsettled(failure)
    } finally {
      await this.restarting?.catch(() => {})
      await Promise.all(this.lives.map((life) => life.dispose()))
      // A manager that watches more than its namespace must not meet these in the next schedule.
      await purge(this.admin, await readObjects(this.admin, written, this.namespace))
    }
  }

  private async start(): Promise<void> {
    const { options, signal } = this.bench
    const proxy = await options.cluster.startProxy()
    try {
      const skippedMs = this.lives.at(-1)?.clock.skippedMs ?? this.bench.timetable?.startsInMs() ?? 0
      this.lives.push(new Incarnation(options, this.namespace, proxy, skippedMs))
    } catch (error) {
      await proxy.stop()
      throw error
    }
    await this.current.start(this.onRequest, signal)
  }

  private crashAndRestart(): void {
    this.current.crash()
    // What the server has already been sent takes effect, as it would before a new process could start.
    this.restarting = Promise.all(this.inFlight).then(() => this.start())
    this.restarting.catch(() => {})
  }

  private readonly onRequest: Intercept = (request, body) => {
    const { kinds, written } = this.bench
    const watched = request.verb === 'watch' ? kinds.of(request) : undefined
    if (watched) this.watched.add(watched.kind)
    const kind = kinds.writtenBy(request)
    if (!kind) return undefined
    written.set(kind, written.get(kind) || request.namespace !== this.namespace)
    const shape = `${request.verb} ${kind.kind}${request.subresource ? `/${request.subresource}` : ''}`
    const nth = this.writes.filter((each) => each.step === this.step && each.shape === shape).length + 1
    const write: Write = {
      step: this.step,
      kind: kind.kind,
      shape,
      nth,
      text: writeText(request, body, kind.kind, this.namespace),
    }
    const type = this.faultAt(write)
    if (type) this.struckAt = this.writes.length + Number(type !== 'crash-before')
    if (type === 'crash-before') return this.crashAndRestart()
    this.writes.push(write)
    const answered = deferred()
    this.inFlight.add(answered.promise)
    return (code) => {
      write.code = code
      answered.resolve()
      this.inFlight.delete(answered.promise)
      if (type === 'crash-after') this.crashAndRestart()
      return type === 'lost-reply' ? 'lose' : undefined
    }
  }

  private faultAt({ step, shape, nth }: Write): WriteFault['type'] | undefined {
    const { fault } = this
    if (!fault || !('write' in fault) || this.struckAt !== undefined) return undefined
    return jsonEqual([step, shape, nth], [fault.write.step, fault.write.shape, fault.write.nth])
      ? fault.type
      : undefined
  }

  /** Leaves `step` at the window's last. */
  private async takeStepsUnder(window: WindowFault): Promise<void> {
    const lift = this.impose(window)
    this.struckAt = this.writes.length
    for (; ; this.step++) {
      const doubt = await this.bench.steps.takeUnderFault(this.step, this.namespace, lift)
      if (doubt) throw new Inconclusive(doubt)
      if (window.type === 'late-watch') await this.goOnWithout(window.kind)
      if (this.step === window.last) return lift()
    }
  }

  /** Returns the function that ends the fault. */
  private impose(window: WindowFault): () => Promise<void> {
    const { proxy } = this.current
    if (window.type === 'down') {
      this.current.crash()
      return () => this.start()
    }
    const isLate = window.type === 'late-watch'
    const held = proxy.hold({
      stage: 'events',
      match: (request) => !isLate || this.bench.kinds.of(request)?.kind === window.kind,
    })
    return async () => {
      // An expired watch lists again, and so never hears of the states in between.
      if (!isLate) proxy.expire().undo()
      held.undo()
    }
  }

  /** Lets the controller do what it will on a stale view. Failing or looping is allowed until the watch catches up. */
  private async goOnWithout(lateKind: string): Promise<void> {
    try {
      await this.idle(lateKind)
      if (await collectGarbage(this.admin, await this.read())) await this.idle(lateKind)
      if (this.current.skipAhead(LATE_HORIZON_MS)) await this.idle(lateKind)
    } catch (error) {
      if (!(error instanceof Unsettled)) throw error
    }
  }

  private async idle(lateKind?: string): Promise<void> {
    const { signal } = this.bench
    let life: Incarnation
    do {
      await this.restarting
      life = this.current
      await life.idle(lateKind, signal).catch((error: unknown) => {
        signal.throwIfAborted()
        throw new Unsettled(toError(error).message.replace('the manager does not settle: ', ''))
      })
    } while (life.hasCrashed)
  }

  private async read(): Promise<readonly KubeObject[]> {
    return (this.objects = await readObjects(this.admin, this.bench.written, this.namespace))
  }

  /** The outcome, once the controller is idle and there is no garbage to collect. */
  private async look(): Promise<State> {
    const { snapshot, transform } = this.bench.options
    const { namespace } = this
    for (let round = 0; round < MOST_ROUNDS; round++) {
      await this.idle()
      const life = this.current
      const runs = life.runs
      const objects = await this.read()
      if (await collectGarbage(this.admin, objects)) continue
      const state = normalize(objects, await snapshot?.(namespace), { namespace, now: life.clock.now(), transform })
      if (!life.hasCrashed && life.runs === runs) return state
    }
    throw new Unsettled(this.restlessness())
  }

  /** Fires the timers until they change nothing. */
  private async settle(): Promise<State> {
    const { horizonMs = HORIZON_MS } = this.bench.options
    const changedAt: number[] = []
    let previous: State | undefined
    let lull = 0
    let writes = 0
    for (let round = 0; round < MOST_ROUNDS + this.bench.patience; round++) {
      const state = await this.look()
      if (jsonEqual(state, previous)) {
        lull++
        for (const write of this.writes.slice(writes)) write.isIdle = true
      } else {
        this.longestLull = Math.max(this.longestLull, lull)
        lull = 0
        changedAt.push(this.current.clock.now())
      }
      previous = state
      writes = this.writes.length
      if (lull >= this.bench.patience || !this.current.skipAhead(horizonMs)) return state
    }
    throw new (isSchedule(changedAt) ? OnSchedule : Unsettled)(this.restlessness())
  }

  /** Fires the timers one by one until the step's time is up. */
  private async passTime(until: number): Promise<State> {
    let state = await this.look()
    for (let firings = 0; this.current.skipToNext(until);) {
      const [previous, writes] = [state, this.writes.length]
      state = await this.look()
      if (jsonEqual(state, previous) || ++firings > FIRINGS_WITH_FAULTS)
        for (const write of this.writes.slice(writes)) write.isIdle = true
    }
    return state
  }

  private restlessness(): string {
    const last = this.writes.at(-1)?.text
    return `its timers, or the garbage that it leaves, keep changing the outcome${last ? `, last by ${last}` : ''}`
  }
}

function changedKinds(before: readonly KubeObject[], after: readonly KubeObject[]): Set<string> {
  const revision = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.resourceVersion}`
  const [old, now] = [new Set(before.map(revision)), new Set(after.map(revision))]
  const changed = [...before, ...after].filter((object) => !old.has(revision(object)) || !now.has(revision(object)))
  return new Set(changed.map(({ kind }) => kind))
}
