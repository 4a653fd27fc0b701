import { PackageError } from './errors.js'
import type { VersionSelection } from './schemas.js'

// Not node-semver: Carvel orders by build metadata too, compares prereleases plainly, and has its own range grammar.

export interface Version {
  readonly core: readonly string[]
  readonly prerelease: readonly string[]
  readonly build: readonly string[]
}

const NUMBER = '(0|[1-9][0-9]*)'
const PARTS = '([0-9A-Za-z-]+(?:\\.[0-9A-Za-z-]+)*)'
export const VERSION_PATTERN = new RegExp(`^v?${NUMBER}\\.${NUMBER}\\.${NUMBER}(?:-${PARTS})?(?:\\+${PARTS})?$`)

export function parseVersion(text: string): Version | undefined {
  const match = VERSION_PATTERN.exec(text)
  if (!match) return undefined
  return { core: match.slice(1, 4), prerelease: match[4]?.split('.') ?? [], build: match[5]?.split('.') ?? [] }
}

function comparePart(a: string, b: string): number {
  const [aIsNumber, bIsNumber] = [/^\d+$/.test(a), /^\d+$/.test(b)]
  if (aIsNumber !== bIsNumber) return aIsNumber ? -1 : 1
  if (aIsNumber) return Math.sign(Number(BigInt(a) - BigInt(b)))
  return a < b ? -1 : Number(a > b)
}

function compareParts(a: readonly string[], b: readonly string[]): number {
  for (const [index, part] of a.entries()) {
    const other = b[index]
    const order = other === undefined ? 1 : comparePart(part, other)
    if (order !== 0) return order
  }
  return a.length < b.length ? -1 : 0
}

export function compareVersions(a: Version, b: Version): number {
  const releaseOrder = Number(a.prerelease.length === 0) - Number(b.prerelease.length === 0)
  return (
    compareParts(a.core, b.core) ||
    releaseOrder ||
    compareParts(a.prerelease, b.prerelease) ||
    compareParts(a.build, b.build)
  )
}

type Test = (version: Version) => boolean

const OPERATORS: Readonly<Record<string, (order: number) => boolean>> = {
  '': (order) => order === 0,
  '=': (order) => order === 0,
  '==': (order) => order === 0,
  '!': (order) => order !== 0,
  '!=': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
}

/** Tells whether a version lies below (-1), within (0) or above (1) a version or a wildcard such as `1.2.x`. */
function parseOperand(text: string): ((version: Version) => number) | undefined {
  const exact = parseVersion(text)
  if (exact) return (version) => compareVersions(version, exact)
  const [, major, minor] = /^v?(\d+)\.(?:(\d+)\.x|x|x\.x)$/.exec(text) ?? []
  if (major === undefined) return undefined
  const next = (part: string): string => String(BigInt(part) + 1n)
  const release = (...core: string[]): Version => ({ core, prerelease: [], build: [] })
  const from = release(major, minor ?? '0', '0')
  const until = minor === undefined ? release(next(major), '0', '0') : release(major, next(minor), '0')
  return (version) => (compareVersions(version, from) < 0 ? -1 : Number(compareVersions(version, until) >= 0))
}

/** Compiles constraints such as `>=1.2.0 <2.0.0 || 3.x`. Empty text admits everything. */
export function parseConstraints(constraints: string): Test {
  if (constraints.trim() === '') return () => true
  const parseTerm = (term: string): Test => {
    const operator = /^[<>=!]*/.exec(term)?.[0] ?? ''
    const accepts = OPERATORS[operator]
    const locate = parseOperand(term.slice(operator.length))
    if (accepts && locate) return (version) => accepts(locate(version))
    const advice = /^[~^]/.test(term) ? 'there are no caret or tilde ranges; write' : 'write'
    throw new PackageError(
      `cannot read "${term}" in the constraints "${constraints}": ${advice} something like ">=1.2.0 <2.0.0" or "1.2.x"`,
    )
  }
  const alternatives = constraints.split('||').map((alternative) => {
    const spaced = alternative.trim().split(/\s+/).join(' ')
    return spaced
      .replaceAll(/([<>=!]) /g, '$1')
      .split(' ')
      .map(parseTerm)
  })
  return (version) => alternatives.some((terms) => terms.every((term) => term(version)))
}

/** The candidates that a selection admits, highest first. Those without a valid version are left out. */
export function admitted<T>(
  candidates: readonly T[],
  versionOf: (item: T) => string,
  selection: VersionSelection,
): T[] {
  const { constraints = '', prereleases } = selection
  const satisfies = parseConstraints(constraints)
  const namesOneVersion = parseVersion(constraints.trim()) !== undefined
  const isStableEnough = ({ prerelease }: Version): boolean => {
    if (prerelease.length === 0 || namesOneVersion) return true
    if (!prereleases) return false
    return !prereleases.identifiers?.length || prereleases.identifiers.some((part) => prerelease.includes(part))
  }
  return candidates
    .flatMap((item) => {
      const version = parseVersion(versionOf(item))
      return version && isStableEnough(version) && satisfies(version) ? [{ item, version }] : []
    })
    .sort((a, b) => compareVersions(b.version, a.version))
    .map(({ item }) => item)
}

/** The kapp-controller release whose behaviour this service follows, for Packages and templates that ask. */
export const KAPP_CONTROLLER_VERSION = '0.53.0'
