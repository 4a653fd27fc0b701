import { isUtf8 } from 'node:buffer'
import { encoding } from './libraries.cjs'

/** A file's text, as the Encoding Standard decodes it. Bytes that are no text become U+FFFD. */
export function decodeLossy(bytes: Uint8Array): string {
  return encoding().legacyHookDecode(bytes, 'utf-8')
}

/**
 * A file's text, as the Encoding Standard decodes it, or `undefined` if characters would be lost.
 *
 * @example
 * const text = decodeText(await readFile(path))
 */
export function decodeText(bytes: Uint8Array): string | undefined {
  const text = decodeLossy(bytes)
  return text.includes('\uFFFD') && !isUtf8(bytes) ? undefined : text
}

/**
 * With LF line ends, and without the byte order marks that joining files with `cat` leaves at the starts of lines.
 *
 * @example
 * const lines = plainLines(text).split('\n')
 */
export function plainLines(text: string): string {
  return text.replace(/\r\n?/g, '\n').replace(/(^|\n)\uFEFF/g, '$1')
}
