import type { ApiResource, Query } from '../../client/index.js'
import { ApiError, ConfigError } from '../../core/errors.js'
import { isRecord, shareAndFreeze } from '../../core/json.js'
import { type Kind, type KubeObject, type ObjectKey, keyText, objectId } from '../../core/object.js'
import { isSecret, withSecretData } from '../../core/secret-data.js'
import { parseFields, parseLabels, satisfiesFields, satisfiesLabels } from '../../core/selectors.js'
import type { Resource } from '../../resource/types.js'
import { pluralOf } from '../../support/crd.js'
import type { GivenObject } from './types.js'

type AnyKind = Kind<KubeObject>

/** A merge patch, in which lists are replaced. */
export function merged(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch
  const fields = new Map(Object.entries(isRecord(target) ? target : {}))
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) fields.delete(name)
    else if (value !== undefined) fields.set(name, merged(fields.get(name), value))
  }
  return Object.fromEntries(fields)
}

const uidOf = (kind: string | undefined, name: string | undefined): string => `uid-of-${kind}-${name}`

/** What a run can read: the given objects, and what it has written since. */
export class PlainObjects {
  private readonly objects = new Map<string, KubeObject>()
  private version = 0

  constructor(
    given: readonly GivenObject[],
    private readonly createdAt: string,
  ) {
    for (const object of given) {
      if (!object?.apiVersion || !object.kind || !object.metadata?.name)
        throw new ConfigError('each given object needs its kind and a name, as in { ...ConfigMap, metadata: { name } }')
      if (this.objects.has(objectId(object, object.metadata)))
        throw new ConfigError(`the ${object.kind} ${keyText(object.metadata)} is given twice`)
      this.put(object)
    }
  }

  /** A kind is taken to be namespaced unless its CRD or one of its objects says otherwise. */
  resource(kind: AnyKind): ApiResource {
    const spec = (kind as Partial<Resource<KubeObject>>).crd?.spec
    const namespaced = spec
      ? spec.scope === 'Namespaced'
      : this.list(kind, {}).every(({ metadata }) => metadata.namespace)
    const { apiVersion, kind: name } = kind
    return { apiVersion, kind: name, plural: spec?.names.plural ?? pluralOf(name), namespaced, verbs: [] }
  }

  resources(): ApiResource[] {
    return [...new Map([...this.objects.values()].map((object) => [object.kind, this.resource(object)])).values()]
  }

  get(kind: AnyKind, key: ObjectKey): KubeObject | undefined {
    return this.objects.get(objectId(kind, key)) ?? this.objects.get(objectId(kind, { name: key.name }))
  }

  existing(kind: AnyKind, key: ObjectKey): KubeObject {
    const object = this.get(kind, key)
    if (object) return object
    throw new ApiError({ code: 404, reason: 'NotFound', message: `the ${kind.kind} ${keyText(key)} is not found` })
  }

  list(kind: AnyKind, { namespace, labels, fields }: Query): KubeObject[] {
    const [wantedLabels, wantedFields] = [parseLabels(labels), parseFields(fields)]
    return [...this.objects.keys()].sort().flatMap((id) => {
      const object = this.objects.get(id) as KubeObject
      const { metadata } = object
      const isThere =
        id === objectId(kind, metadata) && (metadata.namespace ?? namespace) === (namespace ?? metadata.namespace)
      return isThere && satisfiesLabels(wantedLabels, metadata.labels) && satisfiesFields(wantedFields, object)
        ? object
        : []
    })
  }

  /** Fills in what every stored object has, and freezes a copy, as a cache does. */
  put(object: GivenObject): KubeObject {
    const { apiVersion, kind, metadata } = object
    const ownerReferences = metadata.ownerReferences?.map((owner) => ({ uid: this.uidOf(owner), ...owner }))
    const made = { uid: uidOf(kind, metadata.name), creationTimestamp: this.createdAt, generation: 1 }
    const whole = {
      ...(isSecret(object) ? withSecretData(object) : object),
      apiVersion,
      kind,
      metadata: { ...made, ...metadata, ownerReferences, resourceVersion: String(++this.version) },
    }
    const stored = shareAndFreeze(structuredClone(merged({}, { ...whole, parse: undefined })) as KubeObject, undefined)
    this.objects.set(objectId(stored, stored.metadata), stored)
    return stored
  }

  newSuffix(): string {
    return String(++this.version).padStart(5, '0')
  }

  remove(object: KubeObject): void {
    this.objects.delete(objectId(object, object.metadata))
  }

  private uidOf({ kind, name }: { kind?: string | undefined; name?: string | undefined }): string {
    const owner = [...this.objects.values()].find((each) => each.kind === kind && each.metadata.name === name)
    return owner?.metadata.uid ?? uidOf(kind, name)
  }
}
