import { once } from 'node:events'
import { resolve } from 'node:path'
import { type Client, connect } from '../../client/index.js'
import { ConfigError, DeputyError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { startCluster } from '../../testing/index.js'
import type { Demo } from './demo.js'
import { DemoSession } from './session.js'

const DEMOS = new Map<string, () => Promise<{ demo: Demo }>>([
  ['pod-identity', () => import('./pod-identity.js')],
  ['app-labels', () => import('./app-labels.js')],
  ['policies', () => import('./policies.js')],
  ['packages', () => import('./packages.js')],
  ['secrets', () => import('./secrets.js')],
])

export const DEMO_NAMES: readonly string[] = [...DEMOS.keys()]

export interface DevOptions {
  readonly services: readonly string[]
  /** Default: a local cluster is started. */
  readonly kubeconfig: string | undefined
  /** End after the examples, and reject if a result is wrong. */
  readonly once: boolean
  readonly log: Logger
  readonly print: (line: string) => void
}

interface Target {
  readonly client: Client
  readonly kubeconfig: string
  readonly kubectl: string
  stop(): unknown
}

function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
}

/** Only the option leads to an existing cluster: KUBECONFIG and the home kubeconfig are never read. */
async function openTarget({ kubeconfig, print }: DevOptions): Promise<Target> {
  if (kubeconfig) {
    const client = connect({ kubeconfig })
    await client.request({ path: '/version' })
    return { client, kubeconfig: resolve(kubeconfig), kubectl: 'kubectl', stop: () => client.close() }
  }
  print('Starting etcd and kube-apiserver on this machine...')
  const cluster = await startCluster()
  return { ...cluster, kubectl: cluster.binaries.kubectl ?? 'kubectl' }
}

function suggest({ kubeconfig, kubectl }: Target, demos: readonly Demo[], print: DevOptions['print']): void {
  const lines = demos.flatMap((demo) => demo.suggestions ?? []).map((words) => `  ${quote(kubectl)} ${words}`)
  print(['', 'Try it in another terminal:', `  export KUBECONFIG=${quote(kubeconfig)}`, ...lines].join('\n'))
  print('\nThe services keep running. Press Ctrl-C to stop.')
}

/** Runs the services on their examples, and then until SIGINT or SIGTERM. */
export async function runDev(options: DevOptions): Promise<void> {
  const { log, print } = options
  const loaders = [...new Set(options.services)].map((name) => {
    const load = DEMOS.get(name)
    if (!load) throw new ConfigError(`unknown service "${name}": choose from ${DEMO_NAMES.join(', ')}`)
    return load
  })

  const target = await openTarget(options)
  const interrupted = new AbortController()
  const { signal } = interrupted
  // A local cluster ends with this process however it exits, so a second signal may skip the clean-up.
  const onSignal = (): void => (signal.aborted ? process.exit(1) : interrupted.abort())
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal)
  const session = new DemoSession({ ...target, signal, log, print })
  try {
    print(`The API server is at ${target.client.server}`)
    const demos = await Promise.all(loaders.map(async (load) => (await load()).demo))
    for (const demo of demos) if (!signal.aborted) await session.run(demo)
    if (options.once && signal.aborted) throw new DeputyError('interrupted before every result was checked')
    if (options.once && session.failures > 0)
      throw new DeputyError(`${session.failures} of the results above are wrong`)
    if (options.once) return print('\nEvery result is right.')
    if (signal.aborted) return
    suggest(target, demos, print)
    await once(signal, 'abort')
  } finally {
    await session.stop()
    await target.stop()
    process.off('SIGINT', onSignal).off('SIGTERM', onSignal)
  }
}
