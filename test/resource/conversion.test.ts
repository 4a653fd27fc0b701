import { defineResource } from 'kube-deputy'
import { checkConversion } from 'kube-deputy/testing'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { parseExactly, stringifyExactly } from '../../src/core/exact-numbers.js'
import { conversionOf } from '../../src/resource/versions/conversion.js'
import { lossesOf, restore } from '../../src/resource/versions/losses.js'
import { Pool } from './pool.js'

const [V1, ALPHA] = ['example.com/v1', 'example.com/v1alpha1']
const names = { group: 'example.com', version: 'v1', kind: 'Pool' }
const metadata = { namespace: 'a', name: 'b' }
const convert = (object, to, kind = Pool): any => conversionOf(kind).convert({ kind: 'Pool', metadata, ...object }, to)
const withOlder = (older, spec = z.object({ replicas: z.int() })) =>
  defineResource({
    ...names,
    spec,
    olderVersions: {
      v1alpha1: {
        spec: z.object({ size: z.int() }),
        up: (old) => ({ spec: { replicas: old.spec.size } }),
        down: (pool) => ({ spec: { size: pool.spec.replicas } }),
        ...older,
      },
    },
  })

test('kept fields have format 1, in both directions', () => {
  const annotations = {
    'v1alpha1.fields.kube-deputy.dev/d38a7941055df97a': '{"path":["spec","legacy"],"value":"x"}',
  }
  const stored = { apiVersion: V1, kind: 'Pool', metadata: { ...metadata, annotations }, spec: { replicas: 1 } }
  const old = { apiVersion: ALPHA, kind: 'Pool', metadata, spec: { size: 1, legacy: 'x' } }
  expect(convert(old, V1)).toEqual(stored)
  expect(convert(stored, ALPHA)).toEqual(old)
  const { metadata: shown } = convert(
    { apiVersion: V1, spec: { replicas: 1, users: [{ name: 'a', admin: true }] } },
    ALPHA,
  )
  expect(Object.values(shown.annotations)).toEqual([
    '{"path":["spec","users"],"value":[{"name":"a","admin":true}],"returned":[{"name":"a"}]}',
  ])
})

const [ann, bob] = [
  { name: 'ann', admin: true },
  { name: 'bob', admin: false },
]
const [a, b, c] = ['ann', 'bob', 'cy'].map((name) => ({ name }))

test.each([
  ['an edit wins', 'huge', 'large', 'small', 'small'],
  ['a removal wins', 'huge', 'large', undefined, undefined],
  ['named items keep their fields when reordered and added to', [ann, bob], [a, b], [c, b, a], [c, bob, ann]],
  ['a replacement inherits nothing', [ann, bob], [a, b], [c, b], [c, bob]],
  [
    'an unnamed item keeps its fields when edited',
    [{ p: 1, tls: true }],
    [{ p: 1 }],
    [{ p: 2 }],
    [{ p: 2, tls: true }],
  ],
  ['items that were not shown stay', ['a', 'b', 'c'], ['a'], ['z'], ['z', 'b', 'c']],
  ['a hidden item that is added is there once', [ann, bob], [a], [a, b], [ann, b]],
  ['a part joins what was hidden', { keep: 3 }, undefined, { hours: 1 }, { keep: 3, hours: 1 }],
  ['a removed parent takes its fields along', { hours: 1, keep: 3 }, { hours: 1 }, undefined, undefined],
])('%s', (_, value, returned, edited, expected) => {
  const losses = lossesOf({ field: value }, { field: returned })
  expect(losses.reduce(restore, { field: edited })).toEqual({ field: expected })
})

test.each([
  'not JSON',
  'null',
  '{"path":["metadata","name"],"value":"other","returned":"b"}',
  '{"path":["spec"],"value":7,"returned":{"replicas":1}}',
  '{"path":["spec","backup"],"value":{"everyHours":"often"}}',
])('the annotation %s is passed over', (text) => {
  const annotated = { ...metadata, annotations: { 'v1.fields.kube-deputy.dev/a': text } }
  const converted = convert({ apiVersion: ALPHA, metadata: annotated, spec: { size: 1 } }, V1)
  expect(converted).toEqual({ apiVersion: V1, kind: 'Pool', metadata, spec: { replicas: 1 } })
})

test('where versions share a status, no annotation can write it', () => {
  const v1alpha1 = { spec: z.object({}), up: () => ({ spec: {} }), down: () => ({ spec: {} }) }
  const status = z.object({ id: z.string() })
  const kind = defineResource({ ...names, spec: z.object({}), status, olderVersions: { v1alpha1, v1beta1: v1alpha1 } })
  const annotations = { 'v1.fields.kube-deputy.dev/a': '{"path":["status","id"],"value":"theirs","returned":"mine"}' }
  const old = { apiVersion: ALPHA, metadata: { ...metadata, annotations }, spec: {}, status: { id: 'mine' } }
  expect(convert(old, 'example.com/v1beta1', kind).status).toEqual({ id: 'mine' })
})

test('long integers keep their digits, whether they are copied or kept', () => {
  const kind = withOlder({}, z.object({ replicas: z.int(), values: z.unknown() }))
  const specs = ['1', '2'].map(
    (last) => `{"replicas":123456789012345678${last},"values":{"id":98765432109876543${last}}}`,
  )
  const objects = specs.map((spec) => parseExactly(`{"apiVersion":"${V1}","spec":${spec}}`))
  const back = objects.map((object) => convert(parseExactly(stringifyExactly(convert(object, ALPHA, kind))), V1, kind))
  expect(back.map(({ spec }) => stringifyExactly(spec))).toEqual(specs)
})

test('a function that needs a default gets it', () => {
  const spec = z.object({ scale: z.object({ replicas: z.int() }).default({ replicas: 2 }) })
  const kind = withOlder({ down: (pool) => ({ spec: { size: pool.spec.scale.replicas } }) }, spec)
  expect(convert({ apiVersion: V1, spec: {} }, ALPHA, kind).spec).toEqual({ size: 2 })
})

test.each([
  [() => withOlder({ up: undefined }), 'cannot define Pool: olderVersions.v1alpha1: give both up and down'],
  [() => withOlder({ spec: z.object({ at: z.date() }) }), 'olderVersions.v1alpha1: spec.at: a CRD cannot express'],
  [
    () => withOlder({ scale: { replicas: '.spec.size', statusReplicas: '.spec.size' } }),
    'scale.statusReplicas must be',
  ],
  [() => withOlder({ scale: { replicas: '.spec.count' } }), 'the path .spec.count names no field'],
  [() => convert({ apiVersion: 'example.com/v9' }, V1), 'does not know the version example.com/v9'],
  [() => convert({ apiVersion: ALPHA }, V1, withOlder({ up: async () => ({}) })), 'must return { spec } at once'],
])('a mistake is named: %#', (act, message) => expect(act).toThrow(message))

describe('checkConversion', () => {
  test('passes a right conversion, once it is told what is dropped', async () => {
    await expect(checkConversion(Pool)).rejects.toThrow(/turns spec.legacy from "" into nothing.*\n.*"size":0/)
    await expect(checkConversion(Pool, { dropped: ['spec.legacy'] })).resolves.toBeUndefined()
  })

  let calls = 0
  test.each([
    [{ up: ({ spec }) => ({ spec: { replicas: Math.min(spec.size, 5) } }) }, /turns spec.size from 6 into 5/],
    [{ up: ({ spec }) => ({ spec: { replicas: spec.no.such } }) }, /cannot convert Pool .*reading 'such'/],
    [{ up: () => ({ spec: { replicas: calls++ } }) }, /another result each time/],
    [{ spec: z.object({ size: z.int().max(9) }) }, /spec.size is not valid in Pool v1alpha1.*\n.*"replicas":10/],
    [
      { down: ({ spec }) => ({ spec: { size: spec.replicas, more: 1 } }) },
      /gives spec.more, which the server would drop/,
    ],
    [
      {
        spec: z.object({
          size: z
            .int()
            .refine((size) => size === 4321)
            .meta({ parseOnly: true }),
        }),
      },
      /give examples.v1alpha1/,
    ],
  ])('finds fault %#', (older, message) =>
    expect(checkConversion(withOlder(older), { runs: 50 })).rejects.toThrow(message),
  )

  test('generates what formats, patterns, unions and keyed lists ask for', async () => {
    const seen = new Set()
    const spec = z.object({
      at: z.iso.datetime(),
      id: z.uuid(),
      url: z.url(),
      name: z.string().regex(/^db-[a-z]{2,4}$/i),
      port: z.union([z.int().min(1).max(65_535), z.string().min(1)]),
      ratio: z.number().min(0).max(1),
      tags: z.record(z.string(), z.string().nullable()),
      list: z.array(z.object({ name: z.string() })).meta({ 'x-kubernetes-list-map-keys': ['name'] }),
      from: z.discriminatedUnion('type', [
        z.object({ type: z.literal('git'), url: z.string() }),
        z.object({ type: z.literal('inline'), text: z.string() }),
      ]),
    })
    const same = (object) => (seen.add(object.spec.from?.type), { spec: object.spec })
    await checkConversion(withOlder({ spec, up: same, down: same }, spec), { runs: 30 })
    expect(seen).toEqual(new Set(['git', 'inline', undefined]))
  })
})
