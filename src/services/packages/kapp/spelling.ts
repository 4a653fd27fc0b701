// kapp reads a Config as Go reads JSON: a key counts in any case, and one that is unknown is passed over.
import { z } from 'zod'
import { isRecord, withValuesAt, type Steps } from '../../../index.js'
import { fieldText, parseAs } from '../errors.js'

const spellings = new Map<string, string>()

/** An object of a Config. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  for (const key of Object.keys(shape)) spellings.set(key.toLowerCase(), key)
  return z.strictObject(shape)
}

function respelt(value: unknown): unknown {
  if (!isRecord(value)) return Array.isArray(value) ? value.map(respelt) : value
  const entries = Object.entries(value).map(([given, field]) => {
    const key = spellings.get(given.toLowerCase()) ?? given
    return [key, key === 'additionalLabels' ? field : respelt(field)]
  })
  return Object.fromEntries(entries)
}

/** Also gives the paths of the keys that the schema lacks. */
export function parseLeniently<T>(schema: z.ZodType<T>, given: unknown): { value: T; ignored: string[] } {
  const document = respelt(given)
  const unknown = (schema.safeParse(document).error?.issues ?? []).flatMap((issue) =>
    issue.code === 'unrecognized_keys' ? issue.keys.map((key) => [...issue.path, key] as Steps) : [],
  )
  const known = withValuesAt(
    document,
    unknown.map((steps) => [steps, undefined]),
  )
  return { value: parseAs(schema, known), ignored: unknown.map(fieldText) }
}
