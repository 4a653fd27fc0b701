import { once } from 'node:events'
import { resolve } from 'node:path'
import { type Client, connect } from '../../client/index.js'
import { createLogger } from '../../support/logger.js'
import { ConfigError, DeputyError } from '../../core/errors.js'
import { startCluster } from '../../testing/index.js'
import type { Demo } from '../../tools/dev/demo.js'
import { DemoSession } from '../../tools/dev/session.js'
import { defineCommand, flag } from '../flags/flags.js'

const DEMOS = new Map<string, () => Promise<{ demo: Demo }>>([
  ['pod-identity', () => import('../../tools/dev/pod-identity.js')],
  ['app-labels', () => import('../../tools/dev/app-labels.js')],
  ['policies', () => import('../../tools/dev/policies.js')],
  ['packages', () => import('../../tools/dev/packages.js')],
])

const cli = defineCommand('dev', 'Starts a local cluster, runs the services on the examples, and stays up.', {
  once: flag.boolean(false, 'exit after the examples, non-zero if a result is wrong'),
  services: flag.list([...DEMOS.keys()], 'which services to run'),
  kubeconfig: flag.optional('use this cluster instead; its API server must be able to reach 127.0.0.1 on this machine'),
  'log-level': flag.choice(['debug', 'info', 'warn', 'error'], 'warn', "the least level of the services' logs"),
})

export const command = cli.command

interface Target {
  readonly client: Client
  readonly kubeconfig: string
  readonly kubectl: string
  stop(): unknown
}

function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
}

/** Only the flag leads to an existing cluster: KUBECONFIG and the home kubeconfig are never read. */
async function openTarget(kubeconfig: string | undefined): Promise<Target> {
  if (kubeconfig) {
    const client = connect({ kubeconfig })
    await client.request({ path: '/version' })
    return { client, kubeconfig: resolve(kubeconfig), kubectl: 'kubectl', stop: () => client.close() }
  }
  console.log('Starting etcd and kube-apiserver on this machine...')
  const cluster = await startCluster()
  return { ...cluster, kubectl: cluster.binaries.kubectl ?? 'kubectl' }
}

function suggest({ kubeconfig, kubectl }: Target, demos: readonly Demo[]): void {
  const lines = demos.flatMap((demo) => demo.suggestions ?? []).map((words) => `  ${quote(kubectl)} ${words}`)
  console.log(['', 'Try it in another terminal:', `  export KUBECONFIG=${quote(kubeconfig)}`, ...lines].join('\n'))
  console.log('\nThe services keep running. Press Ctrl-C to stop.')
}

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  const loaders = [...new Set(flags.services)].map((name) => {
    const load = DEMOS.get(name)
    if (!load) throw new ConfigError(`unknown service "${name}": choose from ${[...DEMOS.keys()].join(', ')}`)
    return load
  })

  const target = await openTarget(flags.kubeconfig)
  const interrupted = new AbortController()
  const { signal } = interrupted
  // A local cluster ends with this process however it exits, so a second signal may skip the clean-up.
  const onSignal = (): void => (signal.aborted ? process.exit(1) : interrupted.abort())
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal)
  const session = new DemoSession({ ...target, signal, log: createLogger(flags['log-level']), print: console.log })
  try {
    console.log(`The API server is at ${target.client.server}`)
    const demos = await Promise.all(loaders.map(async (load) => (await load()).demo))
    for (const demo of demos) if (!signal.aborted) await session.run(demo)
    if (flags.once && signal.aborted) throw new DeputyError('interrupted before every result was checked')
    if (flags.once && session.failures > 0) throw new DeputyError(`${session.failures} of the results above are wrong`)
    if (flags.once) return console.log('\nEvery result is right.')
    if (signal.aborted) return
    suggest(target, demos)
    await once(signal, 'abort')
  } finally {
    await session.stop()
    await target.stop()
    process.off('SIGINT', onSignal).off('SIGTERM', onSignal)
  }
}
