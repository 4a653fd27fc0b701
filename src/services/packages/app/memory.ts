import type { ObjectMeta } from '../../../index.js'
import type { Config } from '../config.js'
import type { DeployOptions } from '../deploy/options.js'
import type { Owner } from '../deploy/ownership.js'
import type { AppRecord } from '../deploy/record.js'
import type { Plan } from '../deploy/plan.js'
import type { PruneCandidate } from '../deploy/removal.js'
import type { RolloutState } from '../deploy/rollout-state.js'
import type { Place } from '../deploy/target.js'
import type { KappConfig } from '../kapp/config.js'
import type { App } from '../kinds.js'
import type { Manifest } from '../render/manifests.js'
import type { AppStatus } from '../schemas.js'
import { PENDING, type Phase } from '../sync/phase.js'
import type { Render } from '../sync/render.js'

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
  waitingSince: number | undefined
  /** Whether kapp's record has been brought up to date. */
  recorded: boolean
  pruned: boolean
}

/** What is remembered of an App between reconciles. Losing it costs one sync, and nothing else. */
export interface AppMemory {
  /** As last read or written, without the inventory. */
  status: AppStatus
  /** What writes without a reply may have put in the status, though the cache does not show it yet. */
  unanswered?: AppStatus | undefined
  phase: Phase<Sync>
  /** The last good render, which outlasts a failed fetch so that it is not made again without need. */
  render: Render | undefined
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
  /** Whether it was deleted with `--cascade=orphan`. The garbage collector removes the sign of that at once. */
  isOrphaning?: boolean
}

export function stopSyncing(memory: AppMemory): void {
  memory.phase = PENDING
  memory.render = undefined
}

export class Memories {
  readonly #byUid = new Map<string, AppMemory>()
  readonly #orphaning = new Set<string>()
  readonly #onForget: (uid: string) => void

  constructor(onForget: (uid: string) => void) {
    this.#onForget = onForget
  }

  of({ metadata, status }: App): AppMemory {
    const { inventory: _inventory, ...rest } = status ?? {}
    // Another replica has led meanwhile, and may have deployed something newer than the render that is kept here.
    if (this.#byUid.get(metadata.uid)?.status.fetch?.startedAt !== rest.fetch?.startedAt) this.forget(metadata.uid)
    const memory: AppMemory = this.#byUid.get(metadata.uid) ?? {
      status: rest,
      phase: PENDING,
      render: undefined,
      places: new Map(),
    }
    memory.status = rest
    memory.isOrphaning = this.#orphaning.has(metadata.uid)
    this.#byUid.set(metadata.uid, memory)
    return memory
  }

  /** Must see every event of the watch. */
  observe({ uid, deletionTimestamp, finalizers }: ObjectMeta, isGone: boolean): void {
    if (isGone) {
      this.#orphaning.delete(uid)
      this.forget(uid)
    } else if (deletionTimestamp && finalizers?.includes('orphan')) this.#orphaning.add(uid)
  }

  forget(uid: string): void {
    this.#byUid.delete(uid)
    this.#onForget(uid)
  }

  forgetAll(): void {
    for (const uid of this.#byUid.keys()) this.forget(uid)
  }
}
