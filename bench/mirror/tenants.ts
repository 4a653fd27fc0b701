import assert from 'node:assert/strict'
import { ConfigMap, Role, RoleBinding, ServiceAccount } from 'kube-deputy/kinds'
import type { TestAccount, TestCluster } from 'kube-deputy/testing'
import { Mirror } from '../../examples/mirror/mirror.js'
import { inParallel } from '../harness/work.js'

export const MIRRORS_PER_TENANT = 100
const SOURCES_PER_TENANT = 10

const sourceOf = (mirror: number): string => `source-${mirror % SOURCES_PER_TENANT}`
const dataOf = (namespace: string, source: string, level: string): Record<string, string> => ({
  namespace,
  source,
  level,
})

async function createTenant({ client }: TestCluster, namespace: string): Promise<void> {
  const metadata = { namespace, name: 'copier' }
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch', 'create', 'patch'] }]
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'copier' }
  await client.create(ServiceAccount, { metadata })
  await client.create(Role, { metadata, rules })
  await client.create(RoleBinding, { metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...metadata }] })
  for (let index = 0; index < MIRRORS_PER_TENANT; index++) {
    const from = { namespace, name: sourceOf(index) }
    if (index < SOURCES_PER_TENANT)
      await client.create(ConfigMap, { metadata: from, data: dataOf(namespace, from.name, 'info') })
    const spec = { serviceAccountName: 'copier', from }
    await client.create(Mirror, { metadata: { namespace, name: `copy-${index}` }, spec })
  }
}

/** Gives each namespace an account, sources and mirrors. */
export function addTenants(cluster: TestCluster, namespaces: readonly string[]): Promise<void> {
  return inParallel(namespaces.length, async (index) => {
    await createTenant(cluster, await cluster.createNamespace(namespaces[index]))
  })
}

/** Installs the kind and adds the tenants. Resolves to the controller's account, which reads no ConfigMap. */
export async function createTenants(cluster: TestCluster, namespaces: readonly string[]): Promise<TestAccount> {
  await cluster.install(Mirror)
  await addTenants(cluster, namespaces)
  return cluster.createAccount({
    namespace: 'default',
    name: 'controller',
    rules: [{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] }],
    clusterRules: [
      { apiGroups: ['example.com'], resources: ['mirrors'], verbs: ['list', 'watch'] },
      { apiGroups: ['example.com'], resources: ['mirrors/status'], verbs: ['patch'] },
      { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['list', 'watch'] },
      { apiGroups: [''], resources: ['serviceaccounts/token'], verbs: ['create'] },
    ],
  })
}

export async function changeSources(
  { client }: TestCluster,
  namespaces: readonly string[],
  level = 'debug',
): Promise<void> {
  for (const namespace of namespaces)
    for (let index = 0; index < SOURCES_PER_TENANT; index++)
      await client.patch(ConfigMap, { namespace, name: sourceOf(index) }, { data: { level } })
}

export async function checkTenants(
  { client }: TestCluster,
  namespaces: readonly string[],
  level = 'info',
): Promise<void> {
  for (const namespace of namespaces) {
    const copies = new Map((await client.list(ConfigMap, { namespace })).map((map) => [map.metadata.name, map.data]))
    const mirrors = await client.list(Mirror, { namespace })
    assert.equal(mirrors.length, MIRRORS_PER_TENANT)
    for (const { metadata, spec, status } of mirrors) {
      assert.deepEqual(copies.get(metadata.name), dataOf(namespace, spec.from.name, level))
      assert.deepEqual(status, { keys: 3 })
    }
  }
}
