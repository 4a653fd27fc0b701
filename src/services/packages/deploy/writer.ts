import {
  createLimiter,
  DELETE_CONTENTS,
  exceededQuota,
  hasCode,
  isAloneOrConsents,
  isBuiltIn,
  jsonPointer,
  type KubeObject,
  type Proof,
  toError,
  valueAt,
  withValueAt,
} from '../../../index.js'
import { isWebhookDown, PackageError } from '../errors.js'
import type { UpdateStrategy } from './directives.js'
import { type Draft, draftFor } from './draft.js'
import { exclusivesOf } from './exclusives.js'
import { refText } from './objects.js'
import { type Attempt, rivalsOf, roomInQuota } from './obstacles.js'
import { isOwnedBy, OWNER_LABEL, type Tenure, tenureOf } from './ownership.js'
import type { Planned } from './plan.js'
import { type PruneCandidate, willGo } from './removal.js'
import type { Rollout } from './rollout-state.js'
import { createDataCheck, type DataCheck } from './stored-data.js'
import { successionOf } from './succession.js'
import { differs, type RerunIf } from './target.js'
import { askForUnknownFields, missingFields, unknownFieldError, unknownFieldsBy } from './unknown-fields.js'

export type Outcome =
  | { readonly type: 'written'; readonly before: KubeObject | undefined; readonly after: KubeObject }
  /** Its `obstacles` must be pruned first. */
  | { readonly type: 'obstructed' }
  /** A webhook is down, or a quota has yet to notice that they have been. */
  | { readonly type: 'stalled'; readonly why: string }

/** `unreplaceable` says why the object is updated in place, though its strategy would replace it. */
type Prepared = Draft & { readonly unreplaceable: string | undefined }

/** No object has this version, so an apply that names it can create the object but never change it. */
const IF_ABSENT = '1'
/** These may install or upgrade a CRD when they run. */
const INSTALLERS = ['App', 'PackageInstall', 'Deployment', 'StatefulSet', 'DaemonSet', 'Job']
const IMMUTABLE = /immutable|may not (be )?change|cannot change|updates to .* forbidden/i

const isAnother = (error: unknown): boolean =>
  hasCode(error, 409) || (hasCode(error, 422) && error.causes.some(({ field }) => field === 'metadata.uid'))

/** Writes single objects for one pass of a rollout, each only if it is the App's to write. */
export class ObjectWriter {
  private readonly tenures = new Map<Planned, Tenure>()
  private readonly yielded = new Set<Planned>()
  private readonly inTurn = createLimiter(1)
  private readonly checkData: DataCheck
  private readonly candidates: readonly PruneCandidate[]
  private readonly hasInstaller: boolean

  constructor(private readonly rollout: Omit<Rollout, 'inventory' | 'prune' | 'onChange'>) {
    this.checkData = createDataCheck(rollout)
    this.candidates = rollout.candidates.filter(willGo)
    this.hasInstaller = rollout.plan.items.some(({ ref }) => INSTALLERS.includes(ref.kind))
  }

  strategyOf({ directives }: Planned): UpdateStrategy {
    return directives.updateStrategy ?? this.rollout.options.updateStrategy
  }

  /** Whether a plain update of it goes through rebase rules. */
  isRebased(item: Planned): boolean {
    const { rebaseRules } = this.rollout.plan.config
    return (
      this.strategyOf(item) === 'apply' && rebaseRules.some(({ resourceMatchers }) => resourceMatchers(item.manifest))
    )
  }

  /** Throws unless the App may write the object that was found. Resolves to it, from the server if there was doubt. */
  async claim(item: Planned, found: KubeObject | undefined): Promise<KubeObject | undefined> {
    const { owner, options, target, uids } = this.rollout
    if (item.directives.mode !== 'apply') return found
    const skipsIt = this.strategyOf(item) === 'skip'
    // Only the server knows the managers of one that is about to be taken over.
    const isSettled = found && isOwnedBy(found, owner) && (skipsIt || OWNER_LABEL in (found.metadata.labels ?? {}))
    const current = found && !isSettled ? await target.read(item.ref) : found
    const succession = current && !isOwnedBy(current, owner) ? await this.successionOf(current) : undefined
    if (succession === 'yields') {
      this.yielded.add(item)
      return current
    }
    const claimant = {
      expectsIt: item.directives.mayExist,
      skipsIt,
      overrideOwnership: options.overrideOwnership || succession === 'takes',
    }
    const tenure = current ? tenureOf(current, { ...options, ...claimant, owner, uid: uids.get(item.id) }) : 'owned'
    this.tenures.set(item, tenure)
    return current
  }

  /** The cache tells when a mark comes or goes, and may not show one that has just been set. */
  private async successionOf(object: KubeObject): ReturnType<typeof successionOf> {
    const { owner, followDeployer, readDeployer } = this.rollout
    return (await successionOf(object, owner, followDeployer)) ?? successionOf(object, owner, readDeployer)
  }

  /** Whether the object has passed to a successor, so that the App leaves it alone. */
  hasYielded(item: Planned): boolean {
    return this.yielded.has(item)
  }

  /** Before anything is written. A kind whose schema an earlier object may yet change is checked in its turn. */
  async checkFieldsAhead(item: Planned, current: KubeObject | undefined): Promise<void> {
    const { manifest, definition, served, needs } = item
    if (!this.isUnchecked(item)) return
    if (definition) {
      const unknown = unknownFieldsBy(definition, manifest)
      if (unknown.length > 0) throw unknownFieldError(unknown)
      return void this.rollout.checked.add(item.id)
    }
    const mayChange = this.hasInstaller && !isBuiltIn(manifest) && needs.some((need) => / upserting /.test(need))
    if (served && !mayChange) await this.checkFields(item, current)
  }

  private isUnchecked({ id }: Planned): boolean {
    return !this.rollout.dropsUnknownFields && !this.rollout.checked.has(id)
  }

  private async checkFields(item: Planned, current: KubeObject | undefined): Promise<void> {
    if (!this.isUnchecked(item)) return
    const { target, checked } = this.rollout
    const unknown =
      missingFields(current, item.manifest).length === 0 ? [] : await askForUnknownFields(target, item.manifest)
    if (unknown?.length) throw unknownFieldError(unknown)
    if (unknown) checked.add(item.id)
  }

  async prepare(item: Planned, current: KubeObject | undefined): Promise<Prepared> {
    const { owner, scripts, plan, options } = this.rollout
    const tenure = this.tenures.get(item) ?? 'owned'
    const wanted = this.strategyOf(item)
    let proof: Proof = true
    if (wanted.endsWith('replace')) {
      const object = current ?? (item.manifest as unknown as KubeObject)
      proof = tenure === 'borrowed' ? 'it was there before the App' : isAloneOrConsents(object)
      const data = current && proof === true ? await this.checkData(current) : true
      if (data !== true) proof = `${data}; to allow that, give it the annotation ${DELETE_CONTENTS}: "true"`
    }
    const context = { owner, scripts, config: plan.config, deletesChildren: options.deleteChildren }
    const draft = await draftFor(item, current, { strategy: proof === true ? wanted : 'apply', tenure }, context)
    return { ...draft, unreplaceable: proof === true ? undefined : proof }
  }

  /** `cached` may trail the server, so the write lands only on that very object, or on none if there was none. */
  async write(item: Planned, cached: KubeObject | undefined, rerunIf: RerunIf | undefined): Promise<Outcome> {
    await this.checkFields(item, cached)
    return this.writeLatest(item, cached, rerunIf).catch((error: unknown) => {
      if (!isWebhookDown(error)) throw error
      return { type: 'stalled', why: toError(error).message }
    })
  }

  private async writeLatest(
    item: Planned,
    cached: KubeObject | undefined,
    rerunIf: RerunIf | undefined,
  ): Promise<Outcome> {
    const { target } = this.rollout
    try {
      return await this.writeOver(item, cached, rerunIf, true)
    } catch (error) {
      if (!isAnother(error)) throw error
    }
    const current = await this.claim(item, await target.read(item.ref))
    const isLeft =
      current && (current.metadata.deletionTimestamp || this.strategyOf(item) === 'skip' || this.hasYielded(item))
    return isLeft ? { type: 'written', before: current, after: current } : this.writeOver(item, current, rerunIf, false)
  }

  private async writeOver(
    item: Planned,
    current: KubeObject | undefined,
    rerunIf: RerunIf | undefined,
    isCached: boolean,
  ): Promise<Outcome> {
    const { target, state, uids, onWarning } = this.rollout
    const { unreplaceable, ...draft } = await this.prepare(item, current)
    // A replacement gets a UID of its own, so there the version stands in for it.
    const pins =
      current && !draft.options.recreate
        ? { uid: current.metadata.uid }
        : isCached && { resourceVersion: current?.metadata.resourceVersion ?? IF_ABSENT }
    const body = withValueAt(draft.body, ['metadata'], { ...draft.body.metadata, ...pins })
    const attempt = (): Attempt => ({
      target,
      body,
      current,
      candidates: this.candidates,
      promised: new Set([...state.obstacles.values()].flat()),
      apply: (trial, dryRun) => this.tryOut(item, { ...draft, body: trial }, dryRun),
    })
    // One at a time, so that no two objects count on the same room.
    const isObstructed = (search: (attempt: Attempt) => Promise<PruneCandidate[]>): Promise<boolean> =>
      this.inTurn(async () => {
        const refs = (await search(attempt())).map(({ ref }) => ref)
        if (refs.length > 0) state.obstacles.set(item.id, refs)
        return refs.length > 0
      })
    const hasMadeRoom = state.obstacles.has(item.id)
    const mayHaveRivals = !hasMadeRoom && this.candidates.length > 0 && exclusivesOf(body).length > 0
    if (mayHaveRivals && (await isObstructed(rivalsOf))) return { type: 'obstructed' }

    let after: KubeObject
    try {
      after = await this.send(item, { ...draft, body }, current, rerunIf)
    } catch (error) {
      if (current && unreplaceable && hasCode(error, 422) && !isAnother(error))
        throw new PackageError(`${error.message}; it is not replaced, because ${unreplaceable}`, { cause: error })
      if (hasMadeRoom && exceededQuota(error)) return { type: 'stalled', why: toError(error).message }
      if (await isObstructed((each) => roomInQuota(each, error))) return { type: 'obstructed' }
      throw error
    }
    if (this.tenures.get(item) === 'owned') uids.set(item.id, after.metadata.uid)
    if (unreplaceable && this.strategyOf(item) === 'always-replace' && current && differs(current, after))
      onWarning(`${refText(item.ref)} was updated and not replaced, because ${unreplaceable}`)
    return { type: 'written', before: current, after }
  }

  private apply(
    item: Planned,
    { body, options }: Draft,
    more: { rerunIf?: RerunIf; dryRun?: boolean },
  ): Promise<KubeObject> {
    const { target, dropsUnknownFields, onWarning } = this.rollout
    const onUnknownField = (path: string): void => {
      if (!dropsUnknownFields) throw unknownFieldError([path])
      onWarning(`${refText(item.ref)}: unknown field "${path}" was dropped`)
    }
    return target.apply(body, { ...options, ...more, onUnknownField })
  }

  /** Resolves to `undefined` where a dry run shows that the object would be replaced. */
  tryOut(item: Planned, draft: Draft, dryRun = true): Promise<KubeObject | undefined> {
    return this.apply(item, draft, { dryRun }).catch((error: unknown) => {
      if (!dryRun || !draft.options.recreate || !hasCode(error, 422) || !IMMUTABLE.test(error.message)) throw error
      return undefined
    })
  }

  /** What a rule removes goes only as part of an update, or its owner would be fought without end. */
  private async send(item: Planned, draft: Draft, current?: KubeObject, rerunIf?: RerunIf): Promise<KubeObject> {
    const { target, state } = this.rollout
    const apply = (): Promise<KubeObject> => this.apply(item, draft, { rerunIf })
    const leftIn = (object: KubeObject): object[] =>
      draft.removed
        .filter((steps) => valueAt(object, steps) !== undefined)
        .map((steps) => ({ op: 'remove', path: jsonPointer(...steps) }))
    const removeFrom = (object: KubeObject): Promise<KubeObject> =>
      target.patch(item.ref, [{ op: 'test', path: '/metadata/uid', value: object.metadata.uid }, ...leftIn(object)])
    if (!current || state.applied.has(item.id) || leftIn(current).length === 0) return apply()
    try {
      const result = await apply()
      return differs(current, result) && leftIn(result).length > 0 ? await removeFrom(result) : result
    } catch (error) {
      if (!hasCode(error, 422)) throw error
      await removeFrom(current).catch(() => Promise.reject(error))
      return apply()
    }
  }
}
