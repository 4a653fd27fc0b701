import type { AccountKey, Actor, Client, ReconcileContext, RunContext } from '../../../index.js'
import type { Inventory } from '../deploy/inventory.js'
import { kubeconfigRef, openRemote } from '../deploy/remote.js'
import { requestsAs, type Target } from '../deploy/target.js'
import { PackageError } from '../errors.js'
import type { App } from '../kinds.js'
import type { AppStatus } from '../schemas.js'
import type { Conceal } from '../secrets/context.js'
import type { Settings } from '../settings.js'
import type { Room } from '../step.js'
import type { SyncService } from '../sync/driver.js'
import { PENDING } from '../sync/phase.js'
import type { AppMemory } from './memory.js'
import type { Orphaning } from './orphaning.js'
import type { ReadKey, RenderStore } from './stored-render.js'

export const APP_FINALIZER = 'finalizers.kapp-ctrl.k14s.io/delete'

export interface AppService extends SyncService {
  readonly settings: Settings
  readonly readRenderKey: ReadKey
  readonly orphaning: Orphaning
  readonly discovery: Pick<Client, 'resources' | 'request'>
}

/** What it takes to render an App and to plan its deploy. A preview has no more than this. */
export interface AppView {
  readonly app: App
  readonly ctx: Pick<RunContext, 'get' | 'signal' | 'charge'> & Partial<Pick<RunContext, 'heavy'>>
  readonly memory: AppMemory
  readonly inventory: Inventory
  readonly service: Pick<AppService, 'clock'>
  /** Keeps more values out of this run's messages. Those of the Secrets that `ctx` reads are kept out already. */
  readonly conceal: Conceal
  /** Where Helm's output is kept. */
  readonly openStore: (room: Room) => Promise<RenderStore>
}

/** One reconcile of one App. */
export interface AppRun extends AppView {
  readonly ctx: ReconcileContext<App>
  /** As last read or written. */
  status: AppStatus
  readonly service: AppService
}

export interface AppTarget extends Target {
  /** For a chart's lookups. */
  readonly actor: Pick<Actor, 'get' | 'scan'>
}

/** For an App without a kubeconfig. */
export function accountOf({ metadata: { namespace }, spec: { serviceAccountName: name } }: App): AccountKey {
  if (name) return { namespace, name }
  throw new PackageError('set spec.serviceAccountName or spec.cluster.kubeconfigSecretRef to say who deploys')
}

/** The App's own identity. There is no falling back on the controller's. */
export async function openTarget({ app, ctx, memory, service }: AppRun): Promise<AppTarget> {
  const { namespace } = app.metadata
  const secretRef = kubeconfigRef(app.spec)
  if (!secretRef) {
    memory.kubeconfigDigest = undefined
    const account = accountOf(app)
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
