import { mebibytes, parsedBytes } from '../../core/memory.js'

const tooLarge = (maxBytes: number): Error =>
  new Error(`the reply would take more than the limit of ${mebibytes(maxBytes)} of memory`)

/** For a value that is still arriving. Its text and what is parsed from it are in memory together. */
export function checkLength(length: number, maxBytes: number): void {
  if (2 * length > maxBytes) throw tooLarge(maxBytes)
}

/** The text of a whole value, unless parsing it would pass the limit. */
export function checkedText(json: Buffer, maxBytes: number): string {
  if (maxBytes < Infinity && parsedBytes(json) > maxBytes) throw tooLarge(maxBytes)
  return json.toString()
}
