import type { Tracker } from '../../tracking/dependencies.js'
import { SharedInformer } from '../../cache/informer.js'
import { findResource, getObject, listObjects, normalKey } from '../../cache/reads.js'
import type { CacheState } from '../../cache/state.js'
import { byNamespaceAndName } from '../../cache/store.js'
import type { CacheQuery } from '../../cache/types.js'
import type { ApiClient } from '../../client/index.js'
import type * as Api from '../../client/index.js'
import { ConfigError, isRefusal } from '../../core/errors.js'
import { type Draft, type Kind, type KubeObject, type ObjectKey, isFullyDeleted } from '../../core/object.js'
import { withEither } from '../../core/signals.js'
import type { Account, Accounts } from '../../identity/index.js'
import { ANYTHING, type Write, touchedByOperations } from '../writes/own-writes.js'
import type { AccountActor, HoldOptions, TrackedReadOptions } from '../types.js'

/** What an actor works for: one run, or one handle. */
export interface Session extends Tracker {
  readonly signal: AbortSignal
  readonly fieldManager: string
  readonly accounts: Accounts
  /** Throws once the session may no longer act. */
  assertActive(): void
  /** Brings a cache up to this session's writes through other identities. */
  catchUp?(cache: CacheState, kind: Kind<KubeObject>, signal: AbortSignal): Promise<void> | undefined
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
  readonly #session: Session
  readonly #cache: CacheState
  readonly #client: ApiClient
  readonly #account: Account | undefined

  constructor(session: Session, cache: CacheState, account?: Account) {
    this.#session = session
    this.#cache = cache
    this.#client = cache.environment.client
    this.#account = account
  }

  ready(): Promise<void> {
    return this.#act(undefined, {}, false, async (signal) => this.#account?.assertCredentials(signal))
  }

  resource(kind: Kind<KubeObject>): Promise<Api.ApiResource> {
    return findResource(this.#cache, kind, { tracker: this.#session, signal: this.#session.signal })
  }

  get<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    options: TrackedReadOptions<T> = {},
  ): Promise<T | undefined> {
    const { live, rerunIf } = options
    return this.#act(key.namespace, options, !live, async (signal) => {
      if (live && kind instanceof SharedInformer && !this.#account) return kind.refresh(key, { signal })
      if (live) return this.#client.get(kind, key, { signal })
      await this.#session.catchUp?.(this.#cache, kind, signal)
      return getObject(this.#cache, kind, key, { tracker: this.#session, signal, rerunIf })
    }) as Promise<T | undefined>
  }

  list<T extends KubeObject>(kind: Kind<T>, query: CacheQuery & TrackedReadOptions<T> = {}): Promise<T[]> {
    const { live, rerunIf, namespace, labels, fields, index } = query
    return this.#act(namespace, query, !live, async (signal) => {
      if (live && (index || kind instanceof SharedInformer))
        throw new ConfigError('a live list takes a kind, not an informer or an index')
      if (live) return this.#listLive(kind, { namespace, labels, fields, signal })
      await this.#session.catchUp?.(this.#cache, kind, signal)
      return listObjects(this.#cache, kind, query, { tracker: this.#session, signal, rerunIf })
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
    const { rerunIf, force = !this.#session.passive, dryRun, subresource, owner } = options
    const sent = [withSecretData(object), owner ? { metadata: { ownerReferences: ANYTHING } } : {}].flat()
    return this.#write(kind, object, sent, options, async (given) => {
      if (!dryRun && !subresource && !this.#session.passive) {
        // Held first, so that no drift can fall between the write and the watch. The write needs no right to read.
        const reading = { tracker: this.#session, signal: given.signal, rerunIf }
        await getObject(this.#cache, kind, (object as KubeObject).metadata ?? {}, reading).catch(() => {})
        this.#session.assertActive()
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
      const cachedUid = this.#cache.existingKindCache(kind)?.cachedUid(key)
      const deletion = await this.#client.remove(kind, key, { ...options, signal })
      if (options.dryRun) return deletion !== undefined
      if (deletion?.remaining) this.#record(kind, deletion.remaining, DELETION_MARKS)
      else this.#recordDeletion(kind, key, deletion?.uid ?? cachedUid)
      return deletion !== undefined
    })
  }

  /** A manager's namespaces bound what it lists as itself, live or not. */
  async #listLive(kind: Kind<KubeObject>, query: Api.ClientListOptions): Promise<KubeObject[]> {
    const { namespaces } = this.#cache
    const spread = query.namespace === undefined && !namespaces.coversAll && (await this.resource(kind)).namespaced
    const scopes = spread ? [...namespaces.byName().keys()] : [query.namespace]
    const lists = await Promise.all(scopes.map((namespace) => this.#client.list(kind, { ...query, namespace })))
    return lists.flat().sort(byNamespaceAndName)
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
      return this.#cache.kindCache(kind).names.whileWriting(namespaced ? { namespace, name } : { name }, async () => {
        const result = await send({
          ...options,
          fieldManager: options.fieldManager ?? this.#session.fieldManager,
          signal,
        })
        // A subresource such as `scale` answers with another kind.
        if (!options.dryRun && result.kind === kind.kind && result.metadata.resourceVersion)
          this.#record(kind, result, sent)
        return result
      })
    })
  }

  #record({ apiVersion, kind }: Kind<KubeObject>, result: KubeObject, sent: unknown): void {
    const { namespace, name, uid, resourceVersion: version } = result.metadata
    const key = { namespace, name }
    if (isFullyDeleted(result)) return this.#recordDeletion(result, key, uid)
    this.#session.wrote?.({ kind: { apiVersion, kind }, key, uid, version, sent, seenBy: new Set([this.#cache]) })
    this.#cache.existingKindCache(result)?.observe(result)
  }

  #recordDeletion({ apiVersion, kind }: Kind<KubeObject>, key: ObjectKey, uid: string | undefined): void {
    if (uid === undefined) return
    this.#session.wrote?.({
      kind: { apiVersion, kind },
      key,
      uid,
      version: undefined,
      sent: ANYTHING,
      seenBy: new Set([this.#cache]),
    })
    this.#cache.existingKindCache({ apiVersion, kind })?.observeDeletion(key, uid)
  }

  async #act<T>(namespace: string | undefined, options: Api.Abortable, watched: boolean, work: Work<T>): Promise<T> {
    const session = this.#session
    const account = this.#account
    session.assertActive()
    try {
      if (account) {
        if (namespace) session.accounts.usedIn(namespace)
        await account.assertExists(session.signal)
      }
      return await withEither(session.signal, options.signal, work)
    } catch (error) {
      if (isRefusal(error)) session.refused?.(account, watched || account?.awaited === true)
      throw error
    }
  }
}
