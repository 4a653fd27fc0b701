import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { afterAll, expect, test } from 'vitest'
import { ConfigError } from '../../core/errors.js'
import { parseManifests, readManifests } from './index.js'

const directory = mkdtempSync(join(tmpdir(), 'manifests-'))
afterAll(() => rmSync(directory, { recursive: true }))

const named = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`
const names = (manifests) => manifests.map(({ object }) => object.metadata.name)
const stdin = (...chunks) => ({ stdin: Readable.from(chunks) })

test('reads several documents with CRLF and byte order marks, and knows their lines', () => {
  const text = `\uFEFF# note\n---\n${named('a')}---\n---\n\uFEFF${named('b')}data:\n  k: |\n    x\n    y\n`
  const [a, b] = parseManifests(text.replaceAll('\n', '\r\n'), 'f.yaml')
  expect([a.line, a.text, b.line, b.object.data]).toEqual([3, named('a'), 9, { k: 'x\ny\n' }])
  expect([b.lineOf(['data', 'k']), b.lineOf(['metadata', 'absent'])]).toEqual([14, 12])
})

test('opens lists, and gives typed items their kind', () => {
  const typed = { apiVersion: 'v1', kind: 'SecretList', items: [{ metadata: { name: 'a' } }] }
  const [item] = parseManifests(JSON.stringify({ kind: 'List', items: [typed] }, null, '\t'), 'f.json')
  expect([item.object, item.line]).toEqual([{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' } }, 8])
  expect(parseManifests('kind: List\nitems:', 'f')).toEqual([])
  expect(parseManifests('apiVersion: x/v1\nkind: AllowList', 'f')).toHaveLength(1)
})

test('reads scalars and merges as kubectl does', () => {
  const values = '[0644, 0o17, 0x1F, 1_000, -010, 09, 1e3, yes, off, "no", 2024-01-02, 12:30, ., e5, ~]'
  const [{ object }] = parseManifests(`${named('a')}v: ${values}\nb: &b {p: 1, q: 2}\nc: {<<: *b, q: 3}`, 'f')
  expect(object.v).toEqual([420, 15, 31, 1000, -8, 9, 1000, true, false, 'no', '2024-01-02', '12:30', '.', 'e5', null])
  expect(object.c).toEqual({ p: 1, q: 3 })
})

test('takes the last of two equal keys, as kubectl does, and warns', () => {
  const warnings = []
  const [only] = parseManifests(`${named('a')}  name: b\n`, 'f', { warn: (message) => warnings.push(message) })
  expect([only.object.metadata.name, only.lineOf(['metadata', 'name'])]).toEqual(['b', 5])
  expect(warnings).toEqual([expect.stringMatching(/^f:5: warning: the key "name" appears twice/)])
})

const laughs = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`).join()}]`)

test.each([
  ['a: 1\n\tb: 2', /^f:\d: not valid YAML or JSON/],
  ['```yaml\na: 1\n```', /^f:1: .*remove the Markdown fence/],
  ['a:\u00a01\nb: 2', /^f:1: .*no-break space/],
  ['// note\n{"a": 1}', /^f:1: .*start comments with #/],
  ['just text', /^f:1: expected an object/],
  ['apiVersion: v1', /^f:1: the object needs a kind/],
  [`${named('a')}---\nkind: Pod`, /^f:6: the Pod needs an apiVersion/],
  [named('123'), /^f:4: metadata.name must be text/],
  [named('{{ .name }}'), /^f:4: a key is not a string/],
  ['a: .inf', /^f:1: .inf is not a JSON number/],
  ['a: &a [*a]', /^f:1: an alias must follow/],
  [`a0: &a0 lol\n${laughs.join('\n')}`, /^f:8: aliases expand to more than 16 MiB/],
  ['['.repeat(300) + ']'.repeat(300), /nested more than 200 levels/],
  ['['.repeat(20_000) + ']'.repeat(20_000), /nested more than 200 levels/],
])('refuses bad input %#', (text, message) => {
  expect(() => parseManifests(text, 'f')).toThrow(message)
  expect(() => parseManifests(text, 'f')).toThrow(ConfigError)
})

test('reads directories in order, and UTF-16 from standard input', async () => {
  mkdirSync(join(directory, 'b'))
  const files = { 'c.yml': named('c'), 'a.yaml': named('a'), 'b/b.YAML': named('b'), '.x.yaml': '[', 'x.md': '[' }
  for (const [file, text] of Object.entries(files)) writeFileSync(join(directory, file), text)
  const manifests = await readManifests([directory, '-'], stdin(Buffer.from(`\uFEFF${named('é')}`, 'utf16le')))
  expect(names(manifests)).toEqual(['a', 'b', 'c', 'é'])
  expect(manifests.map(({ file }) => file).slice(2)).toEqual([join(directory, 'c.yml'), '<stdin>'])
})

test('passes over the unrelated files of a directory, but not over a broken object or a file that was named', async () => {
  const mixed = mkdtempSync(join(directory, '.mixed-'))
  const files = {
    'Chart.yaml': 'apiVersion: v2',
    'a.json': '[{"kind": 1}]',
    'p.yaml': named('p'),
    'tsconfig.json': '// x\n{]',
  }
  for (const [file, text] of Object.entries(files)) writeFileSync(join(mixed, file), text)
  const warnings = []
  expect(names(await readManifests(mixed, { warn: (message) => warnings.push(message) }))).toEqual(['p'])
  expect(warnings).toEqual(Array(3).fill(expect.stringContaining('skipped')))
  await expect(readManifests(join(mixed, 'a.json'))).rejects.toThrow('expected an object')
  writeFileSync(join(mixed, 'p.yaml'), 'kind: Policy\nmetadata: {name: p}')
  await expect(readManifests(mixed, { warn() {} })).rejects.toThrow('needs an apiVersion')
})

test('refuses what is missing, too large or not text', async () => {
  await expect(readManifests(join(directory, 'absent'))).rejects.toThrow(/cannot read .*absent: no such file/)
  await expect(readManifests('-', stdin(...Array(33).fill(Buffer.alloc(2 ** 20))))).rejects.toThrow(
    /larger than 32 MiB/,
  )
  await expect(readManifests('-', stdin(Buffer.from(named('é'), 'latin1')))).rejects.toThrow(/not UTF-8 text/)
})
