import { isDeepStrictEqual } from 'node:util'
import { type Clock, type KubeObject, type Manager, systemClock } from '../../index.js'
import { Memories } from './app/memory.js'
import { reconcileApp } from './app/reconcile.js'
import type { AppService } from './app/run.js'
import { deleteInstall, INSTALL_FINALIZER, reconcileInstall } from './install/reconcile.js'
import { App, Package, PackageInstall, PackageRepository } from './kinds.js'
import { registerMetrics } from './metrics.js'
import type { Settings } from './settings.js'
import { type AddressCheck, createAddressCheck } from './source/addresses.js'
import { statusFor } from './status.js'

export const GLOBAL_NAMESPACE = 'kapp-controller-packaging-global'

export interface PackagesOptions {
  /** Its Packages can be installed in every namespace; empty for none. Default `kapp-controller-packaging-global`. */
  readonly globalNamespace?: string | undefined
  /** What sources and kubeconfigs may dial. Default: anything but loopback, link-local and metadata addresses. */
  readonly checkAddress?: AddressCheck | undefined
  /** PEM certificates that sources are verified against, beside the usual roots. Default: none. */
  readonly extraCa?: string | undefined
  /** Where `git`, `ssh`, `helm` and `ytt` are looked for. Default: `PATH`. */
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
const REPOSITORY_FINALIZER = 'finalizers.packagerepository.packaging.carvel.dev/delete'

/** Reconciles Apps and PackageInstalls, and tells PackageRepositories that they are not supported. */
export function addPackages(manager: Manager, options: PackagesOptions = {}): void {
  const settings: Settings = {
    checkAddress: options.checkAddress ?? createAddressCheck(),
    extraCa: options.extraCa,
    searchPath: options.searchPath ?? process.env.PATH ?? '',
    stepTimeoutMs: options.stepTimeoutMs ?? 120_000,
  }
  addApps(manager, settings, options)
  addInstalls(manager, settings, options)
  manager.controller(
    PackageRepository,
    async ({ metadata }, ctx) => {
      // Left by kapp-controller, and nobody else would remove it.
      if (metadata.deletionTimestamp) return ctx.removeFinalizer(REPOSITORY_FINALIZER)
      const detail = 'PackageRepository is not supported; apply its Packages directly, or deploy them with an App'
      await ctx.applyStatus(statusFor('ReconcileFailed', metadata.generation, detail))
    },
    { rerunIf: isEdited },
  )
}

/** Any update but one of the status or the finalizers. */
function isEdited({ metadata: before }: KubeObject, { metadata: after }: KubeObject): boolean {
  const fields = ['generation', 'deletionTimestamp', 'labels', 'annotations'] as const
  return fields.some((field) => !isDeepStrictEqual(before[field], after[field]))
}

function addApps(
  manager: Manager,
  settings: Settings,
  { concurrency = 4, clock = systemClock }: PackagesOptions,
): void {
  const memories = new Memories()
  const apps = manager.cache.informer(App)
  apps.on(({ type, object }) => type === 'delete' && memories.forget(object.metadata.uid))
  registerMetrics(manager.registry, apps)
  manager.add({ start: () => {}, stop: () => memories.forgetAll() })

  const service: AppService = {
    settings,
    clock,
    log: manager.log,
    discovery: manager.client,
    trigger: (key) => controller.trigger(key),
  }
  const controller = manager.controller(
    App,
    async (app, ctx) => {
      try {
        return await reconcileApp({ app, ctx, memory: memories.of(app), service })
      } finally {
        // It may have gone while this ran.
        if (apps.peek(app.metadata)?.metadata.uid !== app.metadata.uid) memories.forget(app.metadata.uid)
      }
    },
    {
      concurrency,
      // One tenant's slow sources must not occupy every worker.
      groupBy: (key) => key.slice(0, key.indexOf('/')),
      cooldownMs: COOLDOWN_MS,
      timeoutMs: RECONCILE_TIMEOUT_MS,
      backoff: { initialMs: 2000, maxMs: 30_000 },
      rerunIf: isEdited,
      abortIf: (before, after) =>
        !before.metadata.deletionTimestamp &&
        (after.metadata.deletionTimestamp !== undefined || (after.spec.canceled === true && !before.spec.canceled)),
    },
  )
}

function addInstalls(manager: Manager, { checkAddress }: Settings, options: PackagesOptions): void {
  const { globalNamespace = GLOBAL_NAMESPACE, concurrency = 4 } = options
  const watched = manager.cache.namespaces()
  const packages = manager.cache.informer(Package, {
    namespaces: watched && [...new Set([...watched, globalNamespace])].filter(Boolean),
    indexes: { refName: ({ spec }) => spec?.refName },
  })
  const service = { packages, globalNamespace, checkAddress, discovery: manager.client }
  manager.controller(PackageInstall, (install, ctx) => reconcileInstall(install, ctx, service), {
    concurrency,
    backoff: { initialMs: 100, maxMs: 30_000 },
    rerunIf: isEdited,
    finalizer: { name: INSTALL_FINALIZER, cleanup: deleteInstall },
  })
}
