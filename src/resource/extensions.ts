import { ConfigError } from '../core/errors.js'
import type { Meta, Structural } from './zod-shape.js'

/** The extensions that `.meta()` may set, with the type that each needs. */
const EXTENSIONS: Record<string, string | undefined> = {
  'x-kubernetes-validations': undefined,
  'x-kubernetes-list-type': 'array',
  'x-kubernetes-list-map-keys': 'array',
  'x-kubernetes-map-type': 'object',
  'x-kubernetes-embedded-resource': 'object',
}

/** Copies the description and Kubernetes extensions from a zod schema's metadata. */
export function annotate(base: Structural, meta: Meta, path: string): Structural {
  const wrong = (problem: string): never => {
    throw new ConfigError(`${path}: ${problem}`)
  }
  const extensions = Object.entries(meta).filter(([key]) => key.startsWith('x-kubernetes'))
  for (const [key] of extensions) {
    if (!(key in EXTENSIONS)) wrong(`${key} cannot be set; choose from ${Object.keys(EXTENSIONS).join(', ')}`)
    if (EXTENSIONS[key] && EXTENSIONS[key] !== base.type) wrong(`${key} belongs on an ${EXTENSIONS[key]}`)
  }
  const schema: Structural = {
    ...base,
    ...(typeof meta.description === 'string' && { description: meta.description }),
    ...('x-kubernetes-list-map-keys' in meta && { 'x-kubernetes-list-type': 'map' }),
    ...structuredClone(Object.fromEntries(extensions)),
  }

  const { items, 'x-kubernetes-validations': rules = [], 'x-kubernetes-list-map-keys': keys = [] } = schema
  const item = (items ?? {}) as Structural
  if (!Array.isArray(rules) || rules.some((entry: { rule?: unknown }) => typeof entry.rule !== 'string')) {
    wrong("x-kubernetes-validations must be a list such as [{ rule: 'self.min <= self.max' }]")
  }
  if (!Array.isArray(keys) || (schema['x-kubernetes-list-type'] === 'map' && keys.length === 0)) {
    wrong("a list of type map needs x-kubernetes-list-map-keys, such as ['name']")
  }
  for (const key of keys) {
    const field = item.properties?.[key]
    if (!field || !isScalar(field))
      wrong(`the list key "${key}" must be a string, number or boolean field of the items`)
    if (!item.required?.includes(key) && field?.default === undefined)
      wrong(`the list key "${key}" must be required or have a default`)
  }
  if (
    schema['x-kubernetes-list-type'] === 'set' &&
    item.type === 'object' &&
    item['x-kubernetes-map-type'] !== 'atomic'
  ) {
    wrong('a set holds scalars or atomic objects; for other objects use x-kubernetes-list-map-keys')
  }
  const earlier = base['x-kubernetes-validations']
  return earlier && earlier !== rules ? { ...schema, 'x-kubernetes-validations': [...earlier, ...rules] } : schema
}

function isScalar({ type }: Structural): boolean {
  return type !== 'object' && type !== 'array'
}
