import { SECRET_PREFIX, toBase64 } from '../tenants.js'

const SIGNS: readonly (readonly [problem: string, pattern: RegExp])[] = [
  ['a token', /eyJ[\w-]{10,}\.[\w-]{10,}/],
  ["a Secret's data", new RegExp(`${SECRET_PREFIX}|${toBase64(SECRET_PREFIX).slice(0, 6)}`)],
  ['a warning from Node', /^\(node:\d+\) /],
  ['a programming error', /\b(Type|Reference|Range)Error\b|Cannot read properties|is not a function/],
]

/** The first line of each kind that a service must never log. */
export function logProblems(log: string): string[] {
  const lines = log.split('\n')
  return SIGNS.flatMap(([problem, pattern]) => {
    const index = lines.findIndex((line) => pattern.test(line))
    return index < 0 ? [] : `line ${index + 1} holds ${problem}`
  })
}
