// Starts the controller again on each save. The cluster belongs to this process, so it stays, with all that is in it.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { startCluster } from 'kube-deputy/testing'
import { createLocalAccount } from './local.js'

const { context } = parseArgs({ options: { context: { type: 'string' } } }).values
if (context === '') throw new Error('--context needs the name of a context')

const probe = createServer().listen(0, '127.0.0.1')
await once(probe, 'listening')
const { port } = probe.address() as AddressInfo
probe.close()

const cluster = context === undefined ? await startCluster() : undefined
try {
  const target = cluster
    ? [`--admin=${cluster.kubeconfig}`, `--account=${(await createLocalAccount(cluster)).kubeconfig}`]
    : [`--context=${context}`]
  const kubectl = cluster ? (cluster.binaries.kubectl ?? 'kubectl') : `kubectl --context '${context}'`
  console.log(`In another terminal:${cluster ? `\n  export KUBECONFIG='${cluster.kubeconfig}'` : ''}
  ${kubectl} apply -f example.yaml
  ${kubectl} get bundles,configmaps
  npx deputy explain run bundle/settings --url http://127.0.0.1:${port}
Save a file to restart the controller, and press Ctrl-C to stop.`)

  const watch = ['watch', '--clear-screen=false', '--include=src', '--include=rbac.json', 'src/dev-controller.ts']
  const tsx = fileURLToPath(import.meta.resolve('tsx/cli'))
  const watcher = spawn(process.execPath, [tsx, ...watch, ...target, `--port=${port}`], { stdio: 'inherit' })
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => watcher.kill())
  await once(watcher, 'exit')
} finally {
  await cluster?.stop()
}
