// Runs the controller on a throwaway local cluster, with only the rights that it will have in production.
import { startCluster } from 'kube-deputy/testing'
import { startLocally } from './local.js'

const cluster = await startCluster()
try {
  const manager = await startLocally(cluster)
  console.log(`In another terminal:
  export KUBECONFIG='${cluster.kubeconfig}'
  ${cluster.binaries.kubectl ?? 'kubectl'} apply -f example.yaml
  ${cluster.binaries.kubectl ?? 'kubectl'} get bundles,configmaps
  npx deputy explain run bundle/settings --url http://127.0.0.1:${manager.stats().debugPort}
Press Ctrl-C to stop.`)
  await manager.run()
} finally {
  await cluster.stop()
}
