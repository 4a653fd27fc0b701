// Versions as Masterminds/semver reads them. Unlike npm's, they may omit parts, have leading zeros and use 64 bits.
import { spend } from '../budget.js'
import { fail } from '../errors.js'
import { parseDigits } from '../values/numerals.js'
import { fn, methodFrom } from '../values/signature.js'
import { type Callable, Int, Struct, type Value, int } from '../values/value.js'

const LONGEST_VERSION = 256

const identifiers = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`

/** Captures the three numbers, the prerelease and the metadata. */
export function versionPattern(number: string): string {
  return String.raw`v?(${number})(?:\.(${number}))?(?:\.(${number}))?(?:-(${identifiers}))?(?:\+(${identifiers}))?`
}

const wholeVersion = new RegExp(`^${versionPattern('[0-9]+')}$`)

interface Parts {
  readonly major: bigint
  readonly minor: bigint
  readonly patch: bigint
  readonly pre: string
  readonly metadata: string
}

function unsigned(value: bigint): Int {
  return new Int(value, 'uint64')
}

function textOf({ major, minor, patch, pre, metadata }: Parts): string {
  return `${major}.${minor}.${patch}${pre && `-${pre}`}${metadata && `+${metadata}`}`
}

export class Version extends Struct {
  constructor(
    readonly parts: Parts,
    readonly original: string,
    type = '*semver.Version',
  ) {
    const fields = Object.entries<bigint | string>({ ...parts, original })
    super(
      type,
      new Map(fields.map(([name, part]): [string, Value] => [name, typeof part === 'bigint' ? unsigned(part) : part])),
    )
  }

  override get isOpaque(): boolean {
    return true
  }

  override describe(): string {
    return textOf(this.parts)
  }

  override jsonText(): string {
    return this.describe()
  }

  override method(name: string): Callable | undefined {
    return methodFrom(methods, this, name) ?? (this.isPointer ? methodFrom(pointerMethods, this, name) : undefined)
  }

  with(changes: Partial<Parts>): Version {
    const parts = { ...this.parts, ...changes }
    return new Version(parts, (this.original.startsWith('v') ? 'v' : '') + textOf(parts), 'semver.Version')
  }
}

function uint64(digits: string): bigint | undefined {
  const value = parseDigits(digits)
  return value !== undefined && value < 2n ** 64n ? value : undefined
}

function checkedIdentifiers(text: string, part: 'prerelease' | 'metadata'): string {
  if (text === '') return text
  for (const identifier of text.split('.')) {
    if (part === 'prerelease' && /^0\d+$/.test(identifier)) fail('version segment starts with 0')
    if (!/^[0-9A-Za-z-]+$/.test(identifier)) fail(`invalid ${part} string`)
  }
  return text
}

export function parseVersion(text: string): Version {
  if (text.length > LONGEST_VERSION) fail(`version string is too long (max ${LONGEST_VERSION} bytes)`)
  spend(text.length)
  const [, major = '', minor = '0', patch = '0', pre = '', metadata = ''] =
    wholeVersion.exec(text) ?? fail('invalid semantic version')
  const number = (digits: string): bigint =>
    uint64(digits) ?? fail(`error parsing version segment: strconv.ParseUint: parsing "${digits}": value out of range`)
  const numbers = { major: number(major), minor: number(minor), patch: number(patch) }
  return new Version({ ...numbers, pre: checkedIdentifiers(pre, 'prerelease'), metadata }, text)
}

function order<T extends bigint | string | number>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0
}

export function comparePrereleases(a: string, b: string): number {
  const [left, right] = [a.split('.'), b.split('.')]
  for (let index = 0; index < Math.max(left.length, right.length); index++) {
    const [x = '', y = ''] = [left[index], right[index]]
    const [m, n] = [uint64(x), uint64(y)]
    // Absent, then numbers, then words.
    const rank = (text: string, number: bigint | undefined): number => (!text ? 0 : number === undefined ? 2 : 1)
    const result = order(rank(x, m), rank(y, n)) || (m !== undefined && n !== undefined ? order(m, n) : order(x, y))
    if (result) return result
  }
  return 0
}

export function compareVersions({ parts: a }: Version, { parts: b }: Version): number {
  const numbers = order(a.major, b.major) || order(a.minor, b.minor) || order(a.patch, b.patch)
  return numbers || Number(!a.pre) - Number(!b.pre) || comparePrereleases(a.pre, b.pre)
}

type Method = (version: Version) => Callable

const released = { pre: '', metadata: '' }

function next(parts: Parts, part: 'major' | 'minor' | 'patch'): bigint {
  return parts[part] < 2n ** 64n - 1n ? parts[part] + 1n : fail(`${part} version increment would overflow uint64`)
}

const methods: Record<string, Method> = {
  String: (version) => fn([], () => version.describe()),
  Major: ({ parts }) => fn([], () => unsigned(parts.major)),
  Minor: ({ parts }) => fn([], () => unsigned(parts.minor)),
  Patch: ({ parts }) => fn([], () => unsigned(parts.patch)),
  Prerelease: ({ parts }) => fn([], () => parts.pre),
  Metadata: ({ parts }) => fn([], () => parts.metadata),
  IncMajor: (v) => fn([], () => v.with({ ...released, major: next(v.parts, 'major'), minor: 0n, patch: 0n })),
  IncMinor: (v) => fn([], () => v.with({ ...released, minor: next(v.parts, 'minor'), patch: 0n })),
  IncPatch: (v) => fn([], () => v.with({ ...released, patch: v.parts.pre ? v.parts.patch : next(v.parts, 'patch') })),
  SetPrerelease: (v) => fn(['string'], (text) => v.with({ pre: checkedIdentifiers(text, 'prerelease') })),
  SetMetadata: (v) => fn(['string'], (text) => v.with({ metadata: checkedIdentifiers(text, 'metadata') })),
}

function comparison(answer: (sign: number) => Value): Method {
  return (version) => fn(['*semver.Version'], (other) => answer(compareVersions(version, other as Version)))
}

const pointerMethods: Record<string, Method> = {
  Original: ({ original }) => fn([], () => original),
  Compare: comparison(int),
  Equal: comparison((sign) => sign === 0),
  LessThan: comparison((sign) => sign < 0),
  LessThanEqual: comparison((sign) => sign <= 0),
  GreaterThan: comparison((sign) => sign > 0),
  GreaterThanEqual: comparison((sign) => sign >= 0),
}
