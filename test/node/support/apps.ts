import { ClusterRole, RoleBinding, ServiceAccount } from 'kube-deputy/kinds'
import { until } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { App } from '../../../src/services/packages/kinds.js'
import { client, cluster } from './cluster.js'

export const inline = (paths) => ({ inline: { paths } })

/** Makes the account "installer", which administers its namespace, and resolves to that. */
export async function createInstaller(given?) {
  const namespace = given ?? (await cluster.createNamespace())
  const metadata = { namespace, name: 'installer' }
  await client.create(ServiceAccount, { metadata })
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: ClusterRole.kind, name: 'admin' }
  await client.create(RoleBinding, { metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...metadata }] })
  return namespace
}

export async function createApp(namespace, name, source, template = [{ ytt: {} }]) {
  const spec = { serviceAccountName: 'installer', syncPeriod: '2h', fetch: [source], template, deploy: [{ kapp: {} }] }
  await client.create(App, { metadata: { namespace, name }, spec })
  return { namespace, name }
}

/** Fails at the App's first failure, with its message. */
export async function succeeded(app) {
  const status = await until(async () => {
    const { status: found } = await client.get(App, app)
    return /^Reconcile(Succeeded|Failed)$/.test(found?.conditions?.[0]?.type) && found
  })
  expect(status.conditions[0].type, status.usefulErrorMessage).toBe('ReconcileSucceeded')
}
