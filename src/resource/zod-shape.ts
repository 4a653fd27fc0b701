import { ConfigError } from '../core/errors.js'
import { mapScalars } from '../core/exact-numbers.js'
import { isRecord } from '../core/json.js'
import { childOf } from '../core/pointer.js'
import type { JSONSchemaProps } from '../kinds/index.js'

// Schemas are read through these shapes, so that zod is never imported and any copy of version 4 will do.

/** A zod 4 schema whose output is `T`. Its `Input` may leave out what has a default. */
export interface ZodSchema<T = unknown, Input = unknown> {
  readonly _zod: { readonly output: T; readonly input?: Input; readonly def: { readonly type: string } }
  readonly '~standard': { readonly validate: (value: unknown) => unknown }
}

export interface Check {
  readonly check?: string
  readonly format?: string
  readonly pattern?: RegExp
  readonly value?: number
  readonly inclusive?: boolean
  readonly minimum?: number
  readonly maximum?: number
  readonly length?: number
  readonly local?: boolean
  readonly precision?: number | null
  readonly hostname?: RegExp
  readonly protocol?: RegExp
}

/** Each type of schema has only its own fields. */
export interface Definition extends Check {
  readonly type: string
  readonly checks?: readonly { readonly _zod: { readonly def: Check } }[]
  readonly innerType: ZodSchema
  readonly defaultValue: unknown
  readonly element: ZodSchema
  readonly shape: Readonly<Record<string, ZodSchema>>
  readonly catchall?: ZodSchema
  readonly keyType: ZodSchema
  readonly valueType: ZodSchema
  readonly partial?: boolean
  readonly options: readonly ZodSchema[]
  readonly discriminator?: string
  readonly getter: () => ZodSchema
}

interface Internals {
  readonly def: Definition
  /** Every value that passes, where they can be listed. */
  readonly values?: ReadonlySet<unknown>
  /** Set when an object may leave the field out. */
  readonly optin?: string
  readonly pattern?: RegExp
}

export type Meta = Readonly<Record<string, unknown>>

export function internalsOf(schema: ZodSchema): Internals {
  return schema._zod as unknown as Internals
}

export function checksOf(schema: ZodSchema): Check[] {
  const { def } = internalsOf(schema)
  // A format such as z.email() is its own first check.
  return [...(def.check ? [def] : []), ...(def.checks ?? []).map((check) => check._zod.def)]
}

export function metaOf(schema: ZodSchema): Meta {
  // Schemas of zod/mini have no meta() method.
  const shared = globalThis as { __zod_globalRegistry?: { get(schema: ZodSchema): Meta | undefined } }
  return (schema as { meta?(): Meta | undefined }).meta?.() ?? shared.__zod_globalRegistry?.get(schema) ?? {}
}

export interface Outcome {
  readonly value?: unknown
  readonly issues?: readonly {
    readonly message: string
    readonly code?: string
    readonly path?: readonly PropertyKey[]
  }[]
}

export function validate(schema: ZodSchema, value: unknown): Outcome {
  const outcome = validateAsItIs(schema, value)
  const rounded =
    outcome.issues && mapScalars(value, (scalar) => (typeof scalar === 'bigint' ? Number(scalar) : scalar))
  if (!rounded || rounded === value) return outcome
  // To a schema a long integer is a number, and the program still gets its digits.
  const second = validateAsItIs(schema, rounded)
  return second.issues ? second : { value: withLongIntegersOf(value, second.value) }
}

function withLongIntegersOf(original: unknown, parsed: unknown): unknown {
  if (typeof original === 'bigint') return Number(original) === parsed ? original : parsed
  if (Array.isArray(parsed)) return parsed.map((item, at) => withLongIntegersOf(childOf(original, at), item))
  if (!isRecord(parsed)) return parsed
  return Object.fromEntries(
    Object.entries(parsed).map(([key, child]) => [key, withLongIntegersOf(childOf(original, key), child)]),
  )
}

function validateAsItIs(schema: ZodSchema, value: unknown): Outcome {
  const outcome = schema['~standard'].validate(value)
  if (!(outcome instanceof Promise)) return outcome as Outcome
  outcome.catch(() => {})
  return { issues: [{ message: 'a refinement threw or is asynchronous; it must return at once' }] }
}

export type Structural = JSONSchemaProps

export function refuse(path: string, what: string, advice: string): never {
  throw new ConfigError(`${path}: a CRD cannot express ${what}; ${advice}`)
}
