import { parseYaml, YAML_V3, YamlError } from '../../../../index.js'
import { FULL, LimitError } from '../cost.js'

/** How much more YAML may be parsed. */
export interface TokenBudget {
  tokensLeft: number
}

export interface ParseOptions {
  /** Gives the value for an integer (`bigint`) or a float. */
  readonly number: (value: bigint | number) => unknown
  /** Whether a key such as `80` is taken as its text. Default: it is an error. */
  readonly anyKeys?: boolean
  /** Default: the full allowance for this text alone. */
  readonly budget?: TokenBudget
}

const ANY_KEYS: typeof YAML_V3 = { ...YAML_V3, key: (_value, text) => text }
const LIMITS = { depth: 1000, aliases: Infinity, aliasedNodes: 100_000, aliasedBytes: Infinity }

/** The first document, as yaml.v3 reads it. */
export function parseDocument(
  text: string,
  { number, anyKeys = false, budget = { tokensLeft: FULL.yamlTokens } }: ParseOptions,
): unknown {
  const dialect = anyKeys ? ANY_KEYS : YAML_V3
  const onToken = (): void => {
    if (--budget.tokensLeft < 0) throw new LimitError(`the YAML exceeds ${FULL.yamlTokens} tokens`)
  }
  try {
    return parseYaml(text, { dialect, number, limits: LIMITS, firstOnly: true, onToken }).documents[0]?.value ?? null
  } catch (error) {
    throw error instanceof YamlError ? new Error(`yaml: ${error.message}`) : error
  }
}

/** Refuses what JSON cannot carry from here to the API server unchanged. */
export function jsonNumber(value: bigint | number): number {
  const number = Number(value)
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) !== value) {
    throw new Error('an integer is past 64 bits and would lose digits; keep it a string')
  }
  if (!Number.isFinite(number)) throw new Error(`json: unsupported value: ${YAML_V3.formatFloat(number)}`)
  return number
}
