import type { Annotations } from './provider.js'

/** AWS's limit for an ARN. Every account's values stay in memory, and an annotation can hold 256 KiB. */
export const LONGEST_VALUE = 2048

export function parseInt64(text: string | undefined): number | undefined {
  if (text === undefined || !/^[+-]?0*\d{1,19}$/.test(text)) return undefined
  return BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? Number(text) : undefined
}

/** The form that an annotation must have: its words, and its value if it has that form. */
export type Form<T> = readonly [words: string, parse: (text: string) => T | undefined]

export const matching = (pattern: RegExp, words: string): Form<string> => [
  words,
  (text) => (pattern.test(text) ? text : undefined),
]

export const between = (least: number, most: number, words: string): Form<number> => [
  words,
  (text) => [parseInt64(text) ?? NaN].find((value) => value >= least && value <= most),
]

/** Reads the annotations of one prefix, and remembers the first that is malformed. */
export class AnnotationReader {
  problem: string | undefined

  constructor(
    private readonly annotations: Annotations,
    private readonly prefix: string,
    private readonly whose: 'account' | 'pod',
  ) {}

  text(name: string): string | undefined {
    const value = this.annotations?.[`${this.prefix}/${name}`]
    return value === undefined ? value : String(value)
  }

  read<T>(name: string, [words, parse]: Form<T>): T | undefined {
    const text = this.text(name)
    if (text === undefined) return undefined
    if (text.length > LONGEST_VALUE) return this.refuse(name, 'is too long')
    return parse(text) ?? this.refuse(name, `must be ${words}`)
  }

  /** The containers that an annotation names. One that cannot be a name would otherwise get the identity unnoticed. */
  names(name: string, separator: string): ReadonlySet<string> {
    const names =
      this.text(name)
        ?.split(separator)
        .flatMap((part) => part.trim() || []) ?? []
    if (names.some((each) => !/^[\w.-]+$/.test(each))) this.refuse(name, `must be names, separated by "${separator}"`)
    return new Set(names)
  }

  refuse(name: string, why: string): undefined {
    this.problem ??= `the ${this.whose}'s annotation ${this.prefix}/${name} ${why}`
    return undefined
  }
}

/** Without its absent fields, or `undefined` if all are. */
export function present<T extends object>(fields: T): T | undefined {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined)
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined
}
