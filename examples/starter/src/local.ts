import type { Client, Manager, ManagerOptions } from 'kube-deputy'
import { Namespace, type PolicyRule } from 'kube-deputy/kinds'
import { install, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { createController, NAME } from './controller.js'
import { manifests } from './manifests.js'
import { isRoute, routeLocally } from './webhook-manifests.js' // webhook
import { addWebhooks } from './webhooks.js' // webhook

/** The account of the manifests. It has the rights in rbac.json once they are deployed, and any further ones given. */
export async function createLocalAccount(cluster: TestCluster, clusterRules: PolicyRule[] = []): Promise<TestAccount> {
  await cluster.install({ ...Namespace, metadata: { name: NAME } })
  return cluster.createAccount({ namespace: NAME, name: NAME, clusterRules })
}

/** Deploys to a local cluster, and runs the controller here with the account's client. */
export async function startLocally(admin: Client, client: Client, options: Partial<ManagerOptions>): Promise<Manager> {
  const objects = new Set(manifests('example.com/controller'))
  for (const object of objects) if (isRoute(object)) objects.delete(object) // webhook
  await install(admin, [...objects])
  const manager = createController({ ...options, client })
  const server = addWebhooks(manager, { host: '127.0.0.1', port: 0 }) // webhook
  await manager.start()
  await routeLocally(admin, server.port) // webhook
  return manager
}
