import type { Manager } from 'kube-deputy'
import type { PolicyRule } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { createController, NAME } from './controller.js'
import { manifests } from './manifests.js'
import { isRoute, routeLocally } from './webhook-manifests.js' // webhook
import { addWebhooks } from './webhooks.js' // webhook

/** Deploys to a local cluster, and runs the controller here as the deployed account, with any further rights given. */
export async function startLocally(cluster: TestCluster, clusterRules: PolicyRule[] = []): Promise<Manager> {
  const objects = new Set(manifests('example.com/controller'))
  for (const object of objects) if (isRoute(object)) objects.delete(object) // webhook
  await cluster.install(...objects)
  const { client } = await cluster.createAccount({ namespace: NAME, name: NAME, clusterRules })
  const manager = createController({ client, leaderElection: true, debug: { port: 0 } })
  const server = addWebhooks(manager, { host: '127.0.0.1', port: 0 }) // webhook
  await manager.start()
  await routeLocally(cluster, server.port) // webhook
  return manager
}
