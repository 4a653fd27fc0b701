// The project that build-images.sh has written with "deputy init --webhook", deployed as its README says.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ConfigMap, Pod } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { client, cluster, kubectl, RESTRICTED, run, useEmptyCluster } from './support/cluster.js'
import { SCAFFOLD_IMAGE } from './support/images.js'
import { IS_SLOW, SLOW_PROBES } from './support/pace.js'
import { rolledOut, watchExit } from './support/pods.js'

const Bundle = { apiVersion: 'example.com/v1', kind: 'Bundle' }
const namespace = 'bundler'
const project = process.env.KUBE_DEPUTY_SCAFFOLD
const overlay = join(project, 'overlay')
const deploy = () => kubectl(['apply', '--server-side', '-k', IS_SLOW ? overlay : join(project, 'deploy')])

function writeSlowOverlay() {
  const livenessProbe = { ...SLOW_PROBES.liveness, initialDelaySeconds: 600 }
  const containers = [{ name: 'controller', livenessProbe, readinessProbe: SLOW_PROBES.readiness }]
  const spec = { replicas: 1, template: { spec: { containers } } }
  const patch = JSON.stringify({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name: 'bundler' },
    spec,
  })
  mkdirSync(overlay, { recursive: true })
  writeFileSync(join(overlay, 'kustomization.yaml'), JSON.stringify({ resources: ['../deploy'], patches: [{ patch }] }))
}

useEmptyCluster()

test('its manifests start its image under the restricted profile', async () => {
  await cluster.createNamespace(namespace, RESTRICTED)
  await run('npm', ['run', 'manifests', '--', SCAFFOLD_IMAGE], { cwd: project })
  if (IS_SLOW) writeSlowOverlay()
  await deploy()
  await rolledOut(namespace)
})

test('its example is admitted and reconciled', async () => {
  await eventually(() => kubectl(['apply', '-n', namespace, '-f', join(project, 'example.yaml')]))
  // It names the namespace "default", which these tests leave empty.
  await client.patch(Bundle, { namespace, name: 'settings' }, { spec: { sources: [{ namespace, name: 'colours' }] } })
  await eventually(async () =>
    expect((await client.get(ConfigMap, { namespace, name: 'settings' })).data.sky).toBe('blue'),
  )
})

test('its webhook fills in a namespace, also after the manifests are applied again', async () => {
  await deploy()
  const spec = { serviceAccountName: 'bundler', sources: [{ name: 'colours' }] }
  const made = await client.create(Bundle, { metadata: { namespace, name: 'short' }, spec })
  expect(made.spec.sources).toEqual([{ namespace, name: 'colours' }])
})

test('its pod ends cleanly', async () => {
  const [{ metadata }] = await client.list(Pod, { namespace })
  const exitCode = await watchExit(metadata)
  await kubectl(['delete', 'deployment', 'bundler', '-n', namespace])
  expect(await exitCode()).toBe(0)
})
