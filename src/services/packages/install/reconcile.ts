import { isDeepStrictEqual } from 'node:util'
import {
  CacheLimitError,
  type Client,
  type Clock,
  decideDeletion,
  hasCode,
  type ReconcileContext,
  type RunResult,
  toError,
  type Verdict,
} from '../../../index.js'
import { Namespace } from '../../../kinds/index.js'
import type { ReadConfig } from '../config.js'
import { ADOPT, howToPermit, permits } from '../deploy/permits.js'
import { kubeconfigRef, openRemote } from '../deploy/remote.js'
import { factsOf } from '../deploy/target.js'
import { PackageError, refusalBehind } from '../errors.js'
import type { Informers } from '../informers.js'
import { App, type Package, type PackageInstall } from '../kinds.js'
import { withPlaceholders } from '../placeholders.js'
import type { AppSpec, CommonStatus } from '../schemas.js'
import type { Settings } from '../settings.js'
import { blameCrd, OutdatedCrdError, stateOf, statusFor, writeStatus } from '../status.js'
import { appAnnotations, desiredSpec, MANUALLY_CONTROLLED, REF_NAME } from './desired-app.js'
import { assertInputsAllowed } from './package-inputs.js'
import { pauseGraceMs } from './pause.js'
import { selectPackage, visiblePackages } from './select.js'

export const INSTALL_FINALIZER = 'finalizers.packageinstall.packaging.carvel.dev/delete'
/** Nothing announces an upgrade of the cluster. */
const VERSION_RECHECK_MS = 600_000

export interface InstallService extends Pick<Informers, 'apps' | 'packages'> {
  readonly globalNamespace: string | undefined
  readonly discovery: Pick<Client, 'resources' | 'request'>
  readonly settings: Settings
  readonly clock: Clock
  readonly readConfig: ReadConfig
}

type Context = ReconcileContext<PackageInstall>

export async function reconcileInstall(
  install: PackageInstall,
  ctx: Context,
  service: InstallService,
): Promise<RunResult> {
  const { generation } = install.metadata
  const app = await readApp(install, ctx, service)
  const graceMs = pauseGraceMs(install, app, ctx, service.clock)
  let version: Promise<string> | undefined
  try {
    if (app) assertClaimable(app, install)
    const packages = await packagesFor(install, ctx, service)
    const chosen = await selectPackage(install, packages, () => (version ??= kubernetesVersion(install, ctx, service)))
    const desired = desiredSpec(install, chosen, (await service.readConfig(ctx)).installDefaultSyncPeriod)
    await assertAccountReads(install, desired, ctx)
    const fetch = desired.fetch && (await withPlaceholders(desired.fetch, install, ctx))
    const spec = { ...desired, ...(fetch && { fetch }), ...(graceMs > 0 && { paused: true }) }
    const versions = { version: chosen.spec.version, lastAttemptedVersion: chosen.spec.version }
    // Recorded first, so that a crash cannot let a downgrade through.
    if (install.status?.lastAttemptedVersion !== chosen.spec.version) {
      await writeStatus(ctx, { ...statusFor('Reconciling', generation), ...versions })
    }
    const written = await writeApp(install, app, spec, appAnnotations(install, chosen, app?.metadata.annotations), ctx)
    await writeStatus(ctx, { ...mirrored(written, generation), ...versions })
  } catch (error) {
    if (ctx.signal.aborted) throw error
    // Stopping an App, and saving its objects, must work even when no Package can be chosen for it.
    const switches: SharedField[] = graceMs > 0 ? ['canceled', 'noopDelete'] : ['paused', 'canceled', 'noopDelete']
    if (app && belongsTo(app, install)) await propagate(install, app, switches, ctx)
    await writeStatus(ctx, statusFor('ReconcileFailed', generation, toError(error).message))
    const refusal = refusalBehind(error)
    if (refusal) throw refusal
    // Nothing announces a new CRD, but the cache tells when a Package fits.
    if (error instanceof OutdatedCrdError || !(error instanceof PackageError || error instanceof CacheLimitError))
      throw error
  }
  if (graceMs > 0) return { requeueAfterMs: graceMs }
  return version && { requeueAfterMs: VERSION_RECHECK_MS }
}

/** Deletes the App, and waits for it to go. */
export async function deleteInstall(
  install: PackageInstall,
  ctx: Context,
  service: InstallService,
): Promise<RunResult> {
  const { generation } = install.metadata
  // The cache only tells when to look again. It may not show yet that the App exists, or that it has been orphaned.
  await readApp(install, ctx, service)
  const found = await ctx.get(App, install.metadata, { live: true })
  if (!found) return
  const verdictOn = ({ metadata }: App): Verdict =>
    decideDeletion(metadata, {
      ours: metadata.ownerReferences?.some(({ uid }) => uid === install.metadata.uid) || 'the install does not own it',
      unwanted: !install.metadata.finalizers?.includes('orphan') || 'it is to outlive the install',
      // Its own deletion holds each of its objects to the same rule.
      alone: true,
    })
  if (verdictOn(found).type === 'keep') return
  const app = await propagate(install, found, ['serviceAccountName', 'cluster', 'noopDelete'], ctx)
  const verdict = verdictOn(app)
  if (verdict.type === 'keep') return
  if (!app.metadata.deletionTimestamp) await ctx.delete(App, app.metadata, verdict.preconditions)
  if (!(await ctx.get(App, install.metadata, { live: true }))) return
  const isDeleting = stateOf(app.status)?.startsWith('Delet')
  await writeStatus(ctx, isDeleting ? copied(app, generation) : statusFor('Deleting', generation))
  return { requeueAfterMs: 60_000 }
}

/** An App that does not fit in memory is read from the server, so that it can still be stopped, shrunk or deleted. */
function readApp({ metadata }: PackageInstall, ctx: Context, { apps }: InstallService): Promise<App | undefined> {
  return ctx.get(apps, metadata).catch((error: unknown) => {
    if (!(error instanceof CacheLimitError)) throw error
    return ctx.get(App, metadata, { live: true })
  })
}

/** Also true of an App of this package that was orphaned, or restored from a backup, so that it is taken up again. */
function belongsTo({ metadata }: App, install: PackageInstall): boolean {
  const controller = metadata.ownerReferences?.find((owner) => owner.controller)
  if (controller?.uid === install.metadata.uid) return true
  if (controller && (controller.kind !== install.kind || controller.name !== install.metadata.name)) return false
  // Early releases of kapp-controller did not note the package.
  const refName = metadata.annotations?.[REF_NAME]
  return refName === undefined ? controller !== undefined : refName === install.spec.packageRef?.refName
}

/** Taking an App over replaces its spec, which prunes all that it has deployed. */
function assertClaimable(app: App, install: PackageInstall): void {
  if (belongsTo(app, install)) return
  const holder = app.metadata.ownerReferences?.find((owner) => owner.controller)
  if (holder && (holder.kind !== install.kind || holder.name !== install.metadata.name)) {
    throw new PackageError(`the App of this name belongs to the ${holder.kind} ${holder.name}; rename one of them`)
  }
  if (permits(install, ADOPT)) return
  throw new PackageError(
    `an App of this name exists already, and was not made for this package; rename the install, or to replace the App's spec and prune what it has deployed, ${howToPermit(ADOPT, 'install')}`,
  )
}

/** Throws if a version does not fit in memory, so that the install never settles for a lower one. */
function packagesFor(install: PackageInstall, ctx: Context, service: InstallService): Promise<Package[]> {
  return visiblePackages(install, service.globalNamespace, {
    list: (namespace, refName) => ctx.list(service.packages, { namespace, index: { refName } }),
    home: () => ctx.get(Namespace, { name: install.metadata.namespace }),
  })
}

function assertAccountReads(install: PackageInstall, spec: AppSpec, ctx: Context): Promise<void> {
  const account = { namespace: install.metadata.namespace, name: install.spec.serviceAccountName ?? '' }
  return assertInputsAllowed(install, spec, (kind, key) =>
    ctx
      .as(account)
      .get(kind, key, { live: true })
      .then(
        () => undefined,
        (error: unknown) => (hasCode(error, 403) ? error : Promise.reject(error)),
      ),
  )
}

async function kubernetesVersion(
  { metadata, spec }: PackageInstall,
  ctx: Context,
  service: InstallService,
): Promise<string> {
  const secretRef = kubeconfigRef(spec)
  if (!secretRef) return factsOf(service.discovery, ctx.signal).version()
  const { cluster } = await openRemote(ctx, metadata.namespace, secretRef, service.settings.checkAddress)
  return factsOf(cluster, ctx.signal).version()
}

async function writeApp(
  install: PackageInstall,
  app: App | undefined,
  spec: AppSpec,
  annotations: Readonly<Record<string, string>>,
  ctx: Context,
): Promise<App> {
  const { namespace, name, uid } = install.metadata
  const { ownerReferences = [], deletionTimestamp } = app?.metadata ?? {}
  if (app && MANUALLY_CONTROLLED in annotations) return app
  if (app && deletionTimestamp) return propagate(install, app, ['serviceAccountName', 'cluster', 'noopDelete'], ctx)
  const isOwned = ownerReferences.some((owner) => owner.uid === uid)
  if (app && isOwned && isDeepStrictEqual([app.spec, app.metadata.annotations], [spec, annotations])) return app

  const { apiVersion, kind } = install
  const owner = { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }
  function write(): Promise<App> {
    if (!app) return ctx.create(App, { metadata: { namespace, name, annotations }, spec }, { owner: install })
    // The whole spec is replaced, whoever wrote it, and without a conflict with the App's own status writes.
    const operations = [
      { op: 'test', path: '/metadata/uid', value: app.metadata.uid },
      { op: 'add', path: '/spec', value: spec },
      { op: 'add', path: '/metadata/annotations', value: annotations },
      {
        op: 'add',
        path: '/metadata/ownerReferences',
        value: [...ownerReferences.filter((other) => !other.controller), owner],
      },
    ]
    return ctx.patch(App, { namespace, name }, operations)
  }
  const written = await write().catch(blameCrd)
  if (app && !belongsTo(app, install))
    ctx.event({ reason: 'AppTakenOver', message: `took over the existing App ${name}` })
  return written
}

type SharedField = 'serviceAccountName' | 'cluster' | 'paused' | 'canceled' | 'noopDelete'

async function propagate(
  install: PackageInstall,
  app: App,
  fields: readonly SharedField[],
  ctx: Context,
): Promise<App> {
  const isManual = MANUALLY_CONTROLLED in (app.metadata.annotations ?? {}) && !install.metadata.deletionTimestamp
  // Someone may have set it on the App itself, to end a stuck deletion.
  const keepsNoopDelete = app.metadata.deletionTimestamp !== undefined && app.spec.noopDelete
  const operations = fields
    .filter((field) => !isManual && !(field === 'noopDelete' && keepsNoopDelete))
    .filter((field) => !isDeepStrictEqual(app.spec[field] || undefined, install.spec[field] || undefined))
    .map((field) => ({
      op: install.spec[field] === undefined ? 'remove' : 'add',
      path: `/spec/${field}`,
      value: install.spec[field],
    }))
  const sameApp = { op: 'test', path: '/metadata/uid', value: app.metadata.uid }
  return operations.length > 0 ? ctx.patch(App, app.metadata, [sameApp, ...operations]) : app
}

function copied({ status = {} }: App, observedGeneration: number | undefined): CommonStatus {
  const { conditions, friendlyDescription, usefulErrorMessage } = status
  return { observedGeneration, conditions, friendlyDescription, usefulErrorMessage }
}

function mirrored(app: App, generation: number | undefined): CommonStatus {
  const isCurrent = app.status?.observedGeneration === app.metadata.generation
  return isCurrent ? copied(app, generation) : statusFor('Reconciling', generation)
}
