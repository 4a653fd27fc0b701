import { execFileSync } from 'node:child_process'
import { CustomResourceDefinition } from 'kube-deputy/kinds'
import { startCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { minorVersion } from '../../src/resource/install.js'
import fc from 'fast-check'
import { defineResource } from '../../src/resource/define-resource.js'

const source = z.discriminatedUnion('type', [
  z.object({ type: z.literal('git'), url: z.string(), ref: z.string().optional() }),
  z.object({ type: z.literal(['inline', 'raw']), text: z.string() }),
])

/** Each schema, with values of its own to try besides the common ones. */
const FIELDS = {
  text: [z.string().min(2).max(3), 'ab', 'abcd', '😀😀😀'],
  patterns: [
    z
      .string()
      .regex(/^\u00e9[a-c]+/i)
      .endsWith('.z'),
    'ÉB.z',
    'ébxz',
    'e.z',
  ],
  template: [z.templateLiteral([z.int(), 'px']), '12px', '1.5px'],
  int: [z.int(), 2 ** 53 - 1, 2 ** 53 + 2, -(2 ** 53 - 1)],
  int32: [z.int32().gt(0).multipleOf(2), 2, 2 ** 31, 3],
  number: [z.number().min(0).lt(1.5), 1.25, -0.5],
  fraction: [z.number().min(0.5).max(2), 0.5, 2, 2.5],
  rounded: [z.int().gt(0.5).lte(2.5), 2, 3],
  ratios: [z.array(z.array(z.number().max(0.5))), [[0, 0.5]], [[1]]],
  level: [z.literal([0, 1.5, null])],
  mixed: [z.literal([1, 'a', null])],
  choices: [z.array(z.enum(['a', 'b', 'c']).nullable()), ['a'], ['d']],
  boolean: [z.boolean()],
  choice: [z.enum(['a', 'b']).nullable(), 'b', 'c'],
  literals: [z.union([z.literal(1), z.literal('a')]), 2, 'b'],
  port: [z.union([z.int().min(1), z.string().max(4)]), 80, 'http', 'https'],
  orNull: [z.union([z.string(), z.null()])],
  list: [z.array(z.int()).min(1).max(2), [], [1], [1, 2, 3], ['a']],
  record: [z.record(z.string(), z.int()), { a: 1 }, { a: 'x' }],
  keyed: [z.record(z.enum(['a', 'b']), z.int()), { a: 1 }, { a: 1, b: 2 }],
  partial: [z.partialRecord(z.enum(['a', 'b']), z.int()), { a: 1 }, { b: 'x' }],
  nested: [z.object({ a: z.string(), b: z.int().default(3) }), { a: 'x' }, { b: 1 }, { a: 'x', pruned: 1 }],
  loose: [z.looseObject({ a: z.int() }), { a: 1, more: { kept: [1] } }],
  anything: [z.unknown(), { a: [null] }],
  source: [source, { type: 'git', url: 'u' }, { type: 'git', text: 't' }, { type: 'raw', text: 't' }, { type: 'x' }],
  datetime: [z.iso.datetime(), '2024-02-29T10:00:00Z', '2023-02-29T10:00:00Z', '2024-01-01T10:00:00+01:00'],
  date: [z.iso.date(), '2024-02-29', '2024-13-01'],
  uuid: [z.uuid(), '123e4567-e89b-42d3-a456-426614174000'],
  email: [z.email(), 'a.b@example.com', 'a..b@example.com'],
  url: [z.url(), 'https://example.com/a?b', '/path'],
  hostname: [z.hostname(), 'a-b.example.com', '-a.example.com'],
  ipv4: [z.ipv4(), '10.0.0.1', '10.0.0.256'],
  ipv6: [z.ipv6(), 'fd00::1', '10.0.0.1'],
  cidrv6: [z.cidrv6(), 'fd00::/8', '10.0.0.0/8'],
  base64: [z.base64(), 'YQ==', 'YQ='],
}
const COMMON = ['', 'a', 0, 1, 1.5, true, {}]

const names = { group: 'example.com', version: 'v1' }
const everything = z.object(
  Object.fromEntries(Object.entries(FIELDS).map(([name, [field]]) => [name, field.optional()])),
)
const Sample = defineResource({ ...names, kind: 'Sample', scope: 'Cluster', spec: everything })
const Pool = defineResource({
  ...names,
  kind: 'Pool',
  shortNames: ['pl'],
  categories: ['fleet'],
  spec: z.object({
    color: z.string().default('red'),
    limits: z.object({ cpu: z.int().default(2) }).prefault({}),
    range: z
      .object({ min: z.int(), max: z.int() })
      .refine(({ min, max }) => min <= max)
      .meta({ 'x-kubernetes-validations': [{ rule: 'self.min <= self.max', message: 'min exceeds max' }] })
      .optional(),
    members: z
      .array(z.object({ name: z.string() }))
      .meta({ 'x-kubernetes-list-map-keys': ['name'] })
      .optional(),
  }),
  status: z.object({ size: z.int().optional() }),
  conditions: true,
  printerColumns: [
    { name: 'Size', jsonPath: '.status.size' },
    { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  ],
  selectableFields: ['.spec.color'],
})

let cluster, client
beforeAll(async () => {
  cluster = await startCluster()
  client = cluster.client
  await cluster.install(Sample, Pool)
})
afterAll(() => cluster?.stop())

test.each(Object.entries(FIELDS))('the server and zod agree on %s', async (name, [field, ...own]) => {
  const verdicts = new Set()
  // The server drops a null that is not allowed, rather than refusing it.
  for (const value of [...COMMON, ...own, ...(field.safeParse(null).success ? [null] : [])]) {
    const spec = { [name]: value }
    const byServer = await client
      .create(Sample, { metadata: { name: 'a' }, spec }, { dryRun: true, fieldValidation: 'Ignore' })
      .then(
        (created) => created.spec,
        (error) => error.code,
      )
    expect(byServer, JSON.stringify(value)).toEqual(everything.safeParse(spec).data ?? 422)
    verdicts.add(byServer !== 422)
  }
  expect(verdicts).toEqual(new Set(name === 'anything' ? [true] : [true, false]))
})

test('parse catches a list in a formatted string, which the server lets through', async () => {
  const stored = await client.create(Sample, { metadata: { name: 'a' }, spec: { date: [] } }, { dryRun: true })
  expect(() => Sample.parse(stored)).toThrow(/spec\.date/)
})

test('defaults fill in an absent spec, as parse does', async () => {
  const { spec, ...rest } = await client.create(Pool, { metadata: { namespace: 'default', name: 'bare' } })
  expect(spec).toEqual({ color: 'red', limits: { cpu: 2 } })
  expect(Pool.parse(rest).spec).toEqual(spec)
})

test('CEL rules, list keys and field selectors take effect', async () => {
  const metadata = { namespace: await cluster.createNamespace(), name: 'a' }
  await expect(client.create(Pool, { metadata, spec: { range: { min: 2, max: 1 } } })).rejects.toThrow(
    /min exceeds max/,
  )
  for (const name of ['x', 'y'])
    await client.apply(Pool, { metadata, spec: { members: [{ name }] } }, { fieldManager: name })
  const withColor = (color) => client.list(Pool, { namespace: metadata.namespace, fields: { 'spec.color': color } })
  expect((await client.get(Pool, metadata)).spec.members).toEqual([{ name: 'x' }, { name: 'y' }])
  // Selectable fields are on by default from 1.31.
  if ((await minorVersion(client)) < 31) return expect(withColor('red')).rejects.toThrow('field label not supported')
  expect(await withColor('red')).toHaveLength(1)
  expect(await withColor('blue')).toEqual([])
})

test('status is a subresource whose conditions merge, and kubectl shows the columns', async () => {
  const metadata = { namespace: await cluster.createNamespace(), name: 'a' }
  expect((await client.create(Pool, { metadata, status: { size: 9 } })).status).toBeUndefined()
  for (const type of ['Ready', 'Synced']) {
    const conditions = [
      { type, status: 'True', reason: 'Done', message: '', lastTransitionTime: new Date().toISOString() },
    ]
    await client.apply(
      Pool,
      { metadata, status: { size: 3, conditions } },
      { subresource: 'status', fieldManager: type },
    )
  }
  const { status } = Pool.parse(await client.get(Pool, metadata))
  expect(status.conditions.map(({ type }) => type)).toEqual(['Ready', 'Synced'])
  for (const name of ['pl', 'fleet']) {
    const args = [
      '--kubeconfig',
      cluster.kubeconfig,
      '--cache-dir',
      `${cluster.kubeconfig}.cache`,
      '-n',
      metadata.namespace,
      'get',
      name,
    ]
    expect(execFileSync(cluster.binaries.kubectl, args).toString()).toMatch(/^NAME +SIZE +READY +AGE\na +3 +True +\d+s/)
  }
})

test('install says so when the names of a CRD are taken', async () => {
  const Rival = defineResource({ ...names, kind: 'Rival', shortNames: ['pl'], spec: z.object({}) })
  await expect(cluster.install(Rival)).rejects.toThrow(/does not accept the names of the CRD rivals.example.com: "pl"/)
})

test('generated schemas install, however they are nested', async () => {
  const words = ['alpha', 'beta', 'gamma', 'delta', 'epsilon', 'zeta', 'eta'] as const
  const leaves = fc.constantFrom<z.ZodType>(
    z.enum(words),
    z.enum(words).nullable(),
    z.literal([1, 2, 3, null]),
    z.enum(words).nullable().default('beta'),
    z.string().min(1).max(63),
    z.string().regex(/^[a-z]+$/),
    z.iso.datetime(),
    z.url(),
    z.int().min(0.5),
    z.number().min(0.5).max(9.5),
    z.boolean().default(true),
    z.union([z.int(), z.string()]),
    z.unknown(),
  )
  const { schema } = fc.letrec<{ schema: z.ZodType }>((again) => ({
    schema: fc.oneof(
      { maxDepth: 4 },
      leaves,
      again('schema').map((item) => z.array(item)),
      again('schema').map((value) => z.record(z.string(), value)),
      again('schema').map((value) => value.nullable()),
      fc.tuple(again('schema'), again('schema')).map(([a, b]) => z.object({ a, b: b.optional() })),
      again('schema').map((value) =>
        z.discriminatedUnion('type', [
          z.object({ type: z.literal('x'), inner: z.object({ value }) }),
          z.object({ type: z.literal('y') }),
        ]),
      ),
    ),
  }))
  for (const fields of fc.sample(fc.array(schema, { minLength: 8, maxLength: 8 }), { seed: 1, numRuns: 40 })) {
    const spec = z.object(Object.fromEntries(fields.map((field, at) => [`f${at}`, field])))
    const { crd } = defineResource({ group: 'example.com', version: 'v1', kind: 'Generated', spec })
    await expect(
      client.create(CustomResourceDefinition, crd, { dryRun: true }),
      JSON.stringify(crd),
    ).resolves.toBeDefined()
  }
})

test("a column shows a future time, and the CRD has the definition's labels and annotations", async () => {
  const marks = { labels: { team: 'a' }, annotations: { 'helm.sh/resource-policy': 'keep' } }
  const Timer = defineResource({
    ...marks,
    group: 'example.com',
    version: 'v1',
    kind: 'Timer',
    spec: z.object({ next: z.iso.datetime() }),
    printerColumns: [{ name: 'Next', jsonPath: '.spec.next' }],
  })
  await cluster.install(Timer)
  expect((await client.get(CustomResourceDefinition, Timer.crd.metadata)).metadata).toMatchObject(marks)
  await client.create(Timer, { metadata: { namespace: 'default', name: 'a' }, spec: { next: '2999-01-01T00:00:00Z' } })
  const headers = { accept: 'application/json;as=Table;v=v1;g=meta.k8s.io' }
  const { rows } = await client.request({ path: '/apis/example.com/v1/timers', headers })
  expect(rows[0].cells[1]).toBe('2999-01-01T00:00:00Z')
})
