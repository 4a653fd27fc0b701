import { type CacheQuery, type ScopedCache, type WriteOutcome, normalKey } from '../../cache/index.js'
import type * as Api from '../../client/index.js'
import { isRefusal } from '../../core/errors.js'
import type { Draft, Kind, KubeObject, ObjectKey } from '../../core/object.js'
import { withEither } from '../../core/signals.js'
import type { Account, Accounts } from '../../identity/index.js'
import type { Tracker } from '../../tracking/dependencies.js'
import type { AccountActor, HoldOptions, TrackedReadOptions } from '../types.js'
import { ANYTHING, type Write, touchedByOperations } from '../writes/own-writes.js'
import type { Identity } from './cluster.js'

/** What an actor works for: one run, or one handle. */
export interface ActorScope extends Tracker {
  readonly signal: AbortSignal
  readonly fieldManager: string
  readonly accounts: Accounts
  /** Throws once the scope may no longer act. */
  assertActive(): void
  /** Brings a cache up to this scope's writes through other identities. */
  catchUp?(cache: ScopedCache, kind: Kind<KubeObject>, signal: AbortSignal): Promise<void> | undefined
  wrote?(write: Write): void
  /** `watched` says that a watch will tell when the refusal ends. */
  refused?(account: Account | undefined, watched: boolean): void
}

type Work<T> = (signal: AbortSignal) => Promise<T>

const DELETION_MARKS = { metadata: { deletionTimestamp: ANYTHING, deletionGracePeriodSeconds: ANYTHING } }

/** A Secret's `stringData` lands in its `data`. */
function withSecretData(sent: object): object {
  return 'stringData' in sent ? [sent, { data: sent.stringData }] : sent
}

/** Reads through an identity's cache, and writes through its client and into that cache. */
export class CachingActor implements AccountActor {
  readonly #scope: ActorScope
  readonly #cache: ScopedCache
  readonly #client: Api.ApiClient
  readonly #account: Account | undefined

  constructor(scope: ActorScope, { client, cache }: Identity, account?: Account) {
    this.#scope = scope
    this.#cache = cache
    this.#client = client
    this.#account = account
  }

  ready(): Promise<void> {
    return this.#act(undefined, {}, false, async (signal) => this.#account?.assertCredentials(signal))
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
    return this.#act(key.namespace, options, !live, async (signal) => {
      if (!live) await this.#scope.catchUp?.(this.#cache, kind, signal)
      return this.#cache.get(kind, key, { tracker: this.#scope, signal, rerunIf, live })
    }) as Promise<T | undefined>
  }

  list<T extends KubeObject>(kind: Kind<T>, query: CacheQuery & TrackedReadOptions<T> = {}): Promise<T[]> {
    const { live, rerunIf, namespace } = query
    return this.#act(namespace, query, !live, async (signal) => {
      if (!live) await this.#scope.catchUp?.(this.#cache, kind, signal)
      return this.#cache.list(kind, query, { tracker: this.#scope, signal, rerunIf, live })
    }) as Promise<T[]>
  }

  create<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    return this.#write(kind, object, ANYTHING, options, (sent) => this.#client.create(kind, object, sent))
  }

  update<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    // With a version the server vouches that nobody else's change is in the result.
    const sent = (object as Draft<KubeObject>).metadata?.resourceVersion ? ANYTHING : withSecretData(object)
    return this.#write(kind, object, sent, options, (given) => this.#client.update(kind, object, given))
  }

  apply<T extends KubeObject>(
    kind: Kind<T>,
    object: Draft<T>,
    options: Api.ApplyOptions & HoldOptions<T> = {},
  ): Promise<T> {
    const { rerunIf, force = !this.#scope.passive, dryRun, subresource, owner } = options
    const sent = [withSecretData(object), owner ? { metadata: { ownerReferences: ANYTHING } } : {}].flat()
    return this.#write(kind, object, sent, options, async (given) => {
      if (!dryRun && !subresource && !this.#scope.passive) {
        // Held first, so that no drift can fall between the write and the watch. The write needs no right to read.
        const reading = { tracker: this.#scope, signal: given.signal, rerunIf }
        await this.#cache.get(kind, (object as KubeObject).metadata ?? {}, reading).catch(() => {})
        this.#scope.assertActive()
      }
      return this.#client.apply(kind, object, { ...given, force })
    })
  }

  patch<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    patch: object,
    options: Api.PatchOptions = {},
  ): Promise<T> {
    const sent = Array.isArray(patch) ? touchedByOperations(patch) : withSecretData(patch)
    return this.#write(kind, { metadata: key }, sent, options, (given) => this.#client.patch(kind, key, patch, given))
  }

  delete(kind: Kind<KubeObject>, given: ObjectKey, options: Api.DeleteOptions = {}): Promise<boolean> {
    return this.#act(given.namespace, options, false, async (signal) => {
      const key = normalKey(await this.resource(kind), given)
      let existed = false
      await this.#send(kind, key, DELETION_MARKS, async () => {
        const deletion = await this.#client.remove(kind, key, { ...options, signal })
        existed = deletion !== undefined
        if (options.dryRun) return { type: 'unchanged' }
        return deletion?.remaining
          ? { type: 'stored', object: deletion.remaining }
          : { type: 'deleted', uid: deletion?.uid }
      })
      return existed
    })
  }

  #write<T extends KubeObject, Options extends Api.WriteOptions>(
    kind: Kind<T>,
    draft: object,
    sent: unknown,
    options: Options,
    send: (options: Options) => Promise<T>,
  ): Promise<T> {
    const { namespace, name = '' } = (draft as Draft<KubeObject>).metadata ?? {}
    return this.#act(namespace, options, false, async (signal) => {
      // Holding the kind makes the run try again as soon as its CRD is installed.
      const { namespaced } = await this.resource(kind)
      const fieldManager = options.fieldManager ?? this.#scope.fieldManager
      const { object } = await this.#send(kind, namespaced ? { namespace, name } : { name }, sent, async () => {
        const object = await send({ ...options, fieldManager, signal })
        // A subresource such as `scale` answers with another kind, and a review with an object that has no name.
        const stored = !options.dryRun && object.kind === kind.kind && object.metadata?.name
        return { type: stored ? 'stored' : 'unchanged', object }
      })
      return object
    })
  }

  #send<Outcome extends WriteOutcome>(
    { apiVersion, kind: kindName }: Kind<KubeObject>,
    key: ObjectKey,
    sent: unknown,
    send: () => Promise<Outcome>,
  ): Promise<Outcome> {
    const kind = { apiVersion, kind: kindName }
    return this.#cache.write(kind, key, send, (outcome) => {
      const seenBy = new Set([this.#cache])
      if (outcome.type === 'stored') {
        const { namespace, name, uid, resourceVersion: version } = outcome.object.metadata
        this.#scope.wrote?.({ kind, key: { namespace, name }, uid, version, sent, seenBy })
      } else if (outcome.type === 'deleted' && outcome.uid !== undefined) {
        this.#scope.wrote?.({ kind, key, uid: outcome.uid, version: undefined, sent: ANYTHING, seenBy })
      }
    })
  }

  async #act<T>(namespace: string | undefined, options: Api.Abortable, watched: boolean, work: Work<T>): Promise<T> {
    const scope = this.#scope
    const account = this.#account
    scope.assertActive()
    try {
      if (account) {
        if (namespace) scope.accounts.usedIn(namespace)
        await account.assertExists(scope.signal)
      }
      return await withEither(scope.signal, options.signal, work)
    } catch (error) {
      if (isRefusal(error)) scope.refused?.(account, watched || account?.awaited === true)
      throw error
    }
  }
}
