import { cpSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { startCluster } from 'kube-deputy/testing'
import { Program } from './program.js'
import type { Bench, Row, Scenario } from './types.js'

export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url))

export interface Settings {
  readonly rounds: number
  readonly scale: number
  readonly dist: string
  readonly webhook?: string | undefined
  readonly propagator?: string | undefined
  readonly secretgen?: string | undefined
}

export async function interleave<Name extends string, Result>(
  rounds: number,
  sides: Readonly<Record<Name, ((round: number) => Promise<Result>) | undefined>>,
): Promise<Record<Name, Result[]>> {
  const names = Object.keys(sides) as Name[]
  const results = Object.fromEntries(names.map((name) => [name, [] as Result[]])) as Record<Name, Result[]>
  for (let round = 0; round < rounds; round++) {
    const first = round % names.length
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      const measure = sides[name]
      if (measure) results[name].push(await measure(round))
    }
  }
  return results
}

/** A copy, so that a build during the run cannot change what is measured. */
function stagePackage(dist: string, directory: string): void {
  cpSync(dist, join(directory, 'dist'), { recursive: true })
  cpSync(join(REPOSITORY, 'package.json'), join(directory, 'package.json'))
  symlinkSync(join(REPOSITORY, 'node_modules'), join(directory, 'node_modules'))
}

/** Runs one scenario, and ends whatever it started. */
export async function runScenario(name: string, scenario: Scenario, settings: Settings): Promise<Row[]> {
  const directory = mkdtempSync(join(tmpdir(), 'deputy-bench-'))
  const packageDirectory = join(directory, 'package')
  const started: { stop(): Promise<void> }[] = []
  const track = <T extends (typeof started)[number]>(running: T): T => (started.push(running), running)
  const removeFiles = (): void => rmSync(directory, { recursive: true, force: true })
  const onExit = (): void => {
    for (const running of started) if (running instanceof Program) void running.stop()
    removeFiles()
  }
  const bench: Bench = {
    rounds: settings.rounds,
    directory,
    packageDirectory,
    originals: { webhook: settings.webhook, propagator: settings.propagator, secretgen: settings.secretgen },
    size: (full) => Math.max(1, Math.round(full * settings.scale)),
    log: (message) => console.error(`[${process.uptime().toFixed(0).padStart(4)} s] ${name}: ${message}`),
    startCluster: async (options) => track(await startCluster(options)),
    spawn: (command, args, env) => track(new Program(command, args, env)),
    node: (script, args = [], env) => bench.spawn(process.execPath, [resolve(packageDirectory, script), ...args], env),
    interleave: (sides) => interleave(settings.rounds, sides),
  }
  process.once('exit', onExit)
  try {
    stagePackage(settings.dist, packageDirectory)
    return await scenario(bench)
  } finally {
    for (const running of started.reverse()) await running.stop()
    process.off('exit', onExit)
    removeFiles()
  }
}
