import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { get } from 'node:https'
import { join } from 'node:path'
import { issueAuthority, issueLeaf } from '../../src/webhook/certificates/issue.js'
import type { StorageCluster } from '../cache/storage.js'
import type { Program } from '../harness/program.js'
import type { Bench } from '../harness/types.js'
import { freePort, inParallel } from '../harness/work.js'
import { sendLoad, type Target } from './load.js'
import { accountAt } from './reviews.js'

export const PEER = 'AWS webhook'

export type Start = (name: SubjectName) => Promise<Subject>
export type SubjectName = 'cached' | 'strict' | 'original'

export interface Subject extends Target {
  readonly program: Program
}

export async function storeAccounts(cluster: StorageCluster, from: number, to: number): Promise<void> {
  await inParallel(to - from, (offset) => {
    const { namespace, name, role } = accountAt(from + offset)
    const annotations = { 'eks.amazonaws.com/role-arn': role }
    const metadata = { namespace, name, uid: randomUUID(), creationTimestamp: '2026-01-01T00:00:00Z', annotations }
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata }
    return cluster.put('serviceaccounts', account)
  })
  await cluster.caughtUp('serviceaccounts')
}

function isReady({ port, ca }: Target): Promise<boolean> {
  return new Promise((resolve) => {
    get({ host: '127.0.0.1', port, ca, path: '/readyz', agent: false }, (response) =>
      resolve(response.resume().statusCode === 200),
    ).on('error', () => resolve(false))
  })
}

/** The original has no readiness probe, so this shows that its list has arrived, and its CPU time that it is done. */
function answers(target: Target): Promise<boolean> {
  return sendLoad(target, { protocol: 'h2', reviews: 1, concurrency: 1, accounts: 1 }).then(
    () => true,
    () => false,
  )
}

/** Gives the function that starts a webhook, with the same flags for both, and waits until it is at rest. */
export async function subjectStarter(bench: Bench, kubeconfig: string): Promise<Start> {
  const validity = { now: Date.now(), lifetimeMs: 86_400_000 }
  const authority = await issueAuthority(validity)
  const pair = await issueLeaf(authority, ['127.0.0.1'], validity)
  const [certFile, keyFile] = [join(bench.directory, 'tls.crt'), join(bench.directory, 'tls.key')]
  writeFileSync(certFile, pair.cert)
  writeFileSync(keyFile, pair.key)

  return async (name) => {
    const target = { port: await freePort(), ca: authority.cert }
    const flags = [
      `--kubeconfig=${kubeconfig}`,
      '--in-cluster=false',
      `--tls-cert=${certFile}`,
      `--tls-key=${keyFile}`,
      `--port=${target.port}`,
      '--metrics-port=0',
    ]
    const program =
      name === 'original'
        ? bench.spawn(bench.originals.webhook ?? '', flags)
        : bench.node('dist/cli/main.js', [
            'pod-identity',
            ...flags,
            '--bind-address=127.0.0.1',
            `--consistency=${name}`,
          ])
    await program.until('it had listed the accounts', () => (name === 'original' ? answers : isReady)(target), 600_000)
    await program.settled(2000)
    return { ...target, program }
  }
}
