// What a runner tells of its keys and runs. A listener sees only these views, and keeps its own notes.
import type { AccountKey, KubeObject } from '../../core/object.js'
import type { DependencySet } from '../../tracking/dependencies.js'
import type { Lifetime } from './lifetime.js'
import type { NextRun, Outcome, RunEnd } from './next-run.js'
import type { Reason } from './reason.js'
import type { Write, WriteLog } from './write-log.js'

export interface RunnerView {
  /** The controller's or task's. */
  readonly name: string
  readonly concurrency: number
  readonly timeoutMs: number
  /** How many keys wait. */
  readonly depth: number
  /** When each run in progress began, on the monotonic clock. */
  startTimes(): number[]
}

export interface KeyView {
  readonly runner: RunnerView
  readonly text: string
  readonly holds: Pick<DependencySet, 'dependencies' | 'appliedCount'>
  /** What names it in the log. */
  logFields(): object
  /** The object that it is for, if any. */
  object(): KubeObject | undefined
}

export interface RunView {
  readonly key: KeyView
  readonly reasons: readonly Reason[]
  readonly waitedMs: number
  /** On the monotonic clock. */
  readonly startedAt: number
  readonly object: KubeObject | undefined
  readonly lifetime: Readonly<Pick<Lifetime, 'abortReason' | 'calls' | 'lastCall'>>
  readonly holds: {
    readonly firstRefusal: { readonly error: Error; readonly account: AccountKey | undefined } | undefined
  }
  readonly writeLog: Readonly<Pick<WriteLog, 'writes' | 'kept'>>
  /** Whether its failure has been recorded as an Event already. */
  readonly isReported: boolean
}

export interface RunListener {
  added(runner: RunnerView): void
  queued(runner: RunnerView): void
  /** Calls the attempt, within whatever should enclose it. */
  started(run: RunView, attempt: () => Promise<Outcome>): Promise<Outcome>
  /** What to add to a run's log lines. */
  logFieldsOf(run: RunView): object | undefined
  wrote(run: RunView, write: Write): void
  /** Its calls have all been waiting for the server for this long. */
  stalled(run: RunView, ms: number): void
  aborted(run: RunView, reason: Error): void
  ended(run: RunView, end: RunEnd, next: NextRun): void
  /** It holds something new, or a watch that it holds has failed, recovered or begun to poll. */
  holdsChanged(key: KeyView, isRunning: boolean): void
  filterThrew(key: KeyView, option: 'rerunIf' | 'abortIf', error: unknown): void
  /** A controller's `filter` has thrown, so the object has no key. */
  skipped(runner: RunnerView, object: KubeObject, error: unknown): void
}
