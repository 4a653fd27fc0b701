import { isUtf8 } from 'node:buffer'
import { encoding } from './libraries.cjs'

/** A file's text, as the Encoding Standard decodes it. Bytes that are no text become U+FFFD. */
export function decodeLossy(bytes: Uint8Array): string {
  return encoding().legacyHookDecode(bytes, 'utf-8')
}

/** The same, or `undefined` if characters would be lost. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const text = decodeLossy(bytes)
  return text.includes('\uFFFD') && !isUtf8(bytes) ? undefined : text
}

/** With LF line ends, and without the byte order marks that joining files with `cat` leaves at the starts of lines. */
export function plainLines(text: string): string {
  return text.replace(/\r\n?/g, '\n').replace(/(^|\n)\uFEFF/g, '$1')
}
