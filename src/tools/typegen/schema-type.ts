import { pascalCase } from './names.js'

/** The parts of an OpenAPI v3 schema that decide a type. */
export interface Schema {
  readonly $ref?: string
  readonly type?: string
  readonly description?: string
  readonly default?: unknown
  readonly enum?: readonly unknown[]
  readonly nullable?: boolean
  readonly items?: Schema
  readonly properties?: Readonly<Record<string, Schema>>
  readonly additionalProperties?: Schema | boolean
  readonly required?: readonly string[]
  readonly allOf?: readonly Schema[]
  readonly anyOf?: readonly Schema[]
  readonly oneOf?: readonly Schema[]
  readonly 'x-kubernetes-int-or-string'?: boolean
  readonly 'x-kubernetes-preserve-unknown-fields'?: boolean
  readonly 'x-kubernetes-embedded-resource'?: boolean
  readonly 'x-kubernetes-group-version-kind'?: readonly { group: string; version: string; kind: string }[]
}

export interface TypeContext {
  /** The type for the schema of this name in `components.schemas`. */
  readonly reference: (name: string) => string
  /** Whether descriptions become comments. */
  readonly comments: boolean
  /** Declares the type of a nested object, and returns its name. Default: such types are written in place. */
  readonly declareNested?: (wanted: string, typeOf: (name: string) => string) => string
  /** The name that an object here should get: that of the type around it, followed by its field's. */
  readonly name?: string
}

/** A string literal. Schemas come from outside, so their text must never become code. */
export function literal(text: string): string {
  const escaped = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")
  return `'${escaped}'`
}

export function comment(text: string | undefined): string[] {
  if (!text?.trim()) return []
  const lines = text
    .trim()
    .replaceAll('*/', '*\\/')
    .split(/\r\n|[\n\r\u2028\u2029]/)
  return lines.length === 1 ? [`/** ${lines[0]} */`] : ['/**', ...lines.map((line) => ` * ${line}`.trimEnd()), ' */']
}

function block(lines: readonly string[]): string {
  return `{\n${lines.join('\n').replace(/^/gm, '  ')}\n}`
}

/** The deeply readonly TypeScript type of a schema. */
export function typeOf(schema: Schema, context: TypeContext): string {
  const type = nonNullTypeOf(schema, context)
  return schema.nullable && type !== 'unknown' ? `${type} | null` : type
}

function nonNullTypeOf(schema: Schema, context: TypeContext): string {
  const reference = schema.$ref ?? schema.allOf?.[0]?.$ref
  if (reference) return context.reference(reference.slice(reference.lastIndexOf('/') + 1))
  if (schema['x-kubernetes-int-or-string']) return 'number | string'
  const values = schema.enum?.filter((value) => value !== null) ?? []
  if (values.length > 0 && values.every((value) => typeof value !== 'object')) {
    return union(values.map((value) => (typeof value === 'string' ? literal(value) : JSON.stringify(value))))
  }
  switch (schema.type ?? (schema.properties && 'object')) {
    case 'string':
      return 'string'
    case 'boolean':
      return 'boolean'
    case 'integer':
    case 'number':
      return 'number'
    case 'array': {
      const item = typeOf(schema.items ?? {}, context)
      const isSimple = /^[\w.<>]+$/.test(item) || (item.startsWith('{') && item.endsWith('}'))
      return isSimple ? `readonly ${item}[]` : `readonly (${item})[]`
    }
    case 'object':
      return objectTypeOf(schema, context)
    default:
      return union(
        (schema.oneOf ?? schema.anyOf ?? [{}]).map((option) => (option.type ? typeOf(option, context) : 'unknown')),
      )
  }
}

function union(types: readonly string[]): string {
  return types.length === 0 || types.includes('unknown') ? 'unknown' : [...new Set(types)].join(' | ')
}

function objectTypeOf(schema: Schema, context: TypeContext): string {
  if (schema['x-kubernetes-embedded-resource']) {
    const metadata = { $ref: 'io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta' }
    const properties = { apiVersion: { type: 'string' }, kind: { type: 'string' }, ...schema.properties, metadata }
    const required = ['apiVersion', 'kind', ...(schema.required ?? [])]
    return nested({ ...schema, properties, required }, context)
  }
  if (Object.keys(schema.properties ?? {}).length > 0) return nested(schema, context)
  const values =
    typeof schema.additionalProperties === 'object' ? typeOf(schema.additionalProperties, context) : 'unknown'
  return `Readonly<Record<string, ${values}>>`
}

function nested(schema: Schema, context: TypeContext): string {
  const write = (name: string | undefined): string => block(membersOf(schema, { ...context, name }))
  return context.declareNested && context.name ? context.declareNested(context.name, write) : write(undefined)
}

function membersOf(schema: Schema, context: TypeContext): string[] {
  // Sorted as the server sorts them, so that a file and a cluster give the same code.
  const properties = Object.entries(schema.properties ?? {}).sort(([a], [b]) => (a < b ? -1 : 1))
  const members = properties.flatMap(([name, property]) => {
    const key = /^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name)
    const mark = schema.required?.includes(name) ? '' : '?'
    return [
      ...comment(context.comments ? property.description : undefined),
      `readonly ${key}${mark}: ${typeOf(property, { ...context, name: context.name && context.name + pascalCase(name) })}`,
    ]
  })
  const isOpen = schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties
  return isOpen ? [...members, 'readonly [field: string]: unknown'] : members
}

/** Declares a named type. */
export function declareType(name: string, schema: Schema, context: TypeContext): string {
  const type = typeOf(schema, context)
  const declaration =
    type.startsWith('{') && type.endsWith('}') ? `interface ${name} ${type}` : `type ${name} = ${type}`
  return [...comment(context.comments ? schema.description : undefined), `export ${declaration}`].join('\n')
}

export interface KindSchema {
  readonly apiVersion: string
  readonly kind: string
  readonly schema: Schema
}

/** Declares a kind's interface and its value. `Kind` and `ObjectMeta` must be in scope. */
export function declareKind(name: string, { apiVersion, kind, schema }: KindSchema, context: TypeContext): string {
  const own = Object.entries(schema.properties ?? {}).filter(
    ([key]) => !['apiVersion', 'kind', 'metadata'].includes(key),
  )
  // A spec with a default is in every stored object, although a request may leave it out.
  const required = [...(schema.required ?? []), ...(schema.properties?.spec?.default === undefined ? [] : ['spec'])]
  const members = [
    'readonly apiVersion: string',
    'readonly kind: string',
    'readonly metadata: ObjectMeta',
    ...membersOf({ ...schema, properties: Object.fromEntries(own), required }, { ...context, name }),
  ]
  const value = `Object.freeze({ apiVersion: ${literal(apiVersion)}, kind: ${literal(kind)} })`
  return [
    ...comment(context.comments ? schema.description : undefined),
    `export interface ${name} ${block(members)}`,
    `export const ${name}: Kind<${name}> = ${value}`,
  ].join('\n')
}
