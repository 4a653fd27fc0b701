import { expect, test } from 'vitest'
import { timeText } from '../api.js'
import { decide } from './decide.js'
import { buildJob, violationOf } from './job.js'
import { LAUNCH_ANNOTATION, newLaunch, pendingLaunch, withPending } from './launch.js'

const NOW = Date.parse('2026-01-01T12:00:00.400Z')
const at = (seconds: number) => timeText(NOW + seconds * 1000)
const entry = (start: number, event: number) => ({ automationStartTime: at(start), eventTime: at(event) })
const automation = (spec = {}, clustersWithEvent = {}, metadata = {}): any => ({
  apiVersion: 'policy.open-cluster-management.io/v1beta1',
  kind: 'PolicyAutomation',
  metadata: { namespace: 'ns', name: 'page.ops', uid: 'u', resourceVersion: '7', generation: 2, ...metadata },
  spec: { mode: 'everyEvent', policyRef: 'p', automationDef: { name: 'n', secret: 's' }, ...spec },
  status: { clustersWithEvent },
})
const policy = (compliant?: string, disabled = false): any => ({
  metadata: { namespace: 'ns', name: 'p' },
  spec: { disabled },
  status: { status: [{ clustername: 'east', compliant }] },
})

test.each([
  ['a new violation', 'NonCompliant', 60, undefined, 'launch'],
  ['a lasting violation', 'NonCompliant', 60, entry(-999, -999), entry(-999, -999)],
  ['a violation without a delay', 'NonCompliant', 0, entry(-9, -5), entry(-9, -5)],
  ['a relapse within the delay', 'NonCompliant', 60, entry(-9, -5), entry(-9, 0), 50_600],
  ['a relapse after the delay', 'NonCompliant', 60, entry(-60, -5), 'launch'],
  ['a recovery within the delay', 'Pending', 60, entry(-9, -9), entry(-9, 0)],
  ["a recovery within the launch's second", 'Compliant', 60, entry(0, 0), entry(0, 1)],
  ['a recovery that is noted already', 'Compliant', 60, entry(-9, -5), entry(-9, -5)],
  ['a recovery after the delay', undefined, 60, entry(-60, -60), undefined],
  ['a recovery without a delay, by a slower clock', 'Compliant', 0, entry(5, 5), undefined],
  ['an unreadable time', 'NonCompliant', 60, { automationStartTime: 'noon', eventTime: at(0) }, 'launch'],
])('everyEvent on %s', (_name, state, delayAfterRunSeconds, before, after, dueInMs?) => {
  expect(decide(automation({ delayAfterRunSeconds }, before && { east: before }), policy(state), NOW)).toEqual({
    launch: after === 'launch' ? { trigger: 'everyEvent', targets: ['east'] } : undefined,
    events: typeof after === 'object' ? { east: after } : {},
    dueInMs,
  })
})

test('a disabled policy or mode stops all but a manual run, which needs no violators', () => {
  const rerun = (value) => ({ annotations: { 'policy.open-cluster-management.io/rerun': value } })
  expect(decide(automation({ mode: 'once' }), policy('NonCompliant', true), NOW)).toEqual({})
  expect(decide(automation({ mode: 'once' }), policy('Pending'), NOW)).toEqual({})
  expect(decide(automation({ mode: 'disabled' }, {}, rerun('True')), policy('NonCompliant'), NOW)).toEqual({})
  expect(decide(automation({ mode: 'disabled' }, {}, rerun('true')), policy(undefined, true), NOW)).toEqual({
    launch: { trigger: 'manual', targets: [] },
  })
})

test('version 1 of the launch record opens, and names the same job for good', () => {
  const stored =
    '{"version":1,"trigger":"once","time":"2026-01-01T12:00:00Z","uid":"u","resourceVersion":"7","generation":2,"targets":["east"]}'
  const launch = newLaunch(automation(), { trigger: 'once', targets: ['east'] }, NOW)
  expect(withPending(automation(), launch).metadata.annotations).toEqual({ 'kube-deputy.dev/pending-launch': stored })
  const holding = (text, uid = 'u') => automation({}, {}, { uid, annotations: { [LAUNCH_ANNOTATION]: text } })
  expect(pendingLaunch(holding(stored))).toEqual(launch)
  expect(pendingLaunch(holding(stored, 'a-copy'))).toBeUndefined()
  expect(() => pendingLaunch(holding('{"version":2}'))).toThrow('cannot be read; remove it')
  const job = buildJob(automation(), policy(), launch, { hubCluster: '', violations: null })
  expect(job.metadata.name).toBe('page-ops-once-3b771fa94a')
})

test('a violation has the fields that playbooks expect, and no others', () => {
  const history = [{ message: 'fine', lastTimestamp: at(0), eventName: 'x' }]
  const details = [{ compliant: 'Compliant', history, templateMeta: {} }, { compliant: 'NonCompliant' }]
  expect(violationOf({ status: { compliant: 'NonCompliant', details } })).toEqual({
    compliant: 'NonCompliant',
    violation_message: 'fine',
    details: [
      { compliant: 'Compliant', history: [{ message: 'fine', lastTimestamp: at(0) }] },
      { compliant: 'NonCompliant', history: null },
    ],
  })
  expect(violationOf({})).toEqual({ compliant: '', violation_message: '', details: null })
})
