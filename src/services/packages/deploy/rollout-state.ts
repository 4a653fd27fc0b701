import type { Clock } from '../../../index.js'
import type { Scripts } from '../kapp/scripts.js'
import type { Wait } from '../kapp/wait-rules.js'
import type { Inventory } from './inventory.js'
import type { ObjectRef } from './objects.js'
import type { DeployOptions } from './options.js'
import type { Owner } from './ownership.js'
import type { Plan } from './plan.js'
import type { Readiness } from './readiness.js'
import type { PruneCandidate } from './removal.js'
import type { DataSources } from './stored-data.js'
import type { ReadDeployer } from './succession.js'

/** How far one sync has got with its objects, each by its id. */
export class RolloutState {
  /** The version that an object had after it was last applied. */
  readonly applied = new Map<string, string>()
  readonly observed = new Map<string, { readonly readiness: Readiness; readonly version: string | undefined }>()
  /** For its wait rule. */
  readonly timings = new Map<string, Wait['since']>()
  /** What must be pruned before it can be written. */
  readonly obstacles = new Map<string, readonly ObjectRef[]>()
}

export interface Rollout extends DataSources {
  /** Has the App reconciled again when the annotations of what it reads change. */
  readonly followDeployer: ReadDeployer
  readonly clock: Clock
  readonly plan: Plan
  readonly options: DeployOptions
  readonly owner: Owner
  readonly inventory: Inventory
  readonly scripts: Scripts
  readonly state: RolloutState
  readonly dropsUnknownFields: boolean
  /** The ids of the objects of this render that have no unknown field. */
  readonly checked: Set<string>
  /** Of the objects that the App has applied, by id. It outlasts the sync. */
  readonly uids: Map<string, string>
  /** What will be pruned. */
  readonly candidates: readonly PruneCandidate[]
  /** Prunes some of that now, and resolves to a line for each object that is awaited. */
  readonly prune: (refs: readonly ObjectRef[]) => Promise<string[]>
  readonly onChange: (change: 'created' | 'updated' | 'repaired', ref: ObjectRef) => void
  readonly onWarning: (line: string) => void
}
