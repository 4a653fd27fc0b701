import type { DeployOptions } from '../deploy/options.js'
import type { Readiness } from '../deploy/readiness.js'
import type { RemoteCluster } from '../deploy/remote.js'
import type { Applied } from '../deploy/rollout.js'
import type { App } from '../kinds.js'
import type { Manifest } from '../render/manifests.js'
import type { AppStatus } from '../schemas.js'
import { PENDING, type Phase } from '../sync/phase.js'
import type { Render } from '../sync/render.js'

/** One fetch and render, and the deploy that follows from it over as many reconciles as it takes. */
export interface Sync {
  /** The digest of the inputs that it was rendered from. */
  readonly inputs: string
  readonly manifests: readonly Manifest[]
  readonly options: DeployOptions
  readonly states: Map<string, Readiness['state']>
  /** What it changed, a line each. */
  readonly changes: string[]
  waitingSince: number | undefined
  pruned: boolean
}

/** What is remembered of an App between reconciles. Losing it costs one sync, and nothing else. */
export interface AppMemory {
  /** As last read or written, without the inventory. */
  status: AppStatus
  phase: Phase<Sync>
  /** The last good render, which outlasts a failed fetch so that it is not made again without need. */
  render: Render | undefined
  readonly applied: Map<string, Applied>
  remote: RemoteCluster | undefined
}

export function stopSyncing(memory: AppMemory): void {
  memory.phase = PENDING
  memory.render = undefined
}

export class Memories {
  readonly #byUid = new Map<string, AppMemory>()

  of({ metadata, status }: App): AppMemory {
    const { inventory: _inventory, ...rest } = status ?? {}
    // Another replica has led meanwhile, and may have deployed something newer than the render that is kept here.
    if (this.#byUid.get(metadata.uid)?.status.fetch?.startedAt !== rest.fetch?.startedAt) this.forget(metadata.uid)
    const memory = this.#byUid.get(metadata.uid) ?? {
      status: rest,
      phase: PENDING,
      render: undefined,
      applied: new Map(),
      remote: undefined,
    }
    memory.status = rest
    this.#byUid.set(metadata.uid, memory)
    return memory
  }

  forget(uid: string): void {
    this.#byUid.get(uid)?.remote?.close()
    this.#byUid.delete(uid)
  }

  forgetAll(): void {
    for (const uid of this.#byUid.keys()) this.forget(uid)
  }
}
