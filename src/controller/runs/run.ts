import { type Log, logOf } from '../../core/logger.js'
import type { KubeObject } from '../../core/object.js'
import type { Lane } from '../../tenancy/index.js'
import type { Cause } from '../api/inspection.js'
import type { Cluster } from '../clusters/cluster.js'
import type { RemoteClusters } from '../clusters/remote-clusters.js'
import type { Turn } from '../queue/work-queue.js'
import { causesOf } from './causes.js'
import type { RunListener, RunView } from './events.js'
import type { Author, Execution } from './execution.js'
import { RunHolds } from './holds.js'
import { KeyState } from './key-state.js'
import type { Key } from './key.js'
import { Lifetime } from './lifetime.js'
import type { Reason } from './reason.js'
import { WriteLog } from './write-log.js'

/** What a manager lends to its runs. */
export interface RunHost {
  readonly cluster: Cluster
  readonly remotes: RemoteClusters
  readonly lane: Lane
  readonly listener: RunListener
  /** Throws if the Lease has run out, even before the timer that says so has fired. */
  readonly assertLeading: () => void
}

/** One attempt at a key: a lifetime, a set of holds and a write log. */
export class Run implements Execution, RunView {
  readonly server = undefined
  readonly lifetime: Lifetime
  readonly holds: RunHolds
  readonly writeLog: WriteLog
  readonly startedAt: number
  readonly shard: number
  object: KubeObject | undefined
  isReported = false
  private knownCauses: readonly Cause[] | undefined
  private logger: Log | undefined

  constructor(
    readonly host: RunHost,
    readonly key: Key<unknown>,
    readonly turn: Turn<Reason>,
    readonly author: Author,
  ) {
    this.shard = key.shard
    this.startedAt = host.cluster.clock.monotonic()
    this.lifetime = new Lifetime(host.assertLeading)
    this.holds = new RunHolds(key.holds, this.lifetime, turn.reasons)
    this.writeLog = new WriteLog(key.unechoed, (write) => host.listener.wrote(this, write))
    this.writeLog.readsFrom(host.cluster.cache, undefined)
  }

  get cluster(): Cluster {
    return this.host.cluster
  }

  get reasons(): readonly Reason[] {
    return this.turn.reasons
  }

  get waitedMs(): number {
    return this.turn.waitedMs
  }

  get causes(): readonly Cause[] {
    return (this.knownCauses ??= causesOf(this.reasons))
  }

  get log(): Log {
    return (this.logger ??= logOf(
      this.cluster.logger.child({
        ...this.key.logFields(),
        ...this.host.listener.logFieldsOf(this),
      }),
    ))
  }

  get state(): KeyState {
    this.lifetime.assertActive()
    return (this.key.state ??= new KeyState(this.cluster.ledger, this.key.tenant, this.object?.metadata.uid))
  }

  setObject(object: KubeObject): void {
    const { key } = this
    this.object = object
    if (!key.state || key.state.uid === object.metadata.uid) return
    key.state.end()
    key.state = undefined
  }

  abort(reason: Error): void {
    if (!this.lifetime.hasEnded) this.host.listener.aborted(this, reason)
    this.lifetime.abort(reason)
  }

  /** The same run in another cluster, where it has no object. */
  in(cluster: Cluster): Execution {
    const { author, lifetime, holds, writeLog } = this
    const { server } = cluster.client
    return { cluster, server, author, object: undefined, lifetime, holds: holds.at(server), writeLog }
  }

  /** The same run while it reports how it ended, which it may do past its time limit. */
  pastTimeLimit(): Execution {
    const { cluster, server, author, object, holds, writeLog } = this
    return { cluster, server, author, object, holds, writeLog, lifetime: this.lifetime.pastTimeLimit() }
  }
}
