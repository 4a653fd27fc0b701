import type { Clock } from '../core/clock.js'
import type { DeepPartial, Draft, Kind, KubeObject, ObjectKey, UntypedObject } from '../core/object.js'
import type { Patch } from '../core/patch.js'
import type { RateLimit } from '../core/rate-limit.js'
import type { FieldSelector, LabelSelector } from '../core/selectors.js'
import type { PodAccess } from './pods/types.js'

export type * from './pods/types.js'

export interface Abortable {
  readonly signal?: AbortSignal | undefined
}

export interface Query {
  /** Default: every namespace that the reader covers. */
  readonly namespace?: string | undefined
  readonly labels?: LabelSelector | undefined
  readonly fields?: FieldSelector | undefined
}

export interface ClientGetOptions extends Abortable {
  /** Reads a subresource such as `status` or `scale`. */
  readonly subresource?: string | undefined
  /** Fetches only `metadata`, which is cheaper. The other fields are then absent, whatever the type says. */
  readonly metadataOnly?: boolean | undefined
}

export interface ClientListOptions extends Query, Abortable {
  readonly metadataOnly?: boolean | undefined
  /** Objects per request. Default 500. */
  readonly pageSize?: number | undefined
}

export interface WatchOptions extends Query, Abortable {
  readonly metadataOnly?: boolean | undefined
  /** Where to resume. Default: a snapshot of `ADDED` events comes first, and its versions are unsafe to resume from. */
  readonly resourceVersion?: string | undefined
  /** Asks for a streaming list, whose snapshot ends at an annotated bookmark. Many servers refuse. */
  readonly sendInitialEvents?: boolean | undefined
  /** When the server should end the watch, at the latest. Default: its own choice, 30 to 60 minutes. */
  readonly timeoutMs?: number | undefined
  /** Called once the server has accepted the watch. */
  readonly onOpen?: (() => void) | undefined
}

export type WatchEvent<T extends KubeObject> =
  | { readonly type: 'ADDED' | 'MODIFIED' | 'DELETED'; readonly object: T }
  | { readonly type: 'BOOKMARK'; readonly object: KubeObject }

export interface Page<T extends KubeObject> {
  readonly items: T[]
  readonly resourceVersion: string
}

export interface WriteOptions extends Abortable {
  /** The server checks and answers, but stores nothing. */
  readonly dryRun?: boolean | undefined
  /** Default: the manager's name, or the client's `fieldManager`. */
  readonly fieldManager?: string | undefined
  /**
   * For a field that the server's schema lacks: `Strict` fails the write, and the others drop the field. Default:
   * `Strict`. An apply has `onUnknownField` instead.
   */
  readonly fieldValidation?: 'Strict' | 'Warn' | 'Ignore' | undefined
  /** Writes to a subresource such as `status`. */
  readonly subresource?: string | undefined
  /** Makes this object the controlling owner, so that deleting it deletes what is written. */
  readonly owner?: KubeObject | undefined
}

export interface ApplyOptions extends Omit<WriteOptions, 'fieldValidation'> {
  /** Takes over other managers' fields instead of failing with 409. Default: true in a reconcile, else false. */
  readonly force?: boolean | undefined
  /**
   * Whether `owner` takes an existing object that has no controller, and `recreate` may delete one that another wrote.
   * Default: only if this field manager wrote it. A refusal is an `AlreadyOwnedError`.
   */
  readonly adopt?: boolean | undefined
  /** JSON pointers, such as `/spec/replicas`, to fields that are set at creation and then left to others. */
  readonly createOnly?: readonly string[] | undefined
  /** Earlier field managers, such as `kubectl-client-side-apply`. Their fields become ours, so what we drop goes. */
  readonly takeOver?: readonly string[] | undefined
  /**
   * Deletes the object and creates it anew when the draft changes in an immutable field, or in any. The new one is
   * tried out first. While finalizers hold the old one, that is the result. Default: never.
   */
  readonly recreate?: 'if-immutable' | 'if-changed' | undefined
  /** Drops each field that the server's schema lacks, and reports its path here. Default: such a field is an error. */
  readonly onUnknownField?: ((path: string) => void) | undefined
}

export interface PatchOptions extends Omit<WriteOptions, 'owner'> {
  /** Default: `json` for an array of operations, else `merge`. Custom resources refuse `strategic`. */
  readonly type?: 'merge' | 'json' | 'strategic' | undefined
}

export interface DeleteOptions extends Abortable {
  readonly dryRun?: boolean | undefined
  /** Deletes only this very object; a namesake fails with 409. */
  readonly uid?: string | undefined
  /** Deletes only this version; a later one fails with 409. */
  readonly resourceVersion?: string | undefined
  /** What happens to dependents. Default: the kind's own choice, usually `Background`. */
  readonly propagationPolicy?: 'Background' | 'Foreground' | 'Orphan' | undefined
  readonly gracePeriodSeconds?: number | undefined
}

/** The reads shared by the client, the cache, `ctx` and `ctx.as(...)`. */
export interface Reader {
  /**
   * Resolves to `undefined` when the object does not exist, and throws for everything else.
   *
   * @example
   * const settings = await cache.get(ConfigMap, { namespace: 'shop', name: 'settings' })
   */
  get<T extends KubeObject = UntypedObject>(kind: Kind<T>, key: ObjectKey, options?: Abortable): Promise<T | undefined>
  /**
   * The objects that match the query, or all of them.
   *
   * @example
   * const pods = await cache.list(Pod, { namespace: 'shop', labels: { app: 'web' } })
   */
  list<T extends KubeObject = UntypedObject>(kind: Kind<T>, query?: Query & Abortable): Promise<T[]>
}

/** The writes shared by the client, `ctx` and `ctx.as(...)`. */
export interface Writer {
  /**
   * Resolves to the stored object. Fails with 409 when one of that name exists.
   *
   * @example
   * await client.create(ConfigMap, { metadata: { namespace, name }, data: { colour: 'red' } })
   */
  create<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    object: DeepPartial<NoInfer<T>>,
    options?: WriteOptions,
  ): Promise<T>
  /**
   * Replaces the object. Fails with 409 when its `resourceVersion` is no longer current.
   *
   * @example
   * await client.update(ConfigMap, { ...settings, data: { colour: 'blue' } })
   */
  update<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    object: Draft<NoInfer<T>>,
    options?: WriteOptions,
  ): Promise<T>
  /**
   * Server-side apply: fields that this manager set before and now leaves out are removed.
   *
   * @example
   * await client.apply(ConfigMap, { metadata: { namespace, name }, data: { colour: 'red' } })
   */
  apply<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    object: Draft<NoInfer<T>>,
    options?: ApplyOptions,
  ): Promise<T>
  /**
   * Patches the subresource `scale`, which has fields of its own.
   *
   * @example
   * await client.patch(Database, key, { spec: { replicas: 3 } }, { subresource: 'scale' })
   */
  patch<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    key: ObjectKey,
    patch: Patch<KubeObject & { readonly spec: { readonly replicas: number } }>,
    options: PatchOptions & { readonly subresource: 'scale' },
  ): Promise<T>
  /**
   * Sends a merge patch, or a JSON patch if `patch` is an array.
   *
   * @example
   * await client.patch(Deployment, key, { spec: { replicas: 3 } })
   */
  patch<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    key: ObjectKey,
    patch: Patch<NoInfer<T>>,
    options?: PatchOptions,
  ): Promise<T>
  /**
   * Resolves to false when the object did not exist.
   *
   * @example
   * await client.delete(Pod, key, { uid: pod.metadata.uid })
   */
  delete(kind: Kind<KubeObject>, key: ObjectKey, options?: DeleteOptions): Promise<boolean>
}

/** What discovery says of a kind. */
export interface ApiResource extends Kind {
  readonly plural: string
  readonly namespaced: boolean
  readonly verbs: readonly string[]
}

export interface RawRequest extends Abortable {
  /** Default `GET`. */
  readonly method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE' | undefined
  /** An encoded path, such as `/version`. */
  readonly path: string
  /** A list repeats its parameter. */
  readonly query?: Readonly<Record<string, string | number | boolean | readonly string[] | undefined>> | undefined
  /** Sent as JSON. */
  readonly body?: unknown
  readonly headers?: Readonly<Record<string, string>> | undefined
}

export interface AccessQuery extends Abortable {
  readonly verb: string
  readonly kind: Kind<KubeObject>
  /** Default: in all namespaces. */
  readonly namespace?: string | undefined
  readonly name?: string | undefined
  readonly subresource?: string | undefined
}

/** Live access to one API server as one identity. */
export interface Client extends Reader, Writer, PodAccess {
  readonly server: string
  /** The namespace of the kubeconfig's context or of the pod, else `default`. No request falls back on it. */
  readonly namespace: string
  /**
   * Reads from the server. Resolves to `undefined` when the object does not exist.
   *
   * @example
   * const settings = await client.get(ConfigMap, { namespace: 'shop', name: 'settings' })
   */
  get<T extends KubeObject = UntypedObject>(
    kind: Kind<T>,
    key: ObjectKey,
    options?: ClientGetOptions,
  ): Promise<T | undefined>
  /**
   * A consistent list, fetched in pages. It starts again if the server compacts its history meanwhile.
   *
   * @example
   * const pods = await client.list(Pod, { namespace: 'shop', labels: { app: 'web' } })
   */
  list<T extends KubeObject = UntypedObject>(kind: Kind<T>, options?: ClientListOptions): Promise<T[]>
  /**
   * The same, page by page. Throws a 410 `ApiError` if the server compacts its history meanwhile.
   *
   * @example
   * for await (const { items } of client.pages(Pod, { pageSize: 100 })) console.log(items.length)
   */
  pages<T extends KubeObject = UntypedObject>(kind: Kind<T>, options?: ClientListOptions): AsyncIterable<Page<T>>
  /**
   * One watch request. It ends when the server ends it; an informer resumes by itself.
   *
   * @example
   * for await (const { type, object } of client.watch(Pod, { namespace })) console.log(type, object.metadata.name)
   */
  watch<T extends KubeObject = UntypedObject>(kind: Kind<T>, options?: WatchOptions): AsyncIterable<WatchEvent<T>>
  /**
   * Posts to a subresource that takes another kind, such as `token` or `eviction`.
   *
   * @example
   * await client.createSubresource(Pod, key, 'eviction', { apiVersion: 'policy/v1', kind: 'Eviction', metadata: key })
   */
  createSubresource<T extends KubeObject = UntypedObject>(
    kind: Kind<KubeObject>,
    key: ObjectKey,
    subresource: string,
    body: Kind<T> & DeepPartial<NoInfer<T>>,
    options?: Pick<WriteOptions, 'dryRun' | 'signal'>,
  ): Promise<T>
  /**
   * Throws `UnknownKindError` when the server does not serve the kind.
   *
   * @example
   * const { namespaced } = await client.resource(Deployment)
   */
  resource(kind: Kind<KubeObject>, options?: Abortable): Promise<ApiResource>
  /**
   * Every kind that the server serves now; within a group, the preferred version comes first.
   *
   * @example
   * const kinds = (await client.resources()).map(({ kind }) => kind)
   */
  resources(options?: Abortable): Promise<ApiResource[]>
  /**
   * Asks the server whether this identity may do something.
   *
   * @example
   * const mayWatch = await client.can({ verb: 'watch', kind: Secret, namespace })
   */
  can(query: AccessQuery): Promise<boolean>
  /**
   * Any other request. Resolves to the parsed JSON, or to the text of any other reply.
   *
   * @example
   * const version = await client.request({ path: '/version' })
   */
  request(request: RawRequest): Promise<unknown>
  /** Ends every request, watch and connection. An idle client does not keep the process alive. */
  close(): void
}

export interface ConnectOptions {
  /** A kubeconfig's path. Default: `KUBECONFIG`, then `~/.kube/config`, then the pod's own account. */
  readonly kubeconfig?: string | undefined
  /** A kubeconfig as text, from someone who is not trusted: exec plugins, file paths and proxies are refused. */
  readonly untrustedKubeconfig?: string | undefined
  /** Default: the kubeconfig's current context. */
  readonly context?: string | undefined
  /** Replaces the server's address. */
  readonly server?: string | undefined
  /** Names this client's writes and its user agent. Default `kube-deputy`. */
  readonly fieldManager?: string | undefined
  /** Called with each address before it is dialled; throw to refuse it. When set, no proxy is used. */
  readonly checkAddress?: ((ip: string) => void) | undefined
  /**
   * The most memory that one reply or `list`, or one object of a watch or a cache's list, may take once parsed. Default:
   * 480 MiB of text, or for an `untrustedKubeconfig` an eighth of the heap and at most 128 MiB.
   */
  readonly maxReplyBytes?: number | undefined
  /** Default: none, so only the server's own fairness limits apply. Watches are not counted. */
  readonly rateLimit?: RateLimit | undefined
  /** The limit for one try of any request but a watch. Default 70,000, just above the server's own. */
  readonly requestTimeoutMs?: number | undefined
  /** Silence after which a connection is pinged. Default 30,000. */
  readonly pingAfterMs?: number | undefined
  /** How long a ping or a new connection may go unanswered. Default 15,000. */
  readonly pingTimeoutMs?: number | undefined
  /** Receives the server's `Warning` headers. Default: they are dropped. */
  readonly onWarning?: ((message: string) => void) | undefined
  readonly clock?: Clock | undefined
}
