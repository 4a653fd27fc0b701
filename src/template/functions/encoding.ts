import { checkBytes, spend } from '../budget.js'
import { attempt, fail } from '../errors.js'
import { type JsonStyle, writeJson } from '../format/json.js'
import { fromBuffer, toBuffer } from '../values/bytes.js'
import { readJson } from '../values/json.js'
import { type Functions, fn } from '../values/signature.js'
import type { Callable } from '../values/value.js'

const base32Alphabet = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'

function corrupt(base: number, offset: number): never {
  fail(`illegal base${base} data at input byte ${offset}`)
}

/** Strict about everything but line breaks, and fails at the byte that Go names. */
export function decodeBase64(text: string): string {
  const stop = text.search(/[^A-Za-z\d+/\r\n]/)
  const body = (stop < 0 ? text : text.slice(0, stop)).replace(/[\r\n]+/g, '')
  const leftover = body.length % 4
  if (stop < 0 && leftover > 0) corrupt(64, text.length - leftover)
  if (stop >= 0) {
    if (text[stop] !== '=' || leftover < 2) corrupt(64, stop)
    const pastBreaks = (from: number): number => from + text.slice(from).search(/[^\r\n]|$/)
    let end = pastBreaks(stop + 1)
    if (leftover === 2) {
      if (text[end] !== '=') corrupt(64, end === text.length ? end : end - 1)
      end = pastBreaks(end + 1)
    }
    if (end < text.length) corrupt(64, end)
  }
  return fromBuffer(Buffer.from(body, 'base64'))
}

/** Regroups bits, dropping those left over at the end. */
function regroup(values: Uint8Array, from: number, to: number): Uint8Array {
  spend(values.length / 16)
  const result = new Uint8Array(Math.floor((values.length * from) / to))
  let [pending, bits, size] = [0, 0, 0]
  for (const value of values) {
    pending = ((pending << from) | value) & 0xffff
    for (bits += from; bits >= to; bits -= to) result[size++] = (pending >> (bits - to)) & ((1 << to) - 1)
  }
  return result
}

function encodeBase32(bytes: string): string {
  const length = Math.ceil(bytes.length / 5) * 8
  checkBytes(length)
  const digits = regroup(toBuffer(`${bytes}\0`), 8, 5).subarray(0, Math.ceil((bytes.length * 8) / 5))
  return fromBuffer(digits.map((digit) => base32Alphabet.charCodeAt(digit))).padEnd(length, '=')
}

function decodeBase32(withBreaks: string): string {
  const text = withBreaks.replace(/[\r\n]+/g, '')
  const stop = text.search(/[^A-Z2-7]|$/)
  const leftover = stop % 8
  const tail = text.slice(stop)
  if (!tail && leftover > 0) corrupt(32, stop - leftover)
  if (tail) {
    if (!tail.startsWith('=') || leftover < 2 || tail.length > 8) corrupt(32, stop)
    if (tail.length < 8 - leftover) corrupt(32, text.length)
    const intruder = tail.slice(0, 8 - leftover).search(/[^=]/)
    if (intruder >= 0) corrupt(32, stop + intruder - 1)
    if (leftover === 3 || leftover === 6) corrupt(32, stop)
  }
  const digits = toBuffer(text.slice(0, stop)).map((code) => (code >= 65 ? code - 65 : code - 24))
  return fromBuffer(regroup(digits, 5, 8))
}

/** Sprig's decoders return their error as if it were the text. */
function decoder(decode: (text: string) => string): Callable {
  return fn(['string'], (text) => attempt(() => decode(text), String))
}

function writer(style: JsonStyle, hidesErrors: boolean): Callable {
  return fn(['any'], (value) =>
    attempt(
      () => writeJson(value, style),
      (message) => (hidesErrors ? '' : fail(message)),
    ),
  )
}

const compact = { escapesHtml: true, isIndented: false }
const pretty = { escapesHtml: true, isIndented: true }
const raw = { escapesHtml: false, isIndented: false }

export const encodingFunctions: Functions = {
  b64enc: fn(['string'], (bytes) => toBuffer(bytes).toString('base64')),
  b64dec: decoder(decodeBase64),
  b32enc: fn(['string'], encodeBase32),
  b32dec: decoder(decodeBase32),
  toJson: writer(compact, true),
  mustToJson: writer(compact, false),
  toPrettyJson: writer(pretty, true),
  mustToPrettyJson: writer(pretty, false),
  toRawJson: writer(raw, false),
  mustToRawJson: writer(raw, false),
  fromJson: fn(['string'], (text) =>
    attempt(
      () => readJson(text).value,
      () => null,
    ),
  ),
  mustFromJson: fn(['string'], (text) => {
    const { value, error } = readJson(text)
    return error ? fail(error) : value
  }),
}
