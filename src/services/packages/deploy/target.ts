import type { AccountKey, Actor, Client, KubeObject } from '../../../index.js'
import type { ClusterFacts } from '../facts.js'
import type { Manifest } from '../render/manifests.js'
import { kindOf, type ObjectRef } from './objects.js'
import { FIELD_MANAGER, fingerprintOf } from './ownership.js'
import { readinessOf } from './readiness.js'

/** The cluster that an App deploys to, as the App's own identity. The controller's is not reachable from here. */
export interface Target {
  /** Set when this is the controller's own cluster. */
  readonly account: AccountKey | undefined
  readonly signal: AbortSignal
  /** Public facts only: the version, and which kinds there are. */
  readonly discovery: Pick<Client, 'resources' | 'request'>
  /** Throws `UnknownKindError` when the kind is not served. */
  isNamespaced(manifest: Manifest): Promise<boolean>
  /** Reads an object, and has the App reconciled again when it drifts or its readiness changes. */
  follow(ref: ObjectRef): Promise<KubeObject | undefined>
  /** Reads from the server, and follows nothing. */
  read(ref: ObjectRef): Promise<KubeObject | undefined>
  apply(manifest: Manifest, options?: { readonly dryRun: boolean }): Promise<KubeObject>
  patch(ref: ObjectRef, patch: object): Promise<unknown>
  delete(ref: ObjectRef, uid: string): Promise<unknown>
}

function matters(previous: KubeObject, current: KubeObject): boolean {
  return (
    fingerprintOf(previous) !== fingerprintOf(current) ||
    JSON.stringify(readinessOf(previous)) !== JSON.stringify(readinessOf(current))
  )
}

/** The requests of a target. A plain client serves as the actor too; it ignores `live` and `rerunIf`. */
export function requestsAs(actor: Actor, signal: AbortSignal): Omit<Target, 'account' | 'discovery'> {
  const keyOf = ({ namespace, name }: ObjectRef): { namespace?: string; name: string } => ({ namespace, name })
  return {
    signal,
    isNamespaced: async (manifest) => (await actor.resource(kindOf(manifest))).namespaced,
    follow: (ref) => actor.get(kindOf(ref), keyOf(ref), { rerunIf: matters, signal }),
    read: (ref) => actor.get(kindOf(ref), keyOf(ref), { live: true, signal }),
    apply: (manifest, options) =>
      actor.apply(kindOf(manifest), manifest, {
        ...options,
        force: true,
        fieldManager: FIELD_MANAGER,
        rerunIf: matters,
        signal,
      }),
    patch: (ref, patch) => actor.patch(kindOf(ref), keyOf(ref), patch, { signal }),
    delete: (ref, uid) => actor.delete(kindOf(ref), keyOf(ref), { uid, propagationPolicy: 'Background', signal }),
  }
}

export function factsOf(discovery: Target['discovery'], signal: AbortSignal): ClusterFacts {
  return {
    async version() {
      const { gitVersion } = (await discovery.request({ path: '/version', signal })) as { gitVersion?: unknown }
      return String(gitVersion).replace(/^v/, '')
    },
    async groupVersions() {
      return [...new Set((await discovery.resources({ signal })).map(({ apiVersion }) => apiVersion))].sort()
    },
  }
}
