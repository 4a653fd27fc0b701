import { isDeepStrictEqual } from 'node:util'
import type { Client, Clock, Logger, ObjectKey, ReconcileContext } from '../../../index.js'
import type { ReadConfig } from '../config.js'
import { ownerFor } from '../deploy/ownership.js'
import { connectRemote, kubeconfigRef, readKubeconfig, RemoteCluster } from '../deploy/remote.js'
import { requestsAs, type Target } from '../deploy/target.js'
import { PackageError } from '../errors.js'
import type { App } from '../kinds.js'
import type { AppStatus } from '../schemas.js'
import type { Settings } from '../settings.js'
import { PENDING } from '../sync/phase.js'
import type { AppMemory } from './memory.js'

export const APP_FINALIZER = 'finalizers.kapp-ctrl.k14s.io/delete'

export interface AppService {
  readonly settings: Settings
  readonly readConfig: ReadConfig
  readonly clock: Clock
  readonly log: Logger
  readonly discovery: Pick<Client, 'resources' | 'request'>
  readonly trigger: (app: ObjectKey) => void
}

/** One reconcile of one App. */
export interface AppRun {
  readonly app: App
  readonly ctx: ReconcileContext<App>
  readonly memory: AppMemory
  readonly service: AppService
}

/** Merges fields into the status, and writes it if that changes it. `undefined` removes a field. */
export async function report({ ctx, memory }: AppRun, fields: AppStatus): Promise<void> {
  const status = JSON.parse(JSON.stringify({ ...memory.status, ...fields })) as AppStatus
  if (isDeepStrictEqual(status, memory.status)) return
  await ctx.applyStatus(status)
  memory.status = status
}

/** The App's own identity. There is no falling back on the controller's. */
export async function openTarget({ app, ctx, memory, service }: AppRun): Promise<Target> {
  const { namespace, name } = app.metadata
  const secretRef = kubeconfigRef(app.spec)
  const disconnect = (): undefined => {
    memory.remote?.close()
    memory.remote = undefined
  }
  if (!secretRef) {
    disconnect()
    if (!app.spec.serviceAccountName) {
      throw new PackageError('set spec.serviceAccountName or spec.cluster.kubeconfigSecretRef to say who deploys')
    }
    const account = { namespace, name: app.spec.serviceAccountName }
    const actor = ctx.as(account)
    await actor.ready()
    return { ...requestsAs(actor, ctx.signal), account, discovery: service.discovery }
  }

  const kubeconfig = await readKubeconfig(ctx, namespace, secretRef).catch((error: unknown) => {
    disconnect()
    throw error
  })
  if (memory.remote?.kubeconfig !== kubeconfig) {
    disconnect()
    // It may be another cluster, of which nothing is known.
    memory.phase = PENDING
    const client = await connectRemote(kubeconfig, service.settings.checkAddress)
    const log = service.log.child({ app: `${namespace}/${name}` })
    const trigger = service.trigger.bind(undefined, { namespace, name })
    memory.remote = new RemoteCluster(kubeconfig, client, ownerFor({ namespace, name }), log, trigger)
  }
  return memory.remote.target(ctx.signal)
}
