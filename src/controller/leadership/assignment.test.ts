import { expect, test } from 'vitest'
import { layoutOf, shardOf } from './assignment.js'
import { holderFor, holdersOf, rosterOf, rosterText } from './roster.js'

const byKey = { shards: 16, by: 'key' } as const
const byNamespace = { shards: 16, by: 'namespace' } as const

test('the hash is fixed, because replicas of different releases share one Lease', () => {
  const keys = [{ namespace: 'team-a', name: 'main' }, { namespace: 'team-a', name: 'other' }, { name: 'team-a' }]
  expect(keys.map((key) => shardOf({ ...byKey, shards: 1024 }, key))).toMatchInlineSnapshot(`
    [
      794,
      88,
      720,
    ]
  `)
  expect(new Set(keys.map((key) => shardOf(byNamespace, key))).size).toBe(1)
})

test('names that differ only in a number spread evenly', () => {
  const counts = Array<number>(16).fill(0)
  for (let n = 0; n < 16_000; n++) counts[shardOf(byKey, { namespace: 'a', name: `mirror-${n}` })]!++
  expect([Math.min(...counts) > 900, Math.max(...counts) < 1100]).toEqual([true, true])
})

test.each([{ shards: 0 }, { shards: 1.5 }, { shards: 1025 }, { shards: 2, shardBy: 'name' }])(
  '%j is refused',
  (options) => expect(() => layoutOf(options as never)).toThrow(/^shard(s|By) must be/),
)

test('version 1 of the roster keeps opening, and only under its own layout', () => {
  const text =
    '{"version":1,"members":{"a":{"beat":7,"durationMs":15000,"shards":[0,3]},"b":{"beat":2,"durationMs":15000,"shards":[1],"leaving":true}}}'
  const lease = (holderIdentity: string, roster = text): any => ({
    metadata: { annotations: { 'kube-deputy.dev/shards': roster } },
    spec: { holderIdentity },
  })
  expect(holderFor(byKey)).toBe('16 shards by key')
  expect(rosterText(rosterOf(lease('16 shards by key'), byKey)!)).toBe(text)
  expect([holdersOf(lease('16 shards by key')), holdersOf(lease('leader')), holdersOf(lease(''))]).toEqual([
    ['b', 'a'],
    ['leader'],
    [],
  ])
  const foreign = [
    lease('16 shards by namespace'),
    lease('leader'),
    lease('16 shards by key', '{'),
    lease('16 shards by key', text.replace('1', '2')),
  ]
  expect(foreign.map((each) => rosterOf(each, byKey))).toEqual(Array(4).fill(undefined))
})
