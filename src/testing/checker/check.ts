import { ConfigError, DeputyError } from '../../core/errors.js'
import { Expectation } from './compare/expectation.js'
import type { State } from './compare/normalize.js'
import { type Finding, failureOf, progressPrinter } from './report.js'
import { type Written, removeNamespaces } from './run/objects.js'
import { Kinds } from './run/requests.js'
import { StepFailed, Steps } from './run/steps.js'
import { Timetable } from './run/timetable.js'
import { type Bench, HORIZON_MS, Inconclusive, OnSchedule, Trial, Unsettled } from './run/trial.js'
import { type Fault, type Survey, faultText, idOf, obstacleTo, planSchedules } from './schedules.js'
import type { CheckFailure, CheckOptions, CheckReport } from './types.js'

/** Fault-free runs to compare with: at first, and before any difference is believed. */
const SAMPLES = { first: 2, confirming: 4 }
/** The first run looks this far for a timer that acts after idle ones, and the others a little past what it found. */
const PATIENCE = { surveying: 8, margin: 2 }

/**
 * Finds the bugs that show only when a controller crashes between two writes, loses a reply or reads late. It runs the
 * steps without faults, then once for each fault, and reports every schedule whose outcome differs. It rejects if the
 * controller does not settle even without faults.
 *
 * @example
 * const { failures } = await checkController({
 *   cluster,
 *   setUp: (manager) => manager.controller(Database, reconcile),
 *   steps: [
 *     (client, namespace) => client.create(Database, { metadata: { namespace, name: 'a' }, spec }),
 *     (client, namespace) => client.delete(Database, { namespace, name: 'a' }),
 *   ],
 * })
 * expect(failures).toEqual([])
 */
export async function checkController(options: CheckOptions): Promise<CheckReport> {
  checkOptions(options)
  const { cluster, signal = new AbortController().signal } = options
  signal.throwIfAborted()
  const kinds = new Kinds(await cluster.client.resources({ signal }))
  const written: Written = new Map()
  const steps = new Steps(options, await cluster.startProxy(), kinds, written, signal)
  const bench: Bench = {
    options,
    signal,
    kinds,
    steps,
    written,
    namespaces: [],
    patience: PATIENCE.surveying,
    timetable: undefined,
  }
  try {
    return await new Check(bench).run()
  } finally {
    await steps.close()
    await removeNamespaces(cluster.client, kinds.all, bench.namespaces)
  }
}

function checkOptions({ cluster, setUp, steps, maxSchedules = Infinity }: CheckOptions): void {
  if (!cluster?.client) throw new ConfigError('checkController needs a cluster from startCluster()')
  if (typeof setUp !== 'function') throw new ConfigError('setUp must be a function that adds controllers to a manager')
  if (!Array.isArray(steps) || steps.length === 0 || steps.some((step) => typeof step !== 'function'))
    throw new ConfigError('steps must be a list of at least one function')
  if (!(maxSchedules >= 0)) throw new ConfigError('maxSchedules must be a number, 0 or more')
}

class Check {
  private readonly samples: State[][] = []
  private expectation = new Expectation([])

  constructor(private readonly bench: Bench) {}

  async run(): Promise<CheckReport> {
    const { options, signal } = this.bench
    const { maxSchedules = Infinity, onProgress = progressPrinter() } = options
    const survey = await this.survey()
    const leftOut: CheckReport['leftOut'][number][] = []
    const leaveOut = (fault: Fault, reason: string): number => leftOut.push({ fault: faultText(fault), reason })
    const runnable: Fault[] = []
    for (const fault of this.chosen(planSchedules(survey))) {
      const reason = obstacleTo(fault, survey) ?? (runnable.length >= maxSchedules ? 'past maxSchedules' : undefined)
      if (reason) leaveOut(fault, reason)
      else runnable.push(fault)
    }

    const failures: CheckFailure[] = []
    const rerun = (replay: string): Promise<CheckReport> => checkController({ ...options, replay, signal: undefined })
    let schedules = 0
    for (const [at, fault] of runnable.entries()) {
      let failure: CheckFailure | undefined
      try {
        signal.throwIfAborted()
        const finding = await this.attempt(fault)
        if (finding) failures.push((failure = failureOf(finding, rerun)))
        schedules++
      } catch (error) {
        if (!signal.aborted && !(error instanceof Inconclusive)) throw error
        leaveOut(fault, signal.aborted ? 'the signal ended the check' : (error as Error).message)
      }
      if (!signal.aborted)
        onProgress({
          done: at + 1,
          total: runnable.length,
          failures: failures.length,
          fault: faultText(fault),
          failure,
        })
    }
    return { schedules, failures, leftOut, varying: this.expectation.varying }
  }

  private chosen(faults: Fault[]): Fault[] {
    const { replay } = this.bench.options
    if (replay === undefined) return faults
    const fault = faults.find((each) => idOf(each) === String(replay))
    if (fault) return [fault]
    throw new ConfigError(
      `there is no schedule "${String(replay)}" to replay: the controller's writes or the steps have changed`,
    )
  }

  /** The first run finds out which kinds to read and how long to wait, so its states are not compared. */
  private async survey(): Promise<Survey> {
    this.bench.patience = (await this.withoutFaults()).longestLull + PATIENCE.margin
    const trials = await this.sample(SAMPLES.first)
    const { writes, stepRecords, changed, watched } = trials.at(-1) as Trial
    // An object that came and went within a step has changed too.
    const writtenIn = (step: number): string[] => writes.flatMap((write) => (write.step === step ? write.kind : []))
    const steps = stepRecords.map((record, step) => ({
      writes: record.writes,
      changed: new Set([...record.kinds, ...writtenIn(step), ...(changed[step] ?? [])]),
    }))
    const { options, timetable } = this.bench
    return { writes, steps, watched, hasSnapshot: options.snapshot !== undefined, isTimed: timetable !== undefined }
  }

  private async sample(total: number): Promise<Trial[]> {
    const trials: Trial[] = []
    while (this.samples.length < total) {
      const trial = await this.withoutFaults()
      trials.push(trial)
      this.samples.push(trial.states as State[])
      this.expectation = new Expectation(this.samples)
    }
    return trials
  }

  private async withoutFaults(): Promise<Trial> {
    const trial = new Trial(this.bench)
    try {
      await trial.run()
      return trial
    } catch (error) {
      if (!(error instanceof Unsettled)) throw error
      if (error instanceof OnSchedule && this.samples.length === 0) {
        this.setTimetable()
        return this.withoutFaults()
      }
      throw new DeputyError(`the controller never settles, even without faults: ${error.message}`)
    }
  }

  /** The outcomes under another timetable have other dates in them. */
  private setTimetable(): void {
    this.bench.timetable = new Timetable(this.bench.options.horizonMs ?? HORIZON_MS)
    this.samples.length = 0
  }

  private async attempt(fault: Fault): Promise<Finding | undefined> {
    if (this.bench.timetable?.isOvertaken) {
      this.setTimetable()
      await this.sample(SAMPLES.first)
    }
    const trial = new Trial(this.bench, fault)
    let trouble: string | undefined
    try {
      await trial.run()
    } catch (error) {
      if (error instanceof Unsettled) trouble = `it does not settle: ${error.message}`
      else if (error instanceof StepFailed) trouble = error.message
      else throw error
    }
    const { struckAt, states, writes } = trial
    if (struckAt === undefined) throw new Inconclusive(trouble ?? 'the controller did not send that write this time')
    if (this.expectation.differenceOf(states)) await this.sample(SAMPLES.confirming)
    const difference = [this.expectation.differenceOf(states), trouble].filter(Boolean).join('; and ')
    return difference
      ? { fault, before: writes.slice(0, struckAt), after: writes.slice(struckAt), difference }
      : undefined
  }
}
