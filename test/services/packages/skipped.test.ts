import { expect, test } from 'vitest'
import { render } from './render.js'
import { configMapYaml } from './sources.js'

const block = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`
const namesOf = ({ manifests }) => manifests.map(({ metadata }) => metadata.name)

test.each([{ ytt: {} }, { kbld: {} }])('%j reads an extension in any case', async (step) => {
  const rendered = await render([step], { 'a.YAML': block('a'), 'b.Yml': block('b') })
  expect([namesOf(rendered), rendered.notes]).toEqual([['a', 'b'], []])
})

test.each([
  ['db', block('db')],
  ['db.yaml.bak', `\uFEFF${block('db').replaceAll('\n', '\r\n')}`],
  ['db.yam', configMapYaml('db')],
  ['db.yaml ', block('db')],
  ['db.txt', Buffer.from(`\uFEFF${block('db')}`, 'utf16le')],
])('names "%s", which looks like a manifest and is skipped', async (path, content) => {
  for (const step of [{ ytt: {} }, { kbld: {} }]) {
    const files = { 'a.yaml': block('a'), 'README.md': block('quoted'), LICENSE: 'Be kind: share.', [path]: content }
    const rendered = await render([step], files)
    expect(namesOf(rendered)).toEqual(['a'])
    expect(rendered.notes).toEqual([expect.stringMatching(new RegExp(`are deployed, not ${path}$`))])
  }
})

test('says when a source of values gives none', async () => {
  const files = { 'app/a.yaml': block('a'), 'prod/a.YAML': 'a: 1', 'prod/b.json': '{}', 'other/b.json': '{}' }
  const using = (...valuesFrom) => render([{ ytt: { paths: ['app'], valuesFrom } }], files, { empty: {} })
  const { notes } = await using({ path: 'prod' }, { secretRef: { name: 'empty' } })
  expect(notes.join()).toMatch(/are values, not prod\/b.json,.*the Secret empty is empty/)
  await expect(using({ path: 'other' })).rejects.toThrow('"other" holds no .yaml or .yml file')
})
