import { isDeepStrictEqual } from 'node:util'
import { getHeapStatistics } from 'node:v8'
import { type Clock, type ControllerOptions, type KubeObject, type Manager, systemClock } from '../../index.js'
import { isStub } from '../shared/tenant-objects.js'
import { Memories } from './app/memory.js'
import { reconcileApp } from './app/reconcile.js'
import type { AppService } from './app/run.js'
import { keyIn, type ReadKey } from './app/stored-render.js'
import { concealKnown } from './app/sync.js'
import { SyncBudget } from './budget.js'
import { type Cached, declareInformers, type Informers, unlessRefused } from './cached.js'
import { type ReadConfig, watchConfig } from './config.js'
import { factsOf } from './deploy/target.js'
import { deleteInstall, INSTALL_FINALIZER, reconcileInstall } from './install/reconcile.js'
import { App, PackageInstall, PackageRepository } from './kinds.js'
import { registerMetrics } from './metrics.js'
import { recall, type RepositoryMemory } from './repository/memory.js'
import { reconcileRepository } from './repository/reconcile.js'
import type { Settings } from './settings.js'
import { type AddressCheck, createAddressCheck } from './source/addresses.js'

export const GLOBAL_NAMESPACE = 'kapp-controller-packaging-global'

export interface PackagesOptions {
  /** Its Packages can be installed in every namespace; empty for none. Default `kapp-controller-packaging-global`. */
  readonly globalNamespace?: string | undefined
  /** Where the settings, `kapp-controller-config`, and the key of stored renders are. Default: the client's namespace. */
  readonly systemNamespace?: string | undefined
  /** What sources and kubeconfigs may dial. Default: anything but loopback, link-local and metadata addresses. */
  readonly checkAddress?: AddressCheck | undefined
  /** PEM certificates that sources are verified against, beside the usual roots. Default: none. */
  readonly extraCa?: string | undefined
  /** Where `git`, `ssh`, `helm`, `ytt`, `cue` and `gpg` are looked for. Default: `PATH`. */
  readonly searchPath?: string | undefined
  /** Fails a fetch entry or template step that takes longer. Default 120,000. */
  readonly stepTimeoutMs?: number | undefined
  /** How many Apps are worked on at once. One that waits for readiness does not count. Default 4. */
  readonly concurrency?: number | undefined
  /** The memory for the Apps, installs, repositories and Packages of all namespaces. Default: a sixth of the heap. */
  readonly maxObjectBytes?: number | undefined
  /** Must be the manager's. */
  readonly clock?: Clock | undefined
}

/** Gathers the events of one rollout into few reconciles. */
const COOLDOWN_MS = 100
const RECONCILE_TIMEOUT_MS = 30 * 60_000

/** Reconciles Apps, PackageInstalls and PackageRepositories. */
export function addPackages(manager: Manager, options: PackagesOptions = {}): void {
  const settings: Settings = {
    checkAddress: options.checkAddress ?? createAddressCheck(),
    extraCa: options.extraCa,
    searchPath: options.searchPath ?? process.env.PATH ?? '',
    stepTimeoutMs: options.stepTimeoutMs ?? 120_000,
    budget: new SyncBudget(options.clock ?? systemClock),
  }
  const { globalNamespace = GLOBAL_NAMESPACE, concurrency = 4, clock = systemClock } = options
  const { maxObjectBytes = getHeapStatistics().heap_size_limit / 6 } = options
  const informers = declareInformers(manager, globalNamespace, maxObjectBytes)
  const systemNamespace = options.systemNamespace || manager.client.namespace
  const readConfig = watchConfig(manager, systemNamespace, settings)
  const readRenderKey = keyIn(manager.client, systemNamespace)
  const parts = { settings, readConfig, readRenderKey, ...informers, globalNamespace, concurrency, clock }
  addApps(manager, parts)
  addInstalls(manager, parts)
  addRepositories(manager, parts)
}

interface Parts extends Informers {
  readonly settings: Settings
  readonly readConfig: ReadConfig
  readonly readRenderKey: ReadKey
  readonly globalNamespace: string
  readonly concurrency: number
  readonly clock: Clock
}

/** How Apps and repositories, which fetch, are queued. */
function syncing(concurrency: number): ControllerOptions<KubeObject> {
  return {
    concurrency,
    // One tenant's slow sources must not occupy every worker.
    maxPerNamespace: Math.max(concurrency - 1, 1),
    cooldownMs: COOLDOWN_MS,
    timeoutMs: RECONCILE_TIMEOUT_MS,
    backoff: { initialMs: 2000, maxMs: 30_000 },
    rerunIf: isEdited,
  }
}

/** Any update but one of the status or the finalizers. */
function isEdited(previous: KubeObject, current: KubeObject): boolean {
  if (isStub(previous) !== isStub(current)) return true
  const fields = ['generation', 'deletionTimestamp', 'labels', 'annotations'] as const
  return fields.some((field) => !isDeepStrictEqual(previous.metadata[field], current.metadata[field]))
}

const isCanceled = (app: Cached<App>): boolean => !isStub(app) && app.spec?.canceled === true

function addApps(manager: Manager, { settings, readConfig, readRenderKey, apps, concurrency, clock }: Parts): void {
  const memories = new Memories((uid) => settings.budget?.release(uid))
  apps.on(({ type, object }) => memories.observe(object.metadata, type === 'delete'))
  registerMetrics(manager.registry, apps)
  manager.add({ start: () => {}, stop: () => memories.forgetAll() })

  const service: AppService = {
    settings,
    readConfig,
    readRenderKey,
    clock,
    log: manager.log,
    discovery: manager.client,
  }
  manager.controller(
    apps,
    unlessRefused(
      App,
      async (app, ctx, conceal) => {
        const memory = memories.of(app)
        try {
          const run = { app, ctx, memory, service, conceal }
          await concealKnown(run)
          return await reconcileApp(run)
        } finally {
          if (!memory.render) settings.budget?.release(app.metadata.uid)
          // It may have gone while this ran.
          if (apps.peek(app.metadata)?.metadata.uid !== app.metadata.uid) memories.forget(app.metadata.uid)
        }
      },
      (uid) => memories.forget(uid),
    ),
    {
      ...syncing(concurrency),
      abortIf: (before, after) =>
        !before.metadata.deletionTimestamp &&
        (after.metadata.deletionTimestamp !== undefined || (isCanceled(after) && !isCanceled(before))),
    },
  )
}

function addInstalls(manager: Manager, { settings, installs, concurrency, ...parts }: Parts): void {
  const service = { ...parts, checkAddress: settings.checkAddress, discovery: manager.client }
  const reconcile = unlessRefused(PackageInstall, (install, ctx) => reconcileInstall(install, ctx, service))
  const cleanup = unlessRefused(PackageInstall, (install, ctx) => deleteInstall(install, ctx, service))
  manager.controller(installs, reconcile, {
    concurrency,
    backoff: { initialMs: 100, maxMs: 30_000 },
    rerunIf: isEdited,
    finalizer: { name: INSTALL_FINALIZER, cleanup },
  })
}

function addRepositories(
  manager: Manager,
  { settings, readConfig, repositories, packages, concurrency, clock }: Parts,
): void {
  const memories = new Map<string, RepositoryMemory>()
  const forget = (uid: string): void => {
    memories.delete(uid)
    settings.budget?.release(uid)
  }
  repositories.on(({ type, object }) => type === 'delete' && forget(object.metadata.uid))
  manager.controller(
    repositories,
    unlessRefused(
      PackageRepository,
      async (repository, ctx) => {
        const { uid } = repository.metadata
        const memory = recall(memories.get(uid), repository)
        memories.set(uid, memory)
        const cluster = factsOf(manager.client, ctx.signal)
        try {
          return await reconcileRepository({ repository, ctx, memory, packages, cluster, readConfig, clock })
        } finally {
          if (!memory.render) settings.budget?.release(uid)
          if (repositories.peek(repository.metadata)?.metadata.uid !== uid) forget(uid)
        }
      },
      forget,
    ),
    {
      ...syncing(concurrency),
      abortIf: (before, after) => !before.metadata.deletionTimestamp && after.metadata.deletionTimestamp !== undefined,
    },
  )
}
