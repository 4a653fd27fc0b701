import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { TICKS_PER_SECOND, parseStat } from './processes.js'

const KEPT_OUTPUT = 8000

/** A measured child process. Its CPU time and memory come from /proc, so that Go and Node are read alike. */
export class Program {
  /** The end of what it has printed. */
  output = ''
  private readonly child: ChildProcessWithoutNullStreams
  private readonly exited: Promise<void>
  private replies: AsyncIterator<string> | undefined
  private ended = false

  constructor(
    private readonly command: string,
    private readonly args: readonly string[],
    env: Readonly<Record<string, string>> = {},
  ) {
    // No HOME, so that a program without its kubeconfig cannot fall back on a real cluster's.
    this.child = spawn(command, args, { env: { PATH: process.env.PATH, HOME: '/nonexistent', ...env } })
    const keep = (text: unknown): void => void (this.output = (this.output + String(text)).slice(-KEPT_OUTPUT))
    this.child.on('error', keep).stdin.on('error', keep)
    this.child.stdout.on('data', keep)
    this.child.stderr.on('data', keep)
    this.exited = new Promise<void>((resolve) => {
      this.child.on('close', () => {
        this.ended = true
        resolve()
      })
    })
  }

  get pid(): number | undefined {
    return this.child.pid
  }

  /** User and system time of all its threads so far. */
  cpuSeconds(): number {
    return parseStat(this.read('stat')).cpuSeconds
  }

  rssMiB(): number {
    return this.memory('VmRSS')
  }

  peakRssMiB(): number {
    return this.memory('VmHWM')
  }

  /** The CPU time that it uses while `work` runs. */
  async cpuDuring(work: () => Promise<unknown>): Promise<number> {
    const before = this.cpuSeconds()
    await work()
    return this.cpuSeconds() - before
  }

  /** Resolves once it has used at most one tick of CPU in `quietMs`. */
  async settled(quietMs = 500): Promise<void> {
    await this.until(
      'it came to rest',
      async () => (await this.cpuDuring(() => sleep(quietMs))) < 1.5 / TICKS_PER_SECOND,
    )
  }

  /** Polls until `check` gives true. Fails at once if the program exits. */
  async until(what: string, check: () => boolean | Promise<boolean>, timeoutMs = 600_000): Promise<void> {
    const deadline = performance.now() + timeoutMs
    while (!(await check())) {
      if (this.ended) throw this.failure(`exited before ${what}`)
      if (performance.now() > deadline) throw this.failure(`timed out before ${what}`)
      await sleep(200)
    }
  }

  /** Writes a line to its input, and resolves to the next line of its output, parsed as JSON. */
  async ask<Reply = number>(line: string): Promise<Reply> {
    this.replies ??= createInterface({ input: this.child.stdout })[Symbol.asyncIterator]()
    this.child.stdin.write(`${line}\n`)
    const reply = await this.replies.next()
    if (!reply.done) return JSON.parse(reply.value) as Reply
    await this.exited
    throw this.failure(`exited without answering "${line}"`)
  }

  stop(): Promise<void> {
    this.child.kill('SIGKILL')
    return this.exited
  }

  failure(what: string): Error {
    return new Error(`${[this.command, ...this.args].join(' ')} ${what}. Its output ends:\n${this.output}`)
  }

  private memory(field: string): number {
    return Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(this.read('status'))?.[1]) / 1024
  }

  private read(file: string): string {
    if (this.ended) throw this.failure('has exited')
    return readFileSync(`/proc/${this.child.pid}/${file}`, 'utf8')
  }
}
