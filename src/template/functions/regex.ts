import { checkBytes, checkItems, escapeBounded, spend } from '../budget.js'
import { fail } from '../errors.js'
import { canBackquote, quote } from '../format/quote.js'
import { decodeExact, encode } from '../values/bytes.js'
import { type Functions, fn } from '../values/signature.js'
import { type List, type Result, type Value, stringList } from '../values/value.js'
import { type Matches, withMatches } from './matching.js'
import { mustName } from './must.js'

type OnBadPattern = (message: string, pattern: string) => Value

interface Request {
  readonly pattern: string
  readonly bytes: string
  readonly most?: number
  readonly wantsGroups?: boolean
}

function search(request: Request, onBadPattern: OnBadPattern, use: (matches: Matches, text: string) => Value): Result {
  const { most = -1, wantsGroups = false } = request
  const pattern = decodeExact(request.pattern)
  const stray = /\p{Cs}[^]*/u.exec(pattern)?.[0]
  if (stray) return onBadPattern(`error parsing regexp: invalid UTF-8: \`${encode(stray)}\``, request.pattern)
  const text = decodeExact(request.bytes)
  return withMatches({ pattern, text, most, wantsGroups }, (matches) =>
    matches.error ? onBadPattern(encode(matches.error), request.pattern) : use(matches, text),
  )
}

/** `$1`, `${1}`, `$name` and `$$`. A name is as long as it can be, so `$1x` is the group called `1x`. */
const reference = /\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu

function expand(template: string, span: readonly number[], names: Matches['names'], text: string): string {
  checkItems(template.length)
  spend(template.length / 4)
  let size = 0
  return template.replace(reference, (_, braced?: string, bare?: string) => {
    const name = braced ?? bare
    if (name === undefined) return '$'
    const group = /^(0|[1-9]\d{0,8})$/.test(name) ? Number(name) : Object.hasOwn(names, name) ? names[name] : undefined
    const [start = -1, end = -1] = group === undefined ? [] : span.slice(group * 2, group * 2 + 2)
    checkBytes((size += end - start))
    return start < 0 ? '' : text.slice(start, end)
  })
}

function replaceMatches({ spans, names }: Matches, text: string, replacement: string, expands: boolean): string {
  let result = ''
  let copied = 0
  for (const span of spans) {
    result += text.slice(copied, span[0]) + (expands ? expand(replacement, span, names, text) : replacement)
    checkBytes(result.length)
    copied = span[1] as number
  }
  return encode(result + text.slice(copied))
}

function splitAtMatches({ spans }: Matches, text: string, most: number): List {
  const parts: string[] = []
  let [partStart, matchStart] = [0, 0]
  for (const [start = 0, end = 0] of spans) {
    if (parts.length === most - 1) break
    if (end > 0) parts.push(text.slice(partStart, start))
    ;[partStart, matchStart] = [end, start]
  }
  if (matchStart < text.length) parts.push(text.slice(partStart))
  return stringList(parts.map(encode))
}

function family(onBad: OnBadPattern, onBadMatch = onBad): Functions {
  const replacing = (mayExpand: boolean): Functions[string] =>
    fn(['string', 'string', 'string'], (pattern, bytes, replacement) => {
      const wantsGroups = mayExpand && replacement.includes('$')
      return search({ pattern, bytes, wantsGroups }, onBad, (matches, text) =>
        replaceMatches(matches, text, decodeExact(replacement), wantsGroups),
      )
    })
  const texts = ({ spans }: Matches, text: string): string[] => spans.map(([from, to]) => encode(text.slice(from, to)))
  return {
    regexMatch: fn(['string', 'string'], (pattern, bytes) =>
      search({ pattern, bytes, most: 1 }, onBadMatch, ({ spans }) => spans.length > 0),
    ),
    regexFind: fn(['string', 'string'], (pattern, bytes) =>
      search({ pattern, bytes, most: 1 }, onBad, (matches, text) => texts(matches, text)[0] ?? ''),
    ),
    regexFindAll: fn(['string', 'string', 'int'], (pattern, bytes, most) =>
      search({ pattern, bytes, most }, onBad, (matches, text) =>
        stringList(matches.spans.length > 0 ? texts(matches, text) : null),
      ),
    ),
    regexSplit: fn(['string', 'string', 'int'], (pattern, bytes, most) =>
      search({ pattern, bytes, most }, onBad, (matches, text) =>
        most === 0 ? stringList(null) : pattern && !text ? stringList(['']) : splitAtMatches(matches, text, most),
      ),
    ),
    regexReplaceAll: replacing(true),
    regexReplaceAllLiteral: replacing(false),
  }
}

const panic: OnBadPattern = (message, pattern) =>
  fail(`regexp: Compile(${canBackquote(pattern) ? `\`${pattern}\`` : quote(pattern)}): ${message}`)

export const regexFunctions: Functions = {
  ...family(panic, () => false),
  ...Object.fromEntries(Object.entries(family(fail)).map(([name, callable]) => [mustName(name), callable])),
  regexQuoteMeta: fn(['string'], (text) => escapeBounded(text, /[\\.+*?()|[\]{}^$]/g, (mark) => `\\${mark}`)),
}
