import type { CacheQuery, HeldRead, Indexed } from '../../cache/index.js'
import type {
  Abortable,
  ApiResource,
  ApplyOptions,
  Client,
  ClientListOptions,
  PodAccess,
  Reader,
  Writer,
} from '../../client/index.js'
import type { Log } from '../../core/logger.js'
import type {
  AccountKey,
  Condition,
  DeepPartial,
  Draft,
  Kind,
  KubeObject,
  ObjectKey,
  UntypedObject,
} from '../../core/object.js'
import type { RateLimit } from '../../core/rate-limit.js'
import type { ClusterSource } from './clusters.js'
import type { Cause } from './inspection.js'

export interface HoldOptions<T> {
  /** Which updates run the reconcile again. Default: all. Creation and deletion always do. */
  readonly rerunIf?: ((previous: T, current: T) => boolean) | undefined
}

export interface TrackedReadOptions<T> extends HoldOptions<T>, Abortable {
  /** Asks the server directly and holds nothing. */
  readonly live?: boolean | undefined
  /** Default false: if the run goes on to change what it read here, it runs again. */
  readonly ignoreOwnWrites?: boolean | undefined
}

export interface EnsureOptions<T>
  extends HoldOptions<T>, Pick<ApplyOptions, 'owner' | 'adopt' | 'fieldManager' | 'signal'> {}

/** Reads and writes as one identity. In a reconcile, what is read or applied is held: a change runs it again. */
export interface Actor
  extends Reader, Writer, PodAccess, Pick<Client, 'createSubresource' | 'can' | 'request' | 'resources'> {
  /**
   * Reads from the cache. The run holds the object, even if it does not exist, unless the read is `live`.
   *
   * @example
   * const login = await ctx.get(Secret, { namespace, name: 'login' })
   */
  get<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    key: ObjectKey,
    options?: TrackedReadOptions<NoInfer<T>>,
  ): Promise<T | undefined>
  /**
   * Reads from the cache. The run holds the query, unless the read is `live`.
   *
   * @example
   * const pods = await ctx.list(Pod, { namespace, labels: { app: name } })
   */
  list<T extends KubeObject = UntypedObject, Index extends string = never>(
    kind: Kind<T> & Indexed<Index>,
    query?: CacheQuery<NoInfer<Index>> & TrackedReadOptions<NoInfer<T>>,
  ): Promise<T[]>
  /**
   * Makes the stored object match the draft, and holds it. Nothing is sent if nothing would change.
   *
   * @example
   * await ctx.apply(ConfigMap, { metadata: { namespace, name }, data }, { owner: mirror })
   */
  apply<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    object: Draft<NoInfer<T>>,
    options?: ApplyOptions & HoldOptions<NoInfer<T>>,
  ): Promise<T>
  /**
   * What discovery says of a kind. If the kind is unknown, a reconcile runs again when it appears.
   *
   * @example
   * const { namespaced } = await ctx.resource({ apiVersion: 'example.com/v1', kind: 'Widget' })
   */
  resource(kind: Kind<KubeObject>): Promise<ApiResource>
  /**
   * The object, created from `make()` only if it is absent, and held. An object that exists is left as it is, except
   * that `adopt: true` makes `owner` its controller.
   *
   * @example
   * const secret = await ctx.ensure(Secret, key, () => ({ stringData: { password: randomUUID() } }), { owner: db })
   */
  ensure<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    key: ObjectKey,
    make: () => DeepPartial<NoInfer<T>> | Promise<DeepPartial<NoInfer<T>>>,
    options?: EnsureOptions<NoInfer<T>>,
  ): Promise<T>
  /**
   * A live list that is never in memory whole: `visit` gets each object as it arrives, and can throw to end the list.
   *
   * @example
   * await ctx.scan(Pod, { namespace, metadataOnly: true }, ({ metadata }) => names.push(metadata.name))
   */
  scan<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    options: ClientListOptions,
    visit: (object: T) => unknown,
  ): Promise<void>
}

export interface AccountActor extends Actor {
  /** Resolves once the account exists and has credentials, else throws `AccountNotFoundError` or `CredentialsError`. */
  ready(): Promise<void>
}

/** Another cluster, as the identity of its kubeconfig or client. */
export interface ClusterActor extends Actor {
  /**
   * Acts as a service account of that cluster.
   *
   * @example
   * await spoke.as({ namespace, name: 'deployer' }).apply(ConfigMap, { metadata: { namespace, name }, data })
   */
  as(account: AccountKey): AccountActor
}

/** An account held outside a reconcile, until it is released. */
export interface AccountHandle extends AccountActor, Disposable {
  /** Lets go of the account, as leaving the scope of `using` also does. */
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
export interface RunContext extends Actor {
  /** Aborts on time-out, on loss of the lease, and when a stop has waited long enough. */
  readonly signal: AbortSignal
  /** Names the controller and the object. */
  readonly log: Log
  /** Why this run happens. Changes that came while the key waited are merged into one run, with up to 8 causes. */
  readonly causes: readonly Cause[]
  /** The time on the manager's clock, which a test can set. */
  now(): Date
  /**
   * Acts as a service account, bound by its RBAC alone. The run holds the account.
   *
   * @example
   * const login = await ctx.as({ namespace, name: 'reader' }).get(Secret, { namespace, name: 'login' })
   */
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
   *
   * @example
   * ctx.keep(copy, `${namespace}/${name}`, draft)
   */
  keep<Input>(task: Task<Input>, key: string, input: Input): void
  /**
   * What this key keeps between its runs. `init` is called once. The state ends with the key, as when its object is
   * deleted or replaced or its shard is handed over, and is then disposed of if it is `Disposable`.
   *
   * @example
   * const state = ctx.state(() => ({ attempts: 0 }))
   */
  state<T>(init: () => T): T
  /**
   * Says how many bytes this key's state takes, in place of the last amount. If its namespace has no room, this throws
   * `CacheLimitError`, and the key runs again when there is.
   *
   * @example
   * ctx.charge(heapBytes(rendered))
   */
  charge(bytes: number): void
  /**
   * Waits for this namespace's turn at work that needs much memory, and gives up the worker meanwhile. The turn ends with
   * the run, or when it is disposed of. If it is long in coming, the run is aborted, and starts again when it has come.
   *
   * @example
   * using turn = await ctx.heavy()
   */
  heavy(): Promise<HeavyTurn>
  /**
   * Records an Event on an object, in the background. Repeats raise the count of the first.
   *
   * @example
   * ctx.event({ reason: 'Copied', message: 'the copy is up to date' }, mirror)
   */
  event(event: EventInput, object: KubeObject): void
}

type StatusOf<T> = 'status' extends keyof T ? DeepPartial<NonNullable<T['status' & keyof T]>> : never
type StatusFields<T> = { readonly [Field in keyof StatusOf<T>]?: StatusOf<T>[Field] | null }

/** `Then`, or a text that makes the compiler's error say what is wrong. */
type IfConditions<T, Then> = string extends keyof T
  ? Then
  : [StatusOf<T>] extends [never]
    ? NoConditions
    : 'conditions' extends keyof StatusOf<T>
      ? Then
      : NoConditions

type NoConditions = 'this kind has no status.conditions'

export interface ReconcileContext<T extends KubeObject = UntypedObject> extends RunContext {
  /**
   * Deletes the reconciled object's children of these kinds that an earlier run applied and this one has not. It needs
   * `list`, `watch` and `delete` on them. Call it after the last apply.
   *
   * @example
   * for (const name of site.spec.pages) await ctx.apply(ConfigMap, page(name), { owner: site })
   * await ctx.prune(ConfigMap)
   */
  prune(...kinds: Kind<KubeObject>[]): Promise<void>
  /**
   * A bare name means an account in the object's namespace.
   *
   * @example
   * const source = await ctx.as(mirror.spec.serviceAccountName).get(ConfigMap, mirror.spec.from)
   */
  as(account: string | AccountKey): AccountActor & Pick<ReconcileContext, 'prune'>
  /**
   * The object defaults to the one being reconciled.
   *
   * @example
   * ctx.event({ type: 'Warning', reason: 'NoSource', message: 'the source does not exist' })
   */
  event(event: EventInput, object?: KubeObject): void
  /**
   * Applies the whole status: fields that an earlier call set and this one leaves out are removed.
   *
   * @example
   * await ctx.applyStatus({ keys: 3 })
   */
  applyStatus(status: StatusOf<T>): Promise<void>
  /**
   * Writes some fields of the status at once. Each replaces the stored one, `null` removes it, and the rest stay. If
   * somebody else has changed one of them since the run began, nothing is written, and the run starts again.
   *
   * @example
   * await ctx.patchStatus({ externalId: await cloud.create() })
   */
  patchStatus(fields: StatusFields<T>): Promise<void>
  /**
   * Sets one condition and leaves the others. All are written together when the run ends, even if it throws.
   *
   * @example
   * ctx.setCondition({ type: 'BackedUp', status: 'True', reason: 'Done' })
   */
  setCondition(
    condition: IfConditions<T, Pick<Condition, 'type' | 'status' | 'reason'> & { readonly message?: string }>,
  ): void
  /**
   * Removes one condition when the run ends, and leaves the others.
   *
   * @example
   * ctx.removeCondition('Degraded')
   */
  removeCondition(type: IfConditions<T, string>): void
  /**
   * Completes a condition with `observedGeneration` and a transition time, for a list anywhere in the status. Once it is
   * written there, the time moves only when its status does. For another object's status, pass its `present` conditions.
   *
   * @example
   * const accepted = ctx.condition({ type: 'Accepted', status: 'True', reason: 'Accepted' })
   * await ctx.patchStatus({ listeners: [{ name: 'http', conditions: [accepted] }] })
   */
  condition(
    condition: Pick<Condition, 'type' | 'status' | 'reason'> & { readonly message?: string },
    present?: readonly Condition[],
  ): Condition
  /**
   * Adds a finalizer to the reconciled object, without undoing another's edit of the list.
   *
   * @example
   * await ctx.addFinalizer('example.com/bucket')
   */
  addFinalizer(name: string): Promise<void>
  /**
   * Removes a finalizer from the reconciled object, and leaves the others.
   *
   * @example
   * await ctx.removeFinalizer('example.com/bucket')
   */
  removeFinalizer(name: string): Promise<void>
}

export interface Requeue {
  /**
   * Says that the work is not done, and what it waits for, as in `'the zone to be created'`. The condition of
   * `reportErrors` is False meanwhile, and a finalizer stays.
   */
  readonly waitingFor?: string | undefined
  /** Says that the work is done, though the run asks to come back. Without it, such a run is not reported as ready. */
  readonly ready?: true | undefined
  /** Runs again after this long, if nothing else does it sooner. */
  readonly requeueAfterMs?: number | undefined
  /** The same at a time on the manager's clock. Of the two, the earlier counts. */
  readonly requeueAt?: Date | undefined
  /** Replaces the `cooldownMs` option for this once. */
  readonly cooldownMs?: number | undefined
}

export type RunResult = Requeue | undefined | void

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
  /** Bounds how often runs start on this replica, for all keys together, retries included. Default: no limit. */
  readonly rateLimit?: RateLimit | undefined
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
  /** A condition type, such as `Ready`. It is True only after a run that has done its work. A failure also records an Event. */
  readonly reportErrors?: IfConditions<T, string> | undefined
  /**
   * For a status with a convention of its own: the fields to write when a run fails, times out or does not fit in memory.
   * It gets the object as it is stored. A failure then also records an Event.
   */
  readonly failureStatus?: ((object: T, message: string) => StatusFields<T>) | undefined
  /** Names its writes. Default: the manager's name. Two controllers that write one object each need their own. */
  readonly fieldManager?: string | undefined
  /** Its earlier field managers and names, after a rename. Their children and fields become its own. */
  readonly takeOver?: readonly string[] | undefined
  /** Default true. With false, the replica that holds shard 0 runs all of its keys. */
  readonly sharded?: boolean | undefined
  /** Puts an object in the shard of another key, such as its parent's. It must give every replica the same answer. */
  readonly shardWith?: ((key: ObjectKey) => ObjectKey | undefined) | undefined
  /** Which objects to reconcile. Default: all. */
  readonly filter?: ((object: T) => boolean) | undefined
  /**
   * Holds back both the reconcile and the cleanup, so a paused object that is deleted waits. It gets the condition
   * `Paused`, or an Event if its kind has no conditions. Default: none is paused.
   */
  readonly paused?: ((object: T) => boolean) | undefined
  /** For a kind that may not be installed: while it cannot be watched, `/readyz` still passes. Default false. */
  readonly optional?: boolean | undefined
  /** Which updates of the object abort the run in progress. Default: none. */
  readonly abortIf?: ((previous: T, current: T) => boolean) | undefined
  /**
   * Runs in place of the reconcile for an object that does not fit in memory, which is read for just this call. Use it to
   * say so in a status that `reportErrors` cannot write. An object that is being deleted is reconciled as usual.
   */
  readonly onRefused?: ((object: T, ctx: ReconcileContext<T>, error: Error) => unknown) | undefined
  /** Reconciles every object this often, give or take a tenth, from the cache. Default: never. */
  readonly resyncMs?: number | undefined
  /**
   * Added before the first reconcile. Once the object is being deleted `cleanup` runs instead, and the finalizer is
   * removed unless that asks to run again. Without this option, objects being deleted are reconciled like any other.
   */
  readonly finalizer?: { readonly name: string; readonly cleanup: Reconcile<T> } | undefined
}

export interface Controller {
  /**
   * Reconciles one object, or all of them, because of something outside the cluster. False if none will run here.
   *
   * @example
   * controller.trigger({ namespace: 'team-a', name: 'main' })
   */
  trigger(key?: ObjectKey): boolean
  /**
   * Lets its runs finish, as the manager's `stop` does, and releases its keys, watches, metrics and name. Its children
   * and finalizers stay. One of its own runs must not await this.
   */
  stop(): Promise<void>
}

declare const inputType: unique symbol

/** Keyed work with holds of its own, kept alive by `ctx.keep`. It splits one object's work into independent parts. */
export interface Task<Input> {
  readonly name: string
  /** The distinct queries that its keys hold now. */
  reads(): HeldRead[]
  readonly [inputType]?: (input: Input) => void
}

/** A turn at heavy work. Disposing of it lets the next run have one. */
export interface HeavyTurn extends Disposable {
  /** Whether another run is waiting, so that slow work can give up. */
  isAwaited(): boolean
}
