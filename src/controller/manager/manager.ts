import type { Registry } from 'prom-client'
import { type DeclaredInformer, PublicCache } from '../../cache/index.js'
import { type Client, connect } from '../../client/index.js'
import { createLogger } from '../../support/logger.js'
import { ConfigError, DeputyError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { AccountKey, Kind, KubeObject } from '../../core/object.js'
import { deferred } from '../../core/signals.js'
import { holdAccount } from '../cluster/account-handle.js'
import { TaskContext } from '../reconcile/context.js'
import { KindController } from '../reconcile/controller.js'
import { Authors } from '../writes/authors.js'
import { Election } from './election.js'
import { Endpoints } from './endpoints.js'
import { Cluster } from '../cluster/cluster.js'
import { RemoteClusters } from '../cluster/remote/pool.js'
import { Metrics } from './metrics.js'
import type { RunHost } from '../reconcile/run.js'
import { Runner, type Work } from '../queue/runner.js'
import { KeptTask } from '../reconcile/task.js'
import type * as Public from '../types.js'
import { ControllerGroup, endsWithin } from './controller-group.js'

const ABORT_GRACE_MS = 2000
const SIGNALS = ['SIGTERM', 'SIGINT'] as const

class ControllerManager implements Public.Manager {
  readonly client: Client
  readonly cache: PublicCache
  readonly log: Logger
  readonly registry: Registry
  private readonly cluster: Cluster
  private readonly host: RunHost
  private readonly authors: Authors
  private readonly controllers: ControllerGroup
  private readonly election: Election | undefined
  private readonly endpoints: Endpoints
  private readonly runnables: Public.Runnable[] = []
  private readonly running: Public.Runnable[] = []
  private readonly stopWanted = deferred()
  private starting: Promise<void> | undefined
  private stopping: Promise<void> | undefined
  private started = false
  private fatal: Error | undefined

  constructor(private readonly options: Public.ManagerOptions) {
    const { name, leaderElection, clock } = options
    if (!/^[a-z\d]([a-z\d.-]{0,126}[a-z\d])?$/.test(name ?? '')) {
      throw new ConfigError(
        `a manager's name must be lower-case letters, digits, dashes and dots, not ${JSON.stringify(name)}`,
      )
    }
    this.log = options.logger ?? createLogger()
    this.client = options.client ?? connect({ fieldManager: name, clock })
    const onTokenRequest = (succeeded: boolean): void => metrics.tokenRequested(succeeded)
    const cluster = (this.cluster = new Cluster({ ...options, client: this.client, logger: this.log, onTokenRequest }))
    this.cache = new PublicCache(cluster.cache, cluster.clock, cluster.idleMs)
    const remotes = new RemoteClusters(cluster, { ...options.clusters, accounts: options.accounts, onTokenRequest })
    this.authors = new Authors(cluster.fieldManagers)
    this.controllers = new ControllerGroup(cluster.clock)
    const metrics = new Metrics({
      lease: () => this.election?.key.name,
      leading: () => this.controllers.working,
      accounts: () => cluster.accounts.size,
      watches: () => cluster.watches,
      informers: () =>
        cluster.cache
          .status()
          .informers.flatMap((informer) => informer.status().map((status) => ({ ...status, kind: informer.kind }))),
    })
    this.registry = metrics.registry
    this.host = {
      cluster,
      remotes,
      metrics,
      assertLeading: () => this.election?.checkDeadline(),
      authorOf: (writer, fieldManager = name) => this.authors.add(writer, fieldManager),
    }
    this.endpoints = new Endpoints({
      ...options,
      registry: this.registry,
      log: this.log,
      unreadiness: () => this.unreadiness(),
    })
    const hooks = {
      onElected: () => this.stopping ?? this.controllers.start(),
      onDeposed: (ms: number) => this.standBy(ms),
    }
    if (leaderElection)
      this.election = new Election(name, leaderElection === true ? {} : leaderElection, cluster, hooks)
    const { host } = new URL(this.client.server)
    const { observers } = cluster.client
    const observe = (method: string, code: number): void => metrics.requested(host, method, code)
    this.add({ start: () => observers.add(observe), stop: () => observers.delete(observe) })
    this.add(this.endpoints)
  }

  controller<T extends KubeObject>(
    kind: Kind<T>,
    reconcile: Public.Reconcile<T>,
    options: Public.ControllerOptions<T> = {},
  ): Public.Controller {
    const informer = this.cache.informer<KubeObject, KubeObject>(kind) as DeclaredInformer
    const name = options.name ?? kind.kind.toLowerCase()
    const controller = new KindController(this.host, name, {
      informer,
      reconcile: reconcile as never,
      options: options as never,
    })
    this.controllers.add(controller.runner, controller)
    return { trigger: (key) => controller.trigger(key) }
  }

  task<Input>(
    name: string,
    perform: (input: Input, ctx: Public.RunContext) => Public.RunResult | Promise<Public.RunResult>,
    options: Public.QueueOptions = {},
  ): Public.Task<Input> {
    const work: Work<Input> = {
      name,
      logFields: ({ key }) => ({ key }),
      perform: ({ input }, run, log) => perform(input, new TaskContext(run, log)),
    }
    const runner = new Runner(this.host, work, options)
    this.controllers.add(runner)
    return new KeptTask(name, runner)
  }

  add(runnable: Public.Runnable): void {
    if (this.starting) throw new ConfigError('add runnables before the manager starts')
    this.runnables.push(runnable)
  }

  as(account: AccountKey): Public.AccountHandle {
    return holdAccount(this.cluster, account)
  }

  stats(): Public.ManagerStats {
    const clusters = [this.cluster, ...this.host.remotes.clusters]
    const accounts = clusters.reduce((sum, each) => sum + each.accounts.size, 0)
    const watches = clusters.reduce((sum, each) => sum + each.watches, 0)
    const { probesPort, metricsPort } = this.endpoints
    return { leading: this.controllers.working, accounts, watches, probesPort, metricsPort }
  }

  start(): Promise<void> {
    return (this.starting ??= this.startInOrder().catch(async (error: unknown) => {
      if (this.stopping) return
      await this.stop()
      throw error
    }))
  }

  stop(): Promise<void> {
    this.stopWanted.resolve()
    return (this.stopping ??= this.stopInOrder())
  }

  async run(): Promise<void> {
    const onSignal = (signal: string): void => {
      if (this.stopping) process.exit(1)
      this.log.info({ signal }, 'stopping')
      this.stopWanted.resolve()
    }
    for (const signal of SIGNALS) process.on(signal, onSignal)
    // With nothing to watch yet there is no socket to keep the process alive.
    const keepAlive = setInterval(() => {}, 2 ** 30)
    try {
      await Promise.race([this.start().then(() => this.stopWanted.promise), this.stopWanted.promise])
      // The process must end before another replica leads, so there is no time to drain.
      if (this.fatal) throw this.fatal
      await this.stop()
      await this.starting
    } finally {
      clearInterval(keepAlive)
      for (const signal of SIGNALS) process.off(signal, onSignal)
    }
  }

  private async startInOrder(): Promise<void> {
    if (this.stopping) throw new DeputyError('the manager is stopped')
    for (const runnable of this.runnables) {
      // Listed first, so that a stop can interrupt a start that waits.
      this.running.push(runnable)
      await runnable.start()
      if (this.stopping) return
    }
    // A reconcile waits for just the watches that it reads, so one slow namespace holds up no other.
    if (this.election) this.election.start()
    else this.controllers.start()
    const { cache, clock, name } = this.cluster
    const { syncTimeoutMs = 120_000 } = this.options
    const settled = Promise.all(cache.status().informers.map((informer) => informer.settled()))
    if (!(await endsWithin(settled, syncTimeoutMs, clock))) {
      this.log.warn({ syncTimeoutMs }, 'some watches have not synced yet; going on without them')
    }
    this.started = true
    this.log.info({ name, leading: this.controllers.working }, 'started')
  }

  private async stopInOrder(): Promise<void> {
    const { clock, events } = this.cluster
    const ended =
      !this.fatal &&
      (await this.controllers.stop('the manager is stopping', this.options.drainTimeoutMs ?? 25_000, ABORT_GRACE_MS))
    if (!ended) this.log.error({}, 'a reconcile ignores ctx.signal and is still running; the lease is left to expire')
    await this.election?.stop(ended)
    await endsWithin(events.flush(), ABORT_GRACE_MS, clock)
    events.stop()
    for (const runnable of this.running.toReversed()) {
      await Promise.resolve()
        .then(() => runnable.stop())
        .catch((err: unknown) => this.log.error({ err }, 'a runnable failed to stop'))
    }
    this.host.remotes.stop()
    this.cluster.stop()
    this.cache.stop()
    if (!this.options.client) this.client.close()
  }

  private async standBy(graceMs: number): Promise<void> {
    if (await this.controllers.stop('the lease was lost', 0, Math.max(graceMs, 100))) return
    // Only the end of the process can stop it now.
    this.fatal = new DeputyError('a reconcile ignored ctx.signal and outlived the lease')
    this.log.error({}, this.fatal.message)
    void this.stop()
  }

  private unreadiness(): string[] {
    if (this.stopping) return ['stopping']
    const unusable = this.cluster.cache.status().informers.filter((informer) => {
      const statuses = informer.status()
      return statuses.length > 0 && !statuses.some(({ synced }) => synced)
    })
    const reasons = unusable.map(
      (informer) => `${informer.kind}: ${informer.status()[0]?.error?.message ?? 'not synced yet'}`,
    )
    return reasons.length || this.started ? reasons : ['starting']
  }
}

/**
 * Makes a manager, which runs controllers over one shared cache. It opens no port and installs no signal handler
 * unless asked.
 *
 * @example
 * const manager = createManager({ name: 'greeter', namespaces: ['team-a'], leaderElection: true })
 * manager.controller(ConfigMap, async (configMap, ctx) => ctx.log.info({}, 'hello'))
 * await manager.run()
 */
export function createManager(options: Public.ManagerOptions): Public.Manager {
  return new ControllerManager(options)
}
