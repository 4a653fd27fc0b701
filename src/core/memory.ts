// Estimates of the heap that JSON takes. The length of its text can be out by twenty times: `{},` becomes 64 bytes.
import { ConfigError } from './errors.js'

const BYTES_PER_MARK = 48
const BYTES_PER_CONTAINER = 64
const BYTES_PER_FIELD = 48
const BYTES_PER_VALUE = 16

/** For a JSON text and the value that parsing it would give. */
export function parsedBytes(json: Uint8Array): number {
  let marks = 0
  let inString = false
  for (let at = 0; at < json.length; at++) {
    const byte = json[at]
    if (byte === 0x22) inString = !inString
    else if (inString) at += Number(byte === 0x5c)
    else if (byte === 0x7b || byte === 0x5b || byte === 0x2c || byte === 0x3a) marks++
  }
  return 2 * json.length + marks * BYTES_PER_MARK
}

/** Looking into a short text would cost more than counting two bytes for each of its characters. */
const SHORT_TEXT = 64

function scalarBytes(value: unknown): number {
  if (typeof value !== 'string') return BYTES_PER_VALUE
  return BYTES_PER_VALUE + (value.length <= SHORT_TEXT || /[\u0100-\uffff]/.test(value) ? 2 : 1) * value.length
}

/** For one object or list, without the objects and lists in it. */
export function shallowBytes(part: object): number {
  let bytes = BYTES_PER_CONTAINER
  for (const value of Object.values(part)) bytes += scalarBytes(value)
  if (!Array.isArray(part)) for (const key in part) bytes += BYTES_PER_FIELD + key.length
  return bytes
}

/**
 * Estimates the heap that JSON data takes, as if it shared nothing. The length of its text can be far less.
 *
 * @example
 * ctx.charge(heapBytes(manifests))
 */
export function heapBytes(data: unknown): number {
  let bytes = scalarBytes(data)
  const pending = [data]
  while (pending.length > 0) {
    const part = pending.pop()
    if (typeof part !== 'object' || part === null) continue
    bytes += shallowBytes(part)
    for (const inner of Object.values(part)) if (typeof inner === 'object') pending.push(inner)
  }
  return bytes
}

export function checkByteLimit(option: string, bytes = Infinity): number {
  if (typeof bytes === 'number' && bytes > 0) return bytes
  throw new ConfigError(`${option} must be a number of bytes above 0`)
}

export function mebibytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toFixed(1))} MiB`
}
