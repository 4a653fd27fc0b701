import { type DeclaredInformer, isInformer } from '../../cache/index.js'
import { ensure } from '../../core/maps.js'
import type { Kind, KubeObject, ObjectKey } from '../../core/object.js'
import type { Cluster } from '../clusters/cluster.js'
import { type Layout, ONE_SHARD, layoutOf, shardOf } from '../leadership/assignment.js'
import { Election } from '../leadership/election.js'
import { leaseStore } from '../leadership/lease-store.js'
import {
  type Drain,
  type Leadership,
  type LeaseSettings,
  type ShardedWork,
  leaseSettings,
} from '../leadership/lease.js'
import { Membership } from '../leadership/membership.js'
import type { ManagerOptions } from '../api/index.js'
import type { HeldShards, Sharding } from '../controllers/host.js'
import type { ControllerGroup } from './controller-group.js'

export interface ShardHooks {
  readonly annotations: LeaseSettings['annotations']
  /** Work that had to end has not, and only the end of the process can stop it now. */
  readonly onOverdue: () => void
}

/** Which keys this replica runs: all of them, all while it leads, or those of the shards that it holds. */
export class Shards implements HeldShards {
  readonly isSharded: boolean
  readonly layout: Layout
  /** The Lease's name, if there is one. */
  readonly lease: string | undefined
  private readonly leadership: Leadership | undefined
  private readonly narrowInformers = new Map<string, DeclaredInformer>()
  private isStopping = false
  /** Set once work has outlived the Lease, so that the process must end before another replica takes over. */
  isOverdue = false

  constructor(
    given: ManagerOptions['leaderElection'],
    private readonly cluster: Cluster,
    private readonly group: ControllerGroup,
    { annotations, onOverdue }: ShardHooks,
  ) {
    const options = given === true ? {} : given
    const layout = options ? layoutOf(options) : undefined
    this.isSharded = layout !== undefined
    this.layout = layout ?? ONE_SHARD
    if (!options) return
    const { client, clock, logger, name } = cluster
    const settings = leaseSettings(options, { namespace: client.namespace, name }, annotations)
    const work: ShardedWork = {
      take: (shards, inherited) => group.take(shards, inherited),
      give: async (shards, drain) => {
        const ending = group.give(shards, drain)
        if (!this.isStopping) for (const informer of this.narrowInformers.values()) informer.narrow()
        if (this.isOverdue) return false
        if (await ending) return true
        if (this.isStopping) return false
        this.isOverdue = true
        onOverdue()
        return false
      },
    }
    this.lease = settings.key.name
    this.leadership = layout
      ? new Membership(
          settings,
          layout,
          { clock, logger, store: leaseStore(cluster, settings.key), random: Math.random },
          work,
        )
      : new Election(settings, cluster, work)
  }

  get count(): number {
    return this.isSharded ? this.layout.shards : 0
  }

  get holdsAny(): boolean {
    return this.group.held.size > 0
  }

  holds(shard: number): boolean {
    return this.group.held.has(shard)
  }

  of(key: ObjectKey, { sharded = true, shardWith }: Sharding): number {
    return sharded && this.isSharded ? shardOf(this.layout, shardWith?.(key) ?? key) : 0
  }

  holderOf(shard: number): string | undefined {
    return this.leadership?.holderOf(shard)
  }

  /** Where shards go by namespace, an informer that keeps only this replica's. A program's own informers stay whole. */
  informerFor(kind: Kind<KubeObject>, { sharded = true, shardWith }: Sharding): DeclaredInformer | undefined {
    if (this.layout.by !== 'namespace' || !sharded || shardWith || isInformer(kind)) return undefined
    const only = (namespace: string): boolean => this.holds(shardOf(this.layout, { namespace, name: '' }))
    return ensure(this.narrowInformers, `${kind.apiVersion} ${kind.kind}`, () =>
      this.cluster.cache.informer(kind, { only }),
    )
  }

  forget(informer: DeclaredInformer): void {
    for (const [kind, narrow] of this.narrowInformers) if (narrow === informer) this.narrowInformers.delete(kind)
  }

  checkDeadline(): void {
    this.leadership?.checkDeadline()
  }

  start(): void {
    if (this.leadership) this.leadership.start()
    else this.group.take([0], false)
  }

  /** Resolves to whether all work has ended. */
  stop(drain: Drain): Promise<boolean> {
    this.isStopping = true
    return this.leadership?.stop(drain) ?? this.group.give([0], drain)
  }
}
