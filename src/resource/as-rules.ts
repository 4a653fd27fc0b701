import type { Mutable } from '../core/object.js'
import type { Structural } from './zod-shape.js'

// Where the API server misreads a keyword, these say the same thing in another way.

function withRule(schema: Structural, rule: string, message: string): Structural {
  return { ...schema, 'x-kubernetes-validations': [...(schema['x-kubernetes-validations'] ?? []), { rule, message }] }
}

/** The server refuses null for an enum, even one that lists it. It does not try `allOf` on null, and that costs no CEL. */
export function orNull({ enum: values, ...schema }: Structural): Structural {
  return { ...schema, nullable: true, ...(values && { allOf: [...(schema.allOf ?? []), { enum: values }] }) }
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
