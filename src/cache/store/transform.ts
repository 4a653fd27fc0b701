import { shareAndFreeze } from '../../core/json.js'
import type { KubeObject, ObjectMeta } from '../../core/object.js'

export interface TransformOptions {
  readonly transform?: ((object: never) => object) | undefined
  readonly metadataOnly?: boolean | undefined
  readonly keepManagedFields?: boolean | undefined
}

export function keepsWholeObjects({ transform, metadataOnly }: TransformOptions): boolean {
  return !transform && !metadataOnly
}

function withoutManagedFields(metadata: ObjectMeta): ObjectMeta {
  if (!metadata.managedFields) return metadata
  // A copy, since deleting a key would leave the object in V8's slower and larger form.
  const { managedFields: _, ...rest } = metadata
  return rest
}

function copyOf({ apiVersion, kind }: KubeObject, fields: object | undefined, metadata: ObjectMeta): KubeObject {
  // With the spread first, Node 20 would give each copy a hidden class of its own, at 250 bytes.
  const copy = { apiVersion, kind, metadata, ...fields }
  copy.apiVersion = apiVersion
  copy.kind = kind
  copy.metadata = metadata
  return copy
}

/** Makes an object from the server small and frozen, sharing what it has in common with `like`. It takes the object over. */
export function transformObject(raw: KubeObject, options: TransformOptions, like: KubeObject | undefined): KubeObject {
  const metadata = options.keepManagedFields ? raw.metadata : withoutManagedFields(raw.metadata)
  const object = copyOf(raw, options.metadataOnly ? undefined : raw, metadata)
  if (!options.transform) return shareAndFreeze(object, like)
  const { name, namespace, uid, resourceVersion } = metadata
  const identity = namespace === undefined ? { name, uid, resourceVersion } : { name, namespace, uid, resourceVersion }
  const kept: Partial<KubeObject> = options.transform(object as never)
  const keptMetadata = kept.metadata ? Object.assign({}, kept.metadata, identity) : identity
  return shareAndFreeze(copyOf(raw, kept, keptMetadata), like)
}
