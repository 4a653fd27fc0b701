import { createRequire } from 'node:module'
import type * as Yaml from 'yaml'
import { isMap } from '../../api.js'
import { resolvePlain, type Scalar } from './scalars.js'

export interface ParseOptions {
  /** Gives the value for an integer (`bigint`) or a float. */
  readonly number: (value: bigint | number) => unknown
  /** Whether a key such as `80` is taken as its text. Default: it is an error. */
  readonly anyKeys?: boolean
}

/** How many nodes aliases may add, which bounds a "billion laughs" document. */
const ALIAS_BUDGET = 100_000
const TYPED_TAG = /^tag:yaml\.org,2002:(?:int|float|bool|null|timestamp)$/

let library: typeof Yaml | undefined

// Most hubs never parse YAML, so they do not pay for loading the parser.
const yaml = (): typeof Yaml => (library ??= createRequire(import.meta.url)('yaml') as typeof Yaml)

function scalarOf({ value, type, tag }: Yaml.Scalar): Scalar {
  const text = typeof value === 'string' ? value : ''
  return (tag ? TYPED_TAG.test(tag) : type === 'PLAIN') ? resolvePlain(text) : text
}

/** The first document, with yaml.v3's scalars. Messages never quote values, which may be secret. */
export function parseYaml(text: string, { number, anyKeys = false }: ParseOptions): unknown {
  const { isAlias, isScalar, isSeq, isMap: isYamlMap, parseDocument } = yaml()
  const options = { schema: 'failsafe', prettyErrors: false, uniqueKeys: false, resolveKnownTags: false }
  const document = parseDocument(text, options)
  const fail = (offset: number | undefined, reason: string): Error =>
    new Error(`yaml: line ${text.slice(0, offset).split('\n').length}: ${reason}`)
  const error = document.errors.find(({ code }) => code !== 'MULTIPLE_DOCS')
  if (error) throw fail(error.pos[0], error.message.replace(/: .*/s, ''))

  const anchors = new Map<string, { value: unknown; size: number }>()
  let nodes = 0
  let borrowed = 0

  function mapping(map: Yaml.YAMLMap): unknown {
    const own = new Map<string, unknown>()
    const merged: unknown[] = []
    for (const { key, value } of map.items) {
      const at = (isScalar(key) ? key : map).range?.[0]
      if (!isScalar(key) || !(anyKeys || typeof scalarOf(key) === 'string')) throw fail(at, 'a key is not a string')
      const name = String(key.value)
      if (name === '<<' && key.type === 'PLAIN') merged.push(...[convert(value)].flat())
      else if (own.has(name)) throw fail(at, `mapping key ${JSON.stringify(name)} already defined`)
      else own.set(name, convert(value))
    }
    for (const other of merged) {
      if (!isMap(other)) throw fail(map.range?.[0], 'map merge requires map or sequence of maps as the value')
      for (const [name, value] of Object.entries(other)) if (!own.has(name)) own.set(name, value)
    }
    return Object.fromEntries(own)
  }

  function convert(node: unknown): unknown {
    const before = nodes++
    if (isAlias(node)) {
      const anchor = anchors.get(node.source)
      if (!anchor) throw fail(node.range?.[0], 'an alias names no finished anchor')
      nodes += anchor.size
      borrowed += anchor.size
      if (borrowed > ALIAS_BUDGET) throw fail(node.range?.[0], 'document contains excessive aliasing')
      return anchor.value
    }
    if (!isScalar(node) && !isSeq(node) && !isYamlMap(node)) return null
    let value = isScalar(node) ? scalarOf(node) : isSeq(node) ? node.items.map(convert) : mapping(node)
    if (typeof value === 'bigint' || typeof value === 'number') value = number(value)
    if (node.anchor) anchors.set(node.anchor, { value, size: nodes - before })
    return value
  }

  return convert(document.contents)
}
