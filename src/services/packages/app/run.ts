import type { Actor, Client, ReconcileContext } from '../../../index.js'
import { kubeconfigRef, openRemote } from '../deploy/remote.js'
import { requestsAs, type Target } from '../deploy/target.js'
import { PackageError } from '../errors.js'
import type { App } from '../kinds.js'
import type { AppStatus } from '../schemas.js'
import type { Conceal } from '../secrets/context.js'
import type { Settings } from '../settings.js'
import type { SyncService } from '../sync/driver.js'
import { PENDING } from '../sync/phase.js'
import type { AppMemory } from './memory.js'
import type { Orphaning } from './orphaning.js'
import type { ReadKey } from './stored-render.js'

export const APP_FINALIZER = 'finalizers.kapp-ctrl.k14s.io/delete'

export interface AppService extends SyncService {
  readonly settings: Settings
  readonly readRenderKey: ReadKey
  readonly orphaning: Orphaning
  readonly discovery: Pick<Client, 'resources' | 'request'>
}

/** One reconcile of one App. */
export interface AppRun {
  readonly app: App
  readonly ctx: ReconcileContext<App>
  /** As last read or written. */
  status: AppStatus
  readonly memory: AppMemory
  readonly service: AppService
  /** Keeps more values out of this run's messages. Those of the Secrets that `ctx` reads are kept out already. */
  readonly conceal: Conceal
}

export interface AppTarget extends Target {
  /** For a chart's lookups. */
  readonly actor: Pick<Actor, 'get' | 'scan'>
}

/** The App's own identity. There is no falling back on the controller's. */
export async function openTarget({ app, ctx, memory, service }: AppRun): Promise<AppTarget> {
  const { namespace } = app.metadata
  const secretRef = kubeconfigRef(app.spec)
  if (!secretRef) {
    memory.kubeconfigDigest = undefined
    if (!app.spec.serviceAccountName) {
      throw new PackageError('set spec.serviceAccountName or spec.cluster.kubeconfigSecretRef to say who deploys')
    }
    const account = { namespace, name: app.spec.serviceAccountName }
    const actor = ctx.as(account)
    await actor.ready()
    return { ...requestsAs(actor, ctx.signal), actor, account, discovery: service.discovery }
  }

  const { cluster, digest } = await openRemote(ctx, namespace, secretRef, service.settings.checkAddress)
  // It may be another cluster, of which nothing is known.
  if (memory.kubeconfigDigest !== digest) memory.phase = PENDING
  memory.kubeconfigDigest = digest
  return { ...requestsAs(cluster, ctx.signal), actor: cluster, account: undefined, discovery: cluster }
}
