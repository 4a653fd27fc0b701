import { yaml } from '../libraries.cjs'

/** A quote that no backslash or second quote escapes ends it. */
function isClosed(quoted: string): boolean {
  const [quote] = quoted
  if (quoted.length < 2 || quoted.at(-1) !== quote) return false
  const escape = quote === '"' ? '\\' : "'"
  let escapes = 0
  while (escapes < quoted.length - 2 && quoted.at(-2 - escapes) === escape) escapes++
  return escapes % 2 === 0
}

/**
 * Go's parsers let the later lines of a quoted string or of `[...]` start at any column, and real charts rely on it.
 * The `yaml` package gives up on such a value. A new lexer then starts at the value, where it expects no indentation,
 * and reads on from there.
 */
export function* lexemes(text: string): Generator<string> {
  const { Lexer, CST } = yaml()
  /** Where the latest value outside any brackets starts, and how many of its lexemes have been yielded. */
  let value = { start: 0, yielded: 0 }
  for (let from = 0, skip = 0; ;) {
    let [offset, depth, isScalar, gaveUp] = [from, 0, false, false]
    for (const lexeme of new Lexer().lex(text.slice(from))) {
      const type: string | null = isScalar ? 'text' : CST.tokenType(lexeme)
      if (depth === 0 && skip === 0) value = { start: offset, yielded: 0 }
      const isCut = type === 'flow-error-end' || (type?.endsWith('quoted-scalar') && !isClosed(lexeme))
      if ((gaveUp = Boolean(isCut) && value.start > from)) break

      isScalar = type === 'scalar'
      if (type === 'flow-error-end') depth = 0
      else if (type === 'flow-map-start' || type === 'flow-seq-start') depth++
      else if (type === 'flow-map-end' || type === 'flow-seq-end') depth = Math.max(depth - 1, 0)
      if (!isScalar && type !== 'doc-mode' && type !== 'flow-error-end') offset += lexeme.length

      if (skip > 0) skip--
      else {
        value.yielded++
        yield lexeme
      }
    }
    if (!gaveUp) return
    // A lexer begins by announcing a document.
    ;[from, skip] = [value.start, value.yielded + 1]
  }
}
