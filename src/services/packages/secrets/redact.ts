import { ESCAPE, KnownValues, RUN, SHORT, unescaped, wordsOf } from './known.js'
import { readable } from './values.js'

const REDACTED = '[redacted]'
const WITHHELD = '[withheld, as the Secrets are too large to search for]'
/** A value of this length is redacted within a word too. */
const DISTINCTIVE = 8
/** A file's name is kept unless this much of it is a value. */
const LONGEST_IN_PLACE = 16

type Span = readonly [start: number, end: number]

const spanOf = ({ 0: text, index }: RegExpExecArray): Span => [index, index + text.length]

/** A file with its line and column, or a line's number as YAML parsers and ytt give it. */
const PLACE =
  /(?<![\w./-])[\w./-]+\.(?:ya?ml|json|tpl|txt|star|cue)\b(?::\d{1,6}\b){0,2}|\b(?:line|column|document) \d{1,6}\b|(?<=^ {0,12}|: \| )\d{1,6} \|/gim

/** An object, as in `Deployment shop/web`. A value that mentions it, such as its URL, does not make its name a secret. */
const OBJECT = /\b[A-Z]\w{1,62} [a-z\d-]{1,63}\/[a-z\d.:-]{1,63}/g
/** Messages name these as the way out of a refusal. */
const ANNOTATION = /\b(?:packages\.)?kube-deputy\.dev\/[a-z-]+|\bkapp\.k14s\.io\/[a-z-]+/g

/** The letters and digits of a text, each with where it came from and whether a word starts there. */
function lettersOf(text: string, withEscapes: boolean): { letters: string; spans: Span[]; starts: boolean[] } {
  const found = { letters: '', spans: [] as Span[], starts: [] as boolean[] }
  let isStart = true
  for (const match of text.matchAll(withEscapes ? new RegExp(`${ESCAPE.source}|[^]`, 'giu') : /[^]/gu)) {
    const isEscape = /^[\\%&]./s.test(match[0])
    for (const character of (isEscape ? unescaped(match[0]) : match[0]).toLowerCase()) {
      const isLetter = /[\p{L}\p{N}]/u.test(character)
      for (let unit = 0; isLetter && unit < character.length; unit++) {
        found.letters += character[unit]
        found.spans.push(spanOf(match))
        found.starts.push(isStart && unit === 0)
      }
      isStart = !isLetter
    }
  }
  return found
}

/** Whole values, and long parts of them. */
function* runsIn(text: string, known: KnownValues): Generator<Span> {
  // A backslash may start an escape, or be part of a password.
  for (const withEscapes of /[\\%&]/.test(text) ? [true, false] : [false]) {
    const { letters, spans, starts } = lettersOf(text, withEscapes)
    for (let at = 0; at < letters.length; at++) {
      for (let length = SHORT; length <= RUN && at + length <= letters.length; length++) {
        const isWord = starts[at] && (starts[at + length] ?? true)
        if (length < DISTINCTIVE && !isWord) continue
        if (length === RUN ? known.hasRun(letters, at) : known.wholes.has(letters.slice(at, at + length))) {
          yield [spans[at]?.[0] ?? 0, spans[at + length - 1]?.[1] ?? 0]
        }
      }
    }
  }
  for (const symbols of known.symbols) {
    for (let at = text.indexOf(symbols); at >= 0; at = text.indexOf(symbols, at + symbols.length))
      yield [at, at + symbols.length]
  }
}

const QUOTED = /(?<=")[^"\n]{1,99}(?=")|(?<=')[^'\n]{1,99}(?=')|(?<=`)[^`\n]{1,99}(?=`)/g
const CUT = /(?<![^\s"'`])[^\s"'`]{1,99}(?=\.\.\.)/g
const AFTER_KEY = /(?<=(?:value|\| [ -]{0,40}[\w.-]{1,99}): )[^\s:"']+/g
/** No language has such words: letters with digits, or a long number. */
const ODD_WORD = /(?<![\p{L}\p{N}])(?=\p{L}*\p{N})[\p{L}\p{N}]{5,}/gu

/** Short values and short parts, where the text shows that they are no prose. */
function* fragmentsIn(text: string, known: KnownValues): Generator<Span> {
  for (const pattern of [QUOTED, CUT, AFTER_KEY, ODD_WORD]) {
    for (const match of text.matchAll(pattern)) {
      const words = wordsOf(match[0].replace(ESCAPE, unescaped))
      const letters = words.join('')
      const isCut = pattern === CUT || match[0].endsWith('...')
      if (letters.length < SHORT ? known.wholes.has(letters) : known.hasWords(words, isCut)) yield spanOf(match)
    }
  }
}

const DECODINGS: readonly (readonly [RegExp, (text: string) => Buffer[]])[] = [
  // It may be joined to what stands before it, or start in the middle of a group.
  [/[\w+/-]{4,}=*/g, (text) => [0, 1, 2, 3].map((skip) => Buffer.from(text.slice(skip), 'base64'))],
  [/[a-z\d+]{6,}=*/gi, (text) => [Buffer.from(text, 'base64')]],
  [/\b(?:[\da-f]{2}){4,}/gi, (text) => [Buffer.from(text, 'hex')]],
  // Go prints bytes as a list of numbers.
  [
    /\b(?:(?:0x[\da-f]{1,2}|\d{2,3})\b,? ?){4,}/g,
    (text) => [Buffer.from(text.split(/[, ]+/).filter(Boolean).map(Number))],
  ],
]

function* encodedIn(text: string, known: KnownValues): Generator<Span> {
  for (const [pattern, decode] of DECODINGS) {
    for (const match of text.matchAll(pattern)) {
      const holdsValue = (bytes: Buffer): boolean => {
        const plain = readable(bytes)
        if (plain === undefined || plain.length < 3) return false
        return !runsIn(plain, known).next().done || !fragmentsIn(`"${plain}..."`, known).next().done
      }
      if (decode(match[0]).some(holdsValue)) yield spanOf(match)
    }
  }
}

/** The signs that passwords start and end with, and messages do not put beside a value. */
const SIGN = /[!@#$%^&*+~?_]/

function joined(text: string, spans: readonly Span[]): Span[] {
  const result: [number, number][] = []
  for (let [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    const last = result.at(-1)
    if (last && end <= last[1]) continue
    while (start > (last?.[1] ?? 0) && SIGN.test(text[start - 1] ?? '')) start--
    while (SIGN.test(text[end] ?? '') || text[end] === '=') end++
    if (last && start <= last[1]) last[1] = end
    else result.push([start, end])
  }
  return result
}

function redactAll(text: string, known: KnownValues, names: readonly string[]): string {
  const within = (pattern: RegExp): ((span: Span) => boolean) => {
    const found = [...text.matchAll(pattern)].map(spanOf)
    return ([start, end]) => found.some(([from, to]) => from <= start && end <= to)
  }
  const [inPlace, inObject, inAnnotation] = [within(PLACE), within(OBJECT), within(ANNOTATION)]
  const isKept = (span: Span): boolean => {
    const part = text.slice(...span)
    if (names.includes(part) || inAnnotation(span) || (part.length < LONGEST_IN_PLACE && inPlace(span))) return true
    return inObject(span) && !known.hasWholeAmong(wordsOf(part))
  }
  const spans = joined(text, [...runsIn(text, known), ...fragmentsIn(text, known), ...encodedIn(text, known)])
  let [result, done] = ['', 0]
  for (const [start, end] of spans.filter((span) => !isKept(span))) {
    result += text.slice(done, start) + REDACTED
    done = end
  }
  return result + text.slice(done)
}

/**
 * Gives the function that takes the values in these entries of Secrets out of a message. It keeps files and lines, and
 * `names`, which everybody who sees the message knows.
 */
export function createRedactor(contents: readonly Buffer[], names: readonly string[] = []): (text: string) => string {
  if (contents.length === 0) return (text) => text
  const known = KnownValues.of(contents, names)
  if (!known) return (text) => text && [WITHHELD, ...new Set(text.match(PLACE))].join(' ')
  return (text) =>
    text
      .split(REDACTED)
      .map((part) => redactAll(part, known, names))
      .join(REDACTED)
}
