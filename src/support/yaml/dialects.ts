import {
  formatFloat,
  parseInteger,
  resemblesOtherType,
  resolveAsKubectl,
  resolvePlain,
  type Scalar,
} from './scalars.js'

export interface Dialect {
  /** What an unquoted scalar means. */
  readonly resolve: (text: string) => Scalar
  /** The JSON key for a scalar with this meaning and spelling, or `undefined` if it cannot be one. */
  readonly key: (value: Scalar, text: string) => string | undefined
  /** Whether a repeated key, or a `<<` that comes later, replaces a value. If not, a repeated key is an error. */
  readonly laterWins: boolean
}

/** kubectl narrows a float to 32 bits before it writes it as a key. */
function shortestFloat32(value: number): number {
  const narrow = Math.fround(value)
  for (let digits = 1; digits < 9; digits++) {
    const candidate = Number(narrow.toPrecision(digits))
    if (Math.fround(candidate) === narrow) return candidate
  }
  return Number(narrow.toPrecision(9))
}

/** Manifests, as kubectl, Helm and kapp read them with Go's yaml.v2. The key `on` is `"true"`. */
export const KUBECTL: Dialect = {
  resolve: resolveAsKubectl,
  key: (value) => (typeof value === 'number' ? formatFloat(shortestFloat32(value)) : value?.toString()),
  laterWins: true,
}

/** Kubeconfigs, where `007` and `1e3` are the names that they look like. */
export const TEXT_ONLY: Dialect = {
  resolve: (text) => (resolvePlain(text) === null ? null : text),
  key: (_value, text) => text,
  laterWins: true,
}

export interface WritingDialect extends Dialect {
  /** An integer with any base prefix: `010` is 8. */
  readonly parseInteger: (text: string) => bigint | undefined
  readonly formatFloat: (value: number) => string
  /** Whether a string needs quotes, because some parser would take the bare text for another type. */
  readonly resemblesOtherType: (text: string) => boolean
}

/** Go's yaml.v3 on its way to JSON, and how it writes scalars. */
export const YAML_V3: WritingDialect = {
  parseInteger,
  formatFloat,
  resemblesOtherType,
  resolve: resolvePlain,
  key: (value, text) => (typeof value === 'string' ? text : undefined),
  laterWins: false,
}
