import { ApiError, ConnectionError, hasCode, isRefusal } from '../../core/errors.js'
import { canResume, isDefinitive, retryDelayMs } from './retry.js'

/** Gets the current objects, in one of three ways. `reconnect` is set when rights changed after the request began. */
type Loading = { readonly reconnect?: boolean } &
  /** A streaming list: the snapshot and the watch after it in one request. */
  (
    | { readonly type: 'streaming' }
    /** While `pollsLeft` is above 0 the watch was refused lately, and is not tried after this list. */
    | { readonly type: 'listing'; readonly pollsLeft: number }
    /** One name, because the list of it met `refusal`. */
    | { readonly type: 'getting'; readonly pollsLeft: number; readonly refusal: Error }
  )

export type Phase =
  | Loading
  /** The watch is requested and not yet accepted. `outageMs` is how long the server has been out of reach. */
  | {
      readonly type: 'opening'
      readonly version: string
      readonly after: 'list' | 'watch' | 'break'
      readonly outageMs: number
    }
  /** `suspect` from a break until the next event: after a restore of etcd, a watch from a lost version is silent. */
  | { readonly type: 'watching'; readonly version: string; readonly suspect: boolean }
  /** Asks whether the server has reached the version at all. */
  | { readonly type: 'probing'; readonly version: string }
  | { readonly type: 'waiting'; readonly ms: number; readonly next: Phase; readonly polling: boolean }

/** What outlasts a phase. */
export interface History {
  readonly failures: number
  readonly failedAt: number
  readonly healthySince: number
  readonly justExpired: boolean
  readonly pollingSpells: number
  /** An identity that was ever refused lists first, since only a list tells which right it lacks. */
  readonly everRefused: boolean
}

export interface ReflectorState {
  readonly phase: Phase
  readonly history: History
}

export type ReflectorEvent =
  /** A list or a get has been stored. Without a version nothing can be watched from it. */
  | { readonly type: 'loaded'; readonly version: string }
  /** The server accepted the watch, or finished the snapshot of a streaming list. */
  | { readonly type: 'opened'; readonly version: string }
  /** Events or bookmarks came, up to this version. */
  | { readonly type: 'advanced'; readonly version: string }
  /** The server ended the request: when it was due, before that, or at once and without an event. */
  | { readonly type: 'ended'; readonly when: 'due' | 'early' | 'at once' }
  | { readonly type: 'probed'; readonly reached: boolean }
  | { readonly type: 'failed'; readonly error: Error }
  | { readonly type: 'waited' }
  | { readonly type: 'reconnect' }
  /** Only a list that begins now is new enough. */
  | { readonly type: 'relist' }

export interface Circumstances {
  readonly now: number
  /** From 0 to 1. */
  readonly random: number
  readonly pollIntervalMs: number
  /** Whether one name is watched, which `get` can read too. */
  readonly byName: boolean
  /** Whether the server is thought to stream lists of this kind. */
  readonly streams: boolean
}

export interface Transition extends ReflectorState {
  /** The failure to tell readers of. */
  readonly report?: Error
  /** The request under way is to be abandoned. */
  readonly interrupt?: boolean
  /** The server has shown that it does not stream this kind. */
  readonly unstreamable?: boolean
}

/** Failures further apart than this start the back-off afresh. */
const BACKOFF_RESET_MS = 120_000
/** So does a watch that ran this long, or one blip a minute would soon cost a minute each. */
const HEALTHY_MS = 10_000
/** Longer than the first wait and shorter than any restart of the server. */
const BLIP_MS = 2000
const POLLS_BETWEEN_TRIES = 10
/** With an etcd that cannot report a watch's progress, the server answers 500 with this in the message. */
const OLD_ETCD = /RequestWatchProgress/
const LISTING: Phase = { type: 'listing', pollsLeft: 0 }

const NO_HISTORY: History = {
  failures: 0,
  failedAt: -Infinity,
  healthySince: Infinity,
  justExpired: false,
  pollingSpells: 0,
  everRefused: false,
}

export function initialState(circumstances: Circumstances): ReflectorState {
  return { phase: load(NO_HISTORY, circumstances), history: NO_HISTORY }
}

/** Every decision of a reflector. An event that means nothing in a phase leaves the state as it is. */
export function transition(state: ReflectorState, event: ReflectorEvent, circumstances: Circumstances): Transition {
  const { phase, history } = state
  switch (event.type) {
    case 'loaded':
      return { phase: afterLoad(phase, event.version, circumstances), history }
    case 'opened': {
      const healthySince = Math.min(history.healthySince, circumstances.now)
      const healthy = { ...history, pollingSpells: 0, healthySince }
      if (phase.type === 'streaming' && phase.reconnect)
        return { phase: opening(event.version, 'watch'), history: healthy, interrupt: true }
      return { phase: { type: 'watching', version: event.version, suspect: isSuspect(phase) }, history: healthy }
    }
    case 'advanced':
      return phase.type === 'watching'
        ? { phase: { type: 'watching', version: event.version, suspect: false }, history }
        : state
    case 'ended':
      if (phase.type === 'streaming') return { phase: LISTING, history, unstreamable: true }
      if (phase.type !== 'watching') return state
      if (event.when === 'at once')
        return afterFailure(state, new ConnectionError('the watch ended at once, without an event'), circumstances)
      if (event.when === 'due' && phase.suspect) return { phase: { type: 'probing', version: phase.version }, history }
      return { phase: opening(phase.version, event.when === 'due' ? 'watch' : 'break'), history }
    case 'probed':
      if (phase.type !== 'probing') return state
      return { phase: event.reached ? opening(phase.version, 'watch') : load(history, circumstances), history }
    case 'failed':
      return afterFailure(state, event.error, circumstances)
    case 'waited':
      return phase.type === 'waiting' ? { phase: phase.next, history } : state
    case 'reconnect':
      return reconnect(state)
    case 'relist':
      return { phase: load(history, circumstances), history, interrupt: true }
  }
}

/** Whether the version may lie in a history that the server has lost. */
export function isSuspect(phase: Phase): boolean {
  if (phase.type === 'opening') return phase.after === 'break'
  return phase.type === 'watching' ? phase.suspect : phase.type === 'probing'
}

function load({ everRefused }: History, { streams }: Circumstances): Phase {
  return streams && !everRefused ? { type: 'streaming' } : LISTING
}

function opening(version: string, after: 'list' | 'watch' | 'break', outageMs = 0): Phase {
  return { type: 'opening', version, after, outageMs }
}

function poll(next: Phase, { pollIntervalMs }: Circumstances): Phase {
  return { type: 'waiting', ms: pollIntervalMs, next, polling: true }
}

function afterLoad(phase: Phase, version: string, circumstances: Circumstances): Phase {
  if (phase.type !== 'listing' && phase.type !== 'getting') return phase
  const pollsLeft = phase.reconnect ? 0 : phase.pollsLeft
  if (phase.type === 'getting') {
    if (phase.reconnect) return LISTING
    return poll(pollsLeft > 0 ? { ...phase, pollsLeft: pollsLeft - 1 } : LISTING, circumstances)
  }
  if (version && pollsLeft === 0) return opening(version, 'list')
  return poll({ type: 'listing', pollsLeft: Math.max(pollsLeft - 1, 0) }, circumstances)
}

function reconnect({ phase, history }: ReflectorState): Transition {
  switch (phase.type) {
    // A list is left to finish, or a stream of reconnections could starve it.
    case 'streaming':
    case 'listing':
    case 'getting':
      return { phase: { ...phase, reconnect: true }, history }
    case 'waiting':
      return { phase: phase.polling ? LISTING : phase.next, history, interrupt: true }
    case 'watching':
      return { phase: opening(phase.version, phase.suspect ? 'break' : 'watch'), history, interrupt: true }
    default:
      return { phase, history, interrupt: true }
  }
}

function afterFailure(state: ReflectorState, error: Error, circumstances: Circumstances): Transition {
  const { phase } = state
  const history = isRefusal(error) ? { ...state.history, everRefused: true } : state.history
  const lacksVerb = isRefusal(error) || hasCode(error, 405)
  // The first spells of polling are short, because rights may only have blinked off between two requests.
  const pollsLeft = Math.min(2 ** history.pollingSpells, POLLS_BETWEEN_TRIES) - 1
  const polling = { ...history, pollingSpells: history.pollingSpells + 1 }

  if (phase.type === 'streaming' && error instanceof ApiError && error.code !== 429) {
    const unstreamable = [400, 405, 422].includes(error.code) || (error.code === 500 && OLD_ETCD.test(error.message))
    const everRefused = history.everRefused || (isDefinitive(error) && !unstreamable)
    return { phase: LISTING, history: { ...history, everRefused }, unstreamable }
  }
  // An aggregated server may have no field selectors, which it says with a 400.
  if (phase.type === 'listing' && circumstances.byName && hasCode(error, 400, 403, 405))
    return { phase: { type: 'getting', pollsLeft, refusal: error, reconnect: phase.reconnect }, history: polling }
  if (phase.type === 'opening' && phase.after === 'list' && lacksVerb)
    return { phase: poll({ type: 'listing', pollsLeft }, circumstances), history: polling }
  // A list tells lost rights from the right to list but not to watch.
  if ('version' in phase && lacksVerb) return { phase: LISTING, history }
  // If the get is refused as well, the refusal of the list names the right that is really wanted.
  const report = phase.type === 'getting' && hasCode(error, 403) && isRefusal(phase.refusal) ? phase.refusal : error
  return backOff({ phase, history }, report, circumstances)
}

function backOff({ phase, history: before }: ReflectorState, error: Error, circumstances: Circumstances): Transition {
  const { now, pollIntervalMs, random } = circumstances
  const afresh = now - before.failedAt > BACKOFF_RESET_MS || now - before.healthySince >= HEALTHY_MS
  const failures = afresh ? 1 : before.failures + 1
  const history = { ...before, failures, failedAt: now, healthySince: Infinity, justExpired: hasCode(error, 410) }
  let next = load(history, circumstances)
  // An expired version is routine, and follows every restart of the server. Only a repeat is worth a wait.
  if (history.justExpired && (afresh || !before.justExpired)) return { phase: next, history }
  const ms = retryDelayMs(error, failures, pollIntervalMs, random)
  if ('version' in phase && canResume(error)) {
    // A server that was away for longer than a blip may be back from a backup, and may already have reused the
    // version, which no comparison would show. After an ordinary restart it would demand a list anyway.
    const outageMs = (phase.type === 'opening' ? phase.outageMs : 0) + (error instanceof ApiError ? 0 : ms)
    if (outageMs <= BLIP_MS) next = opening(phase.version, 'break', outageMs)
  }
  const hurried = 'reconnect' in phase && phase.reconnect
  return { phase: hurried ? next : { type: 'waiting', ms, next, polling: false }, history, report: error }
}
