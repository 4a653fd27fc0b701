import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { cpSync, existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { REPOSITORY } from './session.js'
import type { Bench } from './types.js'

const run = promisify(execFile)

/** Builds a baseline outside the repository, once for each state of its files, and resolves to the folder. */
async function build(bench: Bench, name: string, command: string, args: string[]): Promise<string> {
  const source = join(REPOSITORY, 'bench/peers', name)
  const hash = createHash('sha256')
  for (const file of readdirSync(source, { withFileTypes: true })) {
    if (file.isFile()) hash.update(readFileSync(join(source, file.name)))
  }
  const { KUBE_DEPUTY_CACHE, XDG_CACHE_HOME } = process.env
  const cache = KUBE_DEPUTY_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'kube-deputy')
  const directory = join(cache, 'bench', `${name}-${hash.digest('hex').slice(0, 12)}`)
  if (existsSync(join(directory, 'built'))) return directory
  bench.log(`building the ${name} baseline in ${directory}`)
  mkdirSync(directory, { recursive: true })
  cpSync(source, directory, { recursive: true })
  await run(command, args, { cwd: directory })
  writeFileSync(join(directory, 'built'), '')
  return directory
}

/** The folder in which `@kubernetes/client-node` is installed, beside the programs that use it. */
export function clientNodePeer(bench: Bench): Promise<string> {
  return build(bench, 'client-node', 'npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'])
}

/** The Go baseline's binary, or `undefined` where Go is not installed. */
export async function controllerRuntimePeer(bench: Bench): Promise<string | undefined> {
  try {
    return join(await build(bench, 'controller-runtime', 'go', ['build', '-o', 'baseline', '.']), 'baseline')
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error
    bench.log('Go is not installed, so controller-runtime is not run')
    return undefined
  }
}
