import fc, { type Arbitrary } from 'fast-check'
import type { JSONSchemaProps } from '../../kinds/index.js'

const MOST_ITEMS = 3
const dates = fc.date({ min: new Date(0), max: new Date('2100-01-01'), noInvalidDate: true })

const FORMATS: Record<string, Arbitrary<string>> = {
  'date-time': dates.map((date) => date.toISOString()),
  date: dates.map((date) => date.toISOString().slice(0, 10)),
  uri: fc.webUrl(),
  ipv6: fc.ipV6(),
  cidr: fc.ipV6().map((address) => `${address}/128`),
}

/** Values of a CRD's schema. Some may break a rule that it does not look at, so the caller must check them. */
export function arbitraryOf(schema: JSONSchemaProps): Arbitrary<unknown> {
  const choices = schema.enum ?? schema.allOf?.find((part) => part.enum)?.enum
  const values = choices ? fc.constantFrom(...choices) : ofType(schema)
  return schema.nullable ? fc.option(values) : values
}

function ofType(schema: JSONSchemaProps): Arbitrary<unknown> {
  if (schema['x-kubernetes-int-or-string']) return fc.oneof(integers(schema), strings(schema))
  switch (schema.type) {
    case 'boolean':
      return fc.boolean()
    case 'integer':
      return integers(schema)
    case 'number':
      // Adding 0 turns -0, which JSON lacks, into 0.
      return fc.double({ min: schema.minimum ?? -1e9, max: schema.maximum ?? 1e9, noNaN: true }).map((n) => n + 0)
    case 'string':
      return strings(schema)
    case 'array':
      return arrays(schema)
    case 'object':
      return objects(schema)
    default:
      return fc.constantFrom(0, 'text', [true], { nested: { count: 1 } })
  }
}

function integers(schema: JSONSchemaProps): Arbitrary<number> {
  const { minimum = -(2 ** 31), maximum = 2 ** 31 - 1, multipleOf = 1 } = schema
  const min = Math.ceil((minimum + (schema.exclusiveMinimum ? 1 : 0)) / multipleOf)
  const max = Math.floor((maximum - (schema.exclusiveMaximum ? 1 : 0)) / multipleOf)
  const small = fc.nat(10).map((step) => Math.min(Math.max(min, 0) + step, max))
  return fc.oneof(small, fc.bigInt(BigInt(min), BigInt(max)).map(Number)).map((count) => count * multipleOf + 0)
}

function strings({ format = '', pattern, minLength = 0, maxLength }: JSONSchemaProps): Arbitrary<string> {
  const any = fc.string({ minLength, maxLength: Math.min(maxLength ?? Infinity, minLength + 12) })
  if (FORMATS[format] || !pattern) return FORMATS[format] ?? any
  try {
    // Leading flags and \x{...} are Go's spellings.
    const source = pattern.replace(/^\(\?\w+\)/, '').replaceAll('\\x{', '\\u{')
    return fc.stringMatching(new RegExp(source, /\\[upP]\{/.test(source) ? 'u' : ''), { size: 'xsmall' })
  } catch {
    return any
  }
}

function arrays(schema: JSONSchemaProps): Arbitrary<unknown[]> {
  const { minItems: minLength = 0, maxItems = Infinity, 'x-kubernetes-list-map-keys': keys } = schema
  const items = arbitraryOf(schema.items as JSONSchemaProps)
  const lengths = { minLength, maxLength: Math.min(maxItems, minLength + MOST_ITEMS) }
  if (!keys && schema['x-kubernetes-list-type'] !== 'set') return fc.array(items, lengths)
  const selector = (item: unknown): string => JSON.stringify(item, keys && [...keys])
  return fc.uniqueArray(items, { ...lengths, selector })
}

function objects(schema: JSONSchemaProps): Arbitrary<unknown> {
  const { properties = {}, required = [], additionalProperties, oneOf } = schema
  if (oneOf) {
    const branch = (option: JSONSchemaProps): Arbitrary<unknown> =>
      objects({ properties: { ...properties, ...option.properties }, required: option.required })
    return fc.oneof(...oneOf.map(branch))
  }
  if (additionalProperties) {
    const values = arbitraryOf(additionalProperties as JSONSchemaProps)
    return fc.dictionary(fc.stringMatching(/^[a-z]{1,5}$/), values, { maxKeys: MOST_ITEMS, noNullPrototype: true })
  }
  const fields = Object.entries(properties).map(([name, field]) => [name, arbitraryOf(field)] as const)
  return fc.record(Object.fromEntries(fields), { requiredKeys: [...required], noNullPrototype: true })
}
