import { ConfigError } from '../core/errors.js'
import type { CustomResourceColumnDefinition } from '../kinds/index.js'
import type { PrinterColumn } from './types.js'
import type { Structural } from './zod-shape.js'

const AGE: PrinterColumn = { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' }

/** The field at a plain path, or `undefined` where the schema cannot tell. Throws when there is no such field. */
export function fieldAt(root: Structural, path: string): Structural | undefined {
  if (!path.startsWith('.')) throw new ConfigError(`the path "${path}" must start with a dot, as in .spec.size`)
  const [plain = ''] = /^(\.[\w-]+)*/.exec(path) ?? []
  if (/^\.metadata\b/.test(plain)) return undefined
  let field = root
  for (const name of plain.split('.').slice(1)) {
    const next = field.properties?.[name]
    if (!next && (field.additionalProperties || field['x-kubernetes-preserve-unknown-fields'])) return undefined
    if (!next) throw new ConfigError(`the path ${path} names no field of the schema`)
    field = next
  }
  return plain === path ? field : undefined
}

export function toColumns(root: Structural, columns: readonly PrinterColumn[]): CustomResourceColumnDefinition[] {
  // The server shows the age only while a kind has no columns of its own.
  const hasAge = columns.some(({ name }) => name.toLowerCase() === 'age')
  return [...columns, ...(hasAge ? [] : [AGE])].map((column) => {
    const { type = 'string' } = fieldAt(root, column.jsonPath) ?? {}
    // A time stays a text, since a `date` column shows one in the future as `<invalid>`.
    const shown = ['object', 'array'].includes(type) ? 'string' : type
    return { ...column, type: column.type ?? shown }
  })
}
