import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import * as mini from 'zod/mini'
import { ConfigError, InvalidObjectError } from '../core/errors.js'
import { pluralOf } from '../support/crd.js'
import { defineResource } from './define-resource.js'
import { toGoPattern } from './go-pattern.js'

const names = { group: 'example.com', version: 'v1', kind: 'Mirror' }
const withField = (field) => defineResource({ ...names, spec: z.object({ field }) })
const specOf = ({ crd }) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec
const stored = (fields) => ({
  apiVersion: 'example.com/v1',
  kind: 'Mirror',
  metadata: { namespace: 'a', name: 'b', uid: 'u', resourceVersion: '1' },
  ...fields,
})

test('gives a plain CRD, and spreads into a manifest', () => {
  const Mirror = withField(z.string().describe('What to copy.'))
  const spec = {
    type: 'object',
    properties: { field: { type: 'string', description: 'What to copy.' } },
    required: ['field'],
  }
  const properties = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' }, spec }
  expect(Mirror.crd).toStrictEqual({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'mirrors.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Mirror', listKind: 'MirrorList', singular: 'mirror', plural: 'mirrors' },
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: 'object', required: ['spec'], properties } },
        },
      ],
    },
  })
  expect(JSON.stringify({ ...Mirror })).toBe('{"apiVersion":"example.com/v1","kind":"Mirror"}')
})

test('puts validations on the whole object', () => {
  const validations = [{ rule: 'self.metadata.name == self.spec.field', message: 'name it after the field' }]
  const { crd } = defineResource({ ...names, spec: z.object({ field: z.string() }), validations })
  expect(crd.spec.versions[0].schema.openAPIV3Schema['x-kubernetes-validations']).toEqual(validations)
})

test('reads zod/mini too', () => {
  const field = mini.string().check(mini.minLength(2)).register(mini.globalRegistry, { description: 'Short.' })
  expect(specOf(defineResource({ ...names, spec: mini.object({ field }) })).properties.field).toEqual({
    type: 'string',
    minLength: 2,
    description: 'Short.',
  })
})

test('forms regular plurals', () => {
  expect(['Policy', 'Gateway', 'Ingress', 'Patch', 'Box'].map(pluralOf)).toEqual([
    'policies',
    'gateways',
    'ingresses',
    'patches',
    'boxes',
  ])
})

describe('parse', () => {
  const Mirror = defineResource({
    ...names,
    spec: z.object({ ports: z.array(z.object({ port: z.int() })).default([]) }),
    status: z.strictObject({ keys: z.int().optional() }),
    conditions: true,
  })

  test('fills in defaults, keeps conditions and freezes the result', () => {
    const status = { keys: 1, conditions: [{ type: 'Ready' }] }
    const parsed = Mirror.parse(stored({ status }))
    expect(parsed).toEqual(stored({ spec: { ports: [] }, status }))
    expect([parsed, parsed.spec.ports, parsed.status].map(Object.isFrozen)).toEqual([true, true, true])
    expect(Mirror.parse(stored({}))).not.toHaveProperty('status')
  })

  test('names the object and the field, but not the value', () => {
    const parse = () => Mirror.parse(stored({ spec: { ports: [{ port: 1 }, { port: 'hunter2' }] } }))
    expect(parse).toThrow(
      new InvalidObjectError(
        'Mirror a/b is invalid: spec.ports[1].port: Invalid input: expected number, received string',
      ),
    )
    expect(() => Mirror.parse(stored({ status: { keys: 'x' } }))).toThrow(/status\.keys/)
  })

  test('runs the refinements that are left to it', () => {
    const Even = withField(
      z
        .int()
        .refine((n) => n % 2 === 0, 'must be even')
        .optional()
        .meta({ parseOnly: true }),
    )
    expect(() => Even.parse(stored({ spec: { field: 3 } }))).toThrow(/spec\.field: must be even/)
  })
})

const tree = z.object({
  get children() {
    return z.array(tree)
  },
})
const endless = () => z.lazy(() => z.object({ next: endless() }))
const branch = (type, fields) => z.object({ type: z.literal(type), ...fields })

test.each([
  [z.date(), /z\.date\(\); use z\.iso\.datetime/],
  [z.tuple([z.string()]), /a tuple/],
  [z.string().transform(Number), /a transform/],
  [z.string().trim(), /a rewrite/],
  [z.string().refine(Boolean), /a refinement.*x-kubernetes-validations.*parseOnly/],
  [z.object({ a: z.string().refine(Boolean) }).meta({ parseOnly: true }), /field\.a: .*a refinement/],
  [z.string().regex(/^(?!kube-)/), /lack \(\?!/],
  [z.jwt(), /format jwt/],
  [z.url({ protocol: /^https$/ }), /parts of a URL/],
  [z.union([z.string(), z.boolean()]), /this union/],
  [z.literal(['a', true]), /this choice of values/],
  [z.discriminatedUnion('type', [branch('a', { v: z.int() }), branch('b', { v: z.string() })]), /field\.v: .*differs/],
  [z.discriminatedUnion('type', [branch('a', { v: z.int().default(1) }), branch('b')]), /some branches only/],
  [tree, /field\.children\[\]: .*recursive/],
  [endless(), /recursive/],
  [z.json(), /recursive/],
  [z.object({ a: z.int() }).catchall(z.int()), /typed catchall/],
  [z.record(z.string().max(3), z.int()), /keys of a record/],
  [z.number().default(Math.random), /a default that changes/],
  [z.int().min(1).default(0), /the default fails/],
  [z.array(z.object({ a: z.string().optional() })).meta({ 'x-kubernetes-list-map-keys': ['a'] }), /must be required/],
  [z.array(z.string()).meta({ 'x-kubernetes-list-type': 'map' }), /needs x-kubernetes-list-map-keys/],
  [z.array(z.object({})).meta({ 'x-kubernetes-list-type': 'set' }), /a set holds/],
  [z.string().meta({ 'x-kubernetes-list-type': 'set' }), /belongs on an array/],
  [z.string().meta({ 'x-kubernetes-validation': [] }), /cannot be set/],
  [z.string().meta({ 'x-kubernetes-validations': ['true'] }), /must be a list such as/],
  ['string', /not a zod 4 schema/],
])('refuses the field %#', (field, reason) => {
  expect(() => withField(field)).toThrow(ConfigError)
  expect(() => withField(field)).toThrow(/^cannot define Mirror: spec\.field/)
  expect(() => withField(field)).toThrow(reason)
})

test.each([
  [{ group: 'example' }, /not a valid group/],
  [{ kind: 'mirror' }, /not a valid kind/],
  [{ plural: 'Mirrors' }, /not a valid plural/],
  [{ spec: z.string() }, /anything but an object/],
  [{ printerColumns: [{ name: 'A', jsonPath: '.spec.absent' }] }, /names no field/],
  [{ selectableFields: ['.spec'] }, /must be a string, integer or boolean/],
  [{ conditions: true, status: z.object({ conditions: z.string() }) }, /declared twice/],
])('refuses the options %#', (options, reason) => {
  expect(() => defineResource({ ...names, spec: z.object({}), ...options })).toThrow(reason)
})

test('translates patterns for Go', () => {
  expect([/^\u00e9[^]$/i, /[(?=[]\\1/, /\p{Script=Greek}/u, /(a)\1/, /a{1001}/].map(toGoPattern)).toEqual([
    { pattern: '(?i)^\\x{00e9}[\\s\\S]$' },
    { pattern: '[(?=\\[]\\\\1' },
    { pattern: '\\p{Greek}' },
    { lacks: '\\1' },
    { lacks: '{1001}' },
  ])
})
