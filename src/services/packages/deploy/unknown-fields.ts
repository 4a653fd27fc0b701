// The server drops a field that it does not know, and `form:` for `from:` makes a NetworkPolicy allow everything.
import { ApiError, isRecord, type KubeObject, valueAt } from '../../../index.js'
import { PackageError } from '../errors.js'
import { someOf } from '../listing.js'
import type { Manifest } from '../render/manifests.js'
import { apiPath } from './absence.js'
import { fieldAt } from './objects.js'
import { DROP_UNKNOWN_FIELDS, howToPermit } from './permits.js'
import type { Target } from './target.js'

export function unknownFieldError(paths: readonly string[]): PackageError {
  const named = someOf(paths.map((path) => `unknown field "${path}"`))
  return new PackageError(`${named}; to deploy without such fields, ${howToPermit(DROP_UNKNOWN_FIELDS)}`)
}

/** The paths of the fields that a stored value lacks. If there are none, whoever stored it knows them all. */
export function missingFields(stored: unknown, wanted: unknown, path = ''): string[] {
  if (stored === undefined) return wanted === undefined ? [] : [path]
  if (typeof wanted !== 'object' || wanted === null) return []
  return Object.entries(wanted).flatMap(([key, value]) =>
    missingFields(
      valueAt(stored, [key]),
      value,
      Array.isArray(wanted) ? `${path}[${key}]` : path ? `${path}.${key}` : key,
    ),
  )
}

/**
 * Asks as kubectl does, by the dry run of a strict create; an apply misses some fields of custom kinds. The server
 * decodes before it looks at the namespace, the name or the values. Resolves to `undefined` if it would not tell.
 */
export async function askForUnknownFields(target: Target, manifest: Manifest): Promise<string[] | undefined> {
  const { namespace } = manifest.metadata
  const scope = namespace ? ['namespaces', namespace] : []
  const path = apiPath(manifest.apiVersion, ...scope, await target.pluralOf(manifest))
  try {
    await target.request({ method: 'POST', path, query: { dryRun: 'All', fieldValidation: 'Strict' }, body: manifest })
    return []
  } catch (error) {
    if (!(error instanceof ApiError) || [401, 429, 502, 503, 504].includes(error.code)) throw error
    if (error.code === 403 && error.message.includes('cannot create resource')) return undefined
    const [, fields = ''] = error.message.split('strict decoding error: ')
    return [...fields.matchAll(/unknown field "((?:[^"\\]|\\.)*)"/g)].map(([, field = '']) => field)
  }
}

const METADATA = new Set(
  `name generateName namespace selfLink uid resourceVersion generation creationTimestamp deletionTimestamp
   deletionGracePeriodSeconds labels annotations ownerReferences finalizers managedFields`.split(/\s+/),
)

/** By the schema of a CRD that is rendered beside the object, which the server does not have yet. */
export function unknownFieldsBy(definition: Manifest | KubeObject, manifest: Manifest): string[] {
  const versions = fieldAt(definition, 'spec.versions')
  const version: unknown = Array.isArray(versions)
    ? versions.find((each) => manifest.apiVersion.endsWith(`/${String(valueAt(each, ['name']))}`))
    : undefined
  const schema = valueAt(version, ['schema', 'openAPIV3Schema'])
  return isRecord(schema) ? prunedFrom(manifest, { ...schema, 'x-kubernetes-embedded-resource': true }, '') : []
}

/** The paths that a structural schema prunes. A list that preserves unknown fields does so for its items. */
function prunedFrom(value: unknown, schema: unknown, path: string, isInOpenList = false): string[] {
  const isOpen = isInOpenList || valueAt(schema, ['x-kubernetes-preserve-unknown-fields']) === true
  if (Array.isArray(value))
    return value.flatMap((item, at) => prunedFrom(item, valueAt(schema, ['items']), `${path}[${at}]`, isOpen))
  if (!isRecord(value)) return []
  const isResource = valueAt(schema, ['x-kubernetes-embedded-resource']) === true
  return Object.entries(value).flatMap(([key, child]) => {
    const childPath = path ? `${path}.${key}` : key
    if (child === undefined || (isResource && (key === 'apiVersion' || key === 'kind'))) return []
    if (isResource && key === 'metadata') {
      return Object.keys(isRecord(child) ? child : {}).flatMap((name) =>
        METADATA.has(name) ? [] : `${childPath}.${name}`,
      )
    }
    const declared = valueAt(schema, ['properties', key]) ?? valueAt(schema, ['additionalProperties'])
    return declared === undefined ? (isOpen ? [] : childPath) : prunedFrom(child, declared, childPath)
  })
}
