import { readFileSync } from 'node:fs'
import { parseTemplate } from 'kube-deputy/template'
import { expect, test } from 'vitest'
import { cases } from './cases.js'
import { type Case, type Outcome, renderHere } from './oracle.js'

type Row = Case & { expected: Outcome }
const golden = JSON.parse(readFileSync(new URL('go.golden.json', import.meta.url), 'utf8')) as {
  sprig: string[]
  written: Row[]
  generated: Row[]
}

test('the golden file was recorded from the current cases', () => {
  expect(golden.written.map((row) => ({ ...row, expected: undefined }))).toEqual(cases)
})

test('the cases call every Sprig function that is not denied', () => {
  const parsed = golden.written.filter(({ expected }) => !('error' in expected) || expected.error.includes('executing'))
  const called = parsed.flatMap((each) => parseTemplate(each.text, each).actions.flatMap(({ functions }) => functions))
  expect(golden.sprig).toHaveLength(211)
  expect(golden.sprig.filter((name) => !called.includes(name))).toEqual(['env', 'expandenv', 'getHostByName'])
})

test.each(golden.written)('as Go: $text', async ({ expected, ...each }) => {
  expect(await renderHere(each)).toEqual(expected)
})

test('random templates render as in Go', async () => {
  for (const { expected, ...each } of golden.generated) expect(await renderHere(each), each.text).toEqual(expected)
})

test.each([
  ['{{regexMatch "(?P<n>a)(?P<n>b)" "ab"}}', 'false'],
  ['{{kebabcase "a\\xff"}}', 'a-\ufffd'],
  ['{{printf "%d" (toDate "2006" "2024")}}', '{}'],
  ['{{deepCopy (semver "3")}}', '3.0.0'],
  ['{{(merge (dict "a" .c) (dict "a" dict)).a.Name}}', 'east'],
  ['{{keys (dict "b" 1 "a" 2)}}', '[a b]'],
])('a documented difference from Go: %s', async (text, output) => {
  expect(await renderHere({ text })).toEqual({ output })
})

test.each([
  ['{{len .z}}', /on zero Value$/],
  ['{{mustRegexMatch `\\` ""}}', /trailing backslash at end of expression$/],
])('a documented difference in wording: %s', async (text, wording) => {
  expect(await renderHere({ text })).toEqual({ error: expect.stringMatching(wording) })
})
