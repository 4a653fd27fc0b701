import { isRecord, type JsonObject } from '../../../core/json.js'
import type { KubeObject, UntypedObject } from '../../../core/object.js'

/** By kind and then by name, with the outside world under `snapshot`. Equal outcomes are equal here. */
export type State = Readonly<JsonObject>

export interface Surroundings {
  readonly namespace: string
  readonly now: number
  readonly transform?: ((object: UntypedObject) => object | undefined) | undefined
}

const TIME = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?/g
const UID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g
/** A number this close to now, in seconds or milliseconds, is taken for a time. */
const NEAR_MS = 2 * 86_400_000

export function nameWithin(own: string, { namespace, name }: { namespace?: string | undefined; name: string }): string {
  return (namespace === undefined || namespace === own ? name : `${namespace}/${name}`).replaceAll(own, '<namespace>')
}

/** Generations count the changes that were seen, so all that matters is whether a status is up to date. */
function relateGenerations(value: unknown, generation: number | undefined): void {
  if (typeof value !== 'object' || value === null) return
  if (isRecord(value) && generation !== undefined && typeof value.observedGeneration === 'number')
    value.observedGeneration = value.observedGeneration === generation ? '<current>' : '<outdated>'
  for (const inner of Object.values(value)) relateGenerations(inner, generation)
}

function withoutBookkeeping(object: JsonObject, { kind, metadata }: KubeObject): JsonObject {
  relateGenerations(object.status, metadata.generation)
  const { apiVersion: _version, kind: _kind, ...rest } = object
  if (isRecord(rest.metadata)) {
    for (const field of [
      'name',
      'namespace',
      'uid',
      'resourceVersion',
      'generation',
      'creationTimestamp',
      'managedFields',
    ])
      delete rest.metadata[field]
  }
  // Decoded, so that a password is recognised where the outside world has it too.
  if (kind === 'Secret' && isRecord(rest.data)) {
    for (const [key, value] of Object.entries(rest.data))
      rest.data[key] = Buffer.from(String(value), 'base64').toString()
  }
  return rest
}

export function normalize(objects: readonly KubeObject[], snapshot: unknown, around: Surroundings): State {
  const { namespace, now, transform = (object): object => object } = around
  const names = new Map(
    objects.map(({ kind, metadata }) => [metadata.uid, `${kind} ${nameWithin(namespace, metadata)}`]),
  )
  const isTime = (number: number): boolean => Math.min(Math.abs(number - now), Math.abs(number * 1000 - now)) < NEAR_MS

  function plainText(text: string): string {
    if (/^\d+$/.test(text) && isTime(Number(text))) return '<time>'
    const uid = (found: string): string => (names.has(found) ? `<uid of ${names.get(found)}>` : found)
    return text.replaceAll(namespace, '<namespace>').replace(TIME, '<time>').replace(UID, uid)
  }

  function plain(value: unknown): unknown {
    if (typeof value === 'string') return plainText(value)
    if (value instanceof Date || (typeof value === 'number' && isTime(value))) return '<time>'
    if (typeof value === 'bigint') return String(value)
    if (typeof value !== 'object' || value === null) return typeof value === 'function' ? undefined : value
    if (Array.isArray(value) || value instanceof Set) return [...(value as Iterable<unknown>)].map(plain)
    const entries = value instanceof Map ? [...(value as Map<unknown, unknown>)] : Object.entries(value)
    const fields = entries.map(([key, inner]) => [plainKey(String(key)), plain(inner)] as const)
    return Object.fromEntries(fields.filter(([, inner]) => inner !== undefined))
  }

  /** Times stay, or two keys could become one. */
  const plainKey = (key: string): string => key.replaceAll(namespace, '<namespace>')

  const state: Record<string, JsonObject> = {}
  for (const object of objects) {
    const kept = transform(structuredClone(object) as UntypedObject)
    if (!kept) continue
    const compared = plain(withoutBookkeeping(kept as JsonObject, object)) as JsonObject
    // A claim that was deleted and made again looks the same, but its data has gone.
    if (object.kind === 'PersistentVolumeClaim') compared.uid = object.metadata.uid
    ;(state[object.kind] ??= {})[nameWithin(namespace, object.metadata)] = compared
  }
  return snapshot === undefined ? state : { ...state, snapshot: plain(snapshot) }
}
