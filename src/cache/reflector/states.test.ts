import { expect, test } from 'vitest'
import { ApiError, ConnectionError } from '../../core/errors.js'
import { type Circumstances, type ReflectorEvent, type Transition, initialState, transition } from './states.js'
import { longestWatchMs } from './trust.js'

const failed = (error: Error): ReflectorEvent => ({ type: 'failed', error })

const EVENTS: Record<string, ReflectorEvent> = {
  loaded: { type: 'loaded', version: '1' },
  unversioned: { type: 'loaded', version: '' },
  opened: { type: 'opened', version: '1' },
  event: { type: 'advanced', version: '2' },
  due: { type: 'ended', when: 'due' },
  early: { type: 'ended', when: 'untimely' },
  'at-once': { type: 'ended', when: 'at once' },
  sound: { type: 'audited', sound: true },
  unsound: { type: 'audited', sound: false },
  waited: { type: 'waited' },
  reconnect: { type: 'reconnect' },
  lost: failed(new ConnectionError('lost')),
  'old-etcd': failed(
    new ApiError({ code: 500, message: 'the required storage feature RequestWatchProgress is disabled' }),
  ),
}

function describe({ phase, history, report, interrupt, unstreamable }: Transition, now: number): string {
  const name = (of: typeof phase): string =>
    of.type === 'waiting' ? `wait ${of.ms}, ${name(of.next)}` : `${of.type}${'version' in of ? ` ${of.version}` : ''}`
  const ms = longestWatchMs(history.trust, now)
  const term = phase.type === 'watching' && ms < Infinity && `for ${ms / 1000}s`
  return [name(phase), term, report && 'reported', interrupt && 'interrupted', unstreamable && 'unstreamable']
    .filter(Boolean)
    .join('; ')
}

const LISTS = {}
const STREAMS = { streams: true }
const BY_NAME = { byName: true }

test.each<[Partial<Circumstances>, string, string]>([
  [LISTS, '', 'listing'],
  [LISTS, 'loaded', 'opening 1'],
  [LISTS, 'loaded opened event due', 'opening 2'],
  [LISTS, 'unversioned', 'wait 30000, listing'],
  [LISTS, '500', 'wait 800, listing; reported'],
  [LISTS, '500 waited 500 waited 500', 'wait 3200, listing; reported'],
  // Streaming lists.
  [STREAMS, '', 'streaming'],
  [STREAMS, 'opened', 'watching 1'],
  [STREAMS, '422', 'listing; unstreamable'],
  [STREAMS, 'old-etcd', 'listing; unstreamable'],
  [STREAMS, 'early', 'listing; unstreamable'],
  [STREAMS, '500', 'listing'],
  [STREAMS, '500 loaded opened 410', 'streaming'],
  [STREAMS, '429', 'wait 800, streaming; reported'],
  [STREAMS, '403 403', 'wait 800, listing; reported'],
  // Expiry.
  [LISTS, 'loaded opened 410', 'listing'],
  [LISTS, 'loaded opened 410 loaded 410', 'wait 1600, listing; reported'],
  // Breaks, after which the server may have been restored.
  [LISTS, 'loaded opened event lost', 'wait 800, opening 2; reported'],
  [LISTS, 'loaded opened at-once', 'wait 800, opening 1; reported'],
  [LISTS, 'loaded opened 300s due 1s opened', 'watching 1'],
  [LISTS, 'loaded opened 300s due 3s opened', 'watching 1; for 10s'],
  [LISTS, 'loaded 3s opened', 'watching 1; for 10s'],
  [LISTS, 'loaded opened lost 1s waited opened', 'watching 1; for 9s'],
  [LISTS, 'loaded opened due 429 waited opened due', 'auditing 1'],
  [LISTS, 'loaded opened early opened due', 'auditing 1'],
  [LISTS, 'loaded opened early opened event due', 'auditing 2'],
  [LISTS, 'loaded opened early opened 6s early opened 6s early', 'auditing 1'],
  [LISTS, 'loaded opened early opened 6s reconnect opened 6s reconnect', 'auditing 1; interrupted'],
  [LISTS, 'loaded opened early opened 25s lost', 'wait 800, auditing 1; reported'],
  [LISTS, 'loaded opened early opened due reconnect', 'auditing 1'],
  [LISTS, 'loaded opened early opened due lost waited opened due', 'auditing 1'],
  [LISTS, 'loaded opened early opened due sound opened', 'watching 1'],
  [LISTS, 'loaded opened early opened due sound opened 5s early opened', 'watching 1; for 35s'],
  [LISTS, 'loaded opened early opened due unsound', 'listing'],
  [LISTS, 'loaded opened early 410 loaded opened', 'watching 1'],
  [STREAMS, 'opened early opened due unsound opened', 'watching 1'],
  // A proxy that cuts every watch at one age.
  [LISTS, 'loaded opened 60s early opened due sound opened 60s early opened due sound opened', 'watching 1; for 48s'],
  [LISTS, 'loaded opened 60s early opened due sound opened 90s early opened due sound opened', 'watching 1'],
  [LISTS, 'loaded opened 60s early opened due sound opened due opened 60s early opened due sound opened', 'watching 1'],
  // Longer outages.
  [LISTS, 'loaded opened lost waited lost', 'wait 1600, listing; reported'],
  [LISTS, 'loaded opened 429 waited 429 waited 429', 'wait 3200, opening 1; reported'],
  // Missing rights.
  [LISTS, 'loaded opened due 403', 'listing'],
  [LISTS, 'loaded 403', 'wait 30000, listing'],
  [LISTS, 'loaded 403 waited loaded', 'opening 1'],
  [LISTS, 'loaded 403 waited loaded 403 waited loaded', 'wait 30000, listing'],
  [LISTS, 'loaded 405', 'wait 30000, listing'],
  [BY_NAME, '403', 'getting'],
  [BY_NAME, '400', 'getting'],
  [BY_NAME, '403 loaded', 'wait 30000, listing'],
  [BY_NAME, '403 loaded waited 403 loaded', 'wait 30000, getting'],
  [BY_NAME, '403 403', 'wait 800, listing; reported'],
  // Rights may have changed.
  [LISTS, 'reconnect', 'listing'],
  [LISTS, 'reconnect 403', 'listing; reported'],
  [LISTS, '403 reconnect', 'listing; interrupted'],
  [LISTS, 'loaded opened event reconnect', 'opening 2; interrupted'],
  [STREAMS, 'reconnect opened', 'opening 1; interrupted'],
  [BY_NAME, '403 loaded waited 403 loaded reconnect', 'listing; interrupted'],
])('%j: "%s" leads to %s', (given, events, wanted) => {
  const circumstances = { now: 0, random: 0, pollIntervalMs: 30_000, byName: false, streams: false, ...given }
  let state: Transition = initialState(circumstances)
  for (const name of events.split(' ').filter(Boolean)) {
    if (/^\d+s$/.test(name)) {
      circumstances.now += parseInt(name) * 1000
      continue
    }
    const event = EVENTS[name] ?? failed(new ApiError({ code: Number(name), message: '' }))
    state = transition({ phase: state.phase, history: state.history }, event, circumstances)
  }
  expect(describe(state, circumstances.now)).toBe(wanted)
})
