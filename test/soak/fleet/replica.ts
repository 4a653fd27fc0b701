import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { FaultProxy, ProxyRequest } from 'kube-deputy/testing'
import type { Journal } from '../journal.js'

const PROBE = new URL('probe.js', import.meta.url).href
const ANSWER_MS = 120_000

export interface Reading {
  /** After a full collection. */
  readonly heapBytes: number
  readonly codeBytes: number
  readonly externalBytes: number
  readonly residentBytes: number
  readonly sockets: number
  readonly descriptors: number
  readonly timers: number
  readonly cpuSeconds: number
  readonly watches: number
}

/** One process of a service. It has a proxy of its own, so that faults and counts are its alone. */
export class Replica {
  readonly logPath: string
  /** When the server last accepted its write to the Lease. */
  renewedAt = -Infinity
  /** When it was frozen, on the wall clock. */
  readonly frozenAt: number[] = []
  /** When it asked for tokens, by account. */
  readonly mintedAt = new Map<string, number[]>()
  /** How many requests were left in the proxy's record to await their answer. */
  private carried = 0
  private child: ChildProcess | undefined

  constructor(
    readonly name: string,
    readonly proxy: FaultProxy,
    private readonly argv: readonly string[],
    private readonly journal: Journal,
    private readonly path: string,
  ) {
    this.logPath = join(journal.directory, `${name}.log`)
  }

  get isRunning(): boolean {
    return this.child !== undefined
  }

  /** Whether it takes part in its Lease, as far as can be told from outside. It renews every two seconds. */
  get isMember(): boolean {
    return this.isRunning && performance.now() - this.renewedAt < 6000
  }

  start(): void {
    const log = openSync(this.logPath, 'a')
    // Nothing is inherited, so that no kubeconfig, proxy or loader of the caller's is used.
    const child = spawn(process.execPath, ['--expose-gc', `--import=${PROBE}`, ...this.argv], {
      stdio: ['ignore', log, log, 'ipc'],
      env: { PATH: this.path },
      detached: true,
    })
    // A frozen process would not notice that the soak has gone.
    const kill = (): void => void child.kill('SIGKILL')
    process.once('exit', kill)
    closeSync(log)
    this.child = child
    this.readRequests()
    this.renewedAt = -Infinity
    child.on('exit', (code, signal) => {
      process.off('exit', kill)
      if (this.child !== child) return
      this.child = undefined
      this.journal.violation(`${this.name} exited by itself (${code ?? signal}): ${this.log().trim().slice(-500)}`)
    })
  }

  signal(name: 'SIGSTOP' | 'SIGCONT'): void {
    this.child?.kill(name)
    if (name === 'SIGSTOP') this.frozenAt.push(Date.now())
  }

  async stop(): Promise<void> {
    const outcome = await this.end('SIGTERM')
    if (outcome !== 0) this.journal.violation(`${this.name} did not exit with 0 on SIGTERM, but ${String(outcome)}`)
  }

  /** Resolves to the exit code, or to the signal that ended it. */
  async end(name: 'SIGKILL' | 'SIGTERM'): Promise<unknown> {
    const { child } = this
    if (!child) return undefined
    this.child = undefined
    const exited = once(child, 'exit')
    const timer = setTimeout(() => child.kill('SIGKILL'), ANSWER_MS)
    child.kill(name)
    const [code, signal] = await exited
    clearTimeout(timer)
    return code ?? signal
  }

  log(): string {
    return readFileSync(this.logPath, 'utf8')
  }

  /** Takes what it needs from the proxy's record of requests, which would otherwise grow for the whole run. */
  readRequests(): void {
    const { requests } = this.proxy
    const unanswered: ProxyRequest[] = []
    this.journal.count('requests by the services', requests.length - this.carried)
    for (const request of requests.splice(0)) {
      const { method, resource, subresource, name = '', code } = request
      if (method === 'GET') continue
      if (subresource === 'token') this.mintedAt.set(name, [...(this.mintedAt.get(name) ?? []), performance.now()])
      if (resource !== 'leases') continue
      if (code === undefined) unanswered.push(request)
      else if (code < 300) this.renewedAt = performance.now()
    }
    this.carried = requests.push(...unanswered.slice(-1))
  }

  /** The watches that the server has accepted and is still feeding. */
  watches(): ProxyRequest[] {
    const open: ProxyRequest[] = []
    // A matcher sees each open watch; this one chooses none.
    this.proxy.endWatches((request) => open.push(request) < 0)
    return open.filter(({ code }) => code === 200)
  }

  async measure(snapshotPath?: string): Promise<Reading> {
    const { child } = this
    if (!child) throw new Error(`${this.name} is not running`)
    child.send({ snapshotPath })
    const [reading] = await once(child, 'message', { signal: AbortSignal.timeout(ANSWER_MS) })
    return { ...(reading as Omit<Reading, 'watches'>), watches: this.watches().length }
  }
}
