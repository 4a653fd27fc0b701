import type { Mutable } from '../core/object.js'
import type { Structural } from './zod-shape.js'

// Where the API server misreads a keyword, a CEL rule says the same thing instead.

function withRule(schema: Structural, rule: string, message: string): Structural {
  return { ...schema, 'x-kubernetes-validations': [...(schema['x-kubernetes-validations'] ?? []), { rule, message }] }
}

function celLiteral(value: unknown, { type }: Structural): string {
  return JSON.stringify(value).replace(/^-?\d+$/, (digits) => (type === 'number' ? `${digits}.0` : digits))
}

/** The server refuses null for an enum, even one that lists it. Rules are not run on null. */
export function orNull({ enum: values, ...schema }: Structural): Structural {
  const nullable = { ...schema, nullable: true }
  if (!values) return nullable
  const literals = values.map((value) => celLiteral(value, schema))
  return withRule(
    nullable,
    literals.map((literal) => `self == ${literal}`).join(' || '),
    `must be one of ${literals.join(', ')}`,
  )
}

const BOUNDS = [
  { side: 'minimum', exclusive: 'exclusiveMinimum', operator: '>', round: Math.ceil },
  { side: 'maximum', exclusive: 'exclusiveMaximum', operator: '<', round: Math.floor },
] as const

/** The server drops the fraction of a bound when the value is whole, so that 0 passes a minimum of 0.5. */
export function withWholeBounds(original: Structural): Structural {
  let schema = original
  for (const { side, exclusive, operator, round } of BOUNDS) {
    const bound = schema[side]
    if (bound === undefined || Number.isInteger(bound)) continue
    const comparison = `${operator}${schema[exclusive] ? '' : '='} ${bound}`
    const rest = { ...schema } as Mutable<Structural>
    delete rest[side]
    delete rest[exclusive]
    schema =
      schema.type === 'integer'
        ? { ...rest, [side]: round(bound) }
        : withRule(rest, `self ${comparison}`, `must be ${comparison}`)
  }
  return schema
}
