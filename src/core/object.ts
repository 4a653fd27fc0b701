/** Points at the object that owns this one; the garbage collector deletes what has lost its owners. */
export interface OwnerReference {
  readonly apiVersion: string
  readonly kind: string
  readonly name: string
  readonly uid: string
  readonly controller?: boolean
  readonly blockOwnerDeletion?: boolean
}

/** The metadata of a stored object. Templates embed `Partial<ObjectMeta>`. */
export interface ObjectMeta {
  readonly name: string
  readonly namespace?: string
  readonly uid: string
  readonly resourceVersion: string
  readonly generateName?: string
  readonly generation?: number
  readonly creationTimestamp?: string
  readonly deletionTimestamp?: string
  readonly deletionGracePeriodSeconds?: number
  readonly labels?: Readonly<Record<string, string>>
  readonly annotations?: Readonly<Record<string, string>>
  readonly finalizers?: readonly string[]
  readonly ownerReferences?: readonly OwnerReference[]
  readonly managedFields?: readonly Readonly<Record<string, unknown>>[]
}

export interface KubeObject {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
}

/** What a kind without a type holds. */
export interface UntypedObject extends KubeObject {
  readonly [field: string]: unknown
}

/**
 * A kind is a plain value that carries the type of its objects. An untyped literal works too.
 *
 * @example
 * const Widget: Kind<Widget> = { apiVersion: 'example.com/v1', kind: 'Widget' }
 */
export interface Kind<T extends KubeObject = UntypedObject> {
  readonly apiVersion: string
  readonly kind: string
  /** Checks an object before it is reconciled and fills in defaults. Throws `InvalidObjectError`. */
  readonly parse?: ((object: KubeObject) => T) | undefined
}

/** Names one object. The namespace is required for namespaced kinds and ignored for the others. */
export interface ObjectKey {
  readonly namespace?: string | undefined
  readonly name: string
}

/** Names one service account. */
export interface AccountKey {
  readonly namespace: string
  readonly name: string
}

export interface Condition {
  readonly type: string
  readonly status: 'True' | 'False' | 'Unknown'
  readonly reason: string
  readonly message: string
  readonly lastTransitionTime: string
  readonly observedGeneration?: number
}

export type DeepReadonly<T> = T extends object ? { readonly [K in keyof T]: DeepReadonly<T[K]> } : T

export type Mutable<T> = T extends object ? { -readonly [K in keyof T]: Mutable<T[K]> } : T

export type DeepPartial<T> = T extends readonly (infer Item)[]
  ? readonly DeepPartial<Item>[]
  : T extends object
    ? { readonly [K in keyof T]?: DeepPartial<T[K]> | undefined }
    : T

/** An object on its way to the server, which fills in or validates whatever is left out. Its metadata names it. */
export type Draft<T extends KubeObject> = DeepPartial<T> & { readonly metadata: DeepPartial<ObjectMeta> }

/**
 * `namespace/name`, or the bare name of a cluster-scoped object.
 *
 * @example
 * keyText({ namespace: 'team-a', name: 'main' }) // 'team-a/main'
 */
export function keyText({ namespace, name }: ObjectKey): string {
  return namespace ? `${namespace}/${name}` : name
}

/** Names an object whichever version of its kind it is read in. */
export function objectId({ apiVersion, kind }: Kind<KubeObject>, key: ObjectKey): string {
  return `${splitApiVersion(apiVersion).group} ${kind} ${keyText(key)}`
}

export function kindText({ apiVersion, kind }: Kind<KubeObject>): string {
  return `${kind} (${apiVersion})`
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/')
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) }
}

/**
 * Whether a kind is in one of Kubernetes' own groups. A CRD's group always has a dot.
 *
 * @example
 * const isCustom = !isBuiltIn(object)
 */
export function isBuiltIn({ apiVersion }: Kind<KubeObject>): boolean {
  const { group } = splitApiVersion(apiVersion)
  return !group.includes('.') || BUILT_IN_GROUP.test(group)
}

const BUILT_IN_GROUP =
  /^(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io$/

/** Whether a deleted object has really left the server, rather than waiting for finalizers or a grace period. */
export function isFullyDeleted({ metadata }: KubeObject): boolean {
  return (
    metadata.deletionTimestamp !== undefined &&
    metadata.deletionGracePeriodSeconds === 0 &&
    !metadata.finalizers?.length
  )
}

/** The name by which the API server knows an account. */
export function usernameOf({ namespace, name }: AccountKey): string {
  return `system:serviceaccount:${namespace}:${name}`
}

/**
 * The service account that a user name stands for, if it does for one.
 *
 * @example
 * const account = accountOf(request.userInfo.username)
 */
export function accountOf(username: unknown): AccountKey | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(String(username)) ?? []
  return namespace && name ? { namespace, name } : undefined
}
