import type { CacheQuery, ScopedCache } from '../../cache/index.js'
import type * as Api from '../../client/index.js'
import { ConfigError, isRefusal } from '../../core/errors.js'
import { anyLongIntegers } from '../../core/exact-numbers.js'
import type { Draft, Kind, KubeObject, ObjectKey } from '../../core/object.js'
import { withEither } from '../../core/signals.js'
import type { Account } from '../../identity/index.js'
import type { AccountActor, EnsureOptions, HoldOptions, TrackedReadOptions } from '../types.js'
import { prunable } from '../writes/prune.js'
import { Writer } from '../writes/writer.js'
import type { Identity } from './cluster.js'
import type { ActorScope } from './scope.js'

type Work<T> = (signal: AbortSignal) => Promise<T>

const NEVER = (): boolean => false

/** The verbs of one identity: reads from its cache and writes through its `Writer`, while the scope may act. */
export class CachingActor implements AccountActor {
  readonly #scope: ActorScope
  readonly #cache: ScopedCache
  readonly #writer: Writer
  readonly #account: Account | undefined

  constructor(scope: ActorScope, identity: Identity, account?: Account) {
    this.#scope = scope
    this.#cache = identity.cache
    this.#writer = new Writer(scope, identity, account)
    this.#account = account
  }

  ready(): Promise<void> {
    return this.act(undefined, {}, false, async (signal) => this.#account?.assertCredentials(signal))
  }

  resource(kind: Kind<KubeObject>): Promise<Api.ApiResource> {
    return this.#cache.resource(kind, { tracker: this.#scope, signal: this.#scope.signal })
  }

  get<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    options: TrackedReadOptions<T> = {},
  ): Promise<T | undefined> {
    const { live, rerunIf } = options
    return this.act(key.namespace, options, !live, async (signal) => {
      if (!live) await this.#scope.catchUp?.(this.#cache, kind, signal)
      return this.#cache.get(kind, key, { tracker: this.#scope, signal, rerunIf, live })
    }) as Promise<T | undefined>
  }

  list<T extends KubeObject>(kind: Kind<T>, query: CacheQuery & TrackedReadOptions<T> = {}): Promise<T[]> {
    const { live, rerunIf, namespace } = query
    return this.act(namespace, query, !live, async (signal) => {
      if (!live) await this.#scope.catchUp?.(this.#cache, kind, signal)
      return this.#cache.list(kind, query, { tracker: this.#scope, signal, rerunIf, live })
    }) as Promise<T[]>
  }

  create<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    return this.#write(object, options, (draft, given) => this.#writer.create(kind, draft, given))
  }

  update<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    return this.#write(object, options, (draft, given) => this.#writer.update(kind, draft, given))
  }

  apply<T extends KubeObject>(
    kind: Kind<T>,
    object: Draft<T>,
    options: Api.ApplyOptions & HoldOptions<T> = {},
  ): Promise<T> {
    return this.#write(object, options, (draft, given) => this.#writer.apply(kind, draft, given))
  }

  ensure<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    make: () => Draft<T> | Promise<Draft<T>>,
    options: EnsureOptions<T> = {},
  ): Promise<T> {
    return this.#write({ metadata: key }, options, (_, given) =>
      this.#writer.ensure(kind, key, make as () => Draft<KubeObject>, given),
    )
  }

  patch<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    patch: object,
    options: Api.PatchOptions = {},
  ): Promise<T> {
    return this.#write({ metadata: key }, options, (_, given) => this.#writer.patch(kind, key, patch, given))
  }

  delete(kind: Kind<KubeObject>, key: ObjectKey, options: Api.DeleteOptions = {}): Promise<boolean> {
    return this.act(
      key.namespace,
      options,
      false,
      async (signal) => (await this.#writer.delete(kind, key, { ...options, signal })) !== undefined,
    )
  }

  async prune(...kinds: Kind<KubeObject>[]): Promise<void> {
    const scope = this.#scope
    const { object, wanted } = scope
    if (!object || !wanted) throw new ConfigError("prune deletes an object's children, so it needs a controller's run")
    await this.act(object.metadata.namespace, {}, false, async (signal) => {
      for (const kind of kinds) {
        await scope.catchUp?.(this.#cache, kind, signal)
        const children = await this.#cache.children(kind, object, { tracker: scope, signal, rerunIf: NEVER })
        for (const { metadata } of prunable(children, wanted, scope.author)) {
          // The version, since the child may have been released or given to another owner a moment ago.
          const { uid, resourceVersion } = metadata
          await this.#writer.delete(kind, metadata, { uid, resourceVersion, propagationPolicy: 'Background', signal })
        }
      }
    })
  }

  #write<T, Options extends Api.Abortable>(
    object: object,
    options: Options,
    write: (draft: Draft<KubeObject>, options: Options & { signal: AbortSignal }) => Promise<KubeObject>,
  ): Promise<T> {
    const draft = object as Draft<KubeObject>
    return this.act(draft.metadata?.namespace, options, false, (signal) =>
      write(draft, { ...options, signal }),
    ) as Promise<T>
  }

  /** `watched` says that a watch will tell when a refusal of this work ends. */
  protected async act<T>(
    namespace: string | undefined,
    options: Api.Abortable,
    watched: boolean,
    work: Work<T>,
  ): Promise<T> {
    const scope = this.#scope
    const account = this.#account
    scope.assertActive()
    try {
      if (account) {
        if (namespace) scope.cluster.accounts.usedIn(namespace)
        await account.assertExists(scope.signal)
      }
      const result = await withEither(scope.signal, options.signal, work)
      if (anyLongIntegers()) scope.sources?.push(result)
      return result
    } catch (error) {
      if (isRefusal(error)) scope.refused?.(error as Error, account, watched || account?.awaited === true)
      throw error
    }
  }
}
