import { isRecord, ConfigError } from '../../../index.js'

/** Parses a JSON object, with or without a BOM. Nothing but white space, or `null`, is an empty one. */
export function parseObject(text: string): Record<string, unknown> {
  let value: unknown
  try {
    value = JSON.parse(text.trim() || 'null') ?? {}
  } catch (cause) {
    throw new ConfigError(`it is not valid JSON: ${(cause as Error).message.replaceAll(/\s+/g, ' ')}`, { cause })
  }
  if (!isRecord(value)) throw new ConfigError('it must be a JSON object')
  return value
}

interface FieldTypes {
  string: string
  boolean: boolean
  number: number
  object: object
}

/** Reads a field as Go does: in any letter case, the last spelling winning, and `null` as absent. */
export function fieldOf<Type extends keyof FieldTypes>(
  object: Record<string, unknown>,
  name: string,
  type: Type,
): FieldTypes[Type] | undefined {
  const value = Object.entries(object).findLast(([key]) => key.toLowerCase() === name.toLowerCase())?.[1] ?? undefined
  if (value === undefined || typeof value === type) return value as FieldTypes[Type] | undefined
  throw new ConfigError(`${name} must be a JSON ${type === 'object' ? 'array' : type}, not ${JSON.stringify(value)}`)
}

/** Says which keys of an object no `fieldOf` reads, if there are any. */
export function unknownKeys(object: Record<string, unknown>, names: readonly string[]): string | undefined {
  const unknown = Object.keys(object).filter((key) => !names.some((name) => name.toLowerCase() === key.toLowerCase()))
  if (unknown.length === 0) return undefined
  const quoted = unknown.slice(0, 5).map((key) => JSON.stringify(key.slice(0, 64)))
  return `has the unknown key ${quoted.join(', ')}, which is ignored; the keys are ${names.join(', ')}`
}
