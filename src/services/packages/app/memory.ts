import type { Config } from '../config.js'
import type { DeployOptions } from '../deploy/options.js'
import type { Owner } from '../deploy/ownership.js'
import type { AppRecord } from '../deploy/record.js'
import type { Plan } from '../deploy/plan.js'
import type { PruneCandidate } from '../deploy/removal.js'
import type { RolloutState } from '../deploy/rollout-state.js'
import type { Place } from '../deploy/target.js'
import type { KappConfig } from '../kapp/config.js'
import type { Manifest } from '../render/manifests.js'
import { newSyncMemory, type SyncMemory } from '../sync/driver.js'

/** Whose an App's objects are, by kapp's record of it. */
export interface Claim {
  readonly owner: Owner
  readonly record: AppRecord | undefined
}

/** One fetch and render, and the deploy that follows from it over as many reconciles as it takes. */
export interface Sync {
  /** The digest of the inputs that it was rendered from. */
  readonly inputs: string
  readonly manifests: readonly Manifest[]
  readonly options: DeployOptions
  readonly config: Config
  readonly claim: Claim
  readonly nonce: string
  /** With whether each kind was namespaced when it was made. */
  planned?: { readonly plan: Plan; readonly scopes: ReadonlyMap<string, boolean> }
  /** What it will prune, as that was when it began. */
  candidates?: readonly PruneCandidate[] | undefined
  readonly state: RolloutState
  readonly warnings: Set<string>
  /** What it changed, a line each. */
  readonly changes: string[]
  /** Since when it has waited without changing anything, and how often in a row a write could not be made. */
  waiting: { readonly since: number; readonly stalls: number } | undefined
  /** Whether kapp's record has been brought up to date. */
  recorded: boolean
  pruned: boolean
}

export interface AppMemory extends SyncMemory<Sync> {
  /** The state of kapp's record whose objects are in the inventory. */
  takenOver?: string
  /** Where the App has had objects, the latest last. */
  readonly places: Map<string, Place>
  /** The last deploy's, whose change rules also order the deletion. */
  kappConfig?: KappConfig
  /** Of the kubeconfig that it last deployed with. */
  kubeconfigDigest?: string | undefined
  /** The UIDs of the objects that it has applied, by id. They identify one that an edit has stripped of its marks. */
  uids?: Map<string, string>
}

export function newAppMemory(): AppMemory {
  return { ...newSyncMemory<Sync>(), places: new Map() }
}
