import { execFileSync } from 'node:child_process'
import { defineResource } from 'kube-deputy'
import { Deployment } from 'kube-deputy/kinds'
import * as schemas from 'kube-deputy/schemas'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { useCluster } from '../support/cluster.js'

const world = useCluster()
const namespace = 'default'
const Parts = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Part',
  spec: z.object(schemas).partial(),
})

test('a CRD may embed them all, and kubectl can apply one with a pod template', async () => {
  const spec = z.object({ template: schemas.PodTemplateSpec })
  const { crd } = defineResource({ group: 'example.com', version: 'v1', kind: 'Runner', spec })
  const { binaries, kubeconfig } = world.cluster
  execFileSync(binaries.kubectl, ['--kubeconfig', kubeconfig, 'apply', '--cache-dir=', '--validate=false', '-f', '-'], {
    input: JSON.stringify(crd),
  })
  await world.cluster.install(Parts)
  expect(await world.admin.list(Parts)).toEqual([])
})

test("a template that the server has filled in is kept whole, and its lists merge as a Deployment's do", async () => {
  const metadata = { namespace, name: 'web' }
  const container = {
    name: 'web',
    image: 'web',
    ports: [{ containerPort: 80 }],
    resources: { limits: { cpu: '500m', memory: '1Gi' } },
    readinessProbe: { httpGet: { port: 'http' } },
  }
  const labels = { app: 'web' }
  const template = { metadata: { labels }, spec: { containers: [container], imagePullSecrets: [{ name: 'pull' }] } }
  const { spec } = await world.admin.create(Deployment, {
    metadata,
    spec: { selector: { matchLabels: labels }, template },
  })
  const { creationTimestamp: _, ...kept } = spec.template.metadata
  const PodTemplateSpec = { ...spec.template, metadata: kept }
  const stored = await world.admin.apply(Parts, { metadata, spec: { PodTemplateSpec } })
  expect(Parts.parse(stored).spec).toEqual({ PodTemplateSpec })

  const sidecar = { PodTemplateSpec: { spec: { containers: [{ name: 'sidecar' }] } } }
  const merged = await world.admin.apply(Parts, { metadata, spec: sidecar }, { fieldManager: 'other' })
  expect(merged.spec.PodTemplateSpec.spec.containers.map(({ name }) => name)).toEqual(['web', 'sidecar'])
})

test.each([
  ...[2, '2', '0.5', '500m', '1.5Gi', '1e3', '+1k'].map((value) => [value, true]),
  ...['', '1GB', '1 Gi', '1K', 0.5].map((value) => [value, false]),
])('the server and zod agree on the quantity %j', async (Quantity, valid) => {
  const draft = { metadata: { namespace, name: 'quantity' }, spec: { Quantity } }
  const accepted = await world.admin.create(Parts, draft, { dryRun: true }).then(Boolean, () => false)
  expect([accepted, schemas.Quantity.safeParse(Quantity).success]).toEqual([valid, valid])
})
