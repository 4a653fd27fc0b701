import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { ClusterRole, ConfigMap, Namespace, RoleBinding, ServiceAccount } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { App, PackageInstall } from '../../../src/services/packages/kinds.js'
import { clusterRules, createTenant, inline, installService, namespacedRules, rule, startService } from './harness.js'
import { configMapYaml as cm } from './sources.js'

let cluster: TestCluster
let controller: TestAccount

beforeAll(async () => {
  cluster = await startCluster({ controllerManager: ['namespace'] })
  controller = await installService(cluster)
})
afterAll(() => cluster?.stop())

/** A tenant, and a service that has rights in that namespace alone. */
async function tenantWithService(...rights: [rules?: any, clusterWide?: any]) {
  const t = await createTenant(cluster, ...rights)
  const { namespace } = t
  const narrow = await cluster.createAccount({
    namespace: controller.namespace,
    name: namespace,
    namespaces: [namespace],
    rules: namespacedRules,
    clusterRules,
  })
  const { manager } = await startService(narrow, {
    namespaces: [namespace],
    globalNamespace: '',
    systemNamespace: namespace,
  })
  onTestFinished(() => manager.stop())
  return t
}

async function installed(t: Awaited<ReturnType<typeof createTenant>>, ...documents: (string | object)[]) {
  await t.publish('1.0.0', { fetch: inline(...documents) })
  await t.install('1.0.0', {}, { annotations: { 'packages.kube-deputy.dev/adopt': 'true' } })
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
}

test('a kill in mid-deploy orphans nothing', { timeout: 300_000 }, async () => {
  const t = await createTenant(cluster, [rule('', ['configmaps', 'serviceaccounts'])])
  const proxy = await cluster.startProxy()
  // The server stores these, and the controller never learns that it did.
  const lost = proxy.hold({ stage: 'response', match: { verb: 'patch', resource: 'configmaps' } })
  const flags = [
    `--kubeconfig=${proxy.kubeconfigFor(controller.kubeconfig)}`,
    `--namespaces=${t.namespace}`,
    '--leader-elect=false',
  ]
  const ports = ['--metrics-bind-address=0', '--health-probe-bind-address=0']
  const child = spawn(process.execPath, ['--import=tsx', 'src/cli/main.ts', 'packages', ...flags, ...ports], {
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  let said = ''
  child.stderr.on('data', (chunk) => (said += chunk))
  // Compiling the command can take minutes on a loaded machine.
  await eventually(() => proxy.requests.length > 0 || child.exitCode !== null, { timeoutMs: 180_000 })
  expect(child.exitCode, said).toBeNull()

  const configMaps = Array.from({ length: 20 }, (_, i) => cm(`part-${i}`))
  await t.app({ fetch: inline({ ...ServiceAccount, metadata: { name: 'worker' } }, ...configMaps) })
  await eventually(
    async () => {
      expect(lost.hits, said).toBeGreaterThan(0)
      expect(await t.configMaps()).toHaveLength(lost.hits)
    },
    { timeoutMs: 60_000 },
  )
  child.kill('SIGKILL')
  await once(child, 'exit')
  await proxy.stop()
  expect((await t.configMaps()).length).toBeLessThan(20)

  await cluster.client.delete(App, t.key())
  const { manager } = await startService(controller, { namespaces: [t.namespace] })
  onTestFinished(() => manager.stop())
  await t.gone(App)
  expect([await t.configMaps(), await cluster.client.get(ServiceAccount, t.key('worker'))]).toEqual([[], undefined])
})

test('deleted with its account, an install says how to go on, and finishes once the account is back', async () => {
  const t = await tenantWithService()
  await installed(t, cm('a'))
  await cluster.client.delete(RoleBinding, t.key(t.account.roleName))
  await cluster.client.delete(ServiceAccount, t.key('installer'))
  await t.reaches(PackageInstall, 'ReconcileFailed', 'does not exist')
  await cluster.client.delete(PackageInstall, t.key())
  const { usefulErrorMessage } = await t.reaches(PackageInstall, 'DeleteFailed', 'installer does not exist')
  expect(usefulErrorMessage).toContain(`kubectl patch packageinstall shop -n ${t.namespace}`)
  expect(usefulErrorMessage).toContain(`ConfigMap ${t.namespace}/a`)

  await t.grant()
  await t.gone(PackageInstall)
  expect(await t.configMaps()).toEqual([])
})

test('another account can finish a deletion, and noopDelete gives it up', async () => {
  const t = await tenantWithService()
  await cluster.createAccount({ namespace: t.namespace, name: 'spare', rules: [rule('', ['configmaps'])] })
  for (const [spec, left] of [
    [{ serviceAccountName: 'spare' }, []],
    [{ noopDelete: true }, ['a']],
  ] as const) {
    await t.grant()
    await installed(t, cm('a'))
    await t.grant([rule('', ['configmaps'], ['get', 'list', 'watch'])])
    await eventually(
      async () => !(await t.account.client.can({ verb: 'delete', kind: ConfigMap, namespace: t.namespace })),
    )
    await cluster.client.delete(PackageInstall, t.key())
    await t.reaches(PackageInstall, 'DeleteFailed', 'cannot delete resource "configmaps"')
    await cluster.client.patch(PackageInstall, t.key(), { spec })
    await t.gone(PackageInstall)
    expect(await t.configMaps()).toEqual(left)
  }
})

test('deletes in reverse order, and says which finalizer it waits for', async () => {
  const t = await tenantWithService([rule('', ['configmaps', 'serviceaccounts'])])
  const account = (name: string) => ({ ...ServiceAccount, metadata: { name } })
  await installed(t, account('worker'), account('installer'), cm('a', {}, { finalizers: ['example.com/hold'] }))
  await cluster.client.delete(PackageInstall, t.key())
  await t.reaches(PackageInstall, 'Deleting', 'waits for the finalizers example.com/hold')
  expect(await cluster.client.get(ServiceAccount, t.key('worker'))).toBeDefined()
  await cluster.client.patch(ConfigMap, t.key('a'), { metadata: { finalizers: null } })
  await t.gone(PackageInstall)
  expect(await cluster.client.list(ServiceAccount, { namespace: t.namespace })).toEqual([])
})

test('a forged inventory deletes nothing, and one from a later release is kept', async () => {
  const t = await tenantWithService()
  await t.put(ConfigMap, 'bystander', {})
  await t.app({ fetch: inline(cm('a')) })
  await t.succeeded()
  const setInventory = (inventory: object) =>
    cluster.client.patch(App, t.key(), { status: { inventory } }, { subresource: 'status' })
  await setInventory({ version: 2 })
  await cluster.client.delete(App, t.key())
  await t.reaches(App, 'DeleteFailed', 'has version 2')

  await setInventory({ version: 1, objects: [{ ...ConfigMap, namespace: t.namespace, names: ['a', 'bystander'] }] })
  await t.gone(App)
  expect(await t.configMaps()).toEqual(['bystander'])
})

test('finds an object whose API version is no longer served, and passes over a kind that has gone', async () => {
  const t = await tenantWithService()
  await t.app({ fetch: inline(cm('a')) })
  await t.succeeded()
  const objects = [
    { apiVersion: 'v1beta1', kind: 'ConfigMap', namespace: t.namespace, names: ['a'] },
    { apiVersion: 'example.com/v1', kind: 'Widget', names: ['w'] },
  ]
  await cluster.client.patch(App, t.key(), { status: { inventory: { objects } } }, { subresource: 'status' })
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  expect(await t.configMaps()).toEqual([])
})

test('a namespace can be deleted with its installs, unless something outside it would be left behind', async () => {
  const inside = await createTenant(cluster)
  const outside = await createTenant(cluster, undefined, [rule('rbac.authorization.k8s.io', ['clusterroles'])])
  const { manager } = await startService(controller, { namespaces: [inside.namespace, outside.namespace] })
  onTestFinished(() => manager.stop())
  await installed(inside, cm('a'))
  await installed(outside, cm('a'), { ...ClusterRole, metadata: { name: outside.namespace } })
  for (const t of [inside, outside]) {
    await cluster.client.delete(ServiceAccount, t.key('installer'))
    await cluster.client.delete(Namespace, { name: t.namespace })
  }

  const { usefulErrorMessage } = await outside.reaches(
    PackageInstall,
    'DeleteFailed',
    'is being deleted, so no account',
  )
  expect(usefulErrorMessage).toMatch(new RegExp(`:\nClusterRole ${outside.namespace}$`))
  await cluster.client.patch(PackageInstall, outside.key(), { spec: { noopDelete: true } })
  await outside.gone(PackageInstall)
  await inside.gone(Namespace, inside.namespace)
  expect(await cluster.client.get(ClusterRole, { name: outside.namespace })).toBeDefined()
})
