// Changes of case. Go maps one character to one, so `ß` has no upper case and a final sigma is not special.
import { checkItems, spend } from '../budget.js'
import { codeOf, decode, decodeExact, encode } from '../values/bytes.js'
import { type Functions, fn } from '../values/signature.js'
import type { Callable } from '../values/value.js'

function isSingle(text: string): boolean {
  return text.length === (codeOf(text) > 0xffff ? 2 : 1)
}

function upper(character: string): string {
  const mapped = character.toUpperCase()
  if (isSingle(mapped)) return mapped
  // Greek with an iota subscript has a one-character capital as well as the two-character one.
  const capital = [8, 9].map((distance) => String.fromCodePoint(codeOf(character) + distance))
  return capital.find((candidate) => candidate.toLowerCase() === character) ?? character
}

function lower(character: string): string {
  return String.fromCodePoint(codeOf(character.toLowerCase()))
}

const digraphs = ['Ǆǅǆ', 'Ǉǈǉ', 'Ǌǋǌ', 'Ǳǲǳ']

function title(character: string): string {
  if (/\p{Script=Georgian}/u.test(character) && codeOf(character) < 0x1100) return character
  return digraphs.find((forms) => forms.includes(character))?.[1] ?? upper(character)
}

/** Declares a function that works through its text a character at a time, and so pays for each. */
function perCharacter(convert: (text: string) => string, read = decode): Callable {
  return fn(['string'], (bytes) => {
    checkItems(bytes.length)
    spend(bytes.length / 2)
    return encode(convert(read(bytes)))
  })
}

function wholesale(convert: (text: string) => string, one: (character: string) => string): Callable {
  const general = perCharacter((text) => text.replace(/[\x80-\u{10ffff}]|[a-zA-Z]/gu, one))
  return {
    ...general,
    run: (args) => (/[\x80-\xff]/.test(args[0] as string) ? general.run(args, undefined) : convert(args[0] as string)),
  }
}

function swapCase(text: string): string {
  return text.replace(/([\p{Lu}\p{Lt}])|((?<=^|\p{White_Space})\p{Ll})|\p{Ll}/gu, (character, capital, initial) =>
    capital ? lower(character) : initial ? title(character) : upper(character),
  )
}

/** `http_server` to `HttpServer`. One joining character is dropped from each gap between words. */
function pascalCase(text: string): string {
  const pieces = text.split(/([-_\p{White_Space}]+)/u)
  const words = pieces.filter((piece, index) => index % 2 === 0 && piece)
  // Sprig repeats the last character of a text that has no words.
  if (words.length === 0) return text + text.slice(-1)
  const convert = (piece: string, index: number): string => {
    if (index % 2 === 1) return pieces[index - 1] && pieces[index + 1] ? piece.slice(0, -1) : piece
    return piece.replace(/^(\p{Lu})(\p{Lu}*)|^[^]/u, (whole, first?: string, capitals: string = '') =>
      first ? first + capitals.replace(/[^]/gu, lower) : upper(whole),
    )
  }
  return pieces.map(convert).join('')
}

const letter = String.raw`(?:(?![\u3400-\u4d85\u4e00-\u9fcc\u{20000}-\u{2b81d}])\p{L})`
const small = String.raw`(?:(?!\p{Lu})${letter})`
const wordPattern = new RegExp(
  [
    String.raw`(?<joiner>[-_\p{White_Space}]+)`,
    String.raw`(?<punctuation>\p{P}+)`,
    String.raw`(?<capital>\p{Lu}${small}+|\p{Lu}+(?!${small}))`,
    String.raw`(?<small>${small}+)`,
    String.raw`(?<number>\p{N}+)`,
    String.raw`(?<other>(?:(?!${letter})[^\p{White_Space}\p{N}\p{P}])+)`,
  ].join('|'),
  'gu',
)

/** `HTTPServer2xx` to `http_server_2xx`. */
function delimitedCase(text: string, joiner: string): string {
  checkItems(text.length * 8)
  const words = Array.from(text.matchAll(wordPattern), ({ 0: word, groups = {} }) => ({
    word,
    kind: Object.keys(groups).find((name) => groups[name]) ?? 'other',
  }))
  let result = ''
  // A number begins a word when small letters follow it or nothing precedes it; that word runs to the next capital.
  let isInNumberWord = false
  words.forEach(({ word, kind }, index) => {
    const previous = words[index - 1]?.kind ?? 'joiner'
    const isBreak = (which: string): boolean => which === 'joiner' || which === 'punctuation'
    const continues = isInNumberWord && (kind === 'small' || kind === 'number')
    const isSuffix = kind === 'number' && !isBreak(previous) && words[index + 1]?.kind !== 'small'
    if (!continues && !isSuffix && !isBreak(kind) && !isBreak(previous)) result += joiner
    isInNumberWord = continues || (kind === 'number' && !isSuffix)
    result +=
      kind === 'joiner' ? joiner.repeat(word.length) : kind === 'capital' ? word.replace(/\p{Lu}/gu, lower) : word
  })
  return result
}

export const letterFunctions: Functions = {
  upper: wholesale((text) => text.toUpperCase(), upper),
  lower: wholesale((text) => text.toLowerCase(), lower),
  title: perCharacter((text) => text.replace(/(?<=^|[^\w\x80-\u{10ffff}]|\p{White_Space})[^]/gu, title)),
  untitle: perCharacter((text) => text.replace(/(?<=^|\p{White_Space})[^]/gu, lower)),
  swapcase: perCharacter(swapCase),
  camelcase: perCharacter(pascalCase),
  snakecase: perCharacter((text) => delimitedCase(text, '_'), decodeExact),
  kebabcase: perCharacter((text) => delimitedCase(text, '-'), decodeExact),
}
