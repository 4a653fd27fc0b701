import type { Client } from '../../client/index.js'
import type { Manager, ManagerOptions } from '../../controller/index.js'
import type { Clock } from '../../core/clock.js'
import type { UntypedObject } from '../../core/object.js'
import type { TestCluster } from '../cluster.js'

/** Acts as the administrator. It may be async. */
type Step = (client: Client, namespace: string) => unknown

export interface CheckOptions {
  readonly cluster: TestCluster
  /** Adds the controllers to a new manager, also after each crash. `clock` is that manager's. It may be async. */
  readonly setUp: (manager: Manager, namespace: string, clock: Clock) => unknown
  /** What a user does, in order. Without faults the controller settles after each. */
  readonly steps: readonly Step[]
  /** The state outside the cluster, as plain data. It may be async. Default: there is none. */
  readonly snapshot?: ((namespace: string) => unknown) | undefined
  /** Fills each new namespace before the manager starts, for instance with accounts. */
  readonly prepare?: Step | undefined
  /** The part of an object to compare, or `undefined` to leave it out. It may edit its argument. Default: all. */
  readonly transform?: ((object: UntypedObject) => object | undefined) | undefined
  /** The path of the kubeconfig that the manager runs with. Default: the administrator's. */
  readonly kubeconfig?: string | undefined
  /** Default: the name `checked`, only the schedule's namespace, and no log. */
  readonly manager?:
    | Partial<Omit<ManagerOptions, 'client' | 'clock' | 'leaderElection' | 'probes' | 'metrics' | 'drainTimeoutMs'>>
    | undefined
  /** A requeue, retry or resync that is due within this time is run at once. Default 600,000. */
  readonly horizonMs?: number | undefined
  /** How long the controller may stay busy after a step, in real time. Default 30,000. */
  readonly settleTimeoutMs?: number | undefined
  /** Runs at most this many schedules, spread over the kinds of fault. Default: all. */
  readonly maxSchedules?: number | undefined
  /** Runs only the schedule of this failure: its `replay`, or the text that its message gives. */
  readonly replay?: string | CheckFailure['replay'] | undefined
  /** Ends the check early, with a report of what was run. Before the first schedule it rejects instead. */
  readonly signal?: AbortSignal | undefined
  /** Called after each schedule. Default: once a check has taken 10 s, it reports on standard error. */
  readonly onProgress?: ((progress: CheckProgress) => void) | undefined
}

export interface CheckProgress {
  readonly done: number
  readonly total: number
  readonly failures: number
  /** That of the schedule that has just ended. */
  readonly fault: string
  /** Present if that schedule failed. */
  readonly failure: CheckFailure | undefined
}

export interface CheckFailure {
  /** Such as `crash before write 3 (patch Database a/status)`. */
  readonly fault: string
  /** The controller's writes before the fault. */
  readonly writes: readonly string[]
  /** How the outcome differs from that without faults, or why it did not settle. It quotes no Secret's data. */
  readonly difference: string
  /** All of this for a person, with the writes after the fault too. */
  readonly message: string
  /** Runs this one schedule again. As text, it is the value for the option `replay`. */
  readonly replay: () => Promise<CheckReport>
}

export interface CheckReport {
  /** How many were run and judged. */
  readonly schedules: number
  readonly failures: readonly CheckFailure[]
  /** The schedules that could matter, but were not run or could not be judged. */
  readonly leftOut: readonly { readonly fault: string; readonly reason: string }[]
  /** The fields that differ even without faults, and whose values are therefore not compared. */
  readonly varying: readonly string[]
}
