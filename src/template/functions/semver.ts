// Masterminds' version constraints, which differ from npm's in their commas, `!=`, wildcards and prereleases.
import { Budget, activate, activeBudget, defaultLimits, spend } from '../budget.js'
import { attempt, fail } from '../errors.js'
import { quote } from '../format/quote.js'
import { type Functions, fn } from '../values/signature.js'
import { type Version, comparePrereleases, compareVersions, parseVersion, versionPattern } from './version.js'

interface Term {
  readonly operator: string
  /** With zeros for the parts left open. */
  readonly bound: Version
  /** How many of the three numbers are given. */
  readonly given: number
}

const LONGEST_CONSTRAINT = 512
const MOST_ALTERNATIVES = 32

const loose = versionPattern('[0-9xX*|]+')
const plain = loose.replace(/\((?!\?)/g, '(?:')
const space = String.raw`[\t\n\f\r ]`
const operator = String.raw`!=|>=|=>|<=|=<|~>|[=><~^]`
const hyphenRange = new RegExp(`(?<!${space})${space}*(${plain})${space}+-${space}+(${plain})${space}*`, 'g')
const term = new RegExp(`(?:(${operator})${space}*)?${loose}`, 'g')
const termShape = `(?:(?:${operator})${space}*)?${plain}`
const termList = new RegExp(`^${space}*${termShape}(?:(?:${space}*,${space}*|${space}+)${termShape})*${space}*$`)

function parseTerm([, operator = '', major, minor, patch, pre]: RegExpMatchArray): Term {
  const numbers = [major, minor, patch]
  const open = numbers.findIndex((part) => part === undefined || /^[xX*]$/.test(part))
  const given = open < 0 ? 3 : open
  const text = (numbers.slice(0, given).join('.') || '0') + (pre ? `-${pre}` : '')
  const bound = attempt(
    () => parseVersion(text),
    () => fail('constraint parser error'),
  )
  return { operator, bound, given }
}

/** Alternatives, each of which needs all its terms. */
function parseConstraint(text: string): Term[][] {
  if (text.length > LONGEST_CONSTRAINT) fail(`constraint string is too long (max ${LONGEST_CONSTRAINT} bytes)`)
  spend(text.length)
  const alternatives = (text.includes('-') ? text.replace(hyphenRange, '>= $1, <= $2 ') : text).split('||')
  if (alternatives.length > MOST_ALTERNATIVES) fail(`too many constraint groups (max ${MOST_ALTERNATIVES})`)
  return alternatives.map((terms) =>
    termList.test(terms) ? Array.from(terms.matchAll(term), parseTerm) : fail(`improper constraint: ${quote(terms)}`),
  )
}

function satisfies(version: Version, { operator, bound, given }: Term): boolean {
  const [v, b] = [version.parts, bound.parts]
  const sign = compareVersions(version, bound)
  const sharesFirst = (count: number): boolean =>
    v.major === b.major && (count < 2 || v.minor === b.minor) && (count < 3 || v.patch === b.patch)
  const isPartial = given === 1 || given === 2
  const isZero = b.major + b.minor + b.patch === 0n
  const isWithinTilde = sign >= 0 && ((isZero && !isPartial) || sharesFirst(given === 1 ? 1 : 2))
  switch (operator) {
    case '<':
      return sign < 0
    case '>=':
    case '=>':
      return sign >= 0
    case '>':
      return sign > 0 && !(isPartial && sharesFirst(given))
    case '<=':
    case '=<':
      return sign <= 0 || (given < 3 && sharesFirst(given || 2))
    case '!=':
      return isPartial ? !sharesFirst(given) || (given === 2 && comparePrereleases(v.pre, b.pre) !== 0) : sign !== 0
    case '~':
    case '~>':
      return isWithinTilde
    case '^':
      return sign >= 0 && sharesFirst(b.major > 0n || given === 1 ? 1 : b.minor > 0n || given === 2 ? 2 : 3)
    default:
      return given === 3 ? sign === 0 : isWithinTilde
  }
}

function matches(version: Version, alternatives: readonly Term[][]): boolean {
  // A prerelease can match only an alternative in which some term names one.
  const admits = (terms: readonly Term[]): boolean => !version.parts.pre || terms.some(({ bound }) => bound.parts.pre)
  return alternatives.some((terms) => admits(terms) && terms.every((each) => satisfies(version, each)))
}

/**
 * The highest version that meets a constraint by the rules of Helm and of `semverCompare`. What is not a version is
 * passed over. Throws if the constraint cannot be read.
 *
 * @example
 * highestVersion(['1.2.0', '2.0.0'], '>=1.0.0, !=2.0.0') // '1.2.0'
 */
export function highestVersion(versions: readonly string[], constraint: string): string | undefined {
  // No render is under way, and its budget is not to pay for this.
  const render = activeBudget()
  activate(new Budget({ ...defaultLimits, steps: Infinity, busyMs: Infinity }))
  try {
    const alternatives = parseConstraint(constraint)
    let highest: Version | undefined
    for (const text of versions) {
      const version = attempt<Version | undefined>(
        () => parseVersion(text),
        () => undefined,
      )
      if (version && matches(version, alternatives) && (!highest || compareVersions(version, highest) > 0))
        highest = version
    }
    return highest?.original
  } finally {
    activate(render)
  }
}

export const semverFunctions: Functions = {
  semver: fn(['string'], parseVersion),
  semverCompare: fn(['string', 'string'], (constraint, text) => {
    const alternatives = parseConstraint(constraint)
    return matches(parseVersion(text), alternatives)
  }),
}
