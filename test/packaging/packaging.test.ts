import { execFile } from 'node:child_process'
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { ClusterRole, ConfigMap } from 'kube-deputy/kinds'
import { writeChart, writeKustomization } from 'kube-deputy/packaging'
import { expect, onTestFinished, test } from 'vitest'
import { helm } from '../chart/helm.js'
import { useCluster } from '../support/cluster.js'

const world = useCluster()

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), 'deputy-packaging-'))
  onTestFinished(() => rmSync(directory, { recursive: true }))
  return directory
}

// prettier-ignore
const TEXTS = [
  'y', 'on', 'No', '~', 'null', '', '0o17', '017', '0x1f', '1e3', '1_000', '1:30', '.inf', '2001-01-01', '=', '<<', '0b1', '1.',
  '{{ .Values.image }}', '{{{', '}}', '<no value>', 'a\n---\nb', ' lead', 'trail \n', '\n\n', '# no', 'é\u{1F600}', '$&', '\t',
  'a\r\nb', 'home',
]
const data = Object.fromEntries([
  ...TEXTS.map((text, at) => [`k${at}`, text]),
  ['y', 'key'],
  ['017', 'key'],
  ['namespace', 'home'],
])
const texts = (namespace, more = {}) => ({
  ...ConfigMap,
  metadata: { namespace, name: 'texts' },
  data: { ...data, ...more },
})

test('text stays text through kustomize and through Helm', async () => {
  const { admin, cluster } = world
  const directory = scratch()
  const [first, second] = [await cluster.createNamespace(), await cluster.createNamespace()]
  await writeKustomization(join(directory, 'deploy'), [texts(first)])
  await writeChart(join(directory, 'chart'), [texts('home')], {
    name: 'texts',
    version: '1.0.0',
    namespace: 'home',
  })
  const { kubeconfig, binaries } = cluster
  await promisify(execFile)(binaries.kubectl, ['--kubeconfig', kubeconfig, 'create', '-k', join(directory, 'deploy')])
  await helm(['install', 'texts', join(directory, 'chart'), '--namespace', second], { kubeconfig })
  const stored = async (namespace) => (await admin.get(ConfigMap, { namespace, name: 'texts' })).data
  expect([await stored(first), await stored(second)]).toEqual([data, data])
})

// Kustomize, and Helm's way of applying, refuse or change these however they are written.
test('so do the characters that YAML 1.1 takes for line breaks or refuses', async () => {
  const [directory, namespace] = [scratch(), await world.cluster.createNamespace()]
  const rare = { a: '\u0085', b: '\u2028', c: '\u2029\u007f', d: '\ufeffa\u009f' }
  const [file] = await writeKustomization(directory, [texts(namespace, rare)])
  const { kubeconfig, binaries } = world.cluster
  await promisify(execFile)(binaries.kubectl, ['--kubeconfig', kubeconfig, 'create', '-f', file])
  expect((await world.admin.get(ConfigMap, { namespace, name: 'texts' })).data).toMatchObject(rare)
  expect((await world.admin.apply(ConfigMap, { metadata: { namespace, name: 'applied' }, data: rare })).data).toEqual(
    rare,
  )
})

test("it removes its own outdated files, and never touches anybody else's", async () => {
  const directory = scratch()
  const role = (name) => ({ ...ClusterRole, metadata: { name } })
  writeFileSync(join(directory, 'mine.yaml'), 'mine')
  await writeKustomization(directory, [role('a:b'), role('a/../B'), role('A:b')])
  expect(readdirSync(directory)).toEqual([
    'clusterrole-a-..-b.yaml',
    'clusterrole-a-b.yaml',
    'clusterrole-a-b_2.yaml',
    'kustomization.yaml',
    'mine.yaml',
  ])
  await writeKustomization(directory, [role('c')])
  expect(readdirSync(directory)).toEqual(['clusterrole-c.yaml', 'kustomization.yaml', 'mine.yaml'])

  writeFileSync(join(directory, 'kustomization.yaml'), 'mine')
  await expect(writeKustomization(directory, [role('d')])).rejects.toThrow('kustomization.yaml is not a generated file')
  expect([readdirSync(directory)[0], readFileSync(join(directory, 'kustomization.yaml'), 'utf8')]).toEqual([
    'clusterrole-c.yaml',
    'mine',
  ])
  await expect(writeKustomization(directory, [role('a'), role('a')])).rejects.toThrow('ClusterRole a is there twice')
})
