import { createCipheriv, randomBytes } from 'node:crypto'
import { describe, expect, it } from 'vitest'
import { planRound } from './faults/plan.js'
import { logProblems } from './fleet/logs.js'
import { trends } from './growth.js'
import { leaksIn } from './isolation.js'
import { parseOptions } from './options.js'
import { overlapsAmong, stintsIn } from './overlaps.js'
import { toBase64 } from './tenants.js'
import { observedReplica, POLICY_GROUP } from './workloads/policy-model.js'
import { compare } from './workloads/workload.js'

const map = (record) => new Map(Object.entries(record))

it('names what is missing, stale and orphaned', () => {
  expect(compare('replica', map({ a: [1], b: [2], c: [3] }), map({ a: [1], b: [9], d: [4] }))).toEqual([
    'stale replica b: expected [2], found [9]',
    'missing replica c',
    'orphaned replica d',
  ])
})

it("finds another tenant's value in a replica, an installed object and a Secret", () => {
  const replica = { kind: 'Policy', metadata: { namespace: 'edge-1', name: 'amber.policy-1' } }
  const metadata = { namespace: 'amber-data', name: 'web' }
  expect(leaksIn({ ...replica, spec: ['site-of-amber-1', 'site-of-birch-2'] })).toEqual(['site-of-birch-2'])
  expect(leaksIn({ kind: 'ConfigMap', metadata, data: { value: 'release-of-amber-3' } })).toEqual([])
  expect(leaksIn({ kind: 'ConfigMap', metadata, data: { value: 'release-of-cedar-3' } })).toHaveLength(1)
  expect(leaksIn({ kind: 'Secret', metadata, data: { value: toBase64('hush-release-of-cedar-3') } })).toHaveLength(1)
})

it("reads a password only with the cluster's current key", () => {
  const [key, iv] = [randomBytes(32), randomBytes(16)]
  const cipher = createCipheriv('aes-256-cbc', key, iv)
  const encrypted = Buffer.concat([cipher.update(toBase64('open')), cipher.final()]).toString('base64')
  const read = (value, withKey) => {
    const metadata = { name: 'password', annotations: { [`${POLICY_GROUP}/encryption-iv`]: iv.toString('base64') } }
    const spec = { 'policy-templates': [{ objectDefinition: { metadata, spec: { value } } }] }
    return observedReplica({ spec }, withKey.toString('base64')).password.value
  }
  expect(read(`$ocm_encrypted:${encrypted}`, key)).toBe('open')
  expect(read(`$ocm_encrypted:${encrypted}`, Buffer.alloc(32))).not.toBe('open')
  expect(read(toBase64('open'), key)).toContain('not encrypted')
})

it('finds a key that ran in two replicas at once, but not after one was frozen', () => {
  const line = (end, durationMs, name = 'a') =>
    JSON.stringify({
      time: new Date(end).toISOString(),
      controller: 'c',
      namespace: 'n',
      name,
      durationMs,
      msg: 'reconciled',
    })
  const overlaps = (second, frozenAt = []) =>
    overlapsAmong([...stintsIn('one', line(1000, 500), frozenAt), ...stintsIn('two', second, [])])
  expect(overlaps(line(900, 100))).toEqual(['c n/a ran in one and two at 1970-01-01T00:00:00.800Z'])
  expect([overlaps(line(1100, 100)), overlaps(line(900, 100, 'b')), overlaps(line(900, 100), [600])]).toEqual([
    [],
    [],
    [],
  ])
})

describe('growth', () => {
  const growing = (change) => {
    const base = { heapBytes: 2e7, codeBytes: 2e6, externalBytes: 2e6, sockets: 2, watches: 30, timers: 30 }
    const readings = Array.from({ length: 24 }, (_, round) => ({ ...base, ...change(round) }))
    return trends(readings).flatMap(({ name, isFlat }) => (isFlat ? [] : name))
  }

  it('passes over warming up, a lone spike and a move between levels', () => {
    expect(growing((round) => ({ heapBytes: 2e7 + Math.min(round, 7) * 1e6 }))).toEqual([])
    expect(growing((round) => ({ sockets: round === 23 ? 9 : 2 }))).toEqual([])
    expect(growing((round) => ({ watches: round % 4 === 0 || round > 15 ? 50 : 42 }))).toEqual([])
  })

  it('finds a steady leak', () => {
    expect(growing((round) => ({ heapBytes: 2e7 + round * 2e5 }))).toEqual(['heap (MiB)', 'without code'])
    expect(growing((round) => ({ sockets: round >> 1, watches: round >> 1 }))).toEqual(['sockets', 'most watches'])
  })
})

it('finds what must not be logged', () => {
  expect(logProblems('{"msg":"leading"}\n')).toEqual([])
  const log = ['eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln', toBase64('hush-site'), '(node:7) Warning', 'TypeError: x']
  expect(logProblems(log.join('\n'))).toHaveLength(4)
})

it('plans the same round for the same seed, with every fault inside the storm', () => {
  expect(planRound(7, 3)).toEqual(planRound(7, 3))
  expect(planRound(7, 3)).not.toEqual(planRound(8, 3))
  for (let number = 1; number <= 30; number++) {
    const { stormMs, faults } = planRound(7, number)
    expect(faults.every(({ atMs }) => atMs >= 0 && atMs < stormMs)).toBe(true)
  }
})

it.each([
  [['--seed=x'], 'whole number'],
  [['--short', '--duration=1m'], 'takes no --duration'],
  [['--duration=0s'], 'above 0'],
  [['--heap-snapshots'], 'needs --out'],
  [['--dist=/nonexistent'], 'npm run build'],
])('refuses %j', (args, message) => {
  expect(() => parseOptions(args)).toThrow(message)
})
