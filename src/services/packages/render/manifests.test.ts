import { describe, expect, test } from 'vitest'
import { render } from '../../../../test/services/packages/render.js'
import { readDocuments, toManifests } from './manifests.js'
import { hasYttAnnotations, parseDocuments, toYaml } from './yaml.js'

const parse = async (text: string | Buffer) => toManifests(await readDocuments([['a.yaml', Buffer.from(text)]]))
const object = (name: string, rest = '') => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`

describe('YAML', () => {
  test('reads scalars and keys as kubectl does', async () => {
    const text =
      '{a: [0644, 0x1F, 1_000, 1e3, -.5, yes, Off, ~, 12:30, 2026-01-02, 1.2.3, "7", !!str 8, =], on: 1, 1.10: 2}'
    expect(await parseDocuments(text)).toEqual([
      {
        a: [420, 31, 1000, 1000, -0.5, true, false, null, '12:30', '2026-01-02', '1.2.3', '7', '8', '='],
        true: 1,
        '1.1': 2,
      },
    ])
  })

  test('follows anchors and merges, and lets the last duplicate win', async () => {
    const [document] = await parseDocuments('a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\nc: {q: 0, <<: [*a, *b], q: 3}')
    expect(document).toHaveProperty('c', { p: 1, q: 3, r: 2 })
  })

  test('keeps the digits of integers past 2^53 through kbld', async () => {
    const text = object('a', 'top: 9007199254740993\nspec: {n: [9007199254740992, 9223372036854775807]}')
    const { manifests } = await render([{ ytt: {} }, { kbld: {} }], { 'a.yaml': text })
    expect(toYaml(manifests[0])).toMatch(/"top":9007199254740993,.*\[9007199254740992,9223372036854775807\]/)
  })

  test('keeps __proto__ as a key', async () => {
    expect(JSON.stringify(await parseDocuments('__proto__: {a: 1}'))).toBe('[{"__proto__":{"a":1}}]')
  })

  const doubling = Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`).join('\n')
  test.each([
    ['aliases that multiply', `a0: &a0 x\n${doubling}`, 'limit of 2000000 values'],
    ['aliases of long text', `a0: &a0 ${'x'.repeat(1000)}\n${doubling}`, 'larger than the limit of 32 MiB'],
    ['an alias within its anchor', 'a: &a [*a]', 'an alias must follow the whole of its anchor'],
    ['deep nesting', '['.repeat(100_000), 'nested more than 200'],
    ['a huge document', `a: ${'x'.repeat(9 << 20)}`, 'limit of 8 MiB'],
    ['a megabyte of small values', `x: [${'1,'.repeat(500_000)}]`, 'limit of 500000 tokens'],
    ['infinity', '\na: .inf', 'line 2: .inf is not a JSON number'],
    ['an unrendered template', 'a: {{ .Values.a }}', 'unrendered template'],
    ['tabs', 'a:\n\tb: 1', 'line 2: not valid YAML or JSON: Tabs'],
  ])('refuses %s', async (_, text, message) => {
    await expect(parseDocuments(text)).rejects.toThrow(message)
  })

  test.each([
    ['#@ load("a")\na: 1', true],
    ['a: #@ 1', true],
    ['a: |\n  text\n#@ end', true],
    ['a: "#@ 1"', false],
    ['a: |\n  #@ 1', false],
    ['a: 1 # not #@ this', false],
  ])('finds ytt annotations in %j: %s', async (text, expected) => {
    expect(await hasYttAnnotations(text)).toBe(expected)
  })
})

describe('manifests', () => {
  test('takes several documents, empty ones and lists, with CRLF and a BOM', async () => {
    const list = JSON.stringify({ kind: 'List', items: [{ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'b' } }] })
    const text = `\uFEFF---\n${object('a', 'data:\n  t: |\n    x\n    y\n')}---\n# nothing\n---\n${list}\n---\n`
    for (const end of ['\r\n', '\r']) {
      expect(await parse(text.replaceAll('\n', end))).toMatchObject([{ data: { t: 'x\ny\n' } }, { kind: 'Pod' }])
    }
  })

  test('drops what the server adds, and turns stringData into data', async () => {
    const text =
      'apiVersion: v1\nkind: Secret\nmetadata: {name: a, uid: u, labels: }\nstatus: {}\nstringData: {k: é}\ndata: {j: YQ==}'
    expect(await parse(text)).toEqual([
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' }, data: { j: 'YQ==', k: 'w6k=' } },
    ])
  })

  test.each([
    ['replicas: 3', 'a.yaml, document 1: kind is missing'],
    [`${object('a')}---\njust text`, 'a.yaml, document 2: this is not a Kubernetes object'],
    ['apiVersion: v1\nkind: Pod\nmetadata: {generateName: a-}', 'metadata.name of this Pod is missing'],
    [object('a', '  labels: {version: 1.10}'), '"version" in metadata.labels of ConfigMap a must be text'],
    [Buffer.from(object('é'), 'latin1'), 'a.yaml: the file is not UTF-8'],
  ])('refuses %j', async (text, message) => {
    await expect(parse(text)).rejects.toThrow(message)
  })

  test('stops at the limit on objects', async () => {
    const items = Array(5001).fill('*a').join()
    await expect(
      parse(`kind: List\na: &a {apiVersion: v1, kind: Pod, metadata: {name: a}}\nitems: [${items}]`),
    ).rejects.toThrow('limit of 5000 objects')
  })
})

describe('steps', () => {
  test('plain YAML is read in order of path, and what is left unused is said', async () => {
    const files = {
      'c/b.yml': object('b'),
      'c/a.yaml': object('a'),
      'c/README.md': '#@',
      'c/d.json': '{}',
      'e.yaml': '?',
    }
    const ytt = { paths: ['c'], valuesFrom: [{ secretRef: { name: 'v' } }] }
    const { manifests, notes } = await render(
      [{ ytt }],
      files,
      { v: { 'v.yaml': 'a: 1' } },
      { searchPath: '/nonexistent' },
    )
    expect(manifests.map(({ metadata }) => metadata.name)).toEqual(['a', 'b'])
    expect(notes).toEqual([expect.stringContaining('values have no effect'), expect.stringContaining('not c/d.json')])
  })

  const asking = (fieldPath: string) => [
    { ytt: { valuesFrom: [{ downwardAPI: { items: [{ name: 'a', fieldPath }] } }] } },
  ]
  test.each([
    ...['kustomize', 'jsonnet'].map((kind) => [
      [{ ytt: {} }, { [kind]: {} }],
      `template[1]: "${kind}" is not supported`,
    ]),
    [[], 'at least one step'],
    [[{ ytt: {} }, { sops: {} }], 'put it before the other steps'],
    [[{ sops: {} }], 'set either age or pgp'],
    [[{ ytt: { paths: ['-'] } }], 'needs a step before'],
    [[{ ytt: { paths: ['nope'] } }], 'the path "nope" is not among the fetched files'],
    [asking('spec.paused'), 'the fieldPath "spec.paused" is not supported'],
    [asking("metadata.labels['constructor']"), 'the App has no'],
  ])('refuses %j', async (steps, message) => {
    await expect(render(steps, {})).rejects.toThrow(message)
  })
})
