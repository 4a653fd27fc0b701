// Runs the controller on a throwaway local cluster, with only the rights that it will have in production.
import { startCluster } from 'kube-deputy/testing'
import { Bundle } from './bundle.js'
import { createController, NAME } from './controller.js'
import { clusterRules } from './manifests.js'

const cluster = await startCluster()
try {
  await cluster.install(Bundle)
  const { client } = await cluster.createAccount({ namespace: 'default', name: NAME, clusterRules })
  console.log(`In another terminal:
  export KUBECONFIG='${cluster.kubeconfig}'
  ${cluster.binaries.kubectl ?? 'kubectl'} apply -f example.yaml
  ${cluster.binaries.kubectl ?? 'kubectl'} get bundles,configmaps
Press Ctrl-C to stop.`)
  await createController({ client }).run()
} finally {
  await cluster.stop()
}
