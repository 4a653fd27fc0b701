import { hash } from 'node:crypto'
import { stringifyExactly } from '../../core/exact-numbers.js'
import { sleep, systemClock } from '../../core/clock.js'
import { ApiError, ConfigError, KeptError, hasCode } from '../../core/errors.js'
import { type FieldSet, applyEntry, managedEntries, withoutVersions } from '../../core/managed-fields.js'
import { type KubeObject, isBuiltIn } from '../../core/object.js'
import { controllerOf, ownershipError, referencesOf, referencesWith, withoutBlocking } from '../../core/owner.js'
import { type Steps, jsonPointer, withValueAt } from '../../core/pointer.js'
import { exceededQuota } from '../../core/quota.js'
import type { ApplyOptions } from '../types.js'
import { type Body, createOnlySteps, normalDraft, withoutCreateOnly } from './draft.js'
import { withDroppedParents } from './dropped-parents.js'
import { type Duplicate, duplicatesIn, withDuplicates, withoutDuplicates } from './duplicates.js'
import { type Handover, handOver, interimManager } from './handover.js'
import { breaksEquality, isImmutableChange } from './immutable.js'
import { withNullsAgain, withoutNullKeys, withoutNulls } from './nulls.js'
import { assertOwnerStays, refusalOrDeparture, wasWrittenBy, withoutDepartedOwners } from './owners.js'
import { decideRecreation, hasSameDigest, isChangedBy, makesRoom, trialOf, withDigest } from './recreate.js'
import {
  fieldsToEmpty,
  isStale,
  lacksField,
  retiredVersion,
  staleDefaults,
  withoutRefusedNulls,
  withoutUnknownFields,
} from './remedies.js'
import type { ApplyRequests, Operation } from './requests.js'
import { type Present, type Stored, fromServer } from './stored.js'
import { isUnchanged } from './unchanged.js'

/** The digests of drafts that are known to give one version of an object. */
export type KnownDrafts = Set<string>

export interface ApplySettings extends ApplyOptions {
  readonly fieldManager: string
  /** What a cache knows of the object. */
  readonly stored?: Stored | undefined
  /** Set when the object has just been deleted, perhaps because its owner was. */
  readonly justDeleted?: boolean | undefined
  /** For the version in `stored`. */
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
      const result = await this.step().catch((error: unknown) => this.recover(error))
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
      learntDrafts.add(this.digest())
    return result
  }

  /** Whether this very draft has been seen to give the cached version, whatever the server made of its values. */
  private isKnownDraft(): boolean {
    return this.settings.knownDrafts?.has(this.digest()) ?? false
  }

  private digest(): string {
    const { fieldManager, subresource, takeOver, createOnly } = this.settings
    const draft = withValueAt(this.draft, ['metadata', 'resourceVersion'], undefined)
    return hash('sha256', stringifyExactly([draft, fieldManager, subresource, takeOver, createOnly]), 'base64')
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
    const managedFields = entries && !dryRun && this.handOver(entries)
    // A cache may trail the server, and keeps only some of the managed fields.
    const needsEntries = !entries && (takeOver?.length || this.createOnly.length)
    if (source !== 'server' && (refusal || managedFields || needsEntries)) return this.read()
    if (refusal) throw await refusalOrDeparture(refusal, this.body, object, this.settings, this.requests)
    if (managedFields) return this.patch(object, [{ op: 'add', path: '/metadata/managedFields', value: managedFields }])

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
      (isUnchanged(body, object, own) || (source === 'watch' && this.isKnownDraft()))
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
      const wanted = withValueAt(withDuplicates(merged, body, duplicates), ['metadata', 'managedFields'], undefined)
      const fields = Object.keys({ ...stored.object, ...wanted })
      const operations = fields.map((field): Operation => {
        const value: unknown = Reflect.get(wanted, field)
        return value === undefined
          ? { op: 'remove', path: jsonPointer(field) }
          : { op: 'add', path: jsonPointer(field), value }
      })
      result = await this.requests.patch(stored.object.metadata.resourceVersion, operations, writer, dryRun)
    }
    return dryRun ? result : this.settle(result, applyEntry(managedEntries(merged), fieldManager)?.fieldsV1)
  }

  /** Puts the owners of fields right after a write, which the object's controllers may be answering already. */
  private async settle(written: KubeObject, exactly?: FieldSet): Promise<KubeObject> {
    let object: KubeObject | undefined = written
    for (let conflicts = 0; object?.metadata.uid === written.metadata.uid; conflicts++) {
      const value = this.handOver(managedEntries(object), { exactly })
      if (!value) return object
      try {
        const operations = [{ op: 'add', path: '/metadata/managedFields', value }] as const
        return await this.requests.patch(object.metadata.resourceVersion, operations, this.settings.fieldManager, false)
      } catch (error) {
        if (!hasCode(error, 404, 409) || conflicts >= MAX_STEPS) throw error
        object = await this.requests.read()
      }
    }
    return written
  }

  private async recover(error: unknown): Promise<KubeObject | typeof AGAIN> {
    if (!(error instanceof ApiError)) throw error
    this.lastError = error
    const { owner, onUnknownField, fieldManager, subresource, dryRun, recreate } = this.settings
    if (isStale(error) && !this.version && (this.isConditional || this.duplicates.length)) {
      const wasAbsent = this.stored.type === 'absent'
      const found = await this.requests.read()
      const { uid } = this.body.metadata ?? {}
      if (uid && uid !== found?.metadata.uid) throw error
      if (wasAbsent && !found) this.ifAbsent = undefined
      this.stored = found ? fromServer(found) : { type: 'absent' }
      return AGAIN
    }

    if (this.hasDeleted && exceededQuota(error)) {
      await sleep(systemClock, QUOTA_PAUSE_MS, this.settings.signal)
      return AGAIN
    }

    const known = onUnknownField ? withoutUnknownFields(this.body, error) : { body: this.body, dropped: [] }
    for (const path of known.dropped) onUnknownField?.(path)
    this.droppedField ||= known.dropped.length > 0
    const body =
      withoutBlocking(known.body, owner, error) ??
      withoutNullKeys(withoutRefusedNulls(known.body, error, subresource), error)
    const seen = new Set(this.duplicates.map((duplicate) => JSON.stringify(duplicate)))
    const duplicates = duplicatesIn(error.message).filter((found) => !seen.has(JSON.stringify(found)))
    if (body !== this.body || duplicates.length) {
      this.body = body
      this.duplicates = [...this.duplicates, ...duplicates]
      return AGAIN
    }

    const retired = retiredVersion(error)
    if ((error.code !== 422 && !retired) || dryRun) throw error
    const object = await this.requests.read().catch(() => undefined)
    if (!object) throw error
    if (retired) {
      const value = withoutVersions(object, (apiVersion) => apiVersion === retired)
      if (!value) throw error
      return this.mend(object, [{ op: 'add', path: '/metadata/managedFields', value }])
    }
    const emptied = fieldsToEmpty(object, error, fieldManager, subresource)
    if (emptied.length)
      return this.mend(
        object,
        emptied.map((steps) => ({ op: 'remove', path: jsonPointer(...steps) })),
      )
    if (recreate && !subresource && (await this.isImmutable(error))) return this.recreate(object, error)
    if (isImmutableChange(error)) throw error
    const claim = staleDefaults(this.body, object, error, fieldManager)
    const value =
      (claim && this.handOver(managedEntries(object), { claim })) ??
      (subresource ? undefined : withDroppedParents(this.body, object, error, fieldManager))
    if (!value) return this.clearWithNulls(error)
    return this.mend(object, [{ op: 'add', path: '/metadata/managedFields', value }])
  }

  /** A `null` still clears another's field where the object is invalid with that field, as with one of two alternatives. */
  private clearWithNulls(error: ApiError): typeof AGAIN {
    const body = withNullsAgain(this.body, this.given)
    if (body === this.body) throw error
    this.body = body
    return AGAIN
  }

  private async isImmutable(error: ApiError): Promise<boolean> {
    if (isImmutableChange(error)) return true
    return !isBuiltIn(this.body) && breaksEquality(await this.requests.schemas(), this.body, error)
  }

  /** Below some schemas, such as that of an object without properties, an apply drops unknown fields without a word. */
  private async assertNothingDropped(result: KubeObject): Promise<void> {
    const { subresource, onUnknownField, stored } = this.settings
    if (isBuiltIn(this.body) || onUnknownField || (stored?.type === 'present' && stored.object === result)) return
    const { metadata: _, status, ...rest } = this.body as Body & { status?: unknown }
    const fields = subresource === 'status' ? { status } : rest
    if (lacksField(result, fields)) await this.requests.validate(fields)
  }

  private mend(object: KubeObject, operations: readonly Operation[]): Promise<typeof AGAIN> {
    return this.patch(object, operations).catch((error: unknown) => {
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

  private handOver(
    entries: NonNullable<Present['entries']>,
    more?: Pick<Handover, 'claim' | 'exactly'>,
  ): object[] | undefined {
    const { fieldManager, takeOver = [], subresource } = this.settings
    if (subresource) return undefined
    return handOver(entries, { body: this.body, fieldManager, takeOver, createOnly: this.createOnly, ...more })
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
