import { describe, expect, test } from 'vitest'
import { runSops } from '../../../src/services/packages/render/sops/index.js'
import { run } from './registry.js'
import { render } from './render.js'
import { lookupIn, scratchDirectory, stepContext, textsOf, treeOf, writeFiles } from './sources.js'

describe('sops', () => {
  const plain = `# about the file
apiVersion: v1
kind: Thing
metadata:
  name: a # beside a value
data:
  # about a key
  text: "two\\nlines: \\"quoted\\" é \\u2028"
  looksBoolean: "yes"
  empty: ""
  nothing: null
  number: 12
  fraction: 1.5
  enabled: true
  left_unencrypted: {a: 1.50, b: false, c: yes, d: 2024-01-02, e: 0x1F, f: "x"}
  list:
    # about an item
    - a
    - {b: [1, 2], none: []}
---
apiVersion: v1
kind: Thing
metadata: {name: b}
`
  const secretRef = { privateKeysSecretRef: { name: 'keys' } }

  async function ageKey() {
    const key = await run('age-keygen', [])
    return { key, recipient: /public key: (\S+)/.exec(key)[1] }
  }

  async function encrypt(text: string, args: string[], env = {}) {
    const cwd = writeFiles(scratchDirectory(), { 'a.yaml': text })
    return run('sops', ['--encrypt', ...args, 'a.yaml'], { cwd, env: { PATH: process.env.PATH, ...env } })
  }

  const opened = (text: string, keys: Record<string, string>, method = 'age') =>
    render([{ sops: { [method]: secretRef } }, { ytt: {} }], { 'a.sops.yaml': text, '.sops.yaml': 'a: 1' }, { keys })
  const expected = async () => (await render([{ ytt: {} }], { 'a.yaml': plain })).manifests

  test.each([
    [[]],
    [['--encrypted-regex=^(data|name)$']],
    [['--encrypted-regex=^list$', '--mac-only-encrypted']],
    [['--indent=2']],
  ])('opens what sops %j wrote for one of several age keys', async (args) => {
    const [other, own, unused] = await Promise.all([ageKey(), ageKey(), ageKey()])
    const text = await encrypt(plain, [`--age=${other.recipient},${own.recipient}`, ...args])
    const saved = `\uFEFF${text.replaceAll('\n', '\r\n')}`
    const { manifests } = await opened(saved, { a: unused.key, b: own.key.replaceAll('\n', '\r\n') })
    // sops itself rewrites these two, which are left in the clear.
    const [first, second] = structuredClone(await expected())
    Object.assign(first.data.left_unencrypted, { c: 'yes', d: '2024-01-02T00:00:00Z' })
    expect(manifests).toEqual([first, second])
  })

  test('opens a tiny float that is in the clear, and an encrypted !!binary', async () => {
    const { key, recipient } = await ageKey()
    const text =
      'apiVersion: v1\nkind: A\nmetadata: {name: a}\nx_unencrypted: [0.0000001, 1.0e+22]\nblob: !!binary /wBh\n'
    const { manifests } = await opened(await encrypt(text, [`--age=${recipient}`]), { key })
    expect(manifests).toEqual((await render([{ ytt: {} }], { 'a.yaml': text })).manifests)
  })

  test('refuses values that were not decrypted, and names a file that it replaces', async () => {
    const { key, recipient } = await ageKey()
    const files = { 'a.sops.YAML': await encrypt(plain, [`--age=${recipient}`]), 'a.YAML': 'a: 1' }
    await expect(render([{ ytt: { valuesFrom: [{ path: 'a.sops.YAML' }] } }], files)).rejects.toThrow('still encrypted')
    const { manifests, notes } = await render([{ sops: { age: secretRef } }, { ytt: {} }], files, { keys: { key } })
    expect([manifests.length, notes]).toEqual([2, ['template[0].sops: left out: the a.YAML that a.sops.YAML replaces']])
  })

  test('keeps comments, and gives later steps their values', async () => {
    const { key, recipient } = await ageKey()
    const files = { 'in/a.sops.yml': await encrypt(plain, [`--age=${recipient}`]), 'out/b.sops.yml': 'untouched' }
    const step = { age: secretRef, paths: ['in'] }
    const texts = textsOf(
      await runSops(step, { files: treeOf(files), lookup: lookupIn({ keys: { key } }) }, stepContext()),
    )
    expect(texts['out/b.sops.yml']).toBe('untouched')
    expect(texts['in/a.yml'].match(/#.*/g)).toEqual(plain.match(/#.*/g))

    const values = await encrypt('password: hunter2\n', [`--age=${recipient}`])
    const template =
      '#@ load("@ytt:data", "data")\n---\napiVersion: v1\nkind: A\nmetadata:\n  name: #@ data.values.password'
    const sources = { 'values.sops.yml': values, 'a.yml': template }
    const ytt = { paths: ['a.yml'], valuesFrom: [{ path: 'values.yml' }] }
    const { manifests } = await render([{ sops: { age: secretRef } }, { ytt }], sources, { keys: { key } })
    expect(manifests).toMatchObject([{ metadata: { name: 'hunter2' } }])
  })

  test('refuses a file that was changed, and names a key that is missing or wrong', async () => {
    const [{ key, recipient }, other] = await Promise.all([ageKey(), ageKey()])
    const text = await encrypt(plain, [`--age=${recipient}`])
    await expect(opened(text.replace('b: false', 'b: true'), { key })).rejects.toThrow('MAC does not match')
    await expect(opened(text.replace(/ +number:.*\n/, ''), { key })).rejects.toThrow('MAC does not match')
    await expect(opened(text.replace('number:', 'moved:'), { key })).rejects.toThrow('was changed or moved')
    await expect(opened(text, { key: other.key })).rejects.toThrow(`it is for ${recipient}`)
    await expect(opened(text, { key: `\n${key.split('\n')[2]}X` })).rejects.toThrow(
      /^template\[0\].sops: line 2 of "key" in the Secret is not an AGE-SECRET-KEY$/,
    )
    await expect(opened(plain, { key })).rejects.toThrow('a.sops.yaml: it has no "sops" section')
  })

  test('opens a file for a PGP key', async () => {
    const GNUPGHOME = scratchDirectory()
    const gpg = (...args: string[]) =>
      run('gpg', ['--batch', '--passphrase=', ...args], { env: { PATH: process.env.PATH, GNUPGHOME } })
    for (const name of ['own', 'other']) await gpg('--quick-generate-key', `${name}@example.com`, 'future-default')
    const [own, other] = [
      await gpg('-a', '--export-secret-keys', 'own@'),
      await gpg('--export-secret-keys', '-a', 'other@'),
    ]
    const fingerprint = /^fpr:+(\w+)/m.exec(await gpg('--with-colons', '--list-keys', 'own@'))[1]
    const text = await encrypt('apiVersion: v1\nkind: A\nmetadata: {name: a}', [`--pgp=${fingerprint}`], { GNUPGHOME })
    expect((await opened(text, { other, own }, 'pgp')).manifests).toMatchObject([{ metadata: { name: 'a' } }])
    await expect(opened(text, { other }, 'pgp')).rejects.toThrow(`it is for ${fingerprint}`)
    await expect(opened(text, { junk: 'junk' }, 'pgp')).rejects.toThrow('importing "junk" of the Secret')
  })
})

describe('cue', () => {
  const source = `package shop
values: {size: int | *1, ns: string}
out: {apiVersion: "v1", kind: "ConfigMap", metadata: name: values.ns, data: size: "\\(values.size)"}
`
  const valuesFrom = [
    { secretRef: { name: 'values' } },
    { downwardAPI: { items: [{ name: 'ns', fieldPath: 'metadata.namespace' }] } },
  ]
  const step = { inputExpression: 'values:', outputExpression: 'out', valuesFrom }

  test.each([
    [undefined, 'a.cue'],
    [['config'], 'config/a.cue'],
    [['-a.cue'], '-a.cue'],
  ])('exports the paths %j with values', async (paths, file) => {
    const files = { [file]: `\uFEFF${source.replaceAll('\n', '\r\n')}` }
    const { manifests } = await render([{ cue: { ...step, paths } }], files, { values: { 'v.yaml': 'size: 3' } })
    expect(manifests).toMatchObject([{ metadata: { name: 'retail' }, data: { size: '3' } }])
  })

  test('names the manifests that lie beside a package', async () => {
    const files = {
      'a.cue': source,
      'b.CUE': 'b: {\n\tapiVersion: "v1"\n\tkind: "A"\n}',
      'c.yaml': 'apiVersion: v1\nkind: A',
    }
    const { notes } = await render([{ cue: step }], files, { values: { 'v.yaml': 'size: 3' } })
    expect(notes).toEqual([expect.stringContaining('only the .cue files are read, not b.CUE, c.yaml')])
  })

  test("fails with cue's own words", async () => {
    await expect(render([{ cue: step }], { 'a.cue': source }, { values: { v: 'size: big' } })).rejects.toThrow(
      'conflicting values',
    )
  })

  test('tells cue to download no module', async () => {
    const cue = '#!/bin/sh\necho "{apiVersion: v1, kind: A, metadata: {name: $CUE_REGISTRY}}"'
    const searchPath = writeFiles(scratchDirectory(), { cue }, 0o755)
    expect((await render([{ cue: {} }], {}, {}, { searchPath })).manifests).toMatchObject([
      { metadata: { name: 'none' } },
    ])
  })
})
