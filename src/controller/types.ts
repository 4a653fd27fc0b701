import type { Registry } from 'prom-client'
import type { Cache, CacheOptions, CacheQuery, HeldRead } from '../cache/index.js'
import type { Abortable, ApiResource, ApplyOptions, Client, PodAccess, Reader, Writer } from '../client/index.js'
import type { Logger } from '../core/logger.js'
import type {
  AccountKey,
  Condition,
  DeepPartial,
  Draft,
  Kind,
  KubeObject,
  ObjectKey,
  UntypedObject,
} from '../core/object.js'
import type { AccountOptions } from '../identity/index.js'
import type { ClusterSource, RemoteClusterOptions } from './cluster/remote/types.js'

export type { ClusterSource, RemoteClusterOptions }

export interface HoldOptions<T> {
  /** Which updates run the reconcile again. Default: all. Creation and deletion always do. */
  readonly rerunIf?: ((previous: T, current: T) => boolean) | undefined
}

export interface TrackedReadOptions<T> extends HoldOptions<T>, Abortable {
  /** Asks the server directly and holds nothing. */
  readonly live?: boolean | undefined
}

export interface EnsureOptions<T>
  extends HoldOptions<T>, Pick<ApplyOptions, 'owner' | 'adopt' | 'fieldManager' | 'signal'> {}

/** Reads and writes as one identity. In a reconcile, what is read or applied is held: a change runs it again. */
export interface Actor extends Reader, Writer {
  get<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    key: ObjectKey,
    options?: TrackedReadOptions<NoInfer<T>>,
  ): Promise<T | undefined>
  list<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    query?: CacheQuery & TrackedReadOptions<NoInfer<T>>,
  ): Promise<T[]>
  apply<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    object: Draft<NoInfer<T>>,
    options?: ApplyOptions & HoldOptions<NoInfer<T>>,
  ): Promise<T>
  /** What discovery says of a kind. If the kind is unknown, a reconcile runs again when it appears. */
  resource(kind: Kind<KubeObject>): Promise<ApiResource>
}

/** What the library's own actors can do beyond `Actor`, which a plain client can stand in for. */
export interface Ensurer {
  /**
   * The object, created from `make()` only if it is absent, and held. An object that exists is never changed.
   *
   * @example
   * const secret = await ctx.ensure(Secret, key, () => ({ stringData: { password: randomUUID() } }), { owner: db })
   */
  ensure<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    key: ObjectKey,
    make: () => Draft<NoInfer<T>> | Promise<Draft<NoInfer<T>>>,
    options?: EnsureOptions<NoInfer<T>>,
  ): Promise<T>
}

export interface Pruner {
  /**
   * Deletes the reconciled object's children of these kinds that an earlier run applied and this one has not. It needs
   * `list`, `watch` and `delete` on them. Call it after the last apply.
   *
   * @example
   * for (const name of site.spec.pages) await ctx.apply(ConfigMap, page(name), { owner: site })
   * await ctx.prune(ConfigMap)
   */
  prune(...kinds: Kind<KubeObject>[]): Promise<void>
}

/** The client's verbs that go straight to the server. They hold no object. */
export interface DirectVerbs extends PodAccess, Pick<Client, 'createSubresource' | 'can' | 'request' | 'resources'> {}

export interface AccountActor extends Actor, Ensurer, DirectVerbs {
  /** Resolves once the account exists and has credentials, else throws `AccountNotFoundError` or `CredentialsError`. */
  ready(): Promise<void>
}

/** Another cluster, as the identity of its kubeconfig or client. */
export interface ClusterActor extends Actor, Ensurer, DirectVerbs {
  /** Acts as a service account of that cluster. */
  as(account: AccountKey): AccountActor
}

/** An account held outside a reconcile, until it is released. */
export interface AccountHandle extends AccountActor, Disposable {
  release(): void
}

export interface EventInput {
  /** Default `Normal`. */
  readonly type?: 'Normal' | 'Warning'
  readonly reason: string
  /** Cut to 1,024 bytes. */
  readonly message: string
}

/** What every run gets, in a controller or a task. It cannot be used after the run has ended. */
export interface RunContext extends Actor, Ensurer, DirectVerbs {
  /** Aborts on time-out, on loss of the lease, and when a stop has waited long enough. */
  readonly signal: AbortSignal
  /** Names the controller and the object. */
  readonly log: Logger
  /** Acts as a service account, bound by its RBAC alone. The run holds the account. */
  as(account: AccountKey): AccountActor
  /**
   * Acts in another cluster. The run holds the connection, the Secret, and what it reads or applies there.
   *
   * @example
   * const spoke = ctx.cluster({ secret: { namespace: 'fleet', name: 'east' }, key: 'kubeconfig' })
   * await spoke.apply(ConfigMap, { metadata: { namespace, name }, data })
   */
  cluster(source: ClusterSource): ClusterActor
  /**
   * Holds one key of a task. The task runs for that key now, whenever `input` differs from the last one, and whenever
   * something that it holds changes. It is forgotten once a run succeeds without keeping it.
   */
  keep<Input>(task: Task<Input>, key: string, input: Input): void
  /** Records an Event on an object, in the background. Repeats raise the count of the first. */
  event(event: EventInput, object: KubeObject): void
}

type StatusOf<T> = 'status' extends keyof T ? DeepPartial<NonNullable<T['status' & keyof T]>> : never

export interface ReconcileContext<T extends KubeObject = UntypedObject> extends RunContext, Pruner {
  /** A bare name means an account in the object's namespace. */
  as(account: string | AccountKey): AccountActor & Pruner
  /** The object defaults to the one being reconciled. */
  event(event: EventInput, object?: KubeObject): void
  /** Applies the whole status: fields that an earlier call set and this one leaves out are removed. */
  applyStatus(status: StatusOf<T>): Promise<void>
  /**
   * Writes some fields of the status at once. Each replaces the stored one, `null` removes it, and the rest stay.
   *
   * @example
   * await ctx.patchStatus({ externalId: await cloud.create() })
   */
  patchStatus(fields: { readonly [Field in keyof StatusOf<T>]?: StatusOf<T>[Field] | null }): Promise<void>
  /**
   * Sets one condition and leaves the others. All are written together when the run ends, even if it throws.
   *
   * @example
   * ctx.setCondition({ type: 'BackedUp', status: 'True', reason: 'Done' })
   */
  setCondition(condition: Pick<Condition, 'type' | 'status' | 'reason'> & { readonly message?: string }): void
  /** Completes a condition with `observedGeneration`, and a transition time that moves only when its status does. */
  condition(condition: Pick<Condition, 'type' | 'status' | 'reason'> & { readonly message?: string }): Condition
  addFinalizer(name: string): Promise<void>
  removeFinalizer(name: string): Promise<void>
}

export interface RunWishes {
  /** Runs again after this long, if nothing else does it sooner. */
  readonly requeueAfterMs?: number | undefined
  /** Replaces the `cooldownMs` option for this once. */
  readonly cooldownMs?: number | undefined
}

export type RunResult = RunWishes | undefined | void

export type Reconcile<T extends KubeObject> = (object: T, ctx: ReconcileContext<T>) => RunResult | Promise<RunResult>

export interface QueueOptions {
  /** How many keys run at once. Default 1. */
  readonly concurrency?: number | undefined
  /** The most workers that one namespace may occupy, so that another finds one free. Default: all of them. */
  readonly maxPerNamespace?: number | undefined
  /** Aborts `ctx.signal` and counts the run as failed. Default 600,000. */
  readonly timeoutMs?: number | undefined
  /** The wait after a failure, which doubles. Default 5 to 1,000,000; at most 30,000 after a refusal. */
  readonly backoff?: { readonly initialMs: number; readonly maxMs: number } | undefined
  /** The least time between the end of a run and the next of that key, to gather bursts of changes. Default 0. */
  readonly cooldownMs?: number | undefined
  /** Sorts keys into groups that share their namespace's workers evenly; none may occupy all. Default: one group. */
  readonly groupBy?: ((key: string) => string) | undefined
}

export interface ControllerOptions<T extends KubeObject> extends QueueOptions, HoldOptions<T> {
  /** Labels logs and metrics, and must be unique. Default: the kind in lower case. */
  readonly name?: string | undefined
  /** The kinds of its children, which then run it again on any change, even after a run that did not apply them. */
  readonly owns?: readonly Kind<KubeObject>[] | undefined
  /** A condition type, such as `Ready`. A run that fails or is refused sets it to False and records a Warning Event. */
  readonly reportErrors?: string | undefined
  /** Names its writes. Default: the manager's name. Two controllers that write one object each need their own. */
  readonly fieldManager?: string | undefined
  /** Which objects to reconcile. Default: all. */
  readonly filter?: ((object: T) => boolean) | undefined
  /** Which updates of the object abort the run in progress. Default: none. */
  readonly abortIf?: ((previous: T, current: T) => boolean) | undefined
  /** Reconciles every object this often, give or take a tenth, from the cache. Default: never. */
  readonly resyncMs?: number | undefined
  /**
   * Added before the first reconcile. Once the object is being deleted `cleanup` runs instead, and the finalizer is
   * removed unless that asks to run again. Without this option, objects being deleted are reconciled like any other.
   */
  readonly finalizer?: { readonly name: string; readonly cleanup: Reconcile<T> } | undefined
}

export interface Controller {
  /** Reconciles one object, or all of them, because of something outside the cluster. */
  trigger(key?: ObjectKey): void
}

declare const inputType: unique symbol

/** Keyed work with holds of its own, kept alive by `ctx.keep`. It splits one object's work into independent parts. */
export interface Task<Input> {
  readonly name: string
  /** The distinct queries that its keys hold now. */
  reads(): HeldRead[]
  readonly [inputType]?: (input: Input) => void
}

/** Something that starts and stops with the manager, such as an admission server. */
export interface Runnable {
  start(): unknown
  stop(): unknown
}

export interface LeaderElectionOptions {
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
  readonly accounts?: AccountOptions | undefined
  /**
   * The most that reads outside informers may keep, over all identities. Past it, reads fail with `CacheLimitError` in
   * the namespace that has the most. Default: no limit.
   */
  readonly maxCachedBytes?: number | undefined
  /** Limits on `ctx.cluster`. */
  readonly clusters?: RemoteClusterOptions | undefined
  /** How long `start()` waits for a slow watch before it goes on without it. Default 120,000. */
  readonly syncTimeoutMs?: number | undefined
  /** How long `stop()` lets runs finish before it aborts them. Default 25,000. */
  readonly drainTimeoutMs?: number | undefined
  /** Default: `info` and above as JSON lines on standard error. */
  readonly logger?: Logger | undefined
}

export interface ManagerStats {
  /** Whether controllers are running here. */
  readonly leading: boolean
  readonly accounts: number
  readonly watches: number
  /** The ports in use, once started. */
  readonly probesPort: number | undefined
  readonly metricsPort: number | undefined
}

export interface Manager {
  readonly client: Client
  /** The manager's own cache, where informers are declared and namespaces added or removed. */
  readonly cache: Cache
  readonly log: Logger
  /** Register your own metrics here. */
  readonly registry: Registry
  /** Reconciles each object of a kind, or of an informer passed in its place. */
  controller<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    reconcile: Reconcile<NoInfer<T>>,
    options?: ControllerOptions<NoInfer<T>>,
  ): Controller
  task<Input>(
    name: string,
    run: (input: Input, ctx: RunContext) => RunResult | Promise<RunResult>,
    options?: QueueOptions,
  ): Task<Input>
  /** Starts in the order added, on every replica and before any controller; stops in reverse, after them. */
  add(runnable: Runnable): void
  /** Holds an account outside a reconcile. The manager need not be started. */
  as(account: AccountKey): AccountHandle
  stats(): ManagerStats
  /** Resolves once every informer has synced or reported why not. */
  start(): Promise<void>
  /** Lets runs finish, releases the Lease, and closes every watch, timer and port. */
  stop(): Promise<void>
  /** Starts, waits for SIGTERM or SIGINT, and stops. A second signal exits at once. */
  run(): Promise<void>
}
