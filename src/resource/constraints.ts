import type { Mutable } from '../core/object.js'
import { withWholeBounds } from './as-rules.js'
import { toGoPattern } from './go-pattern.js'
import { type Check, refuse, type Structural } from './zod-shape.js'

const FLOAT32_MAX = 3.4028234663852886e38
const NUMBER_FORMATS: Record<string, { type: string; format?: string; range?: [number, number] }> = {
  safeint: { type: 'integer', format: 'int64', range: [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER] },
  int32: { type: 'integer', format: 'int32', range: [-(2 ** 31), 2 ** 31 - 1] },
  uint32: { type: 'integer', format: 'int64', range: [0, 2 ** 32 - 1] },
  float32: { type: 'number', range: [-FLOAT32_MAX, FLOAT32_MAX] },
  float64: { type: 'number' },
}

const LABEL = '[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?'

/** Formats for which zod has no pattern that is both exact and valid in Go. */
const STRING_FORMATS: Record<string, { format?: string; pattern?: string; maxLength?: number }> = {
  url: { format: 'uri', pattern: '^[a-zA-Z][-+.a-zA-Z0-9]*:' },
  ipv6: { format: 'ipv6' },
  cidrv6: { format: 'cidr', pattern: ':' },
  hostname: { pattern: `^${LABEL}(\\.${LABEL})*\\.?$`, maxLength: 253 },
  base64: { pattern: '^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$' },
  base64url: { pattern: '^([-\\w]{4})*([-\\w]{2,3})?$' },
}

/** Formats whose pattern leaves out a checksum. */
const CHECKSUMMED = ['credit_card', 'iban']

type Open = Mutable<Structural>

/** Adds zod's checks to a schema. With `lenient`, those that a CRD cannot express are left to `parse`. */
export function constrain(base: Structural, checks: readonly Check[], path: string, lenient: boolean): Structural {
  const schema = { ...base } as Open
  for (const check of checks) {
    const lacking = apply(schema, check)
    if (check.check === 'overwrite') refuse(path, 'a rewrite such as .trim()', 'do it in the reconcile function')
    if (lacking && !lenient) {
      const advice =
        "add a CEL rule with .meta({ 'x-kubernetes-validations': [{ rule }] }), or leave it to parse with .meta({ parseOnly: true })"
      refuse(path, lacking, advice)
    }
  }
  return withWholeBounds(schema)
}

/** Returns what could not be expressed, if anything. */
function apply(schema: Open, check: Check): string | void {
  const { value = 0, inclusive = true } = check
  switch (check.check) {
    case 'greater_than':
      return bound(schema, 'minimum', value, inclusive)
    case 'less_than':
      return bound(schema, 'maximum', value, inclusive)
    case 'multiple_of':
      return Number.isInteger(value) ? add(schema, 'multipleOf', Math.abs(value)) : 'multiples of a fraction'
    case 'number_format': {
      const { range, ...format } = NUMBER_FORMATS[check.format ?? ''] ?? {}
      if (schema.type !== 'integer') Object.assign(schema, format)
      if (range) bound(schema, 'minimum', range[0], true)
      if (range) bound(schema, 'maximum', range[1], true)
      return
    }
    case 'min_length':
    case 'max_length':
    case 'length_equals':
      return limitLength(schema, check.minimum ?? check.length, check.maximum ?? check.length)
    case 'string_format':
      return applyFormat(schema, check)
    case 'describe':
    case 'meta':
      return
    default:
      return 'a refinement, which is JavaScript'
  }
}

function bound(schema: Open, side: 'minimum' | 'maximum', value: number, inclusive: boolean): void {
  const sign = side === 'minimum' ? 1 : -1
  const current = schema[side] ?? -sign * Infinity
  if (sign * value < sign * current || (value === current && inclusive)) return
  const exclusive = side === 'minimum' ? 'exclusiveMinimum' : 'exclusiveMaximum'
  schema[side] = value
  if (inclusive) delete schema[exclusive]
  else schema[exclusive] = true
}

function limitLength(schema: Open, least: number | undefined, most: number | undefined): void {
  const unit = schema.type === 'array' ? 'Items' : 'Length'
  if (least !== undefined) schema[`min${unit}`] = Math.max(least, schema[`min${unit}`] ?? 0)
  if (most !== undefined) schema[`max${unit}`] = Math.min(most, schema[`max${unit}`] ?? Infinity)
}

/** A keyword holds one value, so further ones go under `allOf`. */
function add<K extends 'pattern' | 'multipleOf'>(schema: Open, keyword: K, value: Open[K]): void {
  if (schema[keyword] === undefined) schema[keyword] = value
  else schema.allOf = [...(schema.allOf ?? []), { [keyword]: value }]
}

function applyFormat(schema: Open, check: Check): string | void {
  const { format = '' } = check
  const known = STRING_FORMATS[format]
  if (known) {
    if (known.format) schema.format = known.format
    if (known.pattern) add(schema, 'pattern', known.pattern)
    limitLength(schema, undefined, known.maxLength)
    return check.hostname || check.protocol ? 'limits on the parts of a URL' : undefined
  }
  if (!check.pattern || CHECKSUMMED.includes(format)) return `the string format ${format}`
  const translated = toGoPattern(check.pattern)
  if ('lacks' in translated)
    return `the pattern ${String(check.pattern)}, since Go's regular expressions lack ${translated.lacks}`
  add(schema, 'pattern', translated.pattern)
  // These make the field a timestamp in CEL rules.
  if (format === 'datetime' && !check.local && check.precision !== -1) schema.format = 'date-time'
  if (format === 'date') schema.format = 'date'
}
