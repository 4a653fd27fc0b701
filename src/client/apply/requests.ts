import { hasCode, isUnknownField } from '../../core/errors.js'
import type { Kind, KubeObject, ObjectKey, OwnerReference } from '../../core/object.js'
import { jsonPointer, withValueAt } from '../../core/pointer.js'
import { collectionPath, objectPath } from '../api/paths.js'
import type { ApiResource, ApplyOptions, Client, DeleteOptions, RawRequest, WriteOptions } from '../types.js'
import type { Body } from './draft.js'

export interface Operation {
  readonly op: 'add' | 'remove'
  readonly path: string
  readonly value?: unknown
}

/** The operations that turn a stored object into another, and leave `managedFields` to the server. */
export function replacing(stored: KubeObject, given: KubeObject): Operation[] {
  const wanted = withValueAt(given, ['metadata', 'managedFields'], undefined)
  return Object.keys({ ...stored, ...wanted }).map((field) => {
    const value: unknown = Reflect.get(wanted, field)
    return value === undefined
      ? { op: 'remove', path: jsonPointer(field) }
      : { op: 'add', path: jsonPointer(field), value }
  })
}

/** The single requests that an apply is made of, all for one object. */
export interface ApplyRequests {
  apply(body: Body, dryRun: boolean): Promise<KubeObject>
  create(body: Body, fieldManager: string, dryRun: boolean): Promise<KubeObject>
  /** A JSON patch that fails with 409 unless the object is still at this version. */
  patch(version: string, operations: readonly Operation[], fieldManager: string, dryRun: boolean): Promise<KubeObject>
  /** Resolves to what is left of the object while finalizers hold it. */
  delete(preconditions: Pick<DeleteOptions, 'uid' | 'resourceVersion'>): Promise<KubeObject | undefined>
  /** Throws if the server's schema lacks one of these fields. */
  validate(fields: object): Promise<void>
  /** The OpenAPI document of the kind's group and version, if it may be read. */
  schemas(): Promise<unknown>
  /** From the server, with `managedFields`. */
  read(): Promise<KubeObject | undefined>
  /** From the server. */
  readOwner(reference: Pick<OwnerReference, 'apiVersion' | 'kind' | 'name'>): Promise<KubeObject | undefined>
}

/** The verbs that an apply is built on. */
export interface PlainVerbs extends Pick<Client, 'get' | 'patch' | 'request'> {
  remove(
    kind: Kind<KubeObject>,
    key: ObjectKey,
    options: DeleteOptions,
  ): Promise<{ remaining?: KubeObject } | undefined>
  write(kind: Kind<KubeObject>, request: RawRequest, options: WriteOptions): Promise<KubeObject>
}

export function applyRequests(
  client: PlainVerbs,
  resource: ApiResource,
  key: ObjectKey,
  options: ApplyOptions,
): ApplyRequests {
  const { subresource, signal, force, fieldManager } = options
  const path = objectPath(resource, key, subresource)
  const headers = { 'content-type': 'application/apply-patch+yaml' }
  return {
    apply: (body, dryRun) =>
      client.write(
        resource,
        { method: 'PATCH', path, query: { force }, headers, body },
        // An apply refuses unknown fields anyway, so the other settings only have the server parse its body twice.
        { fieldManager, dryRun, signal, fieldValidation: 'Ignore' },
      ),
    create: (body, manager, dryRun) =>
      client.write(
        resource,
        { method: 'POST', path: collectionPath(resource, key.namespace), body },
        { fieldManager: manager, dryRun, signal },
      ),
    patch(version, operations, manager, dryRun) {
      const guarded = [...operations, { op: 'add', path: '/metadata/resourceVersion', value: version }]
      return client.patch(resource, key, guarded, { fieldManager: manager, subresource, dryRun, signal })
    },
    async delete(preconditions) {
      const deletion = await client.remove(resource, key, { ...preconditions, propagationPolicy: 'Background', signal })
      return deletion?.remaining
    },
    async validate(fields) {
      await client.patch(resource, key, fields, { subresource, dryRun: true, signal }).catch((error: unknown) => {
        if (isUnknownField(error)) throw error
      })
    },
    schemas: () =>
      client.request({ path: `/openapi/v3/apis/${resource.apiVersion}`, signal }).catch((error: unknown) => {
        if (!hasCode(error, 403, 404)) throw error
      }),
    read: () =>
      client
        .get(resource, key, { signal })
        .catch((error: unknown) => readByPatching(client, resource, key, options, error)),
    readOwner: ({ apiVersion, kind, name }) =>
      client.get({ apiVersion, kind }, { namespace: key.namespace, name }, { signal }),
  }
}

/** An apply needs no right to read: the dry run of an empty patch answers with the stored object too. */
export async function readByPatching(
  client: Pick<Client, 'patch'>,
  kind: Kind<KubeObject>,
  key: ObjectKey,
  { subresource, signal }: WriteOptions,
  refusal: unknown,
): Promise<KubeObject | undefined> {
  if (!hasCode(refusal, 403)) throw refusal
  return client.patch(kind, key, {}, { dryRun: true, subresource, signal }).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error
    return undefined
  })
}
