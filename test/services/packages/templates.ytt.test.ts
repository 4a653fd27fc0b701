import { delimiter, dirname } from 'node:path'
import { ensureHelm } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { createScripts } from '../../../src/services/packages/kapp/scripts.js'
import { render } from './render.js'
import { chartYaml, configMapYaml, filesHandler, scratchDirectory, serve, stepContext, writeFiles } from './sources.js'

const template = `#@ load("@ytt:data", "data")
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data: #@ data.values
`
const overlay = `#@ load("@ytt:overlay", "overlay")
#@overlay/match by=overlay.all
---
metadata:
  #@overlay/match missing_ok=True
  labels: {tier: gold}
`

test.each([['.'], ['a.YAML', 'b.yaml']])(
  'renders a template whose extension is in capitals, from %s',
  async (...paths) => {
    const files = {
      'a.YAML': template.replace('data.values', '{"a": "b"}'),
      'b.yaml': overlay,
      'c.bak': configMapYaml('c'),
    }
    const { manifests, notes } = await render([{ ytt: { paths } }], files)
    expect(manifests).toMatchObject([{ metadata: { labels: { tier: 'gold' } }, data: { a: 'b' } }])
    expect(notes).toEqual(paths.length === 1 ? [expect.stringContaining('not c.bak')] : [])
  },
)

test.each([
  ['as written', (text: string) => text],
  ['with CRLF and a BOM', (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['with bare CRs', (text: string) => text.replaceAll('\n', '\r')],
])('renders templates and values %s', async (_, save) => {
  const files = {
    'config/a.yaml': save(template),
    'config/values.yaml': save('#@data/values\n---\na: default\nb: default\nversion: ""\n'),
    'unused.yaml': '#@ fail("unused")',
  }
  const fieldPath = "metadata.annotations['packaging\\.carvel\\.dev/package-version']"
  const valuesFrom = [{ secretRef: { name: 'values' } }, { downwardAPI: { items: [{ name: 'version', fieldPath }] } }]
  const { manifests } = await render([{ ytt: { paths: ['config'], valuesFrom } }], files, {
    values: { 'values.yml': save('b: mine\n') },
  })
  expect(manifests).toMatchObject([{ data: { a: 'default', b: 'mine', version: '1.2.0' } }])
})

test("overlays Helm's output with an inline file", async () => {
  const searchPath = process.env.PATH + delimiter + dirname(await ensureHelm())
  const files = {
    'Chart.yaml': chartYaml('shop'),
    'templates/a.yaml': 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: a',
  }
  const ytt = { paths: ['-'], inline: { paths: { 'overlay.yaml': overlay } }, ignoreUnknownComments: true }
  const { manifests } = await render([{ helmTemplate: {} }, { ytt }], files, {}, { searchPath })
  expect(manifests).toMatchObject([{ metadata: { name: 'a', labels: { tier: 'gold' } } }])
})

test('reads plain YAML as ytt itself does', async () => {
  const scalars = '[0644, 0o17, 0x1F, 089, 1_000, 1e3, .5, -3, +4, yes, Off, ~, "", 12:30, 1.2.3, "7", !!str 8, 1Gi]'
  const text = `apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nbase: &b {p: 1, q: 2}\nuse: {<<: *b, r: 3}\nall: ${scalars}\n`
  const [plain, real] = await Promise.all(
    [text, `#@ x = 1\n${text}`].map((a) => render([{ ytt: {} }], { 'a.yaml': a })),
  )
  expect(plain?.manifests).toEqual(real?.manifests)
})

test('honours file marks and strict, and fails with the words of ytt', async () => {
  const files = { 'a.yaml': configMapYaml('a'), 'b.yaml': configMapYaml('b') }
  const { manifests } = await render([{ ytt: { fileMarks: ['b.yaml:exclude=true'] } }], files)
  expect(manifests).toMatchObject([{ metadata: { name: 'a' } }])
  await expect(render([{ ytt: { strict: true } }], { 'a.yaml': 'a: yes' })).rejects.toThrow('Strict parsing')
  await expect(render([{ ytt: {} }], { 'a.yaml': 'a: #@ missing' })).rejects.toThrow('undefined: missing')
})

test('takes paths for paths within the fetched files', async () => {
  const outside = writeFiles(scratchDirectory(), { 'a.yaml': configMapYaml('outside') })
  const { url, seen } = await serve(filesHandler({ 'a.yaml': configMapYaml('outside') }))
  for (const path of [`x.yaml=${outside}/a.yaml`, `${url}/a.yaml`]) {
    const files = { [path.replace('//', '/')]: `#@ x = 1\n---\n${configMapYaml('inside')}` }
    const result = await render([{ ytt: { paths: [path] } }], files).catch(String)
    expect(JSON.stringify(result)).toMatch(/holds =, a comma or a quote|"name":"inside"/)
  }
  expect(seen.connections).toBe(0)
})

test('ytt knows its version', async () => {
  const requiring = (version: string) =>
    render([{ ytt: {} }], { 'a.yaml': `#@ load("@ytt:version", "version")\n#@ version.require_at_least("${version}")` })
  await requiring('0.40.0')
  await expect(requiring('99.0.0')).rejects.toThrow('does not meet the minimum')
})

test("runs a kapp Config's overlay and wait function", async () => {
  const scripts = createScripts(stepContext())
  const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data: { v: 'new' } }
  const live: any = { ...manifest, data: { v: 'old' }, status: { phase: 'Broken' } }
  const program = `#@ load("@ytt:overlay", "overlay")
#@ load("@ytt:data", "data")
#@overlay/match by=overlay.all
---
data:
  v: #@ data.values.existing.data.v + " and " + data.values.new.data.v
`
  expect(await scripts.overlay(manifest, live)(program, manifest)).toEqual({ ...manifest, data: { v: 'old and new' } })
  const star =
    'def is_done(resource):\n  return {"done": True, "successful": False, "message": resource.status.phase}\nend'
  expect(await scripts.starlark(star, live)).toEqual({ done: true, successful: false, message: 'Broken' })
  await expect(scripts.starlark('', live)).rejects.toThrow(/^the wait rule: .*is_done/s)
})
