const TOKENS = /\\u\{\w+\}|\\u[\da-fA-F]{4}|\\[pP]\{[^}]*\}|\\.|\(\?<?[=!]|\[\^?\]|\{\d+,?\d*\}|./gsu
const SHARED_LETTER_ESCAPES = /[dDwWsSbBfnrtvx]/
const LONGEST_REPEAT = 1000

/** A regular expression in the API server's syntax, which is Go's, or the feature that Go lacks. */
export function toGoPattern({ source, flags }: RegExp): { pattern: string } | { lacks: string } {
  const [flag] = /[vy]/.exec(flags) ?? []
  if (flag) return { lacks: `the flag ${flag}` }
  const modes = flags.replace(/[^ims]/g, '')
  let pattern = modes ? `(?${modes})` : ''
  let inClass = false
  for (const [token] of source.matchAll(TOKENS)) {
    const translated = token.startsWith('\\') ? translateEscape(token, inClass, flags) : translate(token, inClass)
    if (translated === undefined) return { lacks: token }
    pattern += translated
    if (token === '[') inClass = true
    else if (!token.startsWith('\\') && token.endsWith(']')) inClass = false
  }
  return { pattern }
}

function translate(token: string, inClass: boolean): string | undefined {
  // Within a class, Go would take a bracket for the start of a name such as [:alpha:].
  if (inClass) return token.replace('[', '\\[')
  if (token === '[^]') return '[\\s\\S]'
  if (token === '[]' || token.startsWith('(?')) return undefined
  const counts = token.startsWith('{') ? (token.match(/\d+/g) ?? []) : []
  return counts.some((count) => Number(count) > LONGEST_REPEAT) ? undefined : token
}

function translateEscape(token: string, inClass: boolean, flags: string): string | undefined {
  const letter = token.charAt(1)
  if (token.length > 2) {
    if (token.includes('{') && !flags.includes('u')) return undefined
    const argument = token.slice(2).replace(/[{}]/g, '')
    if (letter === 'u') return /^d[89a-f]..$/i.test(argument) ? undefined : `\\x{${argument}}`
    const [, category, script] = /^([A-Z][a-z]?)$|^(?:Script|sc)=(\w+)$/.exec(argument) ?? []
    return category || script ? `\\${letter}{${category ?? script}}` : undefined
  }
  if (letter === '0') return '\\x00'
  if (inClass && letter === 'b') return '\\x08'
  return /[\da-zA-Z]/.test(letter) && !SHARED_LETTER_ESCAPES.test(letter) ? undefined : token
}
