import { isDeepStrictEqual } from 'node:util'
import {
  type Clock,
  type ControllerOptions,
  type KubeObject,
  type Manager,
  type ReconcileContext,
  systemClock,
} from '../../index.js'
import { openInventory } from './app/inventory.js'
import { newAppMemory } from './app/memory.js'
import { reconcileApp } from './app/reconcile.js'
import type { AppService } from './app/run.js'
import { keyIn, openStore } from './app/stored-render.js'
import { watchConfig } from './config.js'
import { declareInformers } from './informers.js'
import { deleteInstall, INSTALL_FINALIZER, type InstallService, reconcileInstall } from './install/reconcile.js'
import { PackageInstall, PackageRepository } from './kinds.js'
import { registerMetrics } from './metrics.js'
import { reconcileRepository, type RepositoryService, type RepositorySync } from './repository/reconcile.js'
import { redacting } from './secrets/context.js'
import type { Settings } from './settings.js'
import { type AddressCheck, createAddressCheck } from './source/addresses.js'
import { type Reconciled, statusFor, writeStatus } from './status.js'
import { newSyncMemory, stopSyncing } from './sync/driver.js'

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
  /** Must be the manager's. */
  readonly clock?: Clock | undefined
}

/** Gathers the events of one rollout into few reconciles. */
const COOLDOWN_MS = 100
const RECONCILE_TIMEOUT_MS = 30 * 60_000

export function settingsOf(options: PackagesOptions): Settings {
  return {
    checkAddress: options.checkAddress ?? createAddressCheck(),
    extraCa: options.extraCa,
    searchPath: options.searchPath ?? process.env.PATH ?? '',
    stepTimeoutMs: options.stepTimeoutMs ?? 120_000,
  }
}

/** Reconciles Apps, PackageInstalls and PackageRepositories. */
export function addPackages(manager: Manager, options: PackagesOptions = {}): void {
  const settings = settingsOf(options)
  const { globalNamespace = GLOBAL_NAMESPACE, concurrency = 4, clock = systemClock } = options
  const systemNamespace = options.systemNamespace || manager.client.namespace
  const service = {
    ...declareInformers(manager, globalNamespace),
    settings,
    readConfig: watchConfig(manager, systemNamespace, settings),
    readRenderKey: keyIn(manager.client, systemNamespace),
    discovery: manager.client,
    globalNamespace,
    clock,
  }
  addApps(manager, service, concurrency)
  addInstalls(manager, service, concurrency)
  addRepositories(manager, service, concurrency)
}

/** How Apps and repositories, which fetch, are queued. */
function syncing(concurrency: number): Omit<ControllerOptions<KubeObject>, 'finalizer' | 'onRefused'> {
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

/** The conditions count because a write that got no reply may have changed them. The echo of any other runs nothing. */
function isEdited(previous: Reconciled, current: Reconciled): boolean {
  const partsOf = ({ metadata, status }: Reconciled): unknown[] => {
    const { generation, deletionTimestamp, labels, annotations } = metadata
    return [generation, deletionTimestamp, labels, annotations, status?.conditions]
  }
  return !isDeepStrictEqual(partsOf(previous), partsOf(current))
}

/** An object that does not fit in memory says so. Whatever was made from it stays as it is. */
function reportRefusal({ metadata }: KubeObject, ctx: ReconcileContext<Reconciled>, error: Error): Promise<void> {
  return writeStatus(ctx, statusFor('ReconcileFailed', metadata.generation, error.message))
}

function addApps(manager: Manager, service: AppService & Pick<InstallService, 'apps'>, concurrency: number): void {
  registerMetrics(manager.registry, service.apps)
  manager.controller(
    service.apps,
    redacting((app, ctx, conceal) =>
      reconcileApp({
        app,
        ctx,
        status: app.status ?? {},
        memory: ctx.state(newAppMemory),
        inventory: openInventory(app, ctx),
        openStore: (room) => openStore(app.metadata, ctx, service.readRenderKey, room),
        service,
        conceal,
      }),
    ),
    {
      ...syncing(concurrency),
      abortIf: (before, after) =>
        !before.metadata.deletionTimestamp &&
        (after.metadata.deletionTimestamp !== undefined || (after.spec?.canceled === true && !before.spec?.canceled)),
      onRefused(app, ctx, error) {
        stopSyncing({ ctx, memory: ctx.state(newAppMemory) })
        return reportRefusal(app, ctx, error)
      },
    },
  )
}

function addInstalls(manager: Manager, service: InstallService, concurrency: number): void {
  manager.controller(
    PackageInstall,
    redacting((install, ctx) => reconcileInstall(install, ctx, service)),
    {
      concurrency,
      backoff: { initialMs: 100, maxMs: 30_000 },
      rerunIf: isEdited,
      finalizer: {
        name: INSTALL_FINALIZER,
        cleanup: redacting((install, ctx) => deleteInstall(install, ctx, service)),
      },
      onRefused: reportRefusal,
    },
  )
}

function addRepositories(manager: Manager, service: RepositoryService, concurrency: number): void {
  manager.controller(
    PackageRepository,
    redacting((repository, ctx) =>
      reconcileRepository({
        repository,
        ctx,
        status: repository.status ?? {},
        memory: ctx.state(newSyncMemory<RepositorySync>),
        service,
      }),
    ),
    {
      ...syncing(concurrency),
      abortIf: (before, after) => !before.metadata.deletionTimestamp && after.metadata.deletionTimestamp !== undefined,
      onRefused(repository, ctx, error) {
        stopSyncing({ ctx, memory: ctx.state(newSyncMemory) })
        return reportRefusal(repository, ctx, error)
      },
    },
  )
}
