import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'

// Runs in a process of its own. Its input ends however the parent dies, even by SIGKILL, which no handler would see.
const GUARDIAN = `
const pids = new Set()
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {})
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => (line > 0 ? pids.add(+line) : pids.delete(-line)))
  .on('close', () => {
    for (const pid of pids) try { process.kill(process.platform === 'win32' ? pid : -pid, 'SIGKILL') } catch {}
    require('node:fs').rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 10 })
  })`

export interface Program {
  readonly name: string
  /** Resolves, to the exit code or the reason for having none, once the process is gone. */
  readonly exited: Promise<number | string>
  output(): string
  kill(): Promise<void>
}

export interface Supervisor {
  run(path: string, args: readonly string[], env?: NodeJS.ProcessEnv): Program
  /** Ends every program and removes the directory. */
  stop(): Promise<void>
}

/** Runs programs in a scratch directory. Neither they nor the directory outlive this process. */
export function supervise(directory: string): Supervisor {
  const guardian = spawn(process.execPath, ['--input-type=commonjs', '-e', GUARDIAN, directory], {
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  })
  const guardianExited = once(guardian, 'exit').catch(() => {})
  guardian.stdin.on('error', () => {})
  const programs = new Set<Program>()
  let stopped: Promise<void> | undefined

  function run(path: string, args: readonly string[], env = process.env): Program {
    if (stopped) throw new Error(`cannot start ${path} after stop()`)
    const name = basename(path)
    const twins = [...programs].filter((other) => other.name === name).length
    const logPath = join(directory, `${name}${twins ? `-${twins + 1}` : ''}.log`)
    const log = openSync(logPath, 'w')
    // Detached, so that Ctrl-C reaches the caller alone, which may still need the server while it shuts down.
    const child = spawn(path, args, { detached: true, windowsHide: true, stdio: ['ignore', log, log], env })
    closeSync(log)
    const { pid } = child
    if (pid) guardian.stdin.write(`${pid}\n`)
    const exited = new Promise<number | string>((resolve) => {
      child.on('error', (error) => resolve(error.message))
      child.on('exit', (code, signal) => resolve(code ?? String(signal)))
    }).finally(() => {
      programs.delete(program)
      if (pid) guardian.stdin.write(`-${pid}\n`)
    })
    const program: Program = {
      name,
      exited,
      output: () => readFileSync(logPath, 'utf8'),
      async kill() {
        if (pid && programs.has(program)) killGroup(pid)
        await exited
      },
    }
    programs.add(program)
    return program
  }

  async function stop(): Promise<void> {
    await Promise.all([...programs].map((program) => program.kill()))
    guardian.stdin.end()
    await guardianExited
  }

  return { run, stop: () => (stopped ??= stop()) }
}

function killGroup(pid: number): void {
  try {
    process.kill(process.platform === 'win32' ? pid : -pid, 'SIGKILL')
  } catch {
    // It has just exited by itself.
  }
}

/** The end of a program's output, on one line. */
export function lastWords(program: Program): string {
  return program
    .output()
    .trim()
    .split(/\s*\n\s*/)
    .slice(-3)
    .join(' | ')
    .slice(-800)
}
