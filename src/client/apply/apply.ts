import { sleep, systemClock } from '../../core/clock.js'
import { retryOnConflict } from '../../core/conflicts.js'
import { ApiError, ConfigError, KeptError, hasCode } from '../../core/errors.js'
import { type FieldSet, type ManagedEntry, applyEntry, managedEntries } from '../../core/managed-fields.js'
import { type KubeObject, isBuiltIn } from '../../core/object.js'
import { controllerOf, ownershipError, referencesOf, referencesWith } from '../../core/owner.js'
import { type Steps, jsonPointer, withValueAt } from '../../core/pointer.js'
import { exceededQuota } from '../../core/quota.js'
import type { ApplyOptions } from '../types.js'
import { type Body, createOnlySteps, normalDraft, withoutCreateOnly } from './draft.js'
import { type Duplicate, withDuplicates, withoutDuplicates } from './duplicates.js'
import { type Handover, handOver, interimManager } from './handover.js'
import { mergeLocally } from './local-merge.js'
import { withoutNulls } from './nulls.js'
import { assertOwnerStays, refusalOrDeparture, wasWrittenBy, withoutDepartedOwners } from './owners.js'
import { recover } from './recover.js'
import { decideRecreation, hasSameDigest, isChangedBy, makesRoom, trialOf, withDigest } from './recreate.js'
import { conflictsOnlyWith, isStale, lacksField } from './remedies.js'
import { type ApplyRequests, type Operation, replacing } from './requests.js'
import { type Present, type Stored, fromServer } from './stored.js'
import { isUnchanged, outcomeDigest } from './unchanged.js'

/** The `outcomeDigest` of each draft that is known to leave an object as it is. */
export type KnownDrafts = Set<string>

export interface ApplySettings extends ApplyOptions {
  readonly fieldManager: string
  /** What a cache knows of the object. */
  readonly stored?: Stored | undefined
  /** Set when the object has just been deleted, perhaps because its owner was. */
  readonly justDeleted?: boolean | undefined
  readonly knownDrafts?: KnownDrafts | undefined
  /** Receives this draft, if comparing it with the result would not show that it changes nothing. */
  readonly learntDrafts?: KnownDrafts | undefined
}

/** No object has this version, so an apply that names it can create the object but never change it. */
const IF_ABSENT = '1'
const MAX_STEPS = 30
/** A quota counts a deleted object until its controller has caught up. */
const QUOTA_PAUSE_MS = 250
const AGAIN = Symbol('again')

/**
 * One apply, from the draft to the stored object. Usually that is one request, or none. Each step either finishes, or
 * learns or mends something and starts over; what to send is decided by the pure functions beside this file.
 */
export class Apply {
  private readonly draft: Body
  /** The draft, less what the server has refused. */
  private body: Body
  /** Such a draft is never skipped, since the schema may gain the field while the object stays as it is. */
  private droppedField = false
  private stored: Stored
  /** The version that the caller insists on. Our own preparatory writes move it on. */
  private version: string | undefined
  private duplicates: readonly Duplicate[] = []
  /** Cleared for a server that will not create an object under a precondition. */
  private ifAbsent: string | undefined = IF_ABSENT
  private lastError: unknown
  private hasDeleted = false
  /** In a dry run: the object with the owners of fields that a real apply would have given it by now. */
  private imagined: KubeObject | undefined
  private readonly createOnly: readonly Steps[]

  constructor(
    private readonly given: Body,
    private readonly settings: ApplySettings,
    private readonly requests: ApplyRequests,
  ) {
    const draft = normalDraft(withoutNulls(given))
    this.createOnly = createOnlySteps(draft, settings.createOnly)
    this.body = this.draft = settings.recreate && !settings.subresource ? withDigest(draft, this.createOnly) : draft
    this.stored = settings.stored ?? { type: 'unknown' }
    this.version = given.metadata?.resourceVersion || undefined
    if (settings.adopt === false && !controllerOf(given)) throw new ConfigError('adopt: false needs an owner')
  }

  async run(): Promise<KubeObject> {
    for (let steps = 0; steps < MAX_STEPS; steps++) {
      const result = await this.step().catch((error: unknown) => this.afterRefusal(error))
      if (result === AGAIN) continue
      await this.assertNothingDropped(result)
      return this.learnDraft(result)
    }
    throw this.lastError ?? new ApiError({ code: 409, reason: 'Conflict', message: 'the object keeps changing' })
  }

  private learnDraft(result: KubeObject): KubeObject {
    const { learntDrafts, fieldManager, subresource, stored } = this.settings
    const wasSkipped = stored?.type === 'present' && stored.object === result
    if (!learntDrafts || wasSkipped || this.droppedField || result.metadata.deletionTimestamp) return result
    if (!isUnchanged(this.draft, result, applyEntry(managedEntries(result), fieldManager, subresource)))
      learntDrafts.add(this.digestWith(result))
    return result
  }

  private digestWith(object: KubeObject): string {
    const { fieldManager, subresource } = this.settings
    return outcomeDigest(this.draft, object, { fieldManager, subresource, createOnly: this.createOnly })
  }

  /** Whether what is sent depends on what is stored, and so must not land on any other state. */
  private get isConditional(): boolean {
    const { subresource, recreate } = this.settings
    return !subresource && (referencesOf(this.body).length > 0 || this.createOnly.length > 0 || Boolean(recreate))
  }

  private async step(): Promise<KubeObject | typeof AGAIN> {
    const { stored, settings } = this
    if (stored.type === 'present') return this.update(stored)
    if (stored.type === 'unknown' && (this.isConditional || settings.takeOver?.length)) return this.read()
    if (stored.type === 'absent') await assertOwnerStays(this.body, settings, this.requests)
    return this.send(this.body, this.isConditional ? this.ifAbsent : undefined)
  }

  private async update(stored: Present): Promise<KubeObject | typeof AGAIN> {
    const { object, entries, source } = stored
    const { fieldManager, subresource, takeOver, dryRun, recreate } = this.settings
    const refusal = subresource ? undefined : this.ownershipError(stored)
    const managedFields = entries && this.handOver(entries)
    // A cache may trail the server, and keeps only some of the managed fields.
    const needsEntries = !entries && (takeOver?.length || this.createOnly.length)
    if (source !== 'server' && (refusal || managedFields || needsEntries)) return this.read()
    if (refusal) throw await refusalOrDeparture(refusal, this.body, object, this.settings, this.requests)
    if (managedFields) return this.reassign(object, managedFields)

    const own = applyEntry(entries ?? [], fieldManager, subresource)
    let body = withoutCreateOnly(this.body, this.createOnly, object, own?.fieldsV1)
    const { uid = object.metadata.uid } = body.metadata ?? {}
    const isMeant =
      uid === object.metadata.uid &&
      (this.version ?? object.metadata.resourceVersion) === object.metadata.resourceVersion
    if (
      source !== 'poll' &&
      !dryRun &&
      isMeant &&
      (isUnchanged(body, object, own) ||
        (source === 'watch' && this.settings.knownDrafts?.has(this.digestWith(object))))
    )
      return object

    if (!subresource) body = await withoutDepartedOwners(body, object, this.settings, this.requests)
    const [wanted, present] = [controllerOf(body), controllerOf(object)]
    if (wanted && present && wanted.uid !== present.uid && !subresource && !dryRun) {
      return this.patch(object, [
        { op: 'add', path: '/metadata/ownerReferences', value: referencesWith(object, wanted) },
      ])
    }
    if (recreate === 'if-changed' && !dryRun && !subresource && !hasSameDigest(body, object)) {
      if (source !== 'server') return this.read()
      if (isChangedBy(await this.dryRun(body, object), object, own?.fieldsV1)) return this.recreate(object)
    }
    if (object === this.imagined) return this.imagine(body, object)
    return this.send(body, this.isConditional ? object.metadata.resourceVersion : undefined)
  }

  private ownershipError(stored: Present): Error | undefined {
    const wanted = controllerOf(this.body)
    if (!wanted || controllerOf(stored.object)?.uid === wanted.uid) return undefined
    const { fieldManager, adopt = wasWrittenBy(this.body, stored, fieldManager) } = this.settings
    return ownershipError(stored.object, wanted, adopt)
  }

  private async send(draft: Body, precondition: string | undefined): Promise<KubeObject | typeof AGAIN> {
    const { dryRun = false, takeOver = [] } = this.settings
    const body = withValueAt(draft, ['metadata', 'resourceVersion'], this.version ?? precondition)
    if (this.duplicates.length) return this.sendWithDuplicates(body)
    const result = await this.requests.apply(body, dryRun)
    if (dryRun || !result.metadata?.managedFields || !this.handOver(managedEntries(result))) return result
    const settled = await this.settle(result)
    const tookOver = managedEntries(result).some(({ manager }) =>
      [...takeOver, interimManager(this.settings.fieldManager)].includes(manager),
    )
    // What was taken over after the write has yet to be dropped.
    return tookOver ? this.learn(settled) : settled
  }

  private async sendWithDuplicates(body: Body): Promise<KubeObject | typeof AGAIN> {
    const { stored, duplicates } = this
    const { fieldManager, subresource, dryRun = false } = this.settings
    if (stored.type === 'unknown' || (stored.type === 'present' && stored.source !== 'server')) return this.read()
    const version =
      body.metadata?.resourceVersion ??
      (stored.type === 'present' ? stored.object.metadata.resourceVersion : this.ifAbsent)
    const merged = await this.requests.apply(
      withValueAt(withoutDuplicates(body, duplicates), ['metadata', 'resourceVersion'], version),
      true,
    )
    const writer = subresource ? fieldManager : interimManager(fieldManager)
    let result: KubeObject
    if (stored.type === 'absent') {
      result = await this.requests.create(withValueAt(body, ['metadata', 'resourceVersion'], undefined), writer, dryRun)
    } else {
      const operations = replacing(stored.object, withDuplicates(merged, body, duplicates))
      result = await this.requests.patch(stored.object.metadata.resourceVersion, operations, writer, dryRun)
    }
    return dryRun ? result : this.settle(result, applyEntry(managedEntries(merged), fieldManager)?.fieldsV1)
  }

  /** Puts the owners of fields right after a write, which the object's controllers may be answering already. */
  private async settle(written: KubeObject, exactly?: FieldSet): Promise<KubeObject> {
    let isFirst = true
    const correct = async (): Promise<KubeObject> => {
      const object = isFirst ? written : await this.requests.read()
      isFirst = false
      if (object?.metadata.uid !== written.metadata.uid) return written
      const value = this.handOver(managedEntries(object), exactly)
      if (!value) return object
      const operations = [{ op: 'add', path: '/metadata/managedFields', value }] as const
      return this.requests.patch(object.metadata.resourceVersion, operations, this.settings.fieldManager, false)
    }
    return retryOnConflict(correct, MAX_STEPS).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw error
      return written
    })
  }

  private async afterRefusal(error: unknown): Promise<KubeObject | typeof AGAIN> {
    if (!(error instanceof ApiError)) throw error
    this.lastError = error
    const { given, duplicates, imagined, requests, settings } = this
    if (isStale(error) && !this.version && (this.isConditional || duplicates.length || imagined)) {
      const wasAbsent = this.stored.type === 'absent'
      const found = await requests.read()
      const { uid } = this.body.metadata ?? {}
      if (uid && uid !== found?.metadata.uid) throw error
      if (wasAbsent && !found) this.ifAbsent = undefined
      this.stored = found ? fromServer(found) : { type: 'absent' }
      return AGAIN
    }
    if (this.hasDeleted && exceededQuota(error)) {
      await sleep(systemClock, QUOTA_PAUSE_MS, settings.signal)
      return AGAIN
    }

    const reads = { ...requests, read: async () => imagined ?? requests.read() }
    const remedy = await recover(error, { ...this.handover, given, duplicates, options: settings }, reads)
    switch (remedy.type) {
      case 'redraft':
        for (const path of remedy.dropped) settings.onUnknownField?.(path)
        this.droppedField ||= remedy.dropped.length > 0
        this.body = remedy.body
        this.duplicates = [...duplicates, ...remedy.duplicates]
        return AGAIN
      case 'reassign':
        return this.unlessStale(this.reassign(remedy.object, remedy.managedFields))
      case 'remove': {
        const operations = remedy.fields.map((steps): Operation => ({ op: 'remove', path: jsonPointer(...steps) }))
        return this.unlessStale(this.patch(remedy.object, operations))
      }
      case 'recreate':
        return this.recreate(remedy.object, error)
    }
  }

  /** Below some schemas, such as that of an object without properties, an apply drops unknown fields without a word. */
  private async assertNothingDropped(result: KubeObject): Promise<void> {
    const { subresource, onUnknownField, stored } = this.settings
    if (isBuiltIn(this.body) || onUnknownField || (stored?.type === 'present' && stored.object === result)) return
    const { metadata: _, status, ...rest } = this.body as Body & { status?: unknown }
    const fields = subresource === 'status' ? { status } : rest
    if (lacksField(result, fields)) await this.requests.validate(fields)
  }

  private unlessStale(write: Promise<typeof AGAIN>): Promise<typeof AGAIN> {
    return write.catch((error: unknown) => {
      if (!isStale(error) || this.version) throw error
      return this.read()
    })
  }

  /** On this very version, or somebody else's change in between would be taken for ours. */
  private async dryRun(body: Body, { metadata }: KubeObject): Promise<KubeObject> {
    const version = this.version ?? metadata.resourceVersion
    const draft = withValueAt(withoutDuplicates(body, this.duplicates), ['metadata', 'resourceVersion'], version)
    return withDuplicates(await this.requests.apply(draft, true), body, this.duplicates)
  }

  /** `object` is from the server. While finalizers hold it, that is the result. */
  private async recreate(object: KubeObject, cause?: ApiError): Promise<KubeObject | typeof AGAIN> {
    const { fieldManager, adopt } = this.settings
    if (object.metadata.deletionTimestamp) return object
    const stored = fromServer(object)
    const refusal = this.ownershipError(stored)
    if (refusal) throw refusal
    const isOurs = adopt || controllerOf(this.body) !== undefined || wasWrittenBy(this.body, stored, fieldManager)
    const verdict = decideRecreation(this.body, object, isOurs)
    if (verdict.type === 'keep') throw new KeptError(object, verdict.reason + (cause ? ` (${cause.message})` : ''))
    const created = await this.tryCreating(object)
    if (created) return this.learn(created)
    try {
      const remaining = await this.requests.delete(verdict.preconditions)
      this.stored = { type: 'absent' }
      this.version = undefined
      this.hasDeleted = true
      return remaining ?? AGAIN
    } catch (error) {
      if (!isStale(error) || this.version) throw error
      return this.read()
    }
  }

  /**
   * Throws unless the new object could be created once the old has gone. The server looks at the name last, just after
   * quotas. So even a real create, which alone tries an address, stores nothing unless the old object has just gone.
   */
  private async tryCreating(old: KubeObject): Promise<KubeObject | undefined> {
    const { body, needsAddress } = trialOf(withValueAt(this.body, ['metadata', 'resourceVersion'], undefined), old)
    try {
      const created = await this.requests.create(body, interimManager(this.settings.fieldManager), !needsAddress)
      return needsAddress ? created : undefined
    } catch (error) {
      const excesses = exceededQuota(error)
      if (excesses ? makesRoom(this.body, old, excesses) : hasCode(error, 409)) return undefined
      throw error
    }
  }

  private get handover(): Handover {
    const { fieldManager, takeOver = [] } = this.settings
    return { body: this.body, fieldManager, takeOver, createOnly: this.createOnly }
  }

  private handOver(entries: readonly ManagedEntry[], exactly?: FieldSet): ManagedEntry[] | undefined {
    return this.settings.subresource ? undefined : handOver(entries, { ...this.handover, exactly })
  }

  private async reassign(object: KubeObject, value: readonly object[]): Promise<typeof AGAIN> {
    if (!this.settings.dryRun) return this.patch(object, [{ op: 'add', path: '/metadata/managedFields', value }])
    this.imagined = withValueAt(object, ['metadata', 'managedFields'], value)
    this.stored = fromServer(this.imagined)
    return AGAIN
  }

  /** The dry run of the apply itself still finds what is wrong with the draft alone, such as an unknown field. */
  private async imagine(body: Body, object: KubeObject): Promise<KubeObject> {
    const { fieldManager, takeOver = [] } = this.settings
    await this.dryRun(body, object).catch((error: unknown) => {
      if (!hasCode(error, 422) && !conflictsOnlyWith(takeOver, error)) throw error
    })
    const operations = replacing(object, mergeLocally(body, object, fieldManager))
    return this.requests.patch(this.version ?? object.metadata.resourceVersion, operations, fieldManager, true)
  }

  private async patch(object: KubeObject, operations: readonly Operation[]): Promise<typeof AGAIN> {
    const { fieldManager, subresource } = this.settings
    const writer = subresource ? fieldManager : interimManager(fieldManager)
    return this.learn(
      await this.requests.patch(this.version ?? object.metadata.resourceVersion, operations, writer, false),
    )
  }

  private learn(written: KubeObject): typeof AGAIN {
    this.stored = fromServer(written)
    this.version &&= written.metadata.resourceVersion
    return AGAIN
  }

  private async read(): Promise<typeof AGAIN> {
    const object = await this.requests.read()
    this.stored = object ? fromServer(object) : { type: 'absent' }
    return AGAIN
  }
}
