import type { Read, ScopedCache, WriteOutcome } from '../../cache/index.js'
import type * as Api from '../../client/index.js'
import { readByPatching } from '../../client/index.js'
import { AlreadyOwnedError, InterruptedError, OwnerDeletedError, hasCode, isRefusal } from '../../core/errors.js'
import { extended, isRecord } from '../../core/json.js'
import { type Draft, type Kind, type KubeObject, type ObjectKey, objectId } from '../../core/object.js'
import {
  APPLIED_BY,
  controllerOf,
  isCollecting,
  ownershipError,
  referencesWith,
  withOwner,
  withoutBlocking,
} from '../../core/owner.js'
import { withValueAt } from '../../core/pointer.js'
import { isSameRevision } from '../../core/version.js'
import type { Account } from '../../identity/index.js'
import type { Identity } from '../clusters/cluster.js'
import type { Execution } from '../runs/execution.js'
import type { EnsureOptions, HoldOptions } from '../api/context.js'
import { NOTHING_READ, type Write } from '../runs/write-log.js'
import { ANYTHING, touchedByOperations } from './echoes.js'
import { noteTakeOver } from './prune.js'

type AnyKind = Kind<KubeObject>
type Signalled<Options> = Options & { readonly signal: AbortSignal }
type Intent = Pick<Write, 'verb' | 'subresource' | 'sent'> & Pick<Api.WriteOptions, 'dryRun'>

const DELETION_MARKS = { metadata: { deletionTimestamp: ANYTHING, deletionGracePeriodSeconds: ANYTHING } }
const OWNERS = { metadata: { ownerReferences: ANYTHING } }
const UNKNOWN: Api.Stored = { type: 'unknown' }
const NOBODY = { passive: true, hold(): void {} }

/** For cached objects whose values the server defaulted or normalised: the drafts that are known to give them. */
const knownDrafts = new WeakMap<object, Api.KnownDrafts>()

/** What they are kept with. The cache keeps the same spec while only the status changes. */
const keeperOf = (object: KubeObject): object => ('spec' in object && isRecord(object.spec) ? object.spec : object)

/** A Secret's `stringData` lands in its `data`. */
function withSecretData(sent: object): object {
  return 'stringData' in sent ? [sent, { data: sent.stringData }] : sent
}

/** The one path of a write as one identity: through its client, into its cache, and into the record of the run. */
export class Writer {
  private readonly client: Api.ApiClient
  private readonly cache: ScopedCache

  constructor(
    private readonly execution: Execution,
    { client, cache }: Identity,
    private readonly account: Account | undefined,
  ) {
    this.client = client
    this.cache = cache
  }

  async create(kind: AnyKind, draft: Draft<KubeObject>, options: Signalled<Api.WriteOptions>): Promise<KubeObject> {
    const key = await this.keyOf(kind, draft.metadata, options)
    return this.store(kind, key, { verb: 'create', sent: ANYTHING, ...options }, () =>
      this.client.create(kind, draft, this.signed(options)),
    )
  }

  async update(kind: AnyKind, draft: Draft<KubeObject>, options: Signalled<Api.WriteOptions>): Promise<KubeObject> {
    const key = await this.keyOf(kind, draft.metadata, options)
    // With a version the server vouches that nobody else's change is in the result.
    const sent = draft.metadata?.resourceVersion ? ANYTHING : withSecretData(draft)
    return this.store(kind, key, { verb: 'update', sent, ...options }, () =>
      this.client.update(kind, draft, this.signed(options)),
    )
  }

  async patch(
    kind: AnyKind,
    given: ObjectKey,
    patch: object,
    options: Signalled<Api.PatchOptions>,
  ): Promise<KubeObject> {
    const key = await this.keyOf(kind, given, options)
    const sent = Array.isArray(patch) ? touchedByOperations(patch) : withSecretData(patch)
    return this.store(kind, key, { verb: 'patch', sent, ...options }, () =>
      this.client.patch(kind, given, patch, this.signed(options)),
    )
  }

  async delete(
    kind: AnyKind,
    given: ObjectKey,
    options: Signalled<Api.DeleteOptions>,
  ): Promise<Api.Deletion | undefined> {
    const key = await this.keyOf(kind, given, options)
    const { deletion } = await this.send(kind, key, { verb: 'delete', sent: DELETION_MARKS }, async () => {
      const deletion = await this.client.remove(kind, given, options)
      if (options.dryRun) return { type: 'unchanged', deletion }
      return deletion?.remaining
        ? { type: 'stored', object: deletion.remaining, deletion }
        : { type: 'deleted', uid: deletion?.uid, deletion }
    })
    return deletion
  }

  async apply(
    kind: AnyKind,
    given: Draft<KubeObject>,
    options: Signalled<Api.ApplyOptions & HoldOptions<never>>,
  ): Promise<KubeObject> {
    const { execution } = this
    const {
      force = !execution.holds.passive,
      dryRun,
      subresource,
      signal,
      fieldManager = execution.author.fieldManager,
    } = options
    const key = await this.keyOf(kind, given.metadata, options)
    const isOwnObject =
      execution.object !== undefined && objectId(kind, key) === objectId(execution.object, execution.object.metadata)
    let draft = given
    if (options.owner && execution.author.sharesFieldManager && !subresource)
      draft = withValueAt(draft, ['metadata', 'annotations', APPLIED_BY], execution.author.name)
    // Without its UID, an apply would bring the object back if it has just been deleted.
    if (isOwnObject && !subresource)
      draft = withValueAt(draft, ['metadata', 'uid'], draft.metadata?.uid ?? execution.object.metadata.uid)
    if (!dryRun && !subresource) execution.writeLog.wanted.add(objectId(kind, key))
    const former = options.owner ? execution.author.takeOver : []
    const takeOver = former.length ? [...former, ...(options.takeOver ?? [])] : options.takeOver
    if (options.owner && options.takeOver) noteTakeOver(execution.writeLog, kind, options.takeOver)
    execution.cluster.fieldManagers.add(fieldManager)

    const stored =
      dryRun || execution.holds.passive || (subresource && !isOwnObject)
        ? UNKNOWN
        : await this.stored(kind, key, options)
    const cached = stored.type === 'present' ? stored.object : undefined
    const drafts: Api.KnownDrafts = new Set()
    const settings = extended(options, {
      force,
      fieldManager,
      takeOver,
      stored,
      justDeleted: execution.holds.wasDeleted(kind, key),
      knownDrafts: cached && knownDrafts.get(keeperOf(cached)),
      learntDrafts: stored.type === 'unknown' ? undefined : drafts,
    })
    const sent = ([] as object[]).concat(withSecretData(draft), options.owner ? OWNERS : {})
    try {
      const result = await this.client.applyWith(kind, draft, settings, (plain) =>
        this.recorded(plain, kind, key, sent, options),
      )
      if (drafts.size) await this.remember(kind, key, result, drafts, signal)
      // A program may edit the result, as it may a reply.
      return result === cached ? { ...result, metadata: { ...result.metadata } } : result
    } catch (error) {
      // Nothing will say when the object is free.
      if (error instanceof AlreadyOwnedError && stored.type === 'unknown')
        execution.holds.refused(error, this.account, false)
      if (isOwnObject && !subresource && hasCode(error, 409, 422)) await this.assertOwnObjectExists(kind, key, signal)
      throw error
    }
  }

  async ensure(
    kind: AnyKind,
    given: ObjectKey,
    make: () => Draft<KubeObject> | Promise<Draft<KubeObject>>,
    options: Signalled<EnsureOptions<never>>,
  ): Promise<KubeObject> {
    const { execution, cache } = this
    const { owner, adopt, rerunIf, signal } = options
    const key = await this.keyOf(kind, given, options)
    execution.writeLog.wanted.add(objectId(kind, key))
    await execution.writeLog.catchUp(cache, kind, signal, execution.server)
    let object = await cache.get(kind, key, { tracker: execution.holds, signal, rerunIf })
    const wanted = owner && {
      apiVersion: owner.apiVersion,
      kind: owner.kind,
      name: owner.metadata.name,
      uid: owner.metadata.uid,
    }
    // The cache may trail the server, or its transform may have dropped the owners.
    if (object && ownershipError(object, wanted, adopt === undefined))
      object = await this.read(kind, key, object.metadata.uid, signal)
    while (!object) {
      if (
        wanted &&
        (isCollecting(owner) || (execution.holds.wasDeleted(kind, key) && !(await this.stays(owner, signal))))
      )
        throw new OwnerDeletedError(wanted)
      const made = await make()
      execution.lifetime.assertActive()
      try {
        return await this.create(kind, { ...made, metadata: { ...made.metadata, ...key } }, options)
      } catch (error) {
        if (!hasCode(error, 409) || error.reason !== 'AlreadyExists') throw error
        object = await this.read(kind, key, undefined, signal)
      }
    }
    const refusal = ownershipError(object, wanted, adopt !== false)
    if (refusal) throw refusal
    const lacksOwner = adopt && owner && controllerOf(object)?.uid !== owner.metadata.uid
    return lacksOwner ? this.adopt(kind, object, owner, options) : object
  }

  /** An owner that is being deleted adopts nothing: the garbage collector may just have released the object. */
  private async adopt(
    kind: AnyKind,
    object: KubeObject,
    owner: KubeObject,
    { fieldManager, signal }: Signalled<Api.WriteOptions>,
  ): Promise<KubeObject> {
    if (owner.metadata.deletionTimestamp || !(await this.stays(owner, signal))) return object
    const { namespace, name, resourceVersion } = object.metadata
    const ownerReferences = referencesWith(object, controllerOf(withOwner({ metadata: {} }, namespace, owner)) ?? {})
    const send = (patch: Draft<KubeObject>): Promise<KubeObject> =>
      this.patch(kind, { namespace, name }, patch, { fieldManager, signal })
    const patch = { metadata: { resourceVersion, ownerReferences } }
    return send(patch).catch((error: unknown) => {
      const unblocking = withoutBlocking(patch, owner, error)
      return unblocking ? send(unblocking) : Promise.reject(error)
    })
  }

  /** What the cache knows of an object, which is held from now on so that no drift can fall between write and watch. */
  async stored(
    kind: AnyKind,
    key: ObjectKey,
    options: Signalled<Pick<Api.WriteOptions, 'subresource'> & Pick<Read, 'rerunIf'>>,
  ): Promise<Api.Stored> {
    const { execution, cache } = this
    const { signal, rerunIf, subresource } = options
    try {
      await execution.writeLog.catchUp(cache, kind, signal, execution.server)
      // The reconciled object is watched already, with the controller's own `rerunIf`.
      return await cache.stored(kind, key, {
        tracker: subresource ? NOBODY : execution.holds,
        signal,
        rerunIf,
        openOnly: Boolean(subresource),
        applying: true,
      })
    } catch {
      // A write needs no right to read.
      return UNKNOWN
    } finally {
      execution.lifetime.assertActive()
    }
  }

  /** From the server, and into the cache. If the object is absent, `uid` is gone. */
  read(kind: AnyKind, key: ObjectKey, uid: string | undefined, signal: AbortSignal): Promise<KubeObject | undefined> {
    return this.cache.catchUp({ kind, key, uid }, signal)
  }

  /** Makes each request of an apply a write of this run, and its reads need no more rights than a watch. */
  private recorded(
    plain: Api.ApplyRequests,
    kind: AnyKind,
    key: ObjectKey,
    sent: unknown,
    options: Signalled<Api.WriteOptions>,
  ): Api.ApplyRequests {
    const { signal, subresource } = options
    const store = (dryRun: boolean, send: () => Promise<KubeObject>): Promise<KubeObject> =>
      this.store(kind, key, { verb: 'apply', sent, subresource, dryRun }, send)
    return {
      ...plain,
      apply: (body, dryRun) => store(dryRun, () => plain.apply(body, dryRun)),
      create: (body, manager, dryRun) => store(dryRun, () => plain.create(body, manager, dryRun)),
      patch: (version, operations, manager, dryRun) =>
        store(dryRun, () => plain.patch(version, operations, manager, dryRun)),
      delete: async (preconditions) =>
        (await this.delete(kind, key, { ...preconditions, propagationPolicy: 'Background', signal }))?.remaining,
      read: () =>
        this.read(kind, key, undefined, signal).catch((error: unknown) =>
          readByPatching(this.client, kind, key, options, error),
        ),
      readOwner: (reference) => this.readOwner(reference, key.namespace, signal),
    }
  }

  /** The manager asks, since an account need not be able to read what is reconciled. Only the owner's fate is used. */
  private async readOwner(
    { apiVersion, kind: kindName, name }: Kind & { readonly name: string },
    namespace: string | undefined,
    signal: AbortSignal,
  ): Promise<KubeObject | undefined> {
    const kind = { apiVersion, kind: kindName }
    const { cluster } = this.execution
    const key = (await cluster.client.resource(kind, { signal })).namespaced ? { namespace, name } : { name }
    return cluster.cache.catchUp({ kind, key, uid: undefined }, signal).catch((error: unknown) => {
      if (!isRefusal(error) || !this.account) throw error
      return this.read(kind, key, undefined, signal)
    })
  }

  private async stays(owner: KubeObject, signal: AbortSignal): Promise<boolean> {
    const { namespace, name, uid } = owner.metadata
    const live = await this.readOwner(
      { apiVersion: owner.apiVersion, kind: owner.kind, name },
      namespace,
      signal,
    ).catch((error: unknown) => (isRefusal(error) ? owner : Promise.reject(error)))
    return live?.metadata.uid === uid && !isCollecting(live)
  }

  private async assertOwnObjectExists(kind: AnyKind, key: ObjectKey, signal: AbortSignal): Promise<void> {
    const { uid } = this.execution.object?.metadata ?? {}
    const live = await this.execution.cluster.cache.catchUp({ kind, key, uid }, signal)
    if (live?.metadata.uid !== uid) throw new InterruptedError('the object has been deleted')
  }

  private async remember(
    kind: AnyKind,
    key: ObjectKey,
    result: KubeObject,
    drafts: Api.KnownDrafts,
    signal: AbortSignal,
  ): Promise<void> {
    const stored = await this.cache.stored(kind, key, { tracker: NOBODY, signal, openOnly: true }).catch(() => UNKNOWN)
    if (stored.type !== 'present' || !isSameRevision(stored.object.metadata, result.metadata)) return
    // One each for the object and for its status is the most that is of use.
    const keeper = keeperOf(stored.object)
    knownDrafts.set(keeper, new Set([...[...(knownDrafts.get(keeper) ?? [])].slice(-1), ...drafts]))
  }

  /** Holding the kind makes the run try again as soon as its CRD is installed. */
  private async keyOf(
    kind: AnyKind,
    given: Partial<ObjectKey> | undefined,
    { signal }: Signalled<object>,
  ): Promise<ObjectKey> {
    const { namespace, name = '' } = given ?? {}
    return (await this.cache.resource(kind, { tracker: this.execution.holds, signal })).namespaced
      ? { namespace, name }
      : { name }
  }

  private signed<Options extends Api.WriteOptions>(options: Options): Options {
    return extended(options, { fieldManager: options.fieldManager ?? this.execution.author.fieldManager }) as Options
  }

  private async store(
    kind: AnyKind,
    key: ObjectKey,
    intent: Intent,
    send: () => Promise<KubeObject>,
  ): Promise<KubeObject> {
    const { object } = await this.send(kind, key, intent, async () => {
      const object = await send()
      // A subresource such as `scale` answers with another kind, and a review with an object that has no name.
      const stored = !intent.dryRun && object.kind === kind.kind && object.metadata?.name
      return { type: stored ? 'stored' : 'unchanged', object }
    })
    return object
  }

  private send<Outcome extends WriteOutcome>(
    { apiVersion, kind: kindName }: AnyKind,
    key: ObjectKey,
    { verb, subresource, sent }: Intent,
    send: () => Promise<Outcome>,
  ): Promise<Outcome> {
    const { execution, cache } = this
    const kind = { apiVersion, kind: kindName }
    // As late as possible, since the steps before may have waited.
    execution.lifetime.assertActive()
    const request = cache.write(kind, key, send, (outcome) => {
      const { server, writeLog, object } = execution
      const record = (write: Pick<Write, 'key' | 'uid' | 'version' | 'sent' | 'subresource'>): void => {
        const isOwnStatus = subresource === 'status' && write.uid === object?.metadata.uid
        const followsRead = isOwnStatus ? NOTHING_READ : writeLog.readSoFar()
        writeLog.record({ server, verb, kind, cache, seenBy: new Set([cache]), followsRead, ...write })
      }
      if (outcome.type === 'stored') {
        const { namespace, name, uid, resourceVersion: version } = outcome.object.metadata
        record({ key: { namespace, name }, uid, version, sent, subresource })
      } else if (outcome.type === 'deleted' && outcome.uid !== undefined) {
        record({ key, uid: outcome.uid, version: undefined, sent: ANYTHING })
      }
    })
    execution.lifetime.sent(request)
    return request
  }
}
