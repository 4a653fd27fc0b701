// The life of one release with the chart's defaults, from an empty cluster to its removal. Each test builds on the last.
import { ConfigMap, Pod, Secret } from 'kube-deputy/kinds'
import { eventually, until } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { App } from '../../src/services/packages/kinds.js'
import { Certificate, Password } from '../../src/services/secrets/index.js'
import { createApp, createInstaller, inline, succeeded } from './support/apps.js'
import { client, cluster, deputy, kubectl, RESTRICTED, setSchedulable, useEmptyCluster } from './support/cluster.js'
import * as examples from './support/examples.js'
import { podOf, rolledOut, shell, startPod, watchExit } from './support/pods.js'
import {
  COMPONENTS,
  createCrds,
  expectNoRestarts,
  leaderOf,
  LEASES,
  NAMESPACE,
  podsOf,
  release,
  runHelm,
  startReplicas,
  valuesWith,
} from './support/release.js'

useEmptyCluster()

const registrations = 'mutatingwebhookconfigurations,validatingwebhookconfigurations'
const bundles = () => kubectl(['get', registrations, '-o', 'jsonpath={..caBundle}'])

async function generate(kind, name, spec = {}) {
  const metadata = { namespace: 'shop', name }
  await client.create(kind, { metadata, spec })
  return Object.keys((await until(() => client.get(Secret, metadata))).data)
}

async function expectToFailClosed() {
  for (const ask of [examples.admittedRole, examples.admittedLabel, () => examples.admitPolicy('short')])
    await eventually(() => expect(ask()).rejects.toThrow('failed calling webhook'))
  await client.create(Pod, podOf({ namespace: 'kube-system', name: 'probe' }), { dryRun: true })
}

test("before any replica has run, tenants are refused, but the services' own pods and the system's are admitted", async () => {
  await setSchedulable(false)
  await cluster.createNamespace(NAMESPACE, RESTRICTED)
  await createCrds()
  await examples.applyAccounts()
  expect((await release(valuesWith())).stderr).not.toMatch(/warning/i)
  await expectToFailClosed()
  await eventually(async () => expect(await podsOf()).toHaveLength(2 * COMPONENTS.length))
})

test('once there is a node, two replicas of each service start, and agree on their certificates', async () => {
  await startReplicas()
  await eventually(examples.expectEveryWebhookToAnswer)
  for (let round = 0; round < 5; round++) await examples.expectEveryWebhookToAnswer()
})

test('each runs as UID 1000 on a read-only root', async () => {
  const pods = new Map((await podsOf()).map((pod) => [pod.spec.containers[0].name, pod]))
  for (const pod of pods.values())
    expect(await shell(pod, 'id -u; touch /tmp/file 2>&1; true')).toMatch(/^1000\n.*Read-only file system$/)
})

test('a pod reads a token that is valid for STS alone, and its skipped container gets nothing', async () => {
  const text = await kubectl(['create', '--dry-run=client', '-o', 'yaml', '-f', 'examples/pod-identity/pods.yaml'])
  const { metadata, spec } = parseAllDocuments(text)[0].toJS()
  const wanted = podOf(
    metadata,
    {},
    { serviceAccountName: spec.serviceAccountName, securityContext: { runAsUser: 4321 } },
  )
  wanted.spec.containers = spec.containers.map(({ name }) => ({ ...wanted.spec.containers[0], name }))
  const pod = await startPod(wanted)
  const inside = async (container, script) => (await client.exec(pod, ['sh', '-c', script], { container })).stdout

  const token = await eventually(() => inside('app', 'cat "$AWS_WEB_IDENTITY_TOKEN_FILE"'))
  expect(await examples.ownerOf(token, 'sts.amazonaws.com')).toBe('system:serviceaccount:shop:uploader')
  expect(await examples.ownerOf(token)).toBeUndefined()
  expect(await eventually(() => inside('proxy', 'env; ls /var/run/secrets'))).not.toMatch(/AWS_|eks/)
  expect(await deputy('explain', 'pod', 'uploader', '-n', 'shop')).toContain(examples.UPLOADER_ROLE)
})

test('the example policy is rendered, and follows its data', async () => {
  await examples.applyPolicies()
  await examples.changeVlan(311)
})

test('the example package is installed, and an upgrade prunes what it lacks', async () => {
  await examples.applyPackages()
  await examples.upgradeShop()
})

test('a password and a certificate are generated', async () => {
  expect(await generate(Password, 'first')).toEqual(['password'])
  expect(await generate(Certificate, 'authority', { isCA: true })).toEqual(['crt.pem', 'key.pem'])
})

test('an App waits until its pod is ready, and takes the pod with it', async () => {
  const namespace = await createInstaller()
  const labels = { app: 'web' }
  const readinessProbe = { exec: { command: ['test', '-e', '/tmp/ready'] }, timeoutSeconds: 30 }
  const template = podOf({ labels }, { readinessProbe }, { restartPolicy: 'Always' })
  const spec = { selector: { matchLabels: labels }, template }
  const manifest = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec }
  const app = await createApp(namespace, 'web', inline({ 'web.yaml': JSON.stringify(manifest) }))

  const pod = await until(async () =>
    (await client.list(Pod, { namespace })).find(({ status }) => status.phase === 'Running'),
  )
  expect((await client.get(App, app)).status.conditions).toMatchObject([{ type: 'Reconciling' }])
  await shell(pod, 'touch /tmp/ready')
  await succeeded(app)
  await client.delete(App, app)
  await eventually(async () => expect(await client.list(Pod, { namespace })).toEqual([]))
})

test('when a replica of each service leaves, it ends cleanly, no admission is missed, and standbys take over', async () => {
  const before = await bundles()
  const leaving = await Promise.all(
    COMPONENTS.map(async (component) =>
      component in LEASES ? leaderOf(component) : (await podsOf(component))[0].metadata,
    ),
  )
  const annotations = { 'controller.kubernetes.io/pod-deletion-cost': '-1' }
  for (const pod of leaving) await client.patch(Pod, pod, { metadata: { annotations } })
  const exits = await Promise.all(leaving.map(watchExit))
  await examples.withoutMissedAdmissions(async () => {
    await release(valuesWith({ defaults: { replicas: 1 } }))
    expect(await Promise.all(exits.map((exitCode) => exitCode()))).toEqual(exits.map(() => 0))
  })
  expect(await bundles()).toBe(before)
  await examples.changeVlan(312)
  expect(await generate(Password, 'second')).toEqual(['password'])
  await client.delete(ConfigMap, examples.SHOP)
  await examples.shopRuns('1.1.0')
  await expectNoRestarts()
})

test('with every replica down, tenants are refused, and the services come back all the same', async () => {
  await release(valuesWith({ defaults: { replicas: 0 } }))
  await eventually(async () => expect(await podsOf()).toEqual([]))
  await expectToFailClosed()

  await setSchedulable(false)
  await release(valuesWith({ defaults: { replicas: 1 } }))
  await startReplicas()
  await eventually(examples.expectEveryWebhookToAnswer)
  await examples.changeVlan(313)
  expect(await generate(Password, 'third')).toEqual(['password'])
  await client.delete(ConfigMap, examples.SHOP)
  await examples.shopRuns('1.1.0')
})

test("an upgrade puts a deleted certificate's Secret back, and old and new replicas both serve", async () => {
  const key = { namespace: NAMESPACE, name: 'deputy-app-labels-cert' }
  await client.delete(Secret, key)
  await examples.withoutMissedAdmissions(async () => {
    await release(valuesWith({ defaults: { replicas: 1 }, appLabels: { replicas: 2 } }))
    await rolledOut(NAMESPACE)
    await until(async () => (await client.get(Secret, key)).data)
    for (let round = 0; round < 5; round++) expect(await examples.admittedLabel()).toBe('wordpress')
  })
  await expectNoRestarts()
})

test('uninstalling leaves nothing of the release, and keeps what the services wrote', async () => {
  await runHelm(['uninstall', 'deputy'])
  const kinds = `all,secrets,serviceaccounts,pdb,roles,rolebindings,clusterroles,clusterrolebindings,${registrations},validatingadmissionpolicies,validatingadmissionpolicybindings`
  await eventually(async () =>
    expect(await kubectl(['get', kinds, '-A', '-o', 'name', '-l', 'app.kubernetes.io/name=kube-deputy'])).toBe(''),
  )
  expect(await examples.admittedRole()).toBeUndefined()
  await examples.shopRuns('1.1.0')
})
