import { isRecord } from '../../index.js'

const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`

export const sortedEntries = <T>(map: Readonly<Record<string, T>>): [string, T][] =>
  Object.entries(map).sort(([left], [right]) => (left < right ? -1 : 1))

/** JSON as Go writes it, so that both programs give the same bytes. A `Map` keeps its order, as a struct does. */
export function goJson(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value).replaceAll(/[<>&\u2028\u2029]/g, escape)
  if (Array.isArray(value)) return `[${value.map(goJson).join()}]`
  if (!isRecord(value)) return String(value)
  const entries = value instanceof Map ? [...(value as Map<string, unknown>)] : sortedEntries(value)
  return `{${entries.map(([key, item]) => `${goJson(key)}:${goJson(item)}`).join()}}`
}
