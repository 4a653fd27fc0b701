import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { createAdmissionServer, defineResource, migrateStorage } from 'kube-deputy'
import { CustomResourceDefinition, Deployment } from 'kube-deputy/kinds'
import { checkConversion, eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { recordingLogger, useCluster } from '../support/cluster.js'
import { workload } from '../controller/writes/support.js'

const world = useCluster()
const namespace = 'default'
const key = (name: string) => ({ namespace, name })
const names = { group: 'example.com', kind: 'Backup' }
const oldSpec = z.object({ cron: z.string(), note: z.string().optional(), keep: z.int().optional() })
const spec = z.object({ fields: z.array(z.string()), note: z.string().optional(), keep: z.int().optional() })
const older = {
  spec: oldSpec,
  up: ({ spec: { cron, ...rest } }) => ({ spec: { ...rest, fields: cron.split(' ') } }),
  down: ({ spec: { fields, ...rest } }) => ({ spec: { ...rest, cron: fields.join(' ') } }),
}
const First = defineResource({ ...names, version: 'v1alpha1', spec: oldSpec })
const both = (options: object) =>
  defineResource({ ...names, version: 'v1', spec, olderVersions: { v1alpha1: { ...older, ...options } } })
const Last = defineResource({ ...names, version: 'v1', spec })

function kubectlApply(object: object) {
  const { binaries, kubeconfig } = world.cluster
  const flags = ['--kubeconfig', kubeconfig, '--cache-dir', `${kubeconfig}.cache`, '--server-side', '--force-conflicts']
  const applying = promisify(execFile)(binaries.kubectl, ['apply', ...flags, '--validate=false', '-f', '-'])
  applying.child.stdin?.end(JSON.stringify(object))
  return applying
}

test('a kind gets a version and loses the old one, as the guide says, and every apply works throughout', async () => {
  const { admin } = world
  const applyCrd = ({ crd }) => admin.apply(CustomResourceDefinition, crd, { force: true })
  await world.cluster.install(First)
  for (const name of ['ours', 'kubectl'])
    await admin.apply(First, { metadata: key(name), spec: { cron: '0 1', note: 'n', keep: 1 } })

  const Both = both({})
  await applyCrd(Both)
  const registrations = [{ type: 'conversion' as const, name: Both.crd.metadata.name }]
  const certificate = { client: admin, secret: key('tls'), hosts: ['127.0.0.1'], registrations }
  const server = createAdmissionServer({ certificate, port: 0, host: '127.0.0.1', logger: recordingLogger() })
  onTestFinished(() => server.stop())
  server.convert({ path: '/convert', kind: Both })
  await server.start()
  await eventually(async () => expect((await admin.get(Both, key('ours')))?.spec.fields).toEqual(['0', '1']))

  // With managers in both versions, the server converts objects that lack `cron` or `fields`.
  await admin.apply(Both, { metadata: key('ours'), spec: { keep: 2 } } as never, { fieldManager: 'new', force: true })
  await admin.apply(First, { metadata: key('ours'), spec: { cron: '0 2', note: 'n' } })
  expect((await admin.get(Both, key('ours')))?.spec).toEqual({ fields: ['0', '2'], note: 'n', keep: 2 })
  await admin.apply(
    Both,
    { metadata: key('ours'), spec: { fields: ['3'], keep: 2 } },
    { fieldManager: 'new', force: true },
  )
  await admin.apply(Both, { metadata: key('ours'), spec: { fields: ['3'] } }, { fieldManager: 'new' })
  expect((await admin.get(First, key('ours')))?.spec).toEqual({ cron: '3', note: 'n' })

  expect(await migrateStorage(admin, Both)).toEqual({ objects: 2 })
  await admin.apply(First, { metadata: key('late'), spec: { cron: '4' } })
  expect(await migrateStorage(admin, Both)).toEqual({ objects: 1 })
  await admin.apply(First, { metadata: key('missed'), spec: { cron: '5', note: 'n' } })

  await server.stop()
  await applyCrd(both({ served: false }))
  expect((await applyCrd(Last)).spec.conversion).toEqual({ strategy: 'None' })
  const { apiVersion, kind } = Last
  const plainly = (name: string) => kubectlApply({ apiVersion, kind, metadata: key(name), spec: { fields: ['6'] } })
  await eventually(() => expect(plainly('missed')).rejects.toThrow('invalid group/version'))
  for (const name of ['kubectl', 'late']) await plainly(name)
  // The note is still this manager's, so it goes.
  for (const name of ['ours', 'missed'])
    expect((await admin.apply(Last, { metadata: key(name), spec: { fields: ['7'] } }, { force: true })).spec).toEqual({
      fields: ['7'],
    })
})

test("another manager's field does not keep alive an item that we drop, and its own items stay", async () => {
  const { admin } = world
  const container = (name: string) => ({ name, image: 'image:1' })
  const draft = (...more: string[]) => workload(key('web'), {}, {}, { containers: ['main', ...more].map(container) })
  await admin.apply(Deployment, draft('sidecar', 'shared'))
  const containers = [{ name: 'sidecar', workingDir: '/' }, container('shared'), container('theirs')]
  await admin.apply(Deployment, { metadata: key('web'), spec: { template: { spec: { containers } } } } as never, {
    fieldManager: 'other',
  })
  const { spec } = await admin.apply(Deployment, draft())
  expect(spec?.template.spec?.containers.map(({ name }) => name)).toEqual(['main', 'shared', 'theirs'])
})

test('checkConversion finds a function that cannot convert what the server leaves of an object', async () => {
  const text = z.object({ text: z.string() })
  const shout = {
    spec: text,
    up: ({ spec }) => ({ spec: { text: spec.text.slice(0) } }),
    down: ({ spec }) => ({ spec }),
  }
  const Note = (options: object) =>
    defineResource({ ...names, version: 'v1', spec: text, olderVersions: { v1alpha1: { ...shout, ...options } } })
  await checkConversion(Note({}), { runs: 20 })
  const picky = ({ spec }) => ({
    spec: { text: /^\d\d?$/.test(spec.text.slice(0)) ? expect.fail('a number') : spec.text },
  })
  await expect(checkConversion(Note({ up: picky }), { runs: 20 })).rejects.toThrow('throws without spec')
})
