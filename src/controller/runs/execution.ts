import type { KubeObject } from '../../core/object.js'
import type { Cluster } from '../clusters/cluster.js'
import type { Holds } from './holds.js'
import type { Lifetime } from './lifetime.js'
import type { WriteLog } from './write-log.js'

/** Who a write is from, as far as pruning needs to tell writers apart. */
export interface Author {
  readonly fieldManager: string
  /** The name of the controller or task. */
  readonly name: string
  /** Whether another controller or task has the same field manager, so that children must be marked with the name. */
  readonly sharesFieldManager: boolean
  /** Its earlier field managers and names. */
  readonly takeOver: readonly string[]
  /** Whether this manager has a writer of that name. */
  hasSibling(name: string): boolean
}

/** What the verbs work for: a run, the same run in another cluster, or a handle, whose lifetime lasts until its release. */
export interface Execution {
  readonly cluster: Cluster
  /** The address of that cluster, unless it is the manager's. */
  readonly server: string | undefined
  readonly author: Author
  /** The object being reconciled, if there is one in this cluster. */
  readonly object: KubeObject | undefined
  readonly lifetime: Lifetime
  readonly holds: Holds
  readonly writeLog: WriteLog
}
