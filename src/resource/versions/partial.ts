// During an apply the server converts objects from which it has taken fields, required ones too, and looks at which
// fields come out. So a function that needs a missing field is run with two different stand-ins for it, and what
// depends on them is left out.
import { isRecord, jsonEqual } from '../../core/json.js'
import type { Structural } from '../zod-shape.js'

export type Variant = 0 | 1

const TEXTS: Readonly<Record<string, readonly [string, string]>> = {
  'date-time': ['2001-01-01T01:01:01Z', '2002-02-02T02:02:02Z'],
  date: ['2001-01-01', '2002-02-02'],
  uri: ['https://a.invalid/a', 'http://b.invalid:2/b'],
}

function standIn(schema: Structural, variant: Variant): unknown {
  const { type, enum: choices, format = '', minimum = 1, maximum = Infinity } = schema
  if (choices) return choices.at(-variant)
  if (type === 'object') return withStandIns({}, schema, variant)
  if (type === 'array') return Array.from({ length: variant + 1 }, () => standIn(schema.items as Structural, variant))
  if (type === 'boolean') return variant === 1
  if (type === 'integer' || type === 'number') return Math.min(Math.max(minimum, 1) + variant, maximum)
  return (TEXTS[format] ?? ['1', '22'])[variant]
}

/** A value with its defaults, and with a stand-in for each required field that it lacks. */
export function withStandIns(value: unknown, schema: Structural | undefined, variant: Variant): unknown {
  if (Array.isArray(value)) return value.map((item) => withStandIns(item, schema?.items as Structural, variant))
  if (!isRecord(value) || !schema) return value
  const { properties = {}, required = [], additionalProperties } = schema
  const fields = [...new Set([...Object.keys(value), ...Object.keys(properties)])].flatMap((name) => {
    const field = (properties[name] ?? additionalProperties) as Structural | undefined
    // The server leaves `null` where it has taken the last field of an object.
    const given = (field?.nullable ? value[name] : (value[name] ?? undefined)) as unknown
    const filled = given === undefined ? field?.default : given
    if (filled !== undefined) return [[name, withStandIns(filled, field, variant)]]
    return field && required.includes(name) ? [[name, standIn(field, variant)]] : []
  })
  return Object.fromEntries(fields)
}

/** What two results have in common. */
export function commonPart(left: unknown, right: unknown): unknown {
  if (jsonEqual(left, right)) return left
  if (Array.isArray(left) && Array.isArray(right) && left.length === right.length) {
    const items = left.map((item, at) => commonPart(item, right[at]))
    return items.includes(undefined) ? undefined : items
  }
  if (!isRecord(left) || !isRecord(right)) return undefined
  const fields = Object.keys(left).map((name) => [name, commonPart(left[name], right[name])])
  const common = fields.filter(([, value]) => value !== undefined)
  return common.length > 0 ? Object.fromEntries(common) : undefined
}
