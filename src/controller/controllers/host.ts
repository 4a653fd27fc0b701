import type { KubeObject, ObjectKey } from '../../core/object.js'
import type { ControllerOptions } from '../api/context.js'
import type { RunHost } from '../runs/run.js'
import type { WriteRules } from '../runs/runner.js'
import type { Authors } from '../writes/authors.js'

export type Sharding = Pick<ControllerOptions<KubeObject>, 'sharded' | 'shardWith'>

/** Which keys this replica runs. */
export interface HeldShards {
  readonly holdsAny: boolean
  holds(shard: number): boolean
  of(key: ObjectKey, sharding: Sharding): number
}

/** What a manager lends to its controllers and tasks. */
export interface ControllerHost extends RunHost {
  readonly shards: HeldShards
  readonly authors: Authors
  readonly rules: WriteRules
}
