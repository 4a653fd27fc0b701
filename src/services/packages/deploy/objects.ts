import { isRecord, keyText, type KubeObject, toError } from '../../../index.js'
import { listed, PackageError, refusalBehind } from '../errors.js'
import type { Manifest } from '../render/manifests.js'

/** Names one object in the target cluster. It serves as both the kind and the key of a request. */
export interface ObjectRef {
  readonly apiVersion: string
  readonly kind: string
  readonly namespace?: string | undefined
  readonly name: string
  /** The name of the kind in paths, where the inventory has it because `usualPluralOf` would be wrong. */
  readonly plural?: string | undefined
}

/** Inventories rely on this, so it must never change. */
export function usualPluralOf(kind: string): string {
  const name = kind.toLowerCase()
  return name.endsWith('s') ? `${name}es` : name.endsWith('y') ? `${name.slice(0, -1)}ies` : `${name}s`
}

export function groupOf({ apiVersion }: { readonly apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0))
}

/** Such as `Deployment.apps`, or `Secret` in the core group. */
export function groupKind(object: { readonly apiVersion: string; readonly kind: string }): string {
  const group = groupOf(object)
  return group ? `${object.kind}.${group}` : object.kind
}

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io'
export const CLAIMS = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' }

/** Leaves the version out: an object that moves to a newer one is still the same object. */
export function idOf(ref: ObjectRef): string {
  return `${groupKind(ref)} ${keyText(ref)}`
}

export function refOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject | Manifest): ObjectRef {
  return { apiVersion, kind, namespace, name }
}

export function refText(ref: ObjectRef): string {
  return `${ref.kind} ${keyText(ref)}`
}

export function kindOf({ apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>): {
  apiVersion: string
  kind: string
} {
  return { apiVersion, kind }
}

/** A field of an object of any kind, by a dotted path. */
export function fieldAt(object: KubeObject | Manifest, path: string): unknown {
  return path.split('.').reduce<unknown>((value, key) => (isRecord(value) ? value[key] : undefined), object)
}

const PARALLEL_REQUESTS = 8

/** Works on every item, a few at a time. Nothing is in flight once it throws, and the error names each failure. */
export async function forEachObject<T extends { readonly ref: ObjectRef }>(
  items: readonly T[],
  signal: AbortSignal,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const errors = new Map<T, unknown>()
  const queue = items.values()
  const worker = async (): Promise<void> => {
    for (const item of queue) {
      if (signal.aborted) return
      await work(item).catch((error: unknown) => errors.set(item, error))
    }
  }
  await Promise.all(Array.from({ length: PARALLEL_REQUESTS }, worker))
  signal.throwIfAborted()
  if (errors.size === 0) return
  const failed = items.filter((item) => errors.has(item))
  const causes = [...errors.values()]
  throw new PackageError(listed(failed.map((item) => `${refText(item.ref)}: ${toError(errors.get(item)).message}`)), {
    cause: causes.find(refusalBehind) ?? causes[0],
  })
}
