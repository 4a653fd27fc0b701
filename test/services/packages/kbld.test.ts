import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { lockOf } from './registry.js'
import { render } from './render.js'
import { serve } from './sources.js'

// A reference that these tests fail to pin would be looked up, so none may be dialled.
const offline = { checkAddress: () => expect.unreachable(), proxies: undefined }
const HOST = '127.0.0.1:1'
const [web, db] = ['1', '2'].map((digit) => `${HOST}/pinned@sha256:${digit.repeat(64)}`)
const lock = lockOf({ [`${HOST}/web:1`]: web, [`${HOST}/db`]: db })
const thing = (spec: unknown) => JSON.stringify({ apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' }, spec })
const config = (fields: object, kind = 'Config') =>
  JSON.stringify({ apiVersion: 'kbld.k14s.io/v1alpha1', kind, ...fields })

async function pinned(spec: unknown, ...configs: string[]) {
  const files = { 'a.yml': [thing(spec), ...configs].join('\n---\n'), 'z.json': lock, 'README.md': 'not: [yaml' }
  const { manifests } = await render([{ kbld: {} }], files, {}, offline)
  expect(manifests).toHaveLength(1)
  return manifests[0]
}

test('pins every string under a key "image", and notes which', async () => {
  const untouched = { schema: { image: { type: 'string' } }, unset: { image: '' }, name: `${HOST}/db`, odd: '\x85\x7f' }
  const { spec, metadata } = await pinned({
    a: [{ image: `${HOST}/db` }, { b: { image: `${HOST}/web:1` } }],
    untouched,
  })
  expect(spec).toEqual({ a: [{ image: db }, { b: { image: web } }], untouched })
  expect(metadata.annotations['kbld.k14s.io/images']).toBe(
    [web, db].map((url) => `- origins:\n  - preresolved:\n      url: ${url}\n  url: ${url}\n`).join(''),
  )
  expect((await pinned({})).metadata.annotations).toBeUndefined()
})

test('writes a reference by digest as kbld does, without a lookup', async () => {
  const digest = `sha256:${'3'.repeat(64)}`
  expect((await pinned({ image: `nginx:1.27@${digest}` })).spec.image).toBe(`index.docker.io/library/nginx@${digest}`)
})

test('the first matching override wins, by image or by repository', async () => {
  const overrides = [
    { imageRepo: `${HOST}/db`, newImage: 'final:1', preresolved: true },
    { image: 'old:1', newImage: web },
    { image: 'old:1', newImage: 'never', preresolved: true },
  ]
  const images = [`${HOST}/db`, `${HOST}/db:2`, `${HOST}/db@sha256:0`, 'old:1'].map((image) => ({ image }))
  const { spec } = await pinned(images, config({ overrides }, 'ImageOverrides'))
  expect(spec.map(({ image }) => image)).toEqual(['final:1', 'final:1', 'final:1', web])
})

test('search rules and keys come before the default rule', async () => {
  const image = `${HOST}/web:1`
  const searchRules = [
    { keyMatcher: { path: ['spec', 'skipped', 'image'] }, updateStrategy: { none: {} } },
    { keyMatcher: { path: ['spec', 'args', { index: 1 }] } },
    { keyMatcher: { path: ['spec', 'all', { allIndexes: true }] }, updateStrategy: { entireValue: {} } },
    { keyMatcher: { name: 'value' }, valueMatcher: { imageRepo: `${HOST}/web` } },
    { valueMatcher: { image: `${HOST}/db` } },
  ]
  const given = { skipped: { image }, args: [image, image], all: [image], env: [{ value: image }, { value: 'x' }] }
  const keys = config({ keys: ['sidecar'] }, 'ImageKeys')
  expect((await pinned({ ...given, any: `${HOST}/db`, sidecar: image }, config({ searchRules }), keys)).spec).toEqual({
    skipped: { image },
    args: [image, web],
    all: [web],
    env: [{ value: web }, { value: 'x' }],
    any: db,
    sidecar: web,
  })
})

test('looks into embedded YAML and JSON, and leaves other text as it is', async () => {
  const inner = { searchRules: [{ keyMatcher: { name: 'image' } }] }
  const searchRules = ['yaml', 'json'].map((name) => ({ keyMatcher: { name }, updateStrategy: { [name]: inner } }))
  const json = JSON.stringify({ image: `${HOST}/db` })
  const left = [{ yaml: '# no image\na: 1' }, { yaml: 'a: [' }, { json: `image: ${HOST}/db` }]
  const given = [{ yaml: `mode: "on"\nimage: ${HOST}/db` }, { yaml: json }, { json }, ...left]
  const [block, ...rest] = (await pinned(given, config({ searchRules }))).spec
  expect(parse(block.yaml, { version: '1.1' })).toEqual({ image: db, mode: 'on' })
  expect(rest).toEqual([{ yaml: `{"image":"${db}"}` }, { json: `{"image":"${db}"}` }, ...left])
})

test('reads the step before by default, and takes lists apart', async () => {
  const list = `{"apiVersion": "v1", "kind": "List", "items": [${thing({ image: `${HOST}/db` })}]}`
  const files = { 'config/a.yml': list, 'config/lock.yml': lock, 'other.yml': 'unread: [' }
  const { manifests, notes } = await render([{ ytt: { paths: ['config'] } }, { kbld: {} }], files, {}, offline)
  expect([manifests, notes]).toMatchObject([[{ spec: { image: db } }], []])
})

test('resolves any other tag at its registry, once', async () => {
  const digest = `sha256:${'4'.repeat(64)}`
  const { url, seen } = await serve((_, response) => response.writeHead(200, { 'docker-content-digest': digest }).end())
  const image = `${url.slice(7)}/loose:1`
  const { manifests } = await render([{ kbld: {} }], { 'a.yml': thing([{ image }, { image }]) })
  expect(manifests[0].spec).toEqual(Array(2).fill({ image: `${url.slice(7)}/loose@${digest}` }))
  expect(seen.requests).toEqual([{ url: '/v2/loose/manifests/1', authorization: undefined }])
})

test.each([
  [{ image: 'Not An Image' }, {}, 'a.yml, document 1: "Not An Image" is not an image reference'],
  [{ image: `${HOST}/built` }, { sources: [{ image: `${HOST}/built`, path: '.' }] }, 'nothing is built here'],
  [{}, { searchRules: [{}] }, 'a.yml, document 2: searchRules[0]: set keyMatcher or valueMatcher'],
  [{}, { overrides: [{ newImage: 'a' }] }, 'overrides[0]: set image or imageRepo'],
  [{}, { overrides: [{ image: 'a', platformSelection: {} }] }, 'platformSelection: it is not supported'],
])('refuses %j with %j', async (spec, fields, message) => {
  await expect(pinned(spec, config(fields))).rejects.toThrow(message)
})

test('refuses too many rules, and replacements that swell the output', async () => {
  await expect(pinned({}, config({ keys: Array(257).fill('a') }))).rejects.toThrow('limit of 256 keys and search rules')
  const overrides = [{ image: `${HOST}/a`, newImage: 'a'.repeat(1 << 20), preresolved: true }]
  const images = Array.from({ length: 33 }, () => ({ image: `${HOST}/a` }))
  await expect(pinned(images, config({ overrides }))).rejects.toThrow('larger than the limit of 32 MiB')
})
