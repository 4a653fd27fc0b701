import type { Registry } from 'prom-client'
import type { Cache, CacheOptions } from '../../cache/index.js'
import type { Client } from '../../client/index.js'
import type { Log, Logger } from '../../core/logger.js'
import type { AccountKey, Kind, KubeObject, ObjectKey, UntypedObject } from '../../core/object.js'
import type { AccountOptions } from '../../identity/index.js'
import type { RemoteClusterOptions } from './clusters.js'
import type { Inspection } from './inspection.js'
import type {
  AccountHandle,
  Controller,
  ControllerOptions,
  QueueOptions,
  Reconcile,
  RunContext,
  RunResult,
  Task,
} from './context.js'

/** Something that starts and stops with the manager, such as an admission server. */
export interface Runnable {
  start(): unknown
  stop(): unknown
  /** Whether it is the conversion webhook of a kind. The manager's readiness cannot wait for a list of such a kind. */
  readonly converts?: ((kind: Kind<KubeObject>) => boolean) | undefined
}

export interface RunnableOptions {
  /** Starts it on winning the Lease, and stops it on losing it. With shards, it goes with shard 0. Default false. */
  readonly whileLeading?: boolean | undefined
}

export interface CheckOptions {
  /** Default `readyz`. A failing `healthz` makes the kubelet restart the container. */
  readonly probe?: 'healthz' | 'readyz' | undefined
}

export interface InspectOptions {
  /** The controller's name. Default: the first of that kind which does not skip the object. */
  readonly controller?: string | undefined
}

export interface LeaderElectionOptions {
  /** Divides the keys into this many shards, which the live replicas share evenly. Default: one leader runs them all. */
  readonly shards?: number | undefined
  /** What a key's shard is a hash of. With `namespace`, a replica caches only its own namespaces. Default `key`. */
  readonly shardBy?: 'key' | 'namespace' | undefined
  /** The Lease's name. Default: the manager's. */
  readonly name?: string | undefined
  /** Default: the client's namespace. */
  readonly namespace?: string | undefined
  /** Default: the host name and a random suffix. */
  readonly identity?: string | undefined
  /** How long standbys wait on an unchanged Lease. Default 15,000. */
  readonly leaseDurationMs?: number | undefined
  /** How long the leader works without a renewal. Default 10,000. */
  readonly renewDeadlineMs?: number | undefined
  /** Default 2,000. */
  readonly retryMs?: number | undefined
}

export interface ListenOptions {
  /** 0 picks a free port. */
  readonly port: number
  /** Default: all interfaces. */
  readonly host?: string | undefined
}

export interface MemoryOptions {
  /** The most that informers, reads, accounts and the state of keys may keep. Default: half of the heap's limit. */
  readonly bytes?: number | undefined
  /** How many runs may have a turn from `ctx.heavy()` at once. Default: one for each GiB of the heap, and at least one. */
  readonly heavyRuns?: number | undefined
}

export interface ManagerOptions extends Omit<CacheOptions, 'client' | 'logger'> {
  /** Names the field manager, the Lease and the source of Events. */
  readonly name: string
  /** Default: `connect()`, closed again on stop. */
  readonly client?: Client | undefined
  /** Default false: controllers run at once. */
  readonly leaderElection?: boolean | LeaderElectionOptions | undefined
  /** Serves `/healthz` and `/readyz`. Default: no port is opened. */
  readonly probes?: ListenOptions | undefined
  /** Serves `/metrics`; it may share the probes' address. Default: no port is opened. */
  readonly metrics?: ListenOptions | undefined
  /** Serves `inspect` as JSON, to anyone who can connect. Its host defaults to loopback. Default: no port is opened. */
  readonly debug?: ListenOptions | undefined
  readonly accounts?: AccountOptions | undefined
  /** How namespaces share the process's memory. */
  readonly memory?: MemoryOptions | undefined
  /** Limits on `ctx.cluster`. */
  readonly clusters?: RemoteClusterOptions | undefined
  /**
   * The most that reads outside informers may keep, over all identities. Past it, reads fail with `CacheLimitError` in
   * the namespace that has the most. Default: only `memory` bounds them.
   */
  readonly maxCachedBytes?: number | undefined
  /** How long `start()` waits for a slow watch before it goes on without it. Default 120,000. */
  readonly syncTimeoutMs?: number | undefined
  /** How long `stop()` lets runs finish before it aborts them. Default 25,000. */
  readonly drainTimeoutMs?: number | undefined
  /** For the default logger. At `debug` there is a line for each run. Default: `DEPUTY_LOG_LEVEL`, then `info`. */
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error' | 'silent' | undefined
  /** Default: JSON lines on standard error. */
  readonly logger?: Logger | undefined
}

export interface ManagerStats {
  /** Whether controllers are running here. */
  readonly leading: boolean
  /** Those that this replica holds, if there are shards. */
  readonly shards?: readonly number[] | undefined
  readonly accounts: number
  readonly watches: number
  /** The ports in use, once started. */
  readonly probesPort: number | undefined
  readonly metricsPort: number | undefined
  readonly debugPort?: number | undefined
}

export interface Manager {
  readonly client: Client
  /** The manager's own cache, where informers are declared and namespaces added or removed. */
  readonly cache: Cache
  readonly log: Log
  /** Register your own metrics here. */
  readonly registry: Registry
  /**
   * Reconciles each object of a kind, or of an informer passed in its place.
   *
   * @example
   * manager.controller(ConfigMap, (configMap, ctx) => ctx.log.info('seen'), { concurrency: 4 })
   */
  controller<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    reconcile: Reconcile<NoInfer<T>>,
    options?: ControllerOptions<NoInfer<T>>,
  ): Controller
  /**
   * Declares a part of a controller's work that has its own keys, holds and retries. `ctx.keep` gives it keys.
   *
   * @example
   * const copy = manager.task('copy', async (draft: ConfigMap, ctx) => void (await ctx.apply(ConfigMap, draft)))
   */
  task<Input>(
    name: string,
    run: (input: Input, ctx: RunContext) => RunResult | Promise<RunResult>,
    options?: QueueOptions,
  ): Task<Input>
  /**
   * Starts in the order added, on every replica and before any controller; stops in reverse, after them.
   *
   * @example
   * manager.add(server)
   */
  add(runnable: Runnable, options?: RunnableOptions): void
  /**
   * Adds a condition to a probe. It fails if it throws, rejects, gives `false` or takes more than 5 s.
   *
   * @example
   * manager.check('cloud', () => cloud.ping(), { probe: 'readyz' })
   */
  check(name: string, check: () => unknown, options?: CheckOptions): void
  /**
   * What a key is doing, what it holds and why it last ran, or why it does not run.
   *
   * @example
   * const { state, holds, runs } = manager.inspect(Database, { namespace: 'team-a', name: 'main' })
   */
  inspect(kind: Kind<KubeObject>, key: ObjectKey, options?: InspectOptions): Inspection
  inspect(task: Task<never>, key: string): Inspection
  /**
   * Holds an account outside a reconcile. The manager need not be started.
   *
   * @example
   * using tenant = manager.as({ namespace: 'team-a', name: 'reader' })
   * const secrets = await tenant.list(Secret, { namespace: 'team-a' })
   */
  as(account: AccountKey): AccountHandle
  /** Whether this replica leads, and its shards, accounts, watches and ports. */
  stats(): ManagerStats
  /** Resolves once every informer has synced or reported why not. */
  start(): Promise<void>
  /** Lets runs finish, releases the Lease, and closes every watch, timer and port. */
  stop(): Promise<void>
  /**
   * Starts, waits for SIGTERM or SIGINT, and stops. A second signal exits at once. It also has V8 keep the heap small,
   * unless Node was started with a flag for that.
   */
  run(): Promise<void>
}
