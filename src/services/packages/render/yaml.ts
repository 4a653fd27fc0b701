import { setImmediate } from 'node:timers/promises'
import { Composer, type CST, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, Parser, type Scalar } from 'yaml'
import { PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'

export function decodeText(bytes: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replaceAll(/\r\n?/g, '\n')
  } catch {
    throw new PackageError('the file is not UTF-8 text; save it as UTF-8')
  }
}

/** How much more data may come out of YAML, with aliases counted as often as they are used. */
export interface Budget {
  bytes: number
}

const TOKENS_PER_TURN = 20_000

/** Reads YAML as Kubernetes does. It pauses as it goes, so that a large input does not hold up the Lease. */
export async function parseDocuments(
  text: string,
  budget: Budget = { bytes: LIMITS.outputBytes },
  signal?: AbortSignal,
): Promise<unknown[]> {
  const lines = new LineCounter()
  const parser = new Parser(lines.addNewLine)
  // As in kubectl, the last of two equal keys wins; charts rely on it.
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, resolveKnownTags: false })
  const documents: unknown[] = []
  let documentStart = 0
  let tokens = 0
  const fail = (problem: string, offset: number): never => {
    throw new PackageError(`line ${lines.linePos(offset).line}: ${problem}`)
  }
  const collect = (composed: ReturnType<Composer['next']>): void => {
    for (const { contents, errors } of composed) {
      if (errors[0]) fail(errors[0].message, errors[0].pos[0])
      documents.push(toData(contents, budget, fail))
    }
  }
  const compose = (parsed: Iterable<CST.Token>): void => {
    for (const token of parsed) {
      documentStart = parser.offset
      collect(composer.next(token))
    }
  }

  lines.addNewLine(0)
  for (const lexeme of new Lexer().lex(text)) {
    compose(parser.next(lexeme))
    if (parser.stack.length > LIMITS.nesting) fail(`nested deeper than ${LIMITS.nesting} levels`, parser.offset)
    if (parser.offset - documentStart > LIMITS.documentBytes) {
      fail(`the document is larger than the limit of ${sizeText(LIMITS.documentBytes)}`, documentStart)
    }
    if (++tokens % TOKENS_PER_TURN === 0) await setImmediate(undefined, { signal })
  }
  compose(parser.end())
  collect(composer.end())
  return documents
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

type Fail = (problem: string, offset: number) => never

function toData(root: unknown, budget: Budget, fail: Fail): unknown {
  const anchors = new Map<string, { value: unknown; cost: number }>()
  const spend = (bytes: number, offset: number): void => {
    budget.bytes -= bytes
    if (budget.bytes < 0) fail(`the data is larger than the limit of ${sizeText(LIMITS.outputBytes)}`, offset)
  }

  function convert(node: unknown): unknown {
    if (!isAlias(node) && !isScalar(node) && !isSeq(node) && !isMap(node)) return null
    const offset = node.range?.[0] ?? 0
    if (isAlias(node)) {
      const { value, cost } = anchors.get(node.source) ?? fail(`there is no anchor "${node.source}"`, offset)
      spend(cost, offset)
      return value
    }
    const before = budget.bytes
    spend(isScalar(node) ? String(node.value).length + 1 : 2, offset)
    let value: unknown
    if (isScalar(node)) value = scalarValue(node, (problem) => fail(problem, offset))
    else value = isSeq(node) ? node.items.map(convert) : Object.fromEntries(entriesOf(node.items, offset))
    if (node.anchor) anchors.set(node.anchor, { value, cost: before - budget.bytes })
    return value
  }

  function entriesOf(pairs: readonly { key: unknown; value: unknown }[], offset: number): [string, unknown][] {
    const merged: [string, unknown][][] = []
    const own: [string, unknown][] = []
    for (const { key, value } of pairs) {
      if (isScalar(key) && key.type === 'PLAIN' && key.value === '<<') {
        for (const source of [convert(value)].flat()) {
          merged.unshift(isRecord(source) ? Object.entries(source) : fail('only maps can be merged', offset))
        }
        continue
      }
      // Keys stay as written: `on` and `1.10` are not `true` and `1.1`.
      const name = isScalar(key) ? String(key.value) : convert(key)
      if (typeof name !== 'string') return fail('a key is a map or a list; is this an unrendered template?', offset)
      spend(name.length, offset)
      own.push([name, convert(value)])
    }
    return [...merged.flat(), ...own]
  }

  return convert(root)
}

/** Go's reading of YAML 1.1: `yes` is true and `0644` is octal, while dates and `12:30` stay text. */
function scalarValue({ value, type, tag }: Scalar, fail: (problem: string) => never): unknown {
  const text = typeof value === 'string' ? value : ''
  const hint = tag?.replace('tag:yaml.org,2002:', '')
  if (hint === 'binary') return Buffer.from(text, 'base64').toString()
  if (hint === undefined ? type !== 'PLAIN' : !['int', 'float', 'bool', 'null'].includes(hint)) return text
  if (/^(|~|null|Null|NULL)$/.test(text)) return null
  if (/^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true
  if (/^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false
  if (/^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) fail(`${text} cannot be stored; quote it`)
  if (!/^[-+.\d]/.test(text)) return text
  const digits = text.replaceAll('_', '').replace(/^[-+]/, '')
  const isWhole = /^(\d+|0x[\da-f]+|0o[0-7]+|0b[01]+)$/i.test(digits)
  if (!isWhole && !/^(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i.test(digits)) return text
  const number = /^0[0-7]+$/.test(digits) ? parseInt(digits, 8) : Number(digits)
  if (!Number.isFinite(number)) return text
  // Bounds such as the largest int64 are common in CRDs, where the server rounds them too.
  if (isWhole && !Number.isSafeInteger(number) && number < 2 ** 63) {
    fail(`the number ${text} is too large to keep exactly; quote it if it is text`)
  }
  return text.startsWith('-') ? -number : number
}

/** Whether there is a `#@` comment, as opposed to those characters within a string. */
export async function hasYttAnnotations(text: string, signal?: AbortSignal): Promise<boolean> {
  let previous = ''
  let tokens = 0
  for (const lexeme of new Lexer().lex(text)) {
    // The lexer announces a scalar's text with this control character.
    if (lexeme.startsWith('#@') && previous !== '\x1f') return true
    previous = lexeme
    if (++tokens % TOKENS_PER_TURN === 0) await setImmediate(undefined, { signal })
  }
  return false
}
