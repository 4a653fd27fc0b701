import { TerminalError } from '../../../index.js'
import { SECRET_BYTES, tooLarge } from '../secret.js'
import { print, select, type Spend, stepsUpTo } from './select.js'
import { LONGEST_PATH, parsePath, type Path, QUOTED } from './syntax.js'

type Part = string | { readonly path: Path; readonly body?: readonly Part[] }

/** About a tenth of a second. */
const MOST_STEPS = 1_000_000
/** A full Secret in base64, with its annotations. */
const MOST_CHARACTERS = 2 * SECRET_BYTES
const DEEPEST_RANGE = 16

/** secretgen-controller also takes kubectl's braces. These forms of them cannot be mistaken for JSON or Go templates. */
const BRACED = String.raw` *(?:(?:[$@]?(?:\.(?!\.\.)|\[')|range )[^{}\n]+|(?:end|${QUOTED}) *)`
const OPENING = new RegExp(String.raw`\$\(|(?<!\{)\{(?<braced>${BRACED})\}`, 'g')
const WITHIN = String.raw`${QUOTED}|\\.|[^()"'\\\n]`
const UP_TO_CLOSING = new RegExp(String.raw`^(?:${WITHIN}|\((?:${WITHIN})*\))*(?=\))`)

function parse(text: string, spend: Spend): Part[] {
  const root: Part[] = []
  const enclosing: Part[][] = []
  let parts = root
  let end = 0
  for (const { 0: opening, index, groups } of text.matchAll(OPENING)) {
    if (index < end) continue
    const rest = text.slice(index + 2, index + 3 + LONGEST_PATH)
    const action = groups?.braced ?? UP_TO_CLOSING.exec(rest)?.[0]
    spend(20 + (action ?? rest).length)
    if (action === undefined) {
      if (/^ *\./.test(rest)) throw new TerminalError('the path is malformed: it is too long, or "$(" is not closed')
      continue
    }
    parts.push(text.slice(end, index))
    end = index + (groups?.braced ? opening.length : action.length + 3)
    const [isRange, ranged = ''] = /^ *range\b(.*)/s.exec(action) ?? []
    if (isRange) {
      if (enclosing.push(parts) > DEEPEST_RANGE) throw new TerminalError(`ranges are nested over ${DEEPEST_RANGE} deep`)
      const body: Part[] = []
      parts.push({ path: parsePath(ranged), body })
      parts = body
    } else if (action.trim() === 'end') {
      const outer = enclosing.pop()
      if (!outer) throw new TerminalError('"end" has no range')
      parts = outer
    } else {
      parts.push({ path: parsePath(action) })
    }
  }
  parts.push(text.slice(end))
  return root
}

/** A function that fills in the `$(path)` of a text. Its limits on work and size hold for all its calls together. */
export function createRenderer(): (text: string, data: unknown) => string {
  const spend = stepsUpTo(MOST_STEPS)
  let characters = 0
  const counted = (text: string): string => {
    if ((characters += text.length) > MOST_CHARACTERS) throw tooLarge()
    return text
  }
  function run(parts: readonly Part[], data: unknown): string {
    spend(parts.length)
    const texts = parts.map((part) => {
      if (typeof part === 'string') return counted(part)
      const { path, body } = part
      const values = select(path, [data], spend)
      return values.map((value) => (body ? run(body, value) : counted(print(value)))).join(body ? '' : ' ')
    })
    return texts.join('')
  }
  return (text, data) => run(parse(text, spend), data)
}
