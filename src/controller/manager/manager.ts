import type { Registry } from 'prom-client'
import { type DeclaredInformer, PublicCache } from '../../cache/index.js'
import { type Client, type RequestObserver, connect } from '../../client/index.js'
import { ConfigError, DeputyError } from '../../core/errors.js'
import { type Log, logOf } from '../../core/logger.js'
import type { AccountKey, Kind, KubeObject, ObjectKey } from '../../core/object.js'
import { deferred } from '../../core/signals.js'
import { keepHeapSmall } from '../../support/heap-policy.js'
import { checkLevel, createLogger } from '../../support/logger.js'
import { holdAccount } from '../context/account-handle.js'
import { Cluster } from '../clusters/cluster.js'
import { RemoteClusters } from '../clusters/remote-clusters.js'
import { Observer } from '../observe/observer.js'
import type { Inspection } from '../api/inspection.js'
import { KindController } from '../controllers/kind-controller.js'
import type { ControllerHost } from '../controllers/host.js'
import { KeptTask } from '../controllers/task.js'
import type * as Public from '../api/index.js'
import { Authors } from '../writes/authors.js'
import { EchoesAndFights } from '../writes/rules.js'
import { Activity } from './activity.js'
import { Checks, type Probe } from './checks.js'
import { ControllerGroup, endsWithin, stopAll } from './controller-group.js'
import { Endpoints } from './endpoints.js'
import { ControllerInformers } from './informers.js'
import { DEBUG_ANNOTATION, type DebugNote, Inspector, debugRoutes, namesOf } from './inspection.js'
import { Metrics } from '../observe/metrics.js'
import { isConvertedHere, obstacleIn } from './readiness.js'
import { Shards } from './shards.js'
import { tenancyOf } from './tenancy.js'

const ABORT_GRACE_MS = 2000
const DRAIN_MS = 25_000
const SIGNALS = ['SIGTERM', 'SIGINT'] as const

const activities = new WeakMap<Public.Manager, Activity>()

class ControllerManager implements Public.Manager {
  readonly client: Client
  readonly cache: PublicCache
  readonly log: Log
  readonly registry: Registry
  private readonly cluster: Cluster
  private readonly host: ControllerHost
  private readonly observer: Observer
  private readonly inspector: Inspector
  private readonly group: ControllerGroup
  private readonly shards: Shards
  private readonly informers: ControllerInformers
  private readonly checks: Checks
  private readonly endpoints: Endpoints
  private readonly runnables: Public.Runnable[] = []
  private readonly running: Public.Runnable[] = []
  private readonly stopWanted = deferred()
  private starting: Promise<void> | undefined
  private stopping: Promise<void> | undefined
  private started = false
  private fatal: Error | undefined

  constructor(private readonly options: Public.ManagerOptions) {
    const { name, clock, logLevel } = options
    if (!/^[a-z\d]([a-z\d.-]{0,126}[a-z\d])?$/.test(name ?? '')) {
      throw new ConfigError(
        `a manager's name must be lower-case letters, digits, dashes and dots, not ${JSON.stringify(name)}`,
      )
    }
    this.log = logOf(options.logger ?? createLogger(logLevel && checkLevel(logLevel, 'logLevel')))
    const { ledger, lane } = tenancyOf(options)
    this.client = options.client ?? connect({ fieldManager: name, clock })
    const onTokenRequest = (succeeded: boolean): void => metrics.tokenRequested(succeeded)
    const cluster = (this.cluster = new Cluster({
      ...options,
      client: this.client,
      logger: this.log,
      ledger,
      onTokenRequest,
    }))
    this.cache = new PublicCache(cluster.cache, cluster.clock, cluster.idleMs)
    // After a pause of the process, this aborts a run whose request has already passed every other check.
    const sending = (): void => shards.checkDeadline()
    const remotes = new RemoteClusters(cluster, {
      ...options.clusters,
      accounts: options.accounts,
      onTokenRequest,
      sending,
    })
    this.checks = new Checks(cluster.clock)
    const group = (this.group = new ControllerGroup(cluster, remotes, (error) => this.fail(error)))
    const shards = (this.shards = new Shards(options.leaderElection, cluster, group, {
      annotations: () => ({ [DEBUG_ANNOTATION]: this.debugNote() }),
      onOverdue: () => this.fail(new DeputyError('a reconcile ignored ctx.signal and outlived the lease')),
    }))
    const informers = (this.informers = new ControllerInformers(this.cache, shards, group))
    const metrics = new Metrics(cluster, shards, (informer) => informers.isOptional(informer))
    const observer = (this.observer = new Observer(cluster, metrics))
    const rules = new EchoesAndFights(cluster.clock, (key, fight) => observer.fought(key, fight))
    const authors = new Authors(cluster)
    this.registry = metrics.registry
    this.inspector = new Inspector(cluster, shards, observer)
    this.host = { cluster, remotes, lane, shards, authors, rules, listener: observer, assertLeading: sending }
    this.endpoints = new Endpoints({
      ...options,
      registry: this.registry,
      log: this.log,
      failures: (probe) => this.failures(probe),
      debugRoutes: debugRoutes(group, cluster, this.inspector),
    })
    activities.set(this, new Activity(this.host, observer, rules, group, () => this.notWorking()))

    const { host } = new URL(this.client.server)
    const { observers } = cluster.client
    const requests: RequestObserver = {
      sending,
      answered: (method, code) => metrics.requested(host, method, code),
    }
    this.add({ start: () => observers.add(requests), stop: () => observers.delete(requests) })
    this.add(this.endpoints)
  }

  controller<T extends KubeObject>(
    kind: Kind<T>,
    reconcile: Public.Reconcile<T>,
    given: Public.ControllerOptions<T> = {},
  ): Public.Controller {
    const options = given as unknown as Public.ControllerOptions<KubeObject>
    const name = options.name ?? kind.kind.toLowerCase()
    const informer = this.informers.borrow(kind, options)
    const controller = new KindController(this.host, name, { informer, reconcile: reconcile as never, options })
    this.group.add(controller.runner, controller)
    let stopping: Promise<void> | undefined
    const stop = async (): Promise<void> => {
      await this.group.remove(controller, this.options.drainTimeoutMs ?? DRAIN_MS)
      this.informers.giveBack(informer, kind)
      this.observer.removed(controller.runner)
      this.host.authors.release(name)
    }
    return { trigger: (key) => controller.trigger(key), stop: () => (stopping ??= stop()) }
  }

  task<Input>(
    name: string,
    perform: (input: Input, ctx: Public.RunContext) => Public.RunResult | Promise<Public.RunResult>,
    options: Public.QueueOptions = {},
  ): Public.Task<Input> {
    const task = new KeptTask<Input>(this.host, name, perform, options)
    this.group.add(task.runner)
    return task
  }

  add(runnable: Public.Runnable, { whileLeading }: Public.RunnableOptions = {}): void {
    if (this.starting) throw new ConfigError('add runnables before the manager starts')
    ;(whileLeading ? this.group.leadersRunnables : this.runnables).push(runnable)
  }

  check(name: string, check: () => unknown, { probe = 'readyz' }: Public.CheckOptions = {}): void {
    this.checks.add(name, check, probe)
  }

  as(account: AccountKey): Public.AccountHandle {
    return holdAccount(this.cluster, account)
  }

  inspect(
    what: Kind<KubeObject> | Public.Task<never>,
    key: ObjectKey | string,
    { controller }: Public.InspectOptions = {},
  ): Inspection {
    if (what instanceof KeptTask) return this.inspector.key(what.runner, key as string)
    const { apiVersion, kind } = what as Kind<KubeObject>
    const { controllers } = this.group
    const own = controllers.filter(({ informer }) => informer === what)
    const ofKind = controllers.filter(({ informer }) => informer.apiVersion === apiVersion && informer.kind === kind)
    return this.inspector.among(own.length ? own : ofKind, kind, key as ObjectKey, controller)
  }

  stats(): Public.ManagerStats {
    const clusters = [this.cluster, ...this.host.remotes.clusters]
    const accounts = clusters.reduce((sum, each) => sum + each.accounts.size, 0)
    const watches = clusters.reduce((sum, each) => sum + each.watches, 0)
    const { probesPort, metricsPort, debugPort } = this.endpoints
    const { held } = this.group
    const shards = this.shards.isSharded ? [...held].sort((a, b) => a - b) : undefined
    return { leading: held.size > 0, shards, accounts, watches, probesPort, metricsPort, debugPort }
  }

  start(): Promise<void> {
    return (this.starting ??= this.startInOrder().catch(async (error: unknown) => {
      if (this.stopping && error !== this.fatal) return
      await this.stop()
      throw error
    }))
  }

  stop(): Promise<void> {
    this.stopWanted.resolve()
    return (this.stopping ??= this.stopInOrder())
  }

  async run(): Promise<void> {
    keepHeapSmall()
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
      if (!this.shards.isOverdue) await this.stop()
      if (this.fatal) throw this.fatal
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
    this.shards.start()
    await this.group.runnablesStarted
    const { cache, clock, name } = this.cluster
    const { syncTimeoutMs = 120_000 } = this.options
    const { informers } = cache.status()
    // One that is stopped meanwhile rejects.
    const settled = (informer: DeclaredInformer): Promise<void> =>
      informer.settled().catch((error: unknown) => {
        if (this.stopping || error instanceof ConfigError) throw error
      })
    const needed = informers.filter(
      (each) => !this.informers.isOptional(each) && !isConvertedHere(each, this.runnables),
    )
    const synced = Promise.all(needed.map(settled)).then(() => {
      this.started = true
      return Promise.all(informers.map(settled))
    })
    if (!(await endsWithin(synced, syncTimeoutMs, clock))) {
      this.log.warn({ syncTimeoutMs }, 'some watches have not synced yet; going on without them')
    }
    this.started = true
    this.log.info({ name, leading: this.group.held.size > 0 }, 'started')
  }

  private async stopInOrder(): Promise<void> {
    const { clock, events } = this.cluster
    const { drainTimeoutMs = DRAIN_MS } = this.options
    const [drainMs, graceMs] = this.shards.isOverdue ? [0, 0] : [drainTimeoutMs, ABORT_GRACE_MS]
    if (!(await this.shards.stop({ reason: 'the manager is stopping', drainMs, graceMs })))
      this.log.error({}, 'a reconcile ignores ctx.signal and is still running; the lease is left to expire')
    this.group.stop()
    this.observer.stop()
    await endsWithin(events.flush(), ABORT_GRACE_MS, clock)
    events.stop()
    await stopAll(this.running, this.cluster)
    this.host.remotes.stop()
    this.cluster.stop()
    this.cache.stop()
    if (!this.options.client) this.client.close()
  }

  private fail(error: Error): void {
    if (this.fatal) return
    this.fatal = error
    this.log.error({}, error.message)
    void this.stop()
  }

  private debugNote(): string | undefined {
    const { debugPort: port } = this.endpoints
    if (port === undefined) return undefined
    const kinds = new Set(this.group.controllers.flatMap((controller) => namesOf(controller, this.cluster)))
    return JSON.stringify({ port, kinds: [...kinds] } satisfies DebugNote)
  }

  private notWorking(): string | undefined {
    if (!this.starting || this.stopping) return 'stopped'
    return this.group.held.size > 0 ? undefined : 'it is not the leader'
  }

  private async failures(probe: Probe): Promise<string[]> {
    const own = probe === 'healthz' ? this.observer.blockedKeys() : this.unreadiness()
    return [...own, ...(await this.checks.failures(probe))]
  }

  private unreadiness(): string[] {
    if (this.stopping) return ['stopping']
    const needed = this.cluster.cache.status().informers.filter((informer) => !this.informers.isOptional(informer))
    const reasons = needed.flatMap((informer) => obstacleIn(informer, this.runnables) ?? [])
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

export function activityOf(manager: Public.Manager): Activity {
  const activity = activities.get(manager)
  if (!activity) throw new ConfigError('the manager must come from createManager()')
  return activity
}
