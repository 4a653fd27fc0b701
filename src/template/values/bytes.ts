// Inside the engine a string is a "byte string": one character, 0 to 255, for each byte of Go's string.
// Length, slicing, comparison and searching are then Go's without further work.
import { isUtf8 } from 'node:buffer'

const nonAscii = /[\x80-\uffff]/
const escapedByte = /([\udc80-\udcff])/u
const sequence =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}/y

export function toBuffer(bytes: string): Buffer {
  return Buffer.from(bytes, 'latin1')
}

export function fromBuffer(buffer: Uint8Array): string {
  return Buffer.from(buffer.buffer, buffer.byteOffset, buffer.byteLength).toString('latin1')
}

/** Text to UTF-8. The inverse of `decodeExact`. */
export function encode(text: string): string {
  if (!nonAscii.test(text)) return text
  if (!escapedByte.test(text)) return Buffer.from(text).toString('latin1')
  const bytes = Buffer.allocUnsafe(text.length * 3)
  let size = 0
  for (let at = 0; at < text.length; at++) {
    const code = text.codePointAt(at) as number
    if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) bytes[size++] = code & 0xff
    else size += bytes.write(text.slice(at, code > 0xffff ? ++at + 1 : at + 1), size)
  }
  return bytes.toString('latin1', 0, size)
}

/** UTF-8 to text. Each stray byte becomes U+FFFD, as when Go ranges over a string. */
export function decode(bytes: string): string {
  return decodeWith(bytes, () => 0xfffd)
}

/** UTF-8 to text. Each stray byte becomes a lone surrogate, which `encode` turns back. */
export function decodeExact(bytes: string): string {
  return decodeWith(bytes, (byte) => 0xdc00 + byte)
}

function decodeWith(bytes: string, stray: (byte: number) => number): string {
  if (!nonAscii.test(bytes)) return bytes
  const buffer = toBuffer(bytes)
  if (isUtf8(buffer)) return buffer.toString()
  const units = Buffer.allocUnsafe(bytes.length * 2)
  let size = 0
  for (let at = 0; at < bytes.length;) {
    const byte = bytes.charCodeAt(at)
    const width = runeWidth(bytes, at)
    if (width > 1) size += units.write(buffer.toString('utf8', at, at + width), size, 'utf16le')
    else {
      const unit = byte < 0x80 ? byte : stray(byte)
      units[size++] = unit & 0xff
      units[size++] = unit >> 8
    }
    at += width
  }
  return units.toString('utf16le', 0, size)
}

/** The bytes in the character at `at`; 1 for a stray byte. */
export function runeWidth(bytes: string, at: number): number {
  if (bytes.charCodeAt(at) < 0xc2) return 1
  sequence.lastIndex = at
  return sequence.test(bytes) ? sequence.lastIndex - at : 1
}

export function runeCount(bytes: string): number {
  if (!nonAscii.test(bytes)) return bytes.length
  let count = 0
  for (let at = 0; at < bytes.length; at += runeWidth(bytes, at)) count++
  return count
}

/** The first `count` characters. */
export function leadingRunes(bytes: string, count: number): string {
  let at = 0
  for (let taken = 0; taken < count && at < bytes.length; taken++) at += runeWidth(bytes, at)
  return bytes.slice(0, at)
}

/** The character with this number, or U+FFFD if there is none. */
export function characterOf(code: number): string {
  return code < 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? '\ufffd' : String.fromCodePoint(code)
}

export function hex(code: number, digits: number): string {
  return code.toString(16).padStart(digits, '0')
}

export function codeOf(character: string): number {
  return character.codePointAt(0) ?? 0
}
