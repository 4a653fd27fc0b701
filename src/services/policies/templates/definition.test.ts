import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { offlineSource } from '../../../tools/render/offline.js'
import { parseManifests } from '../../../support/manifests/index.js'
import type { Definition } from '../api.js'
import { createCompiler } from './compiler.js'

const compile = createCompiler({ deniedFunctions: ['upper'] })
const hub = (pipeline: string) => `{{hub ${pipeline} hub}}`
const cipher = { key: Buffer.alloc(32, 'k'), iv: Buffer.alloc(16, 'i').toString('base64') }
const node = (name: string, ...roles: string[]) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels: Object.fromEntries(roles.map((role) => [`node-role.kubernetes.io/${role}`, ''])) },
})

async function render(definition: Definition, value = '', annotations = {}): Promise<any> {
  const items = [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'in' }, data: { value, b: '<2>' } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'empty' } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'empty', namespace: 'other' } },
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'in' }, stringData: { value: 'x', none: '' } },
    {
      apiVersion: 'cluster.open-cluster-management.io/v1alpha1',
      kind: 'ClusterClaim',
      metadata: { name: 'id' },
      spec: { value: '7' },
    },
    node('b', 'infra', 'worker'),
    node('a', 'infra'),
    node('c', 'infra', 'master'),
  ]
  const source = offlineSource(parseManifests(JSON.stringify({ kind: 'List', items }), 'objects'), 'ns')
  const result = await compile(definition)!.render({
    scope: { source, cluster: 'east', confinedTo: undefined, lists: new Set() },
    policy: { name: 'p', namespace: 'ns', labels: { team: 'a' }, annotations },
    clusterLabels: { region: 'eu' },
    cipher: async () => cipher,
    signal: undefined,
  })
  return 'failure' in result ? result.failure : result.definition
}

const VALUE = 'fromConfigMap "ns" "in" "value"'
const field = async (text: string, value?: string) => (await render({ a: text, z: 'last' }, value)).a
const cause = async (text: string) => (await render({ a: text })).cause

describe('a field', () => {
  test.each<[string, unknown]>([
    [hub('.ManagedClusterName'), 'east'],
    [hub('.ManagedClusterLabels.region'), 'eu'],
    [hub('.PolicyMetadata.namespace') + hub('.PolicyMetadata.labels.team'), 'nsa'],
    [`{{ fromSecret "${hub('"a"')}" | toInt }}`, '{{ fromSecret "a" | toInt }}'],
    ['{{hub/* note */hub}}x {{hub- 1 -hub}} y', 'x1y'],
    [hub('"6"'), '6'],
    [hub('toInt "6"'), '6'],
    [hub('"6" | toInt'), 6],
    [hub('"010" | toInt'), 8],
    [hub('"1.9" | toInt'), 1],
    [hub('true | toInt'), 1],
    [hub('"T" | toBool'), true],
    [hub('"| toInt" | len'), '7'],
    [`${hub('"6" | toInt')}Mi`, '6Mi'],
    [`1${hub('"6"')}`, 16],
    [`${hub('"6" | toInt')}\n`, 6],
    [`'${hub('"6" | toInt')}'\n`, 6],
    [hub('if false') + hub('1 | toInt') + hub('end'), null],
    [hub('"[a, {b: 010, c: yes}]" | toLiteral'), ['a', { b: 8, c: 'yes' }]],
    [hub('"2020-01-01" | toLiteral'), '2020-01-01T00:00:00Z'],
    [hub('list 1 "a" | toJSON | toLiteral'), [1, 'a']],
    [hub('"a\\nb\\n\\nc"'), 'a b\nc'],
    [hub('copyConfigMapData "ns" "in"'), { b: '<2>', value: '' }],
    [hub('copyConfigMapData "ns" "empty"'), null],
    [`x${hub('copyConfigMapData "ns" "in"')}`, 'x{"b":"\\u003c2\\u003e","value":""}'],
    [hub('fromConfigMap "ns" "in" "typo" | default "3" | toInt'), 3],
    [hub('fromConfigMap "ns" "in" "typo" | toInt | default 3'), 3],
    [hub('if fromConfigMap "ns" "in" "typo" | toBool') + 'on' + hub('end'), null],
    [hub('if lookup "v1" "ConfigMap" "ns" "absent"') + 'there' + hub('end'), ''],
    [hub('lookupClusterClaim "absent" | default "none"'), 'none'],
    [hub('(lookup "v1" "ConfigMap" "" "in").metadata.namespace'), 'ns'],
    [
      hub('len (lookup "v1" "Node" "" "" "node-role.kubernetes.io/infra" "!node-role.kubernetes.io/worker").items'),
      '2',
    ],
    [hub('range (getNodesWithExactRoles "infra").items') + hub('.metadata.name') + hub('end'), 'ab'],
    [hub('hasNodesWithExactRoles "storage"'), 'false'],
    [hub('fromClusterClaim "id"'), '7'],
    [hub('"/w==" | b64dec | b64enc'), '/w=='],
    [hub('repeat (atoi "3") "a"'), 'aaa'],
    [hub('(fromYaml "a: 0x10").a | add 1'), '17'],
    [hub('"x" | protect'), '$ocm_encrypted:PxRhR0fV3TWiRjWmFpHELg=='],
    [hub('fromSecret "ns" "in" "none"'), ''],
  ])('%j', async (text, expected) => expect(await field(text)).toEqual(expected))

  test.each<[string, string, unknown]>([
    ['fromConfigMap "ns" "in" "constructor"', 'the ConfigMap ns/in has no key "constructor"', ''],
    ['fromConfigMap "ns" "in" "replicsa" | toInt', 'the ConfigMap ns/in has no key "replicsa"', 0],
    ['fromConfigMap "ns" "in" "typo" | toBool', 'the ConfigMap ns/in has no key "typo"', false],
    ['fromSecret "ns" "in" "pasword"', 'the Secret ns/in has no key "pasword"', ''],
    ['fromSecret "ns" "in" "pasword" | base64dec | protect', 'the Secret ns/in has no key "pasword"', ''],
    ['.ManagedClusterLabels.regoin', 'map has no entry for key "regoin"', '<no value>'],
    ['index .ManagedClusterLabels "regoin"', 'map has no entry for key "regoin"', ''],
    ['(lookup "v1" "ConfigMap" "ns" "in").data.typo | toYaml', 'map has no entry for key "typo"', 'null'],
    ['(lookup "v1" "ConfigMap" "ns" "absent").data.x', 'lookup finds no ConfigMap "absent"', '<no value>'],
    ['lookup "v1" "ConfigMap" "ns" "a/b"', 'lookup finds no ConfigMap "a/b"', 'map[]'],
    ['lookupClusterClaim "absent"', 'the ClusterClaim "absent" does not exist', ''],
    ['"YQ=" | base64dec', 'base64dec was given illegal base64 data', 'illegal base64 data at input byte 3'],
    ['"three" | toInt', 'toInt was given a value that is not a 64-bit number', 0],
    ['atoi "1.5"', 'atoi was given a value that is not a 64-bit number', '0'],
    ['"yes" | toBool', 'toBool was given neither true nor false', false],
  ])('%s fails, unless the policy allows missing values', async (pipeline, reason, allowed) => {
    expect(await cause(hub(pipeline))).toContain(reason)
    const annotations = { 'kube-deputy.dev/allow-missing-values': 'true' }
    expect((await render({ a: hub(pipeline) }, '', annotations)).a).toEqual(allowed)
  })

  test('in a list stays text', async () => {
    expect(await render({ a: [hub('"6" | toInt')] })).toEqual({ a: ['6'] })
  })

  test.each([
    [hub('nope'), 'function "nope" not defined'],
    [hub('.Nope'), "can't evaluate field Nope"],
    [hub('env "HOME"'), "use of denylisted template function: function 'env' is considered a security risk"],
    [hub('getHostByName "example.com"'), 'is considered a security risk'],
    [hub('upper "a"'), "use of denylisted template function: function 'upper' is not allowed"],
    [hub('autoindent "a"'), 'autoindent could not be processed'],
    [hub('"a\\nb" | toLiteral'), 'new lines are not allowed'],
    [hub('"{a: 1, a: 2}" | toLiteral'), 'mapping key "a" already defined'],
    [hub('"{1: a}" | toLiteral'), 'a key is not a string'],
    [hub('"9223372036854775808" | toLiteral'), 'would lose digits'],
    [hub('fromClusterClaim "absent"'), '"absent" not found'],
    [hub('lookup "v1" "ConfigMap" "" "empty"'), 'there is a ConfigMap empty in both ns and other'],
    [hub('getNodesWithExactRoles'), 'at least one name must be specified'],
    [hub('fromConfigMap "" "in" "b"'), 'namespace, name, and key must be specified'],
    [hub('range until 501') + hub('lookup "v1" "Node" "" "" (print "n=" .)') + hub('end'), 'more than 500 different'],
    [hub('repeat 3000000 "a"'), 'error calling repeat'],
    [hub('"a\\nb" | indent 100000000'), 'exceeds'],
  ])('%j fails', async (text, expected) => expect(await cause(text)).toContain(expected))

  test('that loops for ever is stopped', async () => {
    expect(await cause(hub('range 1000000000000') + hub('end'))).toMatch(/steps/)
  })
})

describe('a looked-up value stays text', () => {
  const oneLine = fc.string({ unit: fc.constantFrom(...Array.from(`a'":#{}[],-&*!|>\\\t😀 `)) })

  test('in quotes, in a key and after a prefix, whether or not the document is parsed', async () => {
    await fc.assert(
      fc.asyncProperty(oneLine, fc.boolean(), async (value, spans) => {
        const dropped = spans ? { x: hub('if false'), y: hub('end') } : {}
        const definition = { a: hub(VALUE), b: [`at-${hub(VALUE)}.`], c: { [hub(VALUE)]: 1 }, ...dropped }
        expect(await render(definition, value)).toEqual({
          a: value,
          b: [`at-${value}.`],
          c: { [value]: 1 },
          ...(spans && { x: '' }),
        })
      }),
      { seed: 1, numRuns: 150 },
    )
  })

  test('when it tries to add a field, or follows a number', async () => {
    expect(await render({ a: hub(VALUE) }, "x'\nb: 'y")).toEqual({ a: "x' b: 'y" })
    expect(await field(`${hub('1 | toInt')}-${hub(VALUE)}`, "O'Hare: gate #1")).toBe("1-O'Hare: gate #1")
    expect(Object.keys(await render({ [hub(VALUE)]: 1 }, '__proto__'))).toEqual(['__proto__'])
  })
})

describe('a block', () => {
  test.each([
    ['with a trailing space', `a \n${hub('"b"')}\n`, 'a \nb\n'],
    ['with an emoji', `😀\n${hub('"b"')}`, '😀\nb'],
    ['with CRLF', `a\r\n${hub('"b"')}\r\n`, 'a\r\nb\r\n'],
    ['with a leading newline', `\n${hub('"b"')}\n\n`, '\nb\n\n'],
    ['with autoindent', `k:\n  ${hub('"a\\nb" | autoindent')}\n`, 'k:\n  a\n  b\n'],
    ['with a loop', '{{hub- range until 2 hub}}\n- {{hub . hub}}\n{{hub- end hub}}\n', '- 0\n- 1\n'],
    ['that trims its end', 'a\n{{hub if true -hub}}\nb\n{{hub end -hub}}\n', 'a\nb\n'],
    ['that opens with toInt', '{{hub- $n := "2" | toInt hub}}\nn: {{hub $n hub}}\n', 'n: 2\n'],
    [
      'with typed lines',
      `a: '${hub('"6" | toInt')}'\nb: ${hub('"t" | toBool')}\nc: '${hub('1 | toInt')}Mi' # x\n`,
      'a: 6\nb: true\nc: 1Mi # x\n',
    ],
    ['with a typed inner block', `a: |\n  ${hub('"6" | toInt')}\nb: 1\n`, 'a: 6\nb: 1\n'],
    ['with a typed list item', `- '${hub('"6" | toInt')}'\n- b\n`, "- '6'\n- b\n"],
  ])('%s', async (_name, text, expected) => {
    expect(await render({ spec: { a: text, z: 1 } })).toEqual({ spec: { a: expected, z: 1 } })
  })

  test('at the depth of a ConfigMap in a ConfigurationPolicy takes indent 4', async () => {
    const at = (text: string) => ({ spec: { 'object-templates': [{ objectDefinition: { data: { k: text } } }] } })
    expect(await render(at(`${hub('"a\\nb" | indent 4')}\n`))).toEqual(at('a\nb\n'))
  })

  test('whose lines are indented too little adds to the document', async () => {
    expect(await render({ spec: { a: `x${hub('"b: 1" | nindent 2')}\n` } })).toEqual({ spec: { a: 'x\n', b: 1 } })
  })
})

describe('the definition is one template', () => {
  test('whose fields run in natural order', async () => {
    const definition = { a10: hub('$x'), a2: hub('$x = "second"'), B: hub('$x := "first"') }
    expect(await render(definition)).toEqual({ a10: 'second', a2: '', B: '' })
  })

  test('whose blocks span fields', async () => {
    const definition = { list: [hub('range $i := until 2') + hub('$i'), { n: 1e6 }, hub('end')] }
    expect(await render(definition)).toEqual({ list: ['0', { n: 1e6 }, '1', { n: 1e6 }, ''] })
  })

  test('whose keys may not collide', async () => {
    expect((await render({ k: 1, [hub('"k"')]: 2 })).message).toBe(
      'failed to convert the resolved template to JSON: yaml: mapping key "k" already defined',
    )
  })

  test('that shares what it does not change, and is parsed once', async () => {
    const definition = { fixed: { a: [1] }, changed: [hub('1')] }
    expect((await render(definition)).fixed).toBe(definition.fixed)
    expect(definition.changed).toEqual([hub('1')])
    expect(compile(definition)).toBe(compile(definition))
    expect(compile({ a: '{{ managed }}' })).toBeUndefined()
  })

  test('whose errors are short, stable and located', async () => {
    const definition = () => ({ big: 'x'.repeat(5000), spec: [`a\n${hub('1')} ${hub('fail "no"')}\n`] })
    const failure = await render(definition())
    expect(failure.message).toMatch(
      /^failed to resolve the template \{"big":"x{100,200}\.\.\.: .*error calling fail: no$/,
    )
    expect(failure.at).toEqual({ path: ['spec', 0], role: 'item', action: 1, line: 0 })
    const unclosed = () => render({ a: '{{hub "x', b: hub('1') })
    expect((await unclosed()).message).toMatch(/^failed to parse the template JSON string \{"a"/)
    expect(await unclosed()).toEqual(await unclosed())
  })
})
