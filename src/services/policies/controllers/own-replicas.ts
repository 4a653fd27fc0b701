import type { Client, KubeObject, Proof, RunContext } from '../../../index.js'
import { keyOf, Policy, type PolicyKey } from '../api.js'
import { isOwnReplica, NOT_MARKED, writtenByPropagator } from '../ownership.js'
import type { ReplicaSummary } from '../replica.js'
import type { Hub } from './hub.js'
import { isClusterNamespace } from './shared.js'

/** Tells the service's replicas from other people's Policies. */
export class OwnReplicas {
  /** The UIDs of those that this process has kept up to date, whoever made them. */
  private readonly adopted = new Set<string>()

  constructor(
    private readonly client: Client,
    private readonly hub: Hub,
    /** Takes every Policy in a cluster namespace for the service's, as the original does. */
    private readonly deleteStrayPolicies: boolean,
  ) {
    hub.replicas.on(({ type, object }) => type === 'delete' && this.adopted.delete(object.metadata.uid))
  }

  adopt(replica: KubeObject): void {
    const { uid } = replica.metadata
    if (this.hub.replicas.peek(keyOf(replica))?.metadata.uid === uid) this.adopted.add(uid)
  }

  /** The server's own copy, which has the record of writers. */
  read(key: PolicyKey, { signal }: RunContext): Promise<Policy | undefined> {
    return this.client.get(Policy, key, { signal })
  }

  /** For a Policy that stands where a replica belongs. Its labels suffice here, or no replica could be taken over. */
  async mayOverwrite(existing: ReplicaSummary, ctx: RunContext): Promise<Proof> {
    const { uid } = existing.metadata
    if (existing.isMarked || this.adopted.has(uid) || this.deleteStrayPolicies) return true
    const live = await this.read(keyOf(existing), ctx)
    return (live?.metadata.uid === uid && writtenByPropagator(live) === true) || NOT_MARKED
  }

  /** Resolves to `undefined` if it has gone. */
  async mayDelete(replica: ReplicaSummary, ctx: RunContext): Promise<Proof | undefined> {
    const { uid, namespace = '' } = replica.metadata
    if (this.adopted.has(uid)) return true
    if (this.deleteStrayPolicies && (await isClusterNamespace(ctx, this.hub, namespace))) return true
    if (!replica.isMarked) return NOT_MARKED
    const live = await this.read(keyOf(replica), ctx)
    return live?.metadata.uid === uid ? isOwnReplica(live) : undefined
  }
}
