import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { ConfigError, parseDuration } from 'kube-deputy'
import type { RunOptions } from './run.js'

export const USAGE = `Usage: npm run soak -- [flags]

  --seed N          chooses the writes and the faults (default 1)
  --duration TIME   how long to keep starting rounds, such as 10m (default 30m)
  --short           one round, for CI
  --dist FOLDER     the built package to run (default dist)
  --out FOLDER      a new folder that keeps the logs (default: a temporary one, kept only on failure)
  --heap-snapshots  writes heap snapshots there, every tenth round and at the end`

export interface Options extends RunOptions {
  readonly command: string
  readonly out: string | undefined
}

const FLAGS = {
  seed: { type: 'string', default: '1' },
  duration: { type: 'string' },
  short: { type: 'boolean', default: false },
  dist: { type: 'string', default: fileURLToPath(new URL('../../dist', import.meta.url)) },
  out: { type: 'string' },
  'heap-snapshots': { type: 'boolean', default: false },
  help: { type: 'boolean', short: 'h', default: false },
} as const

/** Returns `undefined` when help was asked for. */
export function parseOptions(args: string[]): Options | undefined {
  const { seed, duration, short, dist, out, help, ...rest } = parseArgs({ args, options: FLAGS }).values
  if (help) return undefined
  if (!/^\d{1,15}$/.test(seed)) throw new ConfigError(`--seed must be a whole number, not "${seed}"`)
  if (short && duration !== undefined) throw new ConfigError('--short is one round, so it takes no --duration')
  const durationMs = short ? 0 : parseDuration(duration ?? '30m')
  if (!short && durationMs <= 0) throw new ConfigError('--duration must be above 0, such as 10m')
  const heapSnapshots = rest['heap-snapshots']
  if (heapSnapshots && !out) throw new ConfigError('--heap-snapshots needs --out')
  if (out && existsSync(join(out, 'journal.log'))) throw new ConfigError(`${out} holds another run's logs`)
  const command = resolve(dist, 'cli/main.js')
  if (!existsSync(command)) throw new ConfigError(`there is no ${command}; run "npm run build" or give --dist`)
  return { seed: Number(seed), durationMs, heapSnapshots, command, out }
}
