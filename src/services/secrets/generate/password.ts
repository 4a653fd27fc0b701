import { randomInt } from 'node:crypto'
import { TerminalError } from '../../../index.js'
import { type Password, PASSWORD_DEFAULTS } from '../kinds.js'
import { madeOnce } from './generator.js'

const DIGITS = '0123456789'
const LOWER = 'abcdefghijklmnopqrstuvwxyz'
const UPPER = LOWER.toUpperCase()
const LONGEST = 65_536

export function generatePassword(spec: Password['spec']): string {
  const { length, symbolCharSet, ...least } = { ...PASSWORD_DEFAULTS, ...spec }
  const classes = [
    [symbolCharSet, Number(least.symbols ?? 0)],
    [DIGITS, Number(least.digits ?? 0)],
    [UPPER, Number(least.uppercaseLetters ?? 0)],
    [LOWER, Number(least.lowercaseLetters ?? 0)],
  ] as const
  if (length < 0 || classes.some(([, count]) => count < 0)) throw new TerminalError('a length or a count is negative')
  const required = classes.reduce((sum, [, count]) => sum + count, 0)
  const total = Math.max(Number(length), required)
  if (total < 1 || total > LONGEST) throw new TerminalError(`a password must have from 1 to ${LONGEST} characters`)
  if (least.symbols && !symbolCharSet) throw new TerminalError('it asks for symbols, and symbolCharSet is empty')

  const password: string[] = []
  for (const [alphabet, count] of [...classes, [DIGITS + UPPER + LOWER, total - required] as const]) {
    const characters = Array.from(alphabet)
    for (let left = count; left > 0; left--) {
      // Each takes a random place, whose character moves to the end. That is a fair shuffle.
      const place = randomInt(password.length + 1)
      password.push(password[place] ?? '')
      password[place] = characters[randomInt(characters.length)] ?? ''
    }
  }
  return password.join('')
}

export const reconcilePassword = madeOnce<Password>(
  { type: 'kubernetes.io/basic-auth', stringData: { password: '$(value)' } },
  ({ spec }) => ({ value: generatePassword(spec) }),
)
