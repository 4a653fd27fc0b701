import type * as Yaml from 'yaml'
import { mebibytes } from '../../core/memory.js'
import { yaml } from '../libraries.cjs'
import { toError } from '../../core/errors.js'
import { integerOf, isLong } from '../../core/exact-numbers.js'
import { isRecord } from '../../core/json.js'
import type { Dialect } from './dialects.js'
import { formatFloat, type Scalar } from './scalars.js'
import { type Positions } from './syntax.js'

export interface Limits {
  readonly depth: number
  readonly documentBytes: number
  /** The parser takes some hundred bytes for each token, until the document ends. */
  readonly documentTokens: number
  /** These three count over the whole text, and bound a "billion laughs" document. */
  readonly aliases: number
  readonly aliasedNodes: number
  readonly aliasedBytes: number
}

/** Bounds the data that comes out of several texts together, with an alias counted as often as it is used. */
export interface Budget {
  readonly bytes: number
  spent: number
  /** The same for scalars, lists and maps, since a small one takes far more memory than text. */
  readonly values?: { readonly most: number; spent: number }
}

export interface ConvertOptions {
  readonly dialect: Dialect
  /** Gives the value for an integer (`bigint`) or a float, or throws. Default: the nearest finite number. */
  readonly number?: (value: bigint | number) => unknown
  readonly budget?: Budget
  /** Told of each key that replaces an earlier one, in a dialect that allows it. */
  readonly onRepeatedKey?: (key: string, line: number) => void
}

const TYPED_TAG = /^tag:yaml\.org,2002:(?:int|float|bool|null|timestamp)$/
const BINARY_TAG = 'tag:yaml.org,2002:binary'

export function finiteNumber(value: bigint | number): number {
  const number = Number(value)
  if (!Number.isFinite(number)) throw new Error(`${formatFloat(number)} is not a JSON number; quote it`)
  return number
}

const startOf = (node: Yaml.Node): number => node.range?.[0] ?? 0

/** Gives a function that turns one document's nodes into plain data. Its limits count over all its calls. */
export function createConverter(
  { dialect, number = finiteNumber, budget = { bytes: Infinity, spent: 0 }, onRepeatedKey }: ConvertOptions,
  limits: Limits,
  positions: Positions,
): (root: unknown) => unknown {
  const { isAlias, isNode, isScalar, isSeq } = yaml()
  const fail = (node: Yaml.Node, problem: string): never => positions.fail(startOf(node), problem)
  const anchors = new Map<string, { node: Yaml.Node; value: unknown; nodes: number; bytes: number }>()
  const aliased = { count: 0, nodes: 0, bytes: 0 }
  let nodes = 0

  function spend(node: Yaml.Node, count: number, bytes: number): void {
    nodes += count
    budget.spent += bytes
    if (budget.values && (budget.values.spent += count) > budget.values.most) {
      fail(node, `the data has more than the limit of ${budget.values.most} values`)
    }
    if (budget.spent > budget.bytes) fail(node, `the data is larger than the limit of ${mebibytes(budget.bytes)}`)
  }

  function follow(alias: Yaml.Alias): { node: Yaml.Node; value: unknown } {
    const anchor =
      anchors.get(alias.source) ?? fail(alias, 'an alias must follow the whole of its anchor; if it is text, quote it')
    if (++aliased.count > limits.aliases) fail(alias, `more than ${limits.aliases} aliases; split the file`)
    if ((aliased.nodes += anchor.nodes) > limits.aliasedNodes) fail(alias, 'document contains excessive aliasing')
    if ((aliased.bytes += anchor.bytes) > limits.aliasedBytes) {
      fail(alias, `aliases expand to more than ${mebibytes(limits.aliasedBytes)}`)
    }
    spend(alias, anchor.nodes, anchor.bytes)
    return anchor
  }

  function meaningOf(node: Yaml.Scalar): Scalar {
    const { source: text = '', tag, type } = node
    if (tag !== BINARY_TAG) return (tag ? TYPED_TAG.test(tag) : type === 'PLAIN') ? dialect.resolve(text) : text
    if (/[^\s\w+/=]/.test(text)) fail(node, 'a !!binary value must be base64')
    return Buffer.from(text, 'base64').toString()
  }

  function scalarOf(node: Yaml.Scalar): unknown {
    const value = meaningOf(node)
    if (typeof value !== 'bigint' && typeof value !== 'number') return value
    try {
      const given = number(value)
      return typeof value === 'bigint' && isLong(given) ? integerOf(value) : given
    } catch (error) {
      return fail(node, toError(error).message)
    }
  }

  function keyOf(given: Yaml.Node): string {
    const node = isAlias(given) ? follow(given).node : given
    if (!isScalar(node))
      return fail(given, 'a key is not a string; fill in an unrendered template, or quote a value that starts with {{')
    if (given.anchor) convert(given)
    else spend(given, 0, node.source?.length ?? 0)
    return dialect.key(meaningOf(node), node.source ?? '') ?? fail(given, 'a key is not a string; quote it')
  }

  function mappingOf(map: Yaml.YAMLMap): unknown {
    const entries = new Map<string, unknown>()
    const own = new Set<string>()
    for (const { key: given, value } of map.items) {
      const key = isNode(given) ? given : map
      if (isScalar(key) && key.type === 'PLAIN' && key.source === '<<') {
        // Of the maps in one merge, the first wins.
        const sources = [convert(value)].flat()
        for (const source of dialect.laterWins ? sources.reverse() : sources) {
          for (const [name, item] of Object.entries(isRecord(source) ? source : fail(key, 'only maps can be merged'))) {
            if (dialect.laterWins || !entries.has(name)) entries.set(name, item)
          }
        }
        continue
      }
      const name = keyOf(key)
      if (own.has(name)) {
        if (!dialect.laterWins) fail(key, `mapping key ${JSON.stringify(name)} already defined`)
        onRepeatedKey?.(name, positions.lineAt(startOf(key)))
      }
      own.add(name)
      entries.set(name, convert(value))
    }
    return Object.fromEntries(entries)
  }

  function convert(node: unknown): unknown {
    if (!isNode(node)) return null
    if (isAlias(node)) return follow(node).value
    const [nodesBefore, bytesBefore] = [nodes, budget.spent]
    spend(node, 1, isScalar(node) ? (node.source?.length ?? 0) + 1 : 2)
    if (node.anchor) anchors.delete(node.anchor)
    const value = isScalar(node) ? scalarOf(node) : isSeq(node) ? node.items.map(convert) : mappingOf(node)
    if (node.anchor) {
      anchors.set(node.anchor, { node, value, nodes: nodes - nodesBefore, bytes: budget.spent - bytesBefore })
    }
    return value
  }

  return (root) => {
    anchors.clear()
    return convert(root)
  }
}
