import { execFileSync } from 'node:child_process'
import { copyFileSync } from 'node:fs'
import { join } from 'node:path'
import type { LeaderElectionOptions } from 'kube-deputy'
import type { ProxyRequest } from 'kube-deputy/testing'
import type { Program } from '../harness/program.js'
import { REPOSITORY } from '../harness/session.js'
import type { Bench } from '../harness/types.js'

export interface SubjectOptions {
  /** Whether it reads and writes ConfigMaps as each Mirror's account. */
  readonly asAccount?: boolean
  readonly leaderElection?: LeaderElectionOptions
  readonly nodeOptions?: string
}

/** Puts the example, and the programs that run it, beside the built package. */
export function compileExample({ packageDirectory }: Bench): void {
  const flags = ['--ignoreConfig', '--noCheck', '--noResolve', '--target', 'es2023', '--rootDir', 'examples/mirror']
  const args = ['node_modules/typescript/bin/tsc', ...flags, '--outDir', packageDirectory, 'examples/mirror/mirror.ts']
  execFileSync(process.execPath, args, { cwd: REPOSITORY })
  for (const name of ['program.js', 'subject.js'])
    copyFileSync(new URL(name, import.meta.url), join(packageDirectory, name))
}

export function startSubject(bench: Bench, KUBECONFIG: string, options: SubjectOptions): Program {
  const NODE_OPTIONS = options.nodeOptions ?? ''
  return bench.node('subject.js', [JSON.stringify(options)], { KUBECONFIG, NODE_OPTIONS })
}

/** Resolves once the programs have together made this many runs, and have come to rest. */
export async function reconciled(programs: readonly Program[], runs: number): Promise<void> {
  const made = async (): Promise<number> =>
    (await Promise.all(programs.map((program) => program.ask('runs')))).reduce((sum, count) => sum + count)
  await programs[0]?.until(`${runs} runs`, async () => (await made()) >= runs, 3_600_000)
  for (const program of programs) await program.settled(1000)
}

/** Of the Lease, of a token, or of a watch that the server has timed out. */
export function isRenewal({ resource, subresource, verb, query }: ProxyRequest): boolean {
  return resource === 'leases' || subresource === 'token' || (verb === 'watch' && !query.sendInitialEvents)
}
