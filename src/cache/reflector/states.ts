import { ApiError, ConnectionError, hasCode, isRefusal } from '../../core/errors.js'
import { canResume, isDefinitive, retryDelayMs } from './retry.js'
import { FULL_TRUST, type Trust, confirmed, cutShort, doubted, isSuspect } from './trust.js'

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
      readonly since: number
      readonly after: 'list' | 'watch'
      readonly outageMs: number
    }
  | { readonly type: 'watching'; readonly version: string; readonly since: number }
  /** Compares what is stored with a list of metadata, because etcd may have been restored. */
  | { readonly type: 'auditing'; readonly version: string }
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
  readonly trust: Trust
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
  /** The server ended the request: when it was due, at another time, or at once and without an event. */
  | { readonly type: 'ended'; readonly when: 'due' | 'untimely' | 'at once' }
  | { readonly type: 'audited'; readonly sound: boolean }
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
  trust: FULL_TRUST,
}

export function initialState(circumstances: Circumstances): ReflectorState {
  return { phase: load(NO_HISTORY, circumstances), history: NO_HISTORY }
}

/** Every decision of a reflector. An event that means nothing in a phase leaves the state as it is. */
export function transition(state: ReflectorState, event: ReflectorEvent, circumstances: Circumstances): Transition {
  const { phase, history } = state
  const { now } = circumstances
  switch (event.type) {
    case 'loaded':
      return {
        phase: afterLoad(phase, event.version, circumstances),
        history: { ...history, trust: confirmed(history.trust, now) },
      }
    case 'opened':
      return afterOpening(state, event.version, now)
    case 'advanced':
      return phase.type === 'watching' ? { phase: { ...phase, version: event.version }, history } : state
    case 'ended': {
      if (phase.type === 'streaming') return { phase: LISTING, history, unstreamable: true }
      if (phase.type !== 'watching') return state
      if (event.when === 'at once')
        return afterFailure(state, new ConnectionError('the watch ended at once, without an event'), circumstances)
      if (event.when === 'untimely') return resume(phase.version, afterBreak(state, now), now)
      if (isSuspect(history.trust)) return { phase: { type: 'auditing', version: phase.version }, history }
      return resume(phase.version, { ...history, trust: { ...history.trust, cutAfterMs: 0 } }, now)
    }
    case 'audited':
      if (phase.type !== 'auditing') return state
      if (!event.sound) return { phase: load(history, circumstances), history }
      return resume(phase.version, { ...history, trust: confirmed(history.trust, now) }, now)
    case 'failed':
      return afterFailure(state, event.error, circumstances)
    case 'waited':
      return phase.type === 'waiting' ? { phase: phase.next, history } : state
    case 'reconnect':
      return reconnect(state, now)
    case 'relist':
      return { phase: load(history, circumstances), history, interrupt: true }
  }
}

function load({ everRefused }: History, { streams }: Circumstances): Phase {
  return streams && !everRefused ? { type: 'streaming' } : LISTING
}

function opening(version: string, since: number, after: 'list' | 'watch', outageMs = 0): Phase {
  return { type: 'opening', version, since, after, outageMs }
}

/** An audit that is due comes first, or watches that keep ending early would put it off for ever. */
function resume(version: string, history: History, now: number, outageMs = 0): ReflectorState {
  return {
    phase: now >= history.trust.auditAt ? { type: 'auditing', version } : opening(version, now, 'watch', outageMs),
    history,
  }
}

function afterBreak({ phase, history }: ReflectorState, now: number): History {
  const trust = phase.type === 'watching' ? cutShort(history.trust, now - phase.since) : history.trust
  return { ...history, trust: doubted(trust, now) }
}

function afterOpening({ phase, history: before }: ReflectorState, version: string, now: number): Transition {
  let { trust } = before
  if (phase.type === 'streaming') trust = confirmed(trust, now)
  // A server that is starting accepts requests long before it answers them, so its outage shows only as a delay.
  if (phase.type === 'opening' && now - phase.since > BLIP_MS) trust = doubted(trust, now)
  const history = { ...before, pollingSpells: 0, healthySince: Math.min(before.healthySince, now), trust }
  if (phase.type === 'streaming' && phase.reconnect) return { ...resume(version, history, now), interrupt: true }
  return { phase: { type: 'watching', version, since: now }, history }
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
  if (version && pollsLeft === 0) return opening(version, circumstances.now, 'list')
  return poll({ type: 'listing', pollsLeft: Math.max(pollsLeft - 1, 0) }, circumstances)
}

function reconnect({ phase, history }: ReflectorState, now: number): Transition {
  switch (phase.type) {
    // A list is left to finish, or a stream of reconnections could starve it.
    case 'streaming':
    case 'listing':
    case 'getting':
      return { phase: { ...phase, reconnect: true }, history }
    case 'auditing':
      return { phase, history }
    case 'waiting':
      return { phase: phase.polling ? LISTING : phase.next, history, interrupt: true }
    case 'watching':
      return { ...resume(phase.version, history, now), interrupt: true }
    case 'opening':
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
  const broken = 'version' in phase ? afterBreak({ phase, history }, circumstances.now) : history
  return backOff({ phase, history: broken }, report, circumstances)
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
    // A server that was away for longer than a blip has probably restarted, and would then demand a list anyway.
    const outageMs = (phase.type === 'opening' ? phase.outageMs : 0) + (error instanceof ApiError ? 0 : ms)
    if (phase.type === 'watching' && outageMs <= BLIP_MS)
      next = resume(phase.version, history, now + ms, outageMs).phase
    else if (outageMs <= BLIP_MS) next = opening(phase.version, now + ms, 'watch', outageMs)
  }
  const hurried = 'reconnect' in phase && phase.reconnect
  return { phase: hurried ? next : { type: 'waiting', ms, next, polling: false }, history, report: error }
}
