import {
  type AccountKey,
  type Actor,
  type ApplyOptions,
  type Client,
  jsonEqual,
  type KubeObject,
  type LabelSelector,
  type Preconditions,
  type RawRequest,
} from '../../../index.js'
import type { ClusterFacts } from '../facts.js'
import type { Manifest } from '../render/manifests.js'
import { kindOf, type ObjectRef } from './objects.js'
import { FIELD_MANAGER } from './ownership.js'
import { readinessOf } from './readiness.js'

/** The cluster that an App deploys to, as the App's own identity. The controller's is not reachable from here. */
export interface Target {
  /** Set when this is the controller's own cluster. */
  readonly account: AccountKey | undefined
  readonly signal: AbortSignal
  /** Public facts only: the version, and which kinds there are. */
  readonly discovery: Pick<Client, 'resources' | 'request'>
  /** If set, the objects of an aggregated API that is down count as absent, and this hears of it. */
  readonly onFailingApi?: ((apiVersion: string) => void) | undefined
  /** Throws `UnknownKindError` when the kind is not served. */
  isNamespaced(manifest: Manifest): Promise<boolean>
  /** Throws `UnknownKindError` too. */
  pluralOf(kind: Place): Promise<string>
  /** Reads an object, and has the App reconciled again when it drifts, or changes so that `rerunIf` holds. */
  follow(ref: ObjectRef, rerunIf?: RerunIf): Promise<KubeObject | undefined>
  /** Reads from the server, and follows nothing. */
  read(ref: ObjectRef): Promise<KubeObject | undefined>
  /** Passes on each object's metadata as it comes from the server. A place without a namespace is the whole cluster. */
  scan(place: Place, labels: LabelSelector | undefined, visit: (object: KubeObject) => void): Promise<void>
  create(manifest: Manifest): Promise<KubeObject>
  apply(manifest: Manifest, options: ApplyOptions & { readonly rerunIf?: RerunIf | undefined }): Promise<KubeObject>
  patch(ref: ObjectRef, patch: object): Promise<KubeObject>
  /** Only `decideDeletion` gives preconditions. */
  delete(ref: ObjectRef, preconditions: Preconditions): Promise<unknown>
  /** For what must not depend on discovery, or needs a parameter that the verbs lack. */
  request(request: Omit<RawRequest, 'signal'>): Promise<unknown>
}

export type RerunIf = (previous: KubeObject, current: KubeObject) => boolean

/** The objects of one kind in one namespace. */
export type Place = Omit<ObjectRef, 'name'>

/** Whether anything differs that a manifest could have set. */
export function differs(previous: KubeObject, current: KubeObject): boolean {
  const content = ({ metadata, ...fields }: KubeObject): object => {
    const { uid, labels, annotations, ownerReferences, finalizers, deletionTimestamp } = metadata
    return {
      ...fields,
      status: null,
      metadata: [uid, labels, annotations, ownerReferences, finalizers, deletionTimestamp],
    }
  }
  return !jsonEqual(content(previous), content(current))
}

const matters: RerunIf = (previous, current) =>
  differs(previous, current) || !jsonEqual(readinessOf(previous), readinessOf(current))

type Verbs = Pick<Actor, 'resource' | 'get' | 'scan' | 'create' | 'apply' | 'patch' | 'delete' | 'request'>

/** The requests of a target. */
export function requestsAs(actor: Verbs, signal: AbortSignal): Omit<Target, 'account' | 'discovery'> {
  const keyOf = ({ namespace, name }: ObjectRef): { namespace?: string; name: string } => ({ namespace, name })
  const signed = { fieldManager: FIELD_MANAGER, signal }
  return {
    signal,
    isNamespaced: async (manifest) => (await actor.resource(kindOf(manifest))).namespaced,
    pluralOf: async (kind) => (await actor.resource(kindOf(kind))).plural,
    follow: (ref, rerunIf = matters) => actor.get(kindOf(ref), keyOf(ref), { rerunIf, signal }),
    read: (ref) => actor.get(kindOf(ref), keyOf(ref), { live: true, signal }),
    scan: (place, labels, visit) =>
      actor.scan(kindOf(place), { namespace: place.namespace, labels, metadataOnly: true, signal }, visit),
    create: (manifest) => actor.create(kindOf(manifest), manifest, signed),
    apply: (manifest, { rerunIf = matters, ...options }) =>
      actor.apply(kindOf(manifest), manifest, { ...options, ...signed, force: true, rerunIf }),
    patch: (ref, patch) => actor.patch(kindOf(ref), keyOf(ref), patch, signed),
    delete: (ref, preconditions) =>
      actor.delete(kindOf(ref), keyOf(ref), { ...preconditions, propagationPolicy: 'Background', signal }),
    request: (request) => actor.request({ ...request, signal }),
  }
}

export function factsOf(discovery: Target['discovery'], signal: AbortSignal): ClusterFacts {
  return {
    async version() {
      const { gitVersion } = (await discovery.request({ path: '/version', signal })) as { gitVersion?: unknown }
      // A vendor's suffix, as in v1.34.1-eks-d96d92f, would make it a prerelease, which no plain range admits.
      return String(gitVersion).replace(/^v|[-+].*/g, '')
    },
    async groupVersions() {
      const served = (await discovery.resources({ signal })).map(({ apiVersion }) => apiVersion)
      // An aggregated API that is down has no kinds. What a chart renders for it must not be pruned for that.
      const { groups = [] } = (await discovery.request({ path: '/apis', signal })) as {
        groups?: { versions: { groupVersion: string }[] }[]
      }
      const registered = groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))
      return [...new Set([...served, ...registered])].sort()
    },
  }
}
