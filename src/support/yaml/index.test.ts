import { describe, expect, test } from 'vitest'
import { KUBECTL, parseYaml, parseYamlAsync, TEXT_ONLY, YAML_V3 } from './index.js'

const read = (text: string, dialect = KUBECTL, options = {}) =>
  parseYaml(text, { dialect, ...options }).documents[0]?.value
const MERGES = 'a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\nv: '

// Each value is what `kubectl label --local -o json` of version 1.34 printed for the same text.
describe("kubectl's dialect", () => {
  test.each([
    ['[0644, 0o17, 0O17, 0X1F, -0b11, 1_000, -010, 09, +1]', [420, 15, 15, 31, -3, 1000, -8, 9, 1]],
    ['[1e3, 1_0.5, .5_5, 1., ._5, 1e400, 0o8, 0x, _1]', [1000, 10.5, 0.55, 1, '._5', '1e400', '0o8', '0x', '_1']],
    ['[yes, n, Off, "no", ~]', [true, false, false, 'no', null]],
    ['[2024-01-02, 2024-01-02 10:00:00, 12:30, ., =]', ['2024-01-02', '2024-01-02 10:00:00', '12:30', '.', '=']],
    ['[!!str 8, !!int "8", !!bool "yes", !!null "", !foo 5, ! 5]', ['8', 8, true, null, '5', '5']],
    ['[!!binary aGk=, !!timestamp 2020-01-01, !!set {a}]', ['hi', '2020-01-01', { a: null }]],
    ['{on: 1, n: 2, "off": 3, 2020-01-01: 4}', { true: 1, false: 2, off: 3, '2020-01-01': 4 }],
    ['{1.10: 1, 0x10: 2, 3.14159265358979: 3, 1e7: 4}', { '1.1': 1, '16': 2, '3.1415927': 3, '1e+07': 4 }],
    ['{a: 1, a: 2, y: 1, on: 3}', { a: 2, true: 3 }],
    ['[&k x, {*k : 1}, {"<<": 1}]', ['x', { x: 1 }, { '<<': 1 }]],
    ['{<<: *a, q: 3}', { p: 1, q: 3 }],
    ['{q: 0, <<: [*a, *b]}', { p: 1, q: 1, r: 2 }],
    ['{<<: *a, <<: *b}', { p: 2, q: 1, r: 2 }],
    [`\n  a:\n    k: "x\n  y\nz"\n    l: 'p\n\nq'\n`, { a: { k: 'x y z', l: 'p\nq' } }],
    ['\n  a: [1,\n2,\n]\n  b: {\n  c: 1\n}\n  d: |\n    x\n', { a: [1, 2], b: { c: 1 }, d: 'x\n' }],
  ])('%j', (text, expected) =>
    expect(read(MERGES + text)).toEqual({ a: { p: 1, q: 1 }, b: { p: 2, r: 2 }, v: expected }),
  )

  test.each([
    ['{~: 1}', 'a key is not a string'],
    ['!!binary "a!"', 'must be base64'],
    ['.inf', 'not a JSON number'],
    ['a: "x\n---\ny"', 'Missing closing'],
  ])('refuses %j', (text, message) => expect(() => read(text)).toThrow(message))
})

test('a kubeconfig keeps scalars and keys as they are written', () => {
  expect(read('{on: [007, 1e3, yes, ~, "~"], a: 1, a: }', TEXT_ONLY)).toEqual({
    on: ['007', '1e3', 'yes', null, '~'],
    a: null,
  })
})

test('yaml.v3 has dates and no old booleans, and its own keys win over merged ones', () => {
  expect(read('{on: [yes, 010, 2020-01-01]}', YAML_V3)).toEqual({ on: ['yes', 8, '2020-01-01T00:00:00Z'] })
  expect(read(`${MERGES}{q: 0, <<: [*a, *b]}`, YAML_V3)).toHaveProperty('v', { p: 1, q: 0, r: 2 })
  expect(() => read('{a: 1, a: 2}', YAML_V3)).toThrow('mapping key "a" already defined')
  expect(() => read('{80: a}', YAML_V3)).toThrow('a key is not a string')
  expect(read('{0x10: a}', { ...YAML_V3, key: (_, text) => text })).toEqual({ '0x10': 'a' })
})

test('anchors end with their document, and a later document can be left unread', () => {
  expect(() => read('&a 1\n---\n*a')).toThrow(/^line 3: an alias must follow/)
  expect(read('1\n---\n]', KUBECTL, { firstOnly: true })).toBe(1)
})

test.each([
  'a: *hunter2',
  'a: |hunter2',
  'a: "\\Uhunter22"',
  'a: !hunter2!x b',
  'a: "b" hunter2',
  'a: !!binary hunter2!',
])('the error for %j quotes no value', (text) => expect(() => read(text)).toThrow(/^line 1: (?!.*hunter2)/))

test.each([
  [{ depth: 2 }, '[[1]]', '[[[1]]]'],
  [{ aliases: 1 }, '[&a 1, *a]', '[&a 1, *a, *a]'],
  [{ aliasedNodes: 2 }, '[&a [1], *a]', '[&a [1, 2], *a]'],
  [{ aliasedBytes: 4 }, '[&a abc, *a]', '[&a abcd, *a]'],
  [{ documentBytes: 12 }, 'abcdef\n---\nabcdef', 'abcdefghijklm'],
])('the limit %j', (limits, within, past) => {
  expect(() => read(within, KUBECTL, { limits })).not.toThrow()
  expect(() => read(past, KUBECTL, { limits })).toThrow(/^line 1: /)
})

test('a long read can be aborted', async () => {
  const reading = parseYamlAsync('- a\n'.repeat(10_000), { dialect: KUBECTL }, AbortSignal.abort())
  await expect(reading).rejects.toThrow('aborted')
})
