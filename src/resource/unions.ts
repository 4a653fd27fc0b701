import { isDeepStrictEqual } from 'node:util'
import { orNull } from './as-rules.js'
import { refuse, type Structural } from './zod-shape.js'

export function enumOf(values: readonly unknown[], path: string): Structural {
  if (values.includes(null))
    return orNull(
      enumOf(
        values.filter((value) => value !== null),
        path,
      ),
    )
  const present = values.filter((value) => value !== undefined)
  const types = new Set(present.map((value) => typeof value))
  const [type = ''] = types
  if (types.size === 1 && ['string', 'boolean', 'number'].includes(type)) {
    return { type: present.every(Number.isInteger) ? 'integer' : type, enum: present }
  }
  if (types.size === 2 && present.every((value) => typeof value === 'string' || Number.isInteger(value))) {
    return { 'x-kubernetes-int-or-string': true, enum: present }
  }
  return refuse(path, 'this choice of values', 'list strings, numbers or booleans, all of one type')
}

/** The one union of types that Kubernetes has. Each keyword applies only to values of its own type. */
export function intOrString(options: readonly Structural[], path: string): Structural {
  const types = options.map((option) => (option.enum || option.allOf ? 'other' : String(option.type))).sort()
  if (!isDeepStrictEqual(types, ['integer', 'string'])) {
    refuse(
      path,
      'this union',
      'use z.discriminatedUnion(), optional fields, z.enum() or z.union([z.int(), z.string()])',
    )
  }
  const { type: _type, format: _format, ...limits } = { ...options[0], ...options[1] }
  return { ...limits, 'x-kubernetes-int-or-string': true }
}

/** A CRD declares each field once, so the branches become one object, and `oneOf` says what each requires. */
export function discriminated(options: readonly Structural[], tag: string, path: string): Structural {
  const properties = new Map<string, Structural>()
  const tagsOf = (option: Structural): readonly unknown[] => option.properties?.[tag]?.enum ?? []
  for (const option of options) {
    if (!option.required?.includes(tag) || Object.keys(option).some((key) => key.startsWith('x-kubernetes'))) {
      refuse(
        path,
        'this branch of a union',
        `make "${tag}" required, keep the object closed and put rules on the union`,
      )
    }
    for (const [name, field] of Object.entries(option.properties ?? {})) {
      const earlier = properties.get(name) ?? field
      if (name !== tag && !isDeepStrictEqual({ ...earlier, description: '' }, { ...field, description: '' })) {
        refuse(`${path}.${name}`, 'a field whose schema differs between branches', 'give it one schema, or two names')
      }
      if (field.default !== undefined && !options.every((other) => other.properties?.[name])) {
        refuse(`${path}.${name}`, 'a default for some branches only', 'nest the field in an object of its branch')
      }
      properties.set(name, earlier)
    }
  }
  properties.set(tag, { ...properties.get(tag), ...enumOf(options.flatMap(tagsOf), `${path}.${tag}`) })
  return {
    type: 'object',
    properties: Object.fromEntries(properties),
    required: [tag],
    oneOf: options.map((option) => ({ properties: { [tag]: { enum: tagsOf(option) } }, required: option.required })),
  }
}
