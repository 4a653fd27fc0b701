// Starts the controller again on each save. The cluster belongs to this process, so it stays, with all that is in it.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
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
  const watch = ['watch', '--clear-screen=false', '--include=src', '--include=rbac.json', 'src/dev-controller.ts']
  const tsx = fileURLToPath(import.meta.resolve('tsx/cli'))
  const watcher = spawn(process.execPath, [tsx, ...watch, ...target, `--port=${port}`], { stdio: 'inherit' })
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => watcher.kill())
  const exited = once(watcher, 'exit')
  const running = (): boolean => watcher.exitCode === null && watcher.signalCode === null

  // The CRDs are installed by the time that the debug port answers, so the lines below work at once.
  const url = `http://127.0.0.1:${port}`
  while (running() && !(await fetch(url, { method: 'HEAD' }).catch(() => undefined))) await sleep(100)
  const kubectl = cluster ? (cluster.binaries.kubectl ?? 'kubectl') : `kubectl --context '${context}'`
  if (running())
    console.log(`In another terminal:${cluster ? `\n  export KUBECONFIG='${cluster.kubeconfig}'` : ''}
  ${kubectl} apply -f example.yaml
  ${kubectl} get bundles,configmaps
  npx deputy explain run bundle/settings --url ${url}
Save a file to restart the controller, and press Ctrl-C to stop.`)
  await exited
} finally {
  await cluster?.stop()
}
