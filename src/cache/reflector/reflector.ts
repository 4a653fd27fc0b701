import type { ClientListOptions, ParseOptions, WatchEvent, WatchOptions } from '../../client/index.js'
import { sleep } from '../../core/clock.js'
import { hasCode, toError } from '../../core/errors.js'
import { type KubeObject, type ObjectMeta, keyText } from '../../core/object.js'
import { shortName } from '../../core/short-name.js'
import { type OpenWatch, type WatchEnvironment, type WatchRequest, isWatchable } from '../environment.js'
import { isDefinitive } from './retry.js'
import { type Circumstances, type Phase, type ReflectorEvent, type ReflectorState } from './states.js'
import { initialState, transition } from './states.js'
import { noteStreamingRefused, streamsLists } from './streaming-support.js'
import { longestWatchMs } from './trust.js'

/** A consistent list on its way in. Nothing shows until it is committed. */
export interface Snapshot {
  add(object: KubeObject): void
  /** The version is empty when the server gave none. */
  commit(version: string): void
}

export type MissingVerb = 'list' | 'watch'

/** What a reflector keeps equal to the server. */
export interface ReflectorTarget {
  /** Called before the request is sent, so the snapshot reflects everything known until then. */
  beginSnapshot(): Snapshot
  /** An event for an object, or a bookmark, which has none. */
  advance(version: string, object?: KubeObject, deleted?: boolean): void
  /** Reports the latest failure, or with `undefined` that the watch runs again. */
  setError(error: Error | undefined): void
  /** Reports that it polls for lack of a verb, or with `undefined` that it watches. */
  setPolling(missingVerb: MissingVerb | undefined): void
  /** Makes reads wait for the next list. */
  outdate(): void
  differsFrom(listed: readonly KubeObject[] | Error): boolean
  /** Whether the events after its position would bring it to this list, taken at this version. */
  leadsTo(listed: readonly ObjectMeta[], version: string): boolean
}

type Event = WatchEvent<KubeObject>

const INTERRUPTED = Symbol('interrupted')
const SNAPSHOT_SILENCE_MS = 10_000
const AT_ONCE_MS = 1000

/** Keeps a target equal to the server. It sends the request of each phase; `transition` decides what follows. */
export class Reflector implements OpenWatch {
  private state: ReflectorState
  private step = new AbortController()
  /** The last event's version, until the state is told. Telling it of each one would slow a busy watch. */
  private latest: string | undefined

  constructor(
    readonly request: WatchRequest,
    private readonly target: ReflectorTarget,
    private readonly environment: WatchEnvironment,
  ) {
    this.state = initialState(this.circumstances())
    environment.watches.add(this)
    void this.run()
  }

  reconnect(): void {
    this.dispatch({ type: 'reconnect' })
  }

  relist(): void {
    this.target.outdate()
    this.reload()
  }

  reload(): void {
    this.dispatch({ type: 'relist' })
  }

  async isBehind(signal: AbortSignal): Promise<boolean> {
    const { kind, namespace, labels, fields, name } = this.request
    const { client } = this.environment
    const options = { metadataOnly: true, signal }
    const listed = await client
      .list(kind, { namespace, labels, fields, ...options })
      .catch(async (error: unknown) => {
        if (name === undefined || !hasCode(error, 400, 403, 405)) throw error
        return [(await client.get(kind, { namespace, name }, options)) ?? []].flat()
      })
      .catch(toError)
    if (!this.environment.watches.has(this)) return false
    if (listed instanceof Error && !isDefinitive(listed)) return true
    if (!this.target.differsFrom(listed instanceof Error ? listed : listed.map((object) => this.named(object))))
      return false
    // No event is on its way to a watch that waits to poll or retry, or that has lost its rights.
    if (this.state.phase.type === 'waiting' || listed instanceof Error) this.reconnect()
    return true
  }

  stop(): void {
    this.environment.watches.delete(this)
    this.step.abort(INTERRUPTED)
  }

  private async run(): Promise<void> {
    while (this.environment.watches.has(this)) {
      const { signal } = (this.step = new AbortController())
      const event = await this.perform(this.state.phase, signal).catch((error: unknown): ReflectorEvent => ({
        type: 'failed',
        error: toError(error),
      }))
      if (signal.reason !== INTERRUPTED) this.dispatch(event)
    }
  }

  private dispatch(event: ReflectorEvent): void {
    const circumstances = this.circumstances()
    if (this.latest !== undefined)
      this.state = transition(this.state, { type: 'advanced', version: this.latest }, circumstances)
    this.latest = undefined
    const before = this.state.phase.type
    const { phase, history, interrupt, unstreamable, report } = transition(this.state, event, circumstances)
    this.state = { phase, history }
    if (phase.type !== before) this.logPhase(before, report)
    if (interrupt) this.step.abort(INTERRUPTED)
    if (unstreamable) noteStreamingRefused(this.environment, this.request.kind)
    // The server ends the watches of a CRD that is deleted, which may come back with another scope.
    if (before === 'watching' && event.type === 'ended' && event.when !== 'due')
      this.environment.client.doubt(this.request.kind)
    if (phase.type === 'waiting' && phase.polling) this.target.setPolling(before === 'getting' ? 'list' : 'watch')
    if (event.type === 'opened') this.target.setPolling(undefined)
    if (report) this.target.setError(report)
  }

  private logPhase(from: Phase['type'], error: Error | undefined): void {
    const { logger, account } = this.environment
    if (logger.isLevelEnabled?.('debug') === false) return
    const { kind, namespace, labels, fields } = this.request
    const watch = { kind: kind.kind, namespace, labels, fields, account: account && keyText(account) }
    logger.debug({ ...watch, from, to: this.state.phase.type, error: error?.message }, 'a watch changed its state')
  }

  private circumstances(): Circumstances {
    const { environment, request } = this
    return {
      now: environment.clock.monotonic(),
      random: Math.random(),
      pollIntervalMs: environment.pollIntervalMs,
      byName: request.name !== undefined,
      streams: streamsLists(environment, request.kind),
    }
  }

  private async perform(phase: Phase, signal: AbortSignal): Promise<ReflectorEvent> {
    switch (phase.type) {
      case 'streaming':
        return this.stream(signal)
      case 'listing':
        return this.list(signal)
      case 'getting':
        return this.get(signal)
      case 'opening':
      case 'watching':
        return this.watch(phase.version, signal)
      case 'auditing':
        return this.audit(signal)
      case 'waiting':
        await sleep(this.environment.clock, phase.ms, signal)
        return { type: 'waited' }
    }
  }

  private async list(signal: AbortSignal): Promise<ReflectorEvent> {
    const { kind } = this.request
    const snapshot = this.target.beginSnapshot()
    // No version is sent: only then is the list current, and only then is the page size honoured.
    const options = { ...this.query(), signal }
    const listed = await this.environment.client.scan(kind, options, (object) => snapshot.add(this.named(object)))
    const version = isWatchable(this.environment, kind) ? listed : ''
    signal.throwIfAborted()
    snapshot.commit(version)
    return { type: 'loaded', version }
  }

  private async get(signal: AbortSignal): Promise<ReflectorEvent> {
    const { kind, namespace, name = '', metadataOnly } = this.request
    const snapshot = this.target.beginSnapshot()
    const object = await this.environment.client.get(kind, { namespace, name }, { metadataOnly, signal })
    signal.throwIfAborted()
    const version = (isWatchable(this.environment, kind) && object?.metadata.resourceVersion) || ''
    if (object) snapshot.add(object)
    snapshot.commit(version)
    return { type: 'loaded', version }
  }

  private async stream(signal: AbortSignal): Promise<ReflectorEvent> {
    const { step, environment } = this
    let snapshot: Snapshot | undefined = this.target.beginSnapshot()
    let heard = false
    let cancelDeadline = (): void => {}
    // A server that ignores the parameter never ends the snapshot.
    const awaitMore = (): void => {
      heard = false
      cancelDeadline = environment.clock.after(SNAPSHOT_SILENCE_MS, () => (heard ? awaitMore() : step.abort()))
    }
    const visit = (event: Event): void => {
      const { type, object } = event
      heard = true
      if (!snapshot) this.deliver(event)
      else if (type === 'ADDED') snapshot.add(object)
      else if (type !== 'BOOKMARK') step.abort()
      else if (object.metadata.annotations?.['k8s.io/initial-events-end'] === 'true') {
        const complete = snapshot
        snapshot = undefined
        cancelDeadline()
        this.dispatch({ type: 'opened', version: object.metadata.resourceVersion })
        complete.commit(object.metadata.resourceVersion)
      }
    }
    try {
      const options = { sendInitialEvents: true, onOpen: awaitMore, timeoutMs: this.watchMs(), signal }
      return { type: 'ended', when: (await this.follow(options, visit)) ? 'due' : 'untimely' }
    } catch (error) {
      if (signal.aborted) return { type: 'ended', when: 'untimely' }
      throw error
    } finally {
      cancelDeadline()
    }
  }

  private async watch(resourceVersion: string, signal: AbortSignal): Promise<ReflectorEvent> {
    const { clock } = this.environment
    const startedAt = clock.monotonic()
    const onOpen = (): void => {
      signal.throwIfAborted()
      this.dispatch({ type: 'opened', version: resourceVersion })
      this.target.setError(undefined)
    }
    const timeoutMs = this.watchMs()
    const due = await this.follow({ resourceVersion, onOpen, timeoutMs, signal }, (event) => this.deliver(event))
    const atOnce = this.latest === undefined && clock.monotonic() - startedAt < AT_ONCE_MS
    return { type: 'ended', when: due ? 'due' : atOnce ? 'at once' : 'untimely' }
  }

  private watchMs(): number {
    const { clock, watchTimeoutMs } = this.environment
    return Math.min(watchTimeoutMs(), longestWatchMs(this.state.history.trust, clock.monotonic()))
  }

  private async audit(signal: AbortSignal): Promise<ReflectorEvent> {
    const { kind, namespace, labels, fields } = this.request
    const options = { namespace, labels, fields, metadataOnly: true, skipManagedFields: true, signal }
    const listed: ObjectMeta[] = []
    // Labels and annotations are let go at once, since the list may be long.
    const version = await this.environment.client.scan(kind, options, (object) => {
      const { metadata } = this.named(object)
      const { name, uid, resourceVersion } = metadata
      listed.push({ namespace: metadata.namespace, name, uid, resourceVersion })
    })
    return { type: 'audited', sound: this.target.leadsTo(listed, version) }
  }

  private follow(
    options: Pick<WatchOptions, 'resourceVersion' | 'sendInitialEvents' | 'onOpen' | 'timeoutMs'> & {
      readonly signal: AbortSignal
    },
    visit: (event: Event) => void,
  ): Promise<boolean> {
    const { kind } = this.request
    return this.environment.client.follow(kind, { ...this.query(), ...options }, (event) => {
      options.signal.throwIfAborted()
      if (event.type !== 'BOOKMARK') this.named(event.object)
      visit(event)
    })
  }

  private query(): ClientListOptions & ParseOptions {
    const { namespace, labels, fields, metadataOnly, keepManagedFields, whole } = this.request
    const unlessAppliedBy = whole ? this.environment.fieldManagers : undefined
    return { namespace, labels, fields, metadataOnly, skipManagedFields: !keepManagedFields, unlessAppliedBy }
  }

  private named(object: KubeObject): KubeObject {
    if (this.request.shortNames) Object.assign(object.metadata, { name: shortName(object.metadata.name) })
    return object
  }

  private deliver({ type, object }: Event): void {
    const version = object.metadata.resourceVersion
    // An aggregated server may send events without versions. Resuming from the list's then repeats them.
    if (version) this.latest = version
    this.target.advance(version, type === 'BOOKMARK' ? undefined : object, type === 'DELETED')
  }
}
