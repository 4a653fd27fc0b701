import { stringifyExactly } from '../../core/exact-numbers.js'
import { ConfigError } from '../../core/errors.js'
import { isRecord } from '../../core/json.js'
import type { JSONSchemaProps } from '../../kinds/index.js'
import { crds } from '../../services/policies/index.js'
import type { FieldPath, Manifest, ManifestObject } from '../../support/manifests/index.js'

type Schema = JSONSchemaProps

const strings: Schema = { type: 'object', additionalProperties: { type: 'string' } }
const open = (properties: Record<string, Schema>): Schema => ({
  type: 'object',
  properties,
  'x-kubernetes-preserve-unknown-fields': true,
})
const metadata = open({ labels: strings, annotations: strings })
const WORDS: Readonly<Record<string, string>> = {
  string: 'text; quote it',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
}

export const isNamespaceName = (text: string): boolean => /^[a-z\d](?:[-a-z\d]{0,61}[a-z\d])?$/.test(text)

export function pathText(path: FieldPath): string {
  return path.map((step, i) => (typeof step === 'number' ? `[${step}]` : i === 0 ? step : `.${step}`)).join('')
}

function schemaOf({ apiVersion, kind }: ManifestObject): Schema {
  if (apiVersion === 'v1' && (kind === 'ConfigMap' || kind === 'Secret')) {
    return open({ metadata, data: strings, stringData: strings, binaryData: strings })
  }
  const crd = crds.find(({ spec }) => spec?.names?.kind === kind && apiVersion.startsWith(`${spec.group}/`))
  const schema = crd?.spec?.versions?.[0]?.schema?.openAPIV3Schema as Schema | undefined
  if (!schema) return open({ metadata })
  // An exported policy carries a status, which plays no part in rendering.
  const status = kind.startsWith('Policy') && { status: open({}) }
  return { ...schema, properties: { ...schema.properties, metadata, ...status } }
}

/** Refuses what the API server would, naming the line, and drops null fields as it does. */
export function checked(manifest: Manifest): ManifestObject {
  const refuse = (path: FieldPath, problem: string): never => {
    const subject = path.length > 0 ? pathText(path) : `the ${manifest.object.kind}`
    throw new ConfigError(`${manifest.file}:${manifest.lineOf(path)}: ${subject} ${problem}`)
  }

  function check(value: unknown, schema: Schema, path: FieldPath): unknown {
    const type = Array.isArray(value) ? 'array' : value === null ? 'null' : typeof value
    if (schema.type && type !== schema.type) refuse(path, `must be ${WORDS[schema.type]}`)
    if (schema.enum && !schema.enum.includes(value)) refuse(path, `must be one of ${schema.enum.join(', ')}`)
    if (Array.isArray(value)) return value.map((item, i) => check(item, schema.items as Schema, [...path, i]))
    if (!isRecord(value)) return value

    const fields = Object.entries(value).flatMap(([key, field]) => {
      const known = Object.hasOwn(schema.properties ?? {}, key)
      const inner = (known ? schema.properties?.[key] : schema.additionalProperties) as Schema | undefined
      if (!inner) {
        if (!schema['x-kubernetes-preserve-unknown-fields']) refuse([...path, key], 'is not a known field')
        return [[key, field]]
      }
      if (field === null) return known ? [] : [[key, '']]
      return [[key, check(field, inner, [...path, key])]]
    })
    // Leaving out `disabled` can only mean one thing.
    const missing = schema.required?.find((key) => key !== 'disabled' && value[key] == null)
    if (missing) refuse(path, `needs the field ${missing}`)
    return Object.fromEntries(fields)
  }

  const {
    kind,
    metadata: { name, namespace },
  } = manifest.object
  if (!name) return refuse(['metadata'], 'needs a name')
  if (namespace && !isNamespaceName(namespace)) {
    refuse(['metadata', 'namespace'], `is ${stringifyExactly(namespace)}; use up to 63 of a-z, 0-9 and inner dashes`)
  }
  // Other kinds, such as roles, allow more.
  if (/^(?:Policy|ConfigMap|Secret)$/.test(kind) && !/^[a-z\d](?:[-.a-z\d]{0,251}[a-z\d])?$/.test(name)) {
    refuse(['metadata', 'name'], `is ${stringifyExactly(name)}; use a-z, 0-9, and inner dashes and dots`)
  }
  return check(manifest.object, schemaOf(manifest.object), []) as ManifestObject
}
