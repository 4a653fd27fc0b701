import type { WatchEvent, WatchOptions } from '../client/index.js'
import { sleep } from '../core/clock.js'
import { ApiError, ConnectionError, hasCode, isRefusal, toError } from '../core/errors.js'
import { type KubeObject, kindText } from '../core/object.js'
import { isAtMost } from '../core/version.js'
import type { OpenWatch, WatchEnvironment, WatchTarget } from './environment.js'
import { BACKOFF_RESET_MS, HEALTHY_MS, canResume, isDefinitive, retryDelayMs } from './watch-plan.js'

/** A consistent list on its way in. Nothing shows until it is committed. */
export interface Snapshot {
  add(object: KubeObject): void
  /** The version is empty when the snapshot came from a `get`. */
  commit(version: string): void
}

export interface Sink {
  beginSnapshot(): Snapshot
  /** An event for an object, or a bookmark, which has none. */
  advance(version: string, object?: KubeObject, deleted?: boolean): void
  /** Reports the latest failure, or with `undefined` that the watch runs again. */
  setError(error: Error | undefined): void
}

type Event = WatchEvent<KubeObject>

type State =
  | { readonly phase: 'list' }
  | { readonly phase: 'watch'; version: string; justListed: boolean }
  | { readonly phase: 'wait'; readonly ms: number; readonly next: State }

const LIST: State = { phase: 'list' }
const RECHECK = Symbol('recheck')
const SNAPSHOT_SILENCE_MS = 10_000
const POLLS_BETWEEN_TRIES = 10

/** By server: the kinds for which it refused a streaming list. */
const unstreamable = new WeakMap<object, Set<string>>()

/** Keeps a sink equal to the server by listing and watching, or by polling where it may not watch. */
export class Reflector implements OpenWatch {
  private state: State = LIST
  private step = new AbortController()
  private stopped = false
  private recheckWanted = false
  private failures = 0
  private failedAt = -Infinity
  private healthySince = Infinity
  private justExpired = false
  /** Set while a lesser verb stands in for a refused one, so that not every poll is refused again. */
  private polling: { readonly verb: 'list' | 'get'; left: number } | undefined
  private pollingSpells = 0
  private everRefused = false
  /** Whether a watch has failed or ended early since the server last spoke, as a restore of etcd would cause. */
  private interrupted = false

  constructor(
    readonly target: WatchTarget,
    private readonly sink: Sink,
    private readonly environment: WatchEnvironment,
  ) {
    environment.watches.add(this)
    void this.run()
  }

  recheck(): void {
    this.polling = undefined
    // A list is left to finish, or a stream of rechecks could starve it.
    if (this.state.phase === 'list') this.recheckWanted = true
    else this.step.abort(RECHECK)
  }

  stop(): void {
    this.stopped = true
    this.environment.watches.delete(this)
    this.step.abort(RECHECK)
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      const { signal } = (this.step = new AbortController())
      try {
        this.state = await this.take(this.state, signal)
      } catch (error) {
        if (signal.reason !== RECHECK) this.state = this.recover(toError(error))
        else if (this.state.phase === 'wait') this.state = this.state.next
      }
    }
  }

  private async take(state: State, signal: AbortSignal): Promise<State> {
    const skipWait = this.recheckWanted
    this.recheckWanted = false
    if (state.phase === 'watch') return this.watch(state.version, signal)
    if (state.phase === 'list') return this.mayStream() ? this.stream(signal) : this.list(signal)
    if (!skipWait) await sleep(this.environment.clock, state.ms, signal)
    return state.next
  }

  private recover(error: Error): State {
    const { state, environment } = this
    const now = environment.clock.monotonic()
    this.everRefused ||= isRefusal(error)
    this.interrupted = true
    if (state.phase === 'watch' && (isRefusal(error) || hasCode(error, 405))) {
      // A list tells lost rights from the right to list but not to watch.
      return state.justListed ? this.poll('list') : LIST
    }
    const afresh = now - this.failedAt > BACKOFF_RESET_MS || now - this.healthySince >= HEALTHY_MS
    this.failures = afresh ? 1 : this.failures + 1
    this.failedAt = now
    this.healthySince = Infinity
    // An expired version is routine, and follows every restart of the server. Only a repeat is worth a wait.
    const expiredAgain = this.justExpired && !afresh
    this.justExpired = hasCode(error, 410)
    if (this.justExpired && !expiredAgain) return LIST
    this.sink.setError(error)
    const next = state.phase === 'watch' && canResume(error) ? state : LIST
    return { phase: 'wait', ms: retryDelayMs(error, this.failures, environment.pollIntervalMs), next }
  }

  private poll(verb: 'list' | 'get'): State {
    // The first spells are short, because rights may only have blinked off between two requests.
    this.polling ??= { verb, left: Math.min(2 ** this.pollingSpells++, POLLS_BETWEEN_TRIES) }
    if (--this.polling.left === 0) this.polling = undefined
    return { phase: 'wait', ms: this.environment.pollIntervalMs, next: LIST }
  }

  private async list(signal: AbortSignal): Promise<State> {
    const { kind, name, keepManagedFields, ...query } = this.target
    if (name !== undefined && this.polling?.verb === 'get') return this.get(name, signal)
    const snapshot = this.sink.beginSnapshot()
    let version = ''
    try {
      // No version is sent: only then is the list current, and only then is the page size honoured.
      const options = { ...query, skipManagedFields: !keepManagedFields, signal }
      version = await this.environment.client.scan(kind, options, (object) => snapshot.add(object))
    } catch (error) {
      if (name === undefined || !hasCode(error, 403, 405)) throw error
      // If that is refused as well, the first refusal names the right that is really wanted.
      return this.get(name, signal).catch((second: unknown) => Promise.reject(hasCode(second, 403) ? error : second))
    }
    signal.throwIfAborted()
    this.commit(snapshot, version)
    return this.polling || !version ? this.poll('list') : { phase: 'watch', version, justListed: true }
  }

  private async get(name: string, signal: AbortSignal): Promise<State> {
    const { kind, namespace, metadataOnly } = this.target
    const snapshot = this.sink.beginSnapshot()
    const object = await this.environment.client.get(kind, { namespace, name }, { metadataOnly, signal })
    signal.throwIfAborted()
    if (object) snapshot.add(object)
    snapshot.commit('')
    return this.poll('get')
  }

  private mayStream(): boolean {
    const refusedKinds = unstreamable.get(this.environment.client.parts.discovery)
    return !this.everRefused && !refusedKinds?.has(kindText(this.target.kind))
  }

  /** A streaming list: the snapshot and the watch after it in one request. Any refusal falls back on a list. */
  private async stream(signal: AbortSignal): Promise<State> {
    const { step, environment } = this
    let snapshot: Snapshot | undefined = this.sink.beginSnapshot()
    let heard = false
    let cancelDeadline = (): void => {}
    // A server that ignores the parameter never ends the snapshot.
    const awaitMore = (): void => {
      heard = false
      cancelDeadline = environment.clock.after(SNAPSHOT_SILENCE_MS, () => (heard ? awaitMore() : step.abort()))
    }
    const visit = ({ type, object }: Event): void => {
      heard = true
      if (!snapshot) this.deliver(type, object)
      else if (type === 'ADDED') snapshot.add(object)
      else if (type !== 'BOOKMARK') step.abort()
      else if (object.metadata.annotations?.['k8s.io/initial-events-end'] === 'true') {
        cancelDeadline()
        this.watchOpened(object.metadata.resourceVersion)
        this.commit(snapshot, object.metadata.resourceVersion)
        snapshot = undefined
      }
    }
    try {
      if (!(await this.follow({ sendInitialEvents: true, onOpen: awaitMore, signal }, visit))) this.interrupted = true
    } catch (error) {
      const turnedDown = error instanceof ApiError ? error.code !== 429 : signal.aborted && signal.reason !== RECHECK
      if (!snapshot || !turnedDown) throw error
      if (isDefinitive(error) && !hasCode(error, 400, 405, 422)) this.everRefused = true
    } finally {
      cancelDeadline()
    }
    if (snapshot && !this.everRefused) {
      const server = environment.client.parts.discovery
      unstreamable.set(server, (unstreamable.get(server) ?? new Set<string>()).add(kindText(this.target.kind)))
    }
    return this.state
  }

  private async watch(resourceVersion: string, signal: AbortSignal): Promise<State> {
    const { clock } = this.environment
    const startedAt = clock.monotonic()
    let heard = false
    const onOpen = (): void => {
      this.watchOpened(resourceVersion)
      this.sink.setError(undefined)
    }
    const fullTerm = await this.follow({ resourceVersion, onOpen, signal }, ({ type, object }) => {
      heard = true
      this.deliver(type, object)
    })
    if (!heard && clock.monotonic() - startedAt < 1000)
      throw new ConnectionError('the watch ended at once, without an event')
    if (fullTerm && this.interrupted && (await this.isAheadOfServer(resourceVersion, signal))) return LIST
    this.interrupted = !fullTerm
    return this.state
  }

  /** After etcd is restored from a backup, a watch from a version of the lost future is merely silent. */
  private async isAheadOfServer(version: string, signal: AbortSignal): Promise<boolean> {
    const { kind, namespace, fields } = this.target
    const options = { namespace, fields, metadataOnly: true, pageSize: 1, signal }
    for await (const page of this.environment.client.pages(kind, options))
      return !isAtMost(version, page.resourceVersion)
    return false
  }

  private follow(
    options: Pick<WatchOptions, 'resourceVersion' | 'sendInitialEvents' | 'onOpen'> & { readonly signal: AbortSignal },
    visit: (event: Event) => void,
  ): Promise<boolean> {
    const { kind, namespace, labels, fields, metadataOnly, keepManagedFields } = this.target
    const timeoutMs = this.environment.watchTimeoutMs()
    const query = { namespace, labels, fields, metadataOnly, skipManagedFields: !keepManagedFields, timeoutMs }
    return this.environment.client.follow(kind, { ...query, ...options }, (event) => {
      options.signal.throwIfAborted()
      visit(event)
    })
  }

  private commit(snapshot: Snapshot, version: string): void {
    this.interrupted = false
    snapshot.commit(version)
  }

  private watchOpened(version: string): void {
    this.state = { phase: 'watch', version, justListed: false }
    this.pollingSpells = 0
    this.healthySince = Math.min(this.healthySince, this.environment.clock.monotonic())
  }

  private deliver(type: string, object: KubeObject): void {
    const version = object.metadata.resourceVersion
    if (this.state.phase === 'watch') this.state.version = version
    this.interrupted = false
    this.sink.advance(version, type === 'BOOKMARK' ? undefined : object, type === 'DELETED')
  }
}
