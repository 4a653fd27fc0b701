import type { CacheQuery, ScopedCache } from '../../cache/index.js'
import type * as Api from '../../client/index.js'
import { podKey } from '../../client/index.js'
import { ApiError, ConfigError, isRefusal } from '../../core/errors.js'
import { extended } from '../../core/json.js'
import type { Draft, Kind, KubeObject, ObjectKey } from '../../core/object.js'
import { withEither } from '../../core/signals.js'
import type { Tracker } from '../../tracking/dependencies.js'
import type { Account } from '../../identity/index.js'
import type { AccountActor, EnsureOptions, HoldOptions, TrackedReadOptions } from '../api/context.js'
import { prunable } from '../writes/prune.js'
import { Writer } from '../writes/writer.js'
import type { Identity } from '../clusters/cluster.js'
import { assertNotForeign, mayBeForeign, noteOrigin } from './remote-owners.js'
import type { Execution } from '../runs/execution.js'
import type { Call } from '../runs/lifetime.js'
import { Stream } from './stream.js'

type Work<T> = (signal: AbortSignal) => Promise<T>

const NEVER = (): boolean => false
const POD: Kind = { apiVersion: 'v1', kind: 'Pod' }

const onPod = (verb: string, pod: Api.PodRef): Call => ({ verb, kind: POD, key: podKey(pod) })

/** The verbs of one identity: reads from its cache and writes through its `Writer`, while the execution may act. */
export class CachingActor implements AccountActor {
  readonly #execution: Execution
  readonly #client: Api.ApiClient
  readonly #cache: ScopedCache
  readonly #writer: Writer
  readonly #account: Account | undefined

  constructor(execution: Execution, identity: Identity, account?: Account) {
    this.#execution = execution
    this.#client = identity.client
    this.#cache = identity.cache
    this.#writer = new Writer(execution, identity, account)
    this.#account = account
  }

  ready(): Promise<void> {
    return this.act({ verb: 'ready' }, {}, false, async (signal) => this.#account?.assertCredentials(signal))
  }

  resource(kind: Kind<KubeObject>): Promise<Api.ApiResource> {
    const { holds: tracker, lifetime } = this.#execution
    const call = { verb: 'resource', kind }
    lifetime.called(call)
    return this.#cache.resource(kind, { tracker, signal: lifetime.signal }).finally(() => lifetime.returned(call))
  }

  get<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    options: TrackedReadOptions<T> = {},
  ): Promise<T | undefined> {
    const { live, rerunIf } = options
    return this.act({ verb: 'get', kind, key }, options, !live, async (signal) => {
      if (!live) await this.#execution.writeLog.catchUp(this.#cache, kind, signal, this.#execution.server)
      return this.#cache.get(kind, key, { tracker: this.#reader(options), signal, rerunIf, live })
    }) as Promise<T | undefined>
  }

  list<T extends KubeObject>(kind: Kind<T>, query: CacheQuery & TrackedReadOptions<T> = {}): Promise<T[]> {
    const { live, rerunIf, namespace } = query
    return this.act({ verb: 'list', kind, key: { namespace } }, query, !live, async (signal) => {
      if (!live) await this.#execution.writeLog.catchUp(this.#cache, kind, signal, this.#execution.server)
      return this.#cache.list(kind, query, { tracker: this.#reader(query), signal, rerunIf, live })
    }) as Promise<T[]>
  }

  create<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    return this.#write('create', kind, object, options, (draft, given) => this.#writer.create(kind, draft, given))
  }

  update<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    return this.#write('update', kind, object, options, (draft, given) => this.#writer.update(kind, draft, given))
  }

  apply<T extends KubeObject>(
    kind: Kind<T>,
    object: Draft<T>,
    options: Api.ApplyOptions & HoldOptions<T> = {},
  ): Promise<T> {
    return this.#write('apply', kind, object, options, (draft, given) => this.#writer.apply(kind, draft, given))
  }

  ensure<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    make: () => Draft<T> | Promise<Draft<T>>,
    options: EnsureOptions<T> = {},
  ): Promise<T> {
    return this.#write('ensure', kind, { metadata: key }, options, (_, given) =>
      this.#writer.ensure(kind, key, make as () => Draft<KubeObject>, given),
    )
  }

  patch<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    patch: object,
    options: Api.PatchOptions = {},
  ): Promise<T> {
    return this.#write('patch', kind, { metadata: key }, options, (_, given) =>
      this.#writer.patch(kind, key, patch, given),
    )
  }

  delete(kind: Kind<KubeObject>, key: ObjectKey, options: Api.DeleteOptions = {}): Promise<boolean> {
    return this.act(
      { verb: 'delete', kind, key },
      options,
      false,
      async (signal) => (await this.#writer.delete(kind, key, { ...options, signal })) !== undefined,
    )
  }

  async prune(...kinds: Kind<KubeObject>[]): Promise<void> {
    const execution = this.#execution
    const { object } = execution
    if (!object) throw new ConfigError("prune deletes an object's children, so it needs a controller's run")
    await this.act({ verb: 'prune', key: { namespace: object.metadata.namespace } }, {}, false, async (signal) => {
      for (const kind of kinds) {
        await execution.writeLog.catchUp(this.#cache, kind, signal, execution.server)
        const children = await this.#cache.children(kind, object, { tracker: execution.holds, signal, rerunIf: NEVER })
        for (const { child, preconditions } of prunable(kind, children, execution))
          await this.#writer.delete(kind, child.metadata, { ...preconditions, propagationPolicy: 'Background', signal })
      }
    })
  }

  resources(options: Api.Abortable = {}): Promise<Api.ApiResource[]> {
    return this.act({ verb: 'resources' }, options, false, (signal) => this.#client.resources({ signal }))
  }

  scan<T extends KubeObject>(
    kind: Kind<T>,
    options: Api.ClientListOptions,
    visit: (object: T) => unknown,
  ): Promise<void> {
    return this.act({ verb: 'list', kind, key: { namespace: options.namespace } }, options, false, async (signal) => {
      await this.#client.scan(kind as Kind<never>, { ...options, signal }, (object) => void visit(object as T))
    })
  }

  createSubresource<T extends KubeObject>(
    kind: Kind<KubeObject>,
    key: ObjectKey,
    subresource: string,
    body: Kind<T> & Draft<T>,
    options: Api.WriteOptions = {},
  ): Promise<T> {
    const { fieldManager } = this.#execution.author
    return this.#send({ verb: `create ${subresource} of`, kind, key }, options, (signal) =>
      this.#client.createSubresource(kind, key, subresource, body, { fieldManager, ...options, signal }),
    )
  }

  can(query: Api.AccessQuery): Promise<boolean> {
    return this.act({ verb: 'can', kind: query.kind, key: query }, query, false, async (signal) => {
      // Before the question, so that no change of rights can fall between the two.
      if (this.#account) this.#execution.holds.hold(this.#account.rights)
      return this.#client.can({ ...query, signal })
    })
  }

  request(request: Api.RawRequest): Promise<unknown> {
    return this.#send({ verb: 'request' }, request, (signal) => this.#client.request({ ...request, signal }))
  }

  async exec(pod: Api.PodRef, command: readonly string[], options: Api.ExecOptions = {}): Promise<Api.ExecResult> {
    const stream = new Stream(this.#execution, this.#account, options.signal)
    const exec: Work<Api.ExecResult> = (signal) => this.#client.exec(pod, command, { ...options, signal })
    return this.#send(onPod('exec', pod), stream, exec).finally(() => stream.end())
  }

  logs(pod: Api.PodRef, options: Api.LogOptions = {}): Promise<string> {
    return this.act(onPod('logs', pod), options, false, (signal) => this.#client.logs(pod, { ...options, signal }))
  }

  async *followLogs(pod: Api.PodRef, options: Api.LogOptions = {}): AsyncGenerator<string> {
    const stream = new Stream(this.#execution, this.#account, options.signal)
    const lines = this.#client.followLogs(pod, { ...options, signal: stream.signal })
    const next = (): Promise<IteratorResult<string>> =>
      this.act(onPod('followLogs', pod), {}, false, () => lines.next())
    try {
      for (let line = await next(); !line.done; line = await next()) yield line.value
    } finally {
      stream.end()
      await lines.return(undefined)
    }
  }

  portForward(pod: Api.PodRef, port: number, options: Api.PortForwardOptions = {}): Promise<Api.Tunnel> {
    return this.#send(onPod('portForward', pod), {}, () => {
      const stream = new Stream(this.#execution, this.#account, options.signal)
      return stream.carry(this.#client.portForward(pod, port, { ...options, signal: stream.signal }))
    })
  }

  /** Holds what the program itself reads, which its later writes can outdate. */
  #reader({ ignoreOwnWrites }: TrackedReadOptions<never>): Tracker {
    const { holds, writeLog } = this.#execution
    if (holds.passive || ignoreOwnWrites) return holds
    return {
      hold(dependency, rerunIf) {
        holds.hold(dependency, rerunIf)
        writeLog.noteRead(dependency)
      },
    }
  }

  /** For a request that may change something, which must not leave once the execution has ended. */
  #send<T>(call: Call, options: Api.Abortable, send: Work<T>): Promise<T> {
    return this.act(call, options, false, (signal) => {
      this.#execution.lifetime.assertActive()
      const request = send(signal)
      this.#execution.lifetime.sent(request)
      return request
    })
  }

  #write<T, Options extends Api.Abortable & Pick<Api.WriteOptions, 'owner'>>(
    verb: string,
    kind: Kind<KubeObject>,
    object: object,
    options: Options,
    write: (draft: Draft<KubeObject>, options: Options & { signal: AbortSignal }) => Promise<KubeObject>,
  ): Promise<T> {
    const draft = object as Draft<KubeObject>
    return this.act({ verb, kind, key: draft.metadata }, options, false, async (signal) => {
      const { owner } = options
      if (owner && mayBeForeign(this.#execution, owner)) await assertNotForeign(this.#client, owner, signal)
      return write(draft, extended(options, { signal }) as Options & { signal: AbortSignal })
    }) as Promise<T>
  }

  /** `watched` says that a watch will tell when a refusal of this work ends. */
  protected async act<T>(call: Call, options: Api.Abortable, watched: boolean, work: Work<T>): Promise<T> {
    const execution = this.#execution
    const account = this.#account
    const namespace = call.key?.namespace
    execution.lifetime.assertActive()
    execution.lifetime.called(call)
    try {
      if (account) {
        const rights = namespace && execution.cluster.accounts.rightsIn(namespace, account)
        if (rights) execution.holds.hold(rights)
        await account.assertExists(execution.lifetime.signal)
      }
      const result = await withEither(execution.lifetime.signal, options.signal, work)
      noteOrigin(execution, result)
      return result
    } catch (error) {
      // It was made when the reply arrived. From here, its stack leads to the program's own call.
      if (error instanceof ApiError) Error.captureStackTrace(error)
      if (isRefusal(error)) execution.holds.refused(error as Error, account, watched || account?.awaited === true)
      throw error
    } finally {
      execution.lifetime.returned(call)
    }
  }
}
