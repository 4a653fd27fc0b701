import { execFileSync } from 'node:child_process'
import { dirname } from 'node:path'
import { ensureHelm } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import type { HelmStep } from '../../../src/services/packages/schemas.js'
import { render } from './render.js'
import { chartYaml, type Files, filesHandler, scratchDirectory, serve, tgzOf, writeFiles } from './sources.js'

let searchPath: string
beforeAll(async () => {
  searchPath = dirname(await ensureHelm())
})

const configMap = (data: string) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "{{ .Release.Name }}"}\ndata:\n${data}`

function helm(files: Files, helmTemplate: HelmStep = {}, objects = {}) {
  return render([{ helmTemplate }], { 'Chart.yaml': chartYaml('shop'), ...files }, objects, { searchPath })
}

test('layers values in order: by entry, and by key within a Secret', async () => {
  const files = {
    'values.yaml': 'a: chart\nb: chart\nc: chart\nd: chart',
    'prod.yaml': 'b: path\nc: path\nd: path',
    'templates/a.yaml': configMap(
      '  all: "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }} {{ .Values.app.ns }}"',
    ),
  }
  const valuesFrom = [
    { path: 'prod.yaml' },
    { secretRef: { name: 'values' } },
    { downwardAPI: { items: [{ name: 'app.ns', fieldPath: 'metadata.namespace' }] } },
  ]
  const values = { '1.yaml': '\uFEFFc: first\r\nd: first\r\n', '2.json': '{"d": "second"}' }
  const { manifests } = await helm(files, { valuesFrom }, { values })
  expect(manifests).toMatchObject([{ metadata: { name: 'shop' }, data: { all: 'chart path first second retail' } }])
})

test('passes the name, the namespace and what the cluster serves', async () => {
  const facts =
    '{{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `example.com/v1` }}'
  const step = { name: 'other', namespace: 'there', kubernetesVersion: {}, kubernetesAPIs: {} }
  const { manifests } = await helm({ 'templates/a.yaml': configMap(`  all: "${facts}"`) }, step)
  expect(manifests).toMatchObject([{ metadata: { name: 'other' }, data: { all: 'there 31 true' } }])
})

test('includes CRDs and packaged subcharts, and leaves tests out', async () => {
  const { manifests } = await helm({
    'crds/a.yaml': 'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.b.c}',
    'charts/db-1.0.0.tgz': tgzOf({ 'db/Chart.yaml': chartYaml('db'), 'db/templates/a.yaml': configMap('  of: db') }),
    'templates/t.yaml': 'apiVersion: v1\nkind: Pod\nmetadata: {name: t, annotations: {helm.sh/hook: test}}',
  })
  expect(manifests.map(({ kind }) => kind)).toEqual(['CustomResourceDefinition', 'ConfigMap'])
})

test("a parent's .helmignore hides its own files, and none of a packaged subchart", async () => {
  const template = configMap('  text: "{{ .Files.Get `a.md` }}"')
  const { manifests } = await helm({
    '.helmignore': '*.md',
    'a.md': 'parent',
    'templates/a.yaml': template,
    'charts/db-1.0.0.tgz': tgzOf({
      'db/Chart.yaml': chartYaml('db'),
      'db/a.md': 'db',
      'db/templates/a.yaml': template,
    }),
  })
  expect(manifests.map(({ data }) => data.text)).toEqual(['db', ''])
})

test("fails with Helm's own words, and takes a name for a name", async () => {
  await expect(helm({ 'templates/a.yaml': '{{ required "set a host" .Values.host }}' })).rejects.toThrow('set a host')
  await expect(helm({}, { name: '--help' })).rejects.toThrow('release name')
  await expect(helm({}, { path: 'nope' })).rejects.toThrow('no Chart.yaml in "nope", but there is Chart.yaml')
  await expect(helm({}, { valuesFrom: [{ path: '../values.yaml' }] })).rejects.toThrow('leaves its directory')
})

test('validates values, but for the parts that would make Helm fetch a schema', async () => {
  await expect(helm({ 'values.schema.json': '{"required": ["host"]}' })).rejects.toThrow('host')

  const { url, seen } = await serve(filesHandler({ 'schema.json': '{}' }))
  const schema = JSON.stringify({ $ref: `${url}/schema.json` })
  const { notes } = await helm({
    'charts/db.tgz': tgzOf({ 'db/Chart.yaml': chartYaml('db'), 'db/values.schema.json': schema }),
  })
  expect(notes.join()).toContain(
    'not validated in full, because charts/db/values.schema.json refers to other documents',
  )
  const remote = { $ref: `${url}/schema.json`, type: 'string' }
  const checked = (values: string, more: object) =>
    helm({ 'values.yaml': values, 'values.schema.json': JSON.stringify({ required: ['host'], ...more }) })
  await expect(checked('pod: {a: 1}', { properties: { pod: remote } })).rejects.toThrow('host')
  for (const more of [{ properties: { pod: remote } }, { not: remote }, { $schema: `${url}/schema.json` }]) {
    expect((await checked('pod: {a: 1}\nhost: a', more)).notes).toHaveLength(1)
  }
  expect(seen.connections).toBe(0)
})

test('plain YAML needs no ytt, before or after Helm, and a template says that it does', async () => {
  const files = { 'Chart.yaml': chartYaml('shop'), 'templates/a.yaml': configMap('  script: |\n    #@ not ytt') }
  const { manifests } = await render([{ helmTemplate: {} }, { ytt: { paths: ['-'] } }], files, {}, { searchPath })
  expect(manifests).toMatchObject([{ data: { script: '#@ not ytt\n' } }])
  await expect(render([{ ytt: {} }], { 'a.yaml': 'a: #@ 1' }, {}, { searchPath: '/nonexistent' })).rejects.toThrow(
    'template[0].ytt: the program "ytt" is not on',
  )
})

test('deploys only the hooks for install or upgrade, and names the others', async () => {
  const hook = (events: string, name = events.replaceAll(/\W+/g, '-').toLowerCase()) =>
    `---\napiVersion: v1\nkind: Pod\nmetadata: {name: ${name}, annotations: {"helm.sh/hook": "${events}"}}\n`
  const left = ['pre-delete', 'post-delete', 'pre-rollback,post-rollback', 'test', 'test-success']
  const kept = ['pre-install', 'post-upgrade', 'pre-delete, Post-Install']
  const { manifests, notes } = await helm({
    'templates/a.yaml': [...left, ...kept].map((events) => hook(events)).join(''),
    'charts/db.tgz': tgzOf({ 'db/Chart.yaml': chartYaml('db'), 'db/templates/a.yaml': hook('pre-delete', 'db') }),
  })
  expect(manifests.map(({ metadata }) => metadata.name)).toEqual([
    'pre-install',
    'post-upgrade',
    'pre-delete-post-install',
  ])
  expect(notes).toEqual([
    expect.stringMatching(/not Pod db, Pod pre-delete, Pod post-delete, Pod pre-rollback-post-rollback$/),
  ])
})

test('names the manifests that Helm passes over', async () => {
  const plain = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}'
  const skipped = ['Templates/a.yaml', 'crds/a.yam', 'loose.yaml', 'templates/_a.yaml', 'templates/ignored.yaml']
  const { manifests, notes } = await helm({
    ...Object.fromEntries(skipped.map((path) => [path, plain])),
    '.helmignore': 'ignored.yaml',
    'values.schema.json': '{}',
    'files/read.yaml': plain,
    'templates/_helpers.tpl': `{{- define "a" }}\n${plain}\n{{ end }}`,
    'templates/off.yaml': `{{ if false }}\n${plain}\n{{ end }}`,
    'templates/a.YAML': plain,
  })
  expect(manifests).toHaveLength(1)
  expect(notes).toEqual([expect.stringMatching(new RegExp(`, not ${skipped.join(', ')}$`))])
})

test.each([
  [{}, []],
  [{ kubernetesVersion: { version: '1.30.2-gke.1' } }, ['--kube-version=1.30.2-gke.1']],
  [{ kubernetesAPIs: { groupVersions: ['a.io/v1', 'a.io/v1/A'] } }, ['-a=a.io/v1', '-a=a.io/v1/A']],
])('a chart has the capabilities that Helm gives it without a cluster, for %j', async (step, flags) => {
  const all =
    '{{ .KubeVersion.Version }} {{ .KubeVersion.Minor }} {{ .APIVersions | toJson | fromJsonArray | uniq | sortAlpha }}'
  const files = {
    'Chart.yaml': chartYaml('shop'),
    'templates/a.yaml': configMap(`  all: "{{ with .Capabilities }}${all}{{ end }}"`),
  }
  const alone = execFileSync(await ensureHelm(), ['template', ...flags, writeFiles(scratchDirectory(), files)])
  expect(alone.toString()).toContain(`"${(await helm(files, step)).manifests[0].data.all}"`)
})

test('takes values from the step before', async () => {
  const files = {
    'v.yaml': 'a: given',
    'Chart.yaml': chartYaml('shop'),
    'templates/a.yaml': configMap('  all: {{ .Values.a }}'),
  }
  const helmTemplate = { valuesFrom: [{ path: '-' }] }
  const { manifests, notes } = await render(
    [{ ytt: { paths: ['v.yaml'] } }, { helmTemplate }],
    files,
    {},
    { searchPath },
  )
  expect([manifests, notes]).toMatchObject([[{ data: { all: 'given' } }], []])
  await expect(render([{ helmTemplate }], files)).rejects.toThrow('need a step before')
})
