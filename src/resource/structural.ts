import { isDeepStrictEqual } from 'node:util'
import { ConfigError } from '../core/errors.js'
import { orNull } from './as-rules.js'
import { constrain } from './constraints.js'
import { annotate } from './extensions.js'
import { discriminated, enumOf, intOrString } from './unions.js'
import {
  checksOf,
  internalsOf,
  type Meta,
  metaOf,
  refuse,
  type Structural,
  validate,
  type ZodSchema,
} from './zod-shape.js'

const MAX_DEPTH = 100
const ANYTHING: Structural = { 'x-kubernetes-preserve-unknown-fields': true }

/** For each type that has no counterpart: what it is, and what to write instead. */
const ALTERNATIVES: Record<string, [string, string]> = {
  date: ['z.date()', 'use z.iso.datetime()'],
  bigint: ['z.bigint()', 'use z.int(), or a string'],
  tuple: ['a tuple', 'use an object, or z.array().length()'],
  map: ['z.map()', 'use z.record()'],
  set: ['z.set()', "use z.array().meta({ 'x-kubernetes-list-type': 'set' })"],
  intersection: ['an intersection', 'use .extend()'],
  pipe: ['a transform or pipe', 'convert the value in the reconcile function'],
  transform: ['a transform', 'convert the value in the reconcile function'],
  catch: ['.catch()', 'use .default()'],
}

interface Place {
  readonly path: string
  readonly ancestors: readonly ZodSchema[]
  /** Whether a wrapper around this schema has taken charge of the checks that a CRD cannot express. */
  readonly lenient?: boolean
}

/** The structural OpenAPI schema that accepts what a zod schema does. Throws `ConfigError` where there is none. */
export function toStructural(schema: ZodSchema, path: string): Structural {
  return convert(schema, { path, ancestors: [] })
}

function convert(schema: ZodSchema, { path, ancestors, lenient: inherited }: Place): Structural {
  if (!(schema as Partial<ZodSchema> | undefined)?._zod) {
    throw new ConfigError(`${path} is not a zod 4 schema; write z.object({ ... }), z.string() and so on`)
  }
  if (ancestors.includes(schema) || ancestors.length > MAX_DEPTH) {
    refuse(path, 'a recursive schema', 'use z.unknown() where it recurs, and in place of z.json()')
  }
  const meta = metaOf(schema)
  const lenient = inherited || takesCharge(meta)
  const base = convertType(schema, { path, ancestors: [...ancestors, schema], lenient })
  return annotate(constrain(base, checksOf(schema), path, lenient), meta, path)
}

function takesCharge(meta: Meta): boolean {
  return meta.parseOnly === true || 'x-kubernetes-validations' in meta
}

function child({ path, ancestors }: Place, suffix: string): Place {
  return { path: path + suffix, ancestors }
}

function convertType(schema: ZodSchema, place: Place): Structural {
  const { def, values = [], pattern } = internalsOf(schema)
  switch (def.type) {
    case 'string':
    case 'number':
    case 'boolean':
      return { type: def.type }
    case 'any':
    case 'unknown':
      return { ...ANYTHING, nullable: true }
    case 'enum':
    case 'literal':
      return enumOf([...values], place.path)
    case 'template_literal':
      return constrain({ type: 'string' }, [{ check: 'string_format', pattern }], place.path, place.lenient === true)
    case 'optional':
    case 'nonoptional':
    case 'readonly':
      return convert(def.innerType, place)
    case 'lazy':
      return convert(def.getter(), place)
    case 'nullable':
      return orNull(convert(def.innerType, place))
    case 'default':
    case 'prefault':
      return { ...convert(def.innerType, place), default: defaultOf(schema, place.path) }
    case 'array':
      return { type: 'array', items: convert(def.element, child(place, '[]')) }
    case 'object':
      return convertObject(def.shape, def.catchall, place)
    case 'record':
      return convertRecord(schema, place)
    case 'union':
      return convertUnion(schema, place)
    default:
      return refuse(place.path, ...(ALTERNATIVES[def.type] ?? [`z.${def.type}()`, 'use a type that JSON has']))
  }
}

function defaultOf(schema: ZodSchema, path: string): unknown {
  const { def } = internalsOf(schema)
  const value = def.defaultValue
  // Reading it again calls a default that is a function again.
  if (!isDeepStrictEqual(value, def.defaultValue)) refuse(path, 'a default that changes', 'give a constant')
  const [issue] = validate(def.innerType, value).issues ?? []
  if (issue) throw new ConfigError(`${path}: the default fails its own schema (${issue.message})`)
  return structuredClone(value)
}

function convertObject(
  shape: Readonly<Record<string, ZodSchema>>,
  catchall: ZodSchema | undefined,
  place: Place,
): Structural {
  const fields = Object.entries(shape).map(([name, field]) => [name, convert(field, child(place, `.${name}`))] as const)
  const required = Object.entries(shape)
    .filter(([, field]) => !internalsOf(field).optin)
    .map(([name]) => name)
  const schema: Structural = {
    type: 'object',
    ...(fields.length > 0 && { properties: Object.fromEntries(fields) }),
    ...(required.length > 0 && { required }),
  }
  const others = catchall && internalsOf(catchall).def.type
  if (!catchall || others === 'never') return schema
  if (others === 'unknown' || others === 'any') return { ...schema, ...ANYTHING }
  if (fields.length > 0)
    refuse(place.path, 'named fields beside a typed catchall', 'move the others into a z.record() field')
  return { type: 'object', additionalProperties: convert(catchall, child(place, '.*')) }
}

function convertRecord(schema: ZodSchema, place: Place): Structural {
  const { keyType, valueType, partial } = internalsOf(schema).def
  const { def, values } = internalsOf(keyType)
  if (values || def.type === 'enum' || def.type === 'literal') {
    // z.partialRecord() may have cleared the values of its key.
    const { entries = {}, values: literals = Object.values(entries) } = def as { entries?: object; values?: unknown[] }
    const shape = Object.fromEntries([...(values ?? literals)].map((key) => [String(key), valueType]))
    const { required, ...object } = convertObject(shape, undefined, place)
    return values && !partial && required ? { ...object, required } : object
  }
  if ((def.type !== 'string' || checksOf(keyType).length > 0) && !place.lenient) {
    refuse(
      place.path,
      'limits on the keys of a record',
      "use z.string() keys, or add .meta() with 'x-kubernetes-validations' or parseOnly",
    )
  }
  return convertObject({}, valueType, place)
}

function convertUnion(schema: ZodSchema, place: Place): Structural {
  const { options, discriminator } = internalsOf(schema).def
  const { values } = internalsOf(schema)
  if (values) return enumOf([...values], place.path)
  const others = options.filter((option) => !['null', 'undefined'].includes(internalsOf(option).def.type))
  const converted = others.map((option) => convert(option, place))
  const single = converted.length === 1 ? converted[0] : undefined
  const union =
    single ?? (discriminator ? discriminated(converted, discriminator, place.path) : intOrString(converted, place.path))
  return options.some((option) => internalsOf(option).def.type === 'null') ? orNull(union) : union
}
