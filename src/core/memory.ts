// Estimates of the heap that JSON takes. The length of its text can be out by twenty times: `{},` becomes 64 bytes.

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

/** For JSON data, as if it shared nothing. */
export function heapBytes(data: unknown): number {
  let bytes = 0
  const pending = [data]
  while (pending.length > 0) {
    const value = pending.pop()
    bytes += BYTES_PER_VALUE
    if (typeof value === 'string') bytes += /[\u0100-\uffff]/.test(value) ? 2 * value.length : value.length
    if (typeof value !== 'object' || value === null) continue
    bytes += BYTES_PER_CONTAINER
    for (const inner of Object.values(value)) pending.push(inner)
    if (!Array.isArray(value)) for (const key in value) bytes += BYTES_PER_FIELD + key.length
  }
  return bytes
}

export function mebibytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toFixed(1))} MiB`
}
