import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  type ScalarTag,
} from 'yaml'
import { ConfigError, toError } from '../../core/errors.js'

const MAX_DEPTH = 200
const MAX_ALIASES = 10_000
const MAX_ALIASED_CHARACTERS = 16 * 1024 * 1024

function plainScalar(type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${type}`, default: true, test, resolve }
}

function parseInteger(text: string): number {
  const digits = text.replace(/[-+_]/g, '').replace(/^0(?=[0-7]+$)/, '0o')
  return text.startsWith('-') ? 0 - Number(digits) : Number(digits)
}

/** Where kubectl, which reads YAML 1.1, differs from 1.2. `defaultMode: 0644` must mean the same here. */
const KUBECTL_SCALARS = [
  plainScalar('bool', /^(?:[Yy]|[Yy]es|YES|[Oo]n|ON)$/, () => true),
  plainScalar('bool', /^(?:[Nn]|[Nn]o|NO|[Oo]ff|OFF)$/, () => false),
  plainScalar('int', /^[-+]?(?:\d[\d_]*|0b[01][01_]*|0o[0-7][0-7_]*|0x[\da-fA-F][\da-fA-F_]*)$/, parseInteger),
]

/** Accidents of pasting, for which the parser's own message points nowhere. */
const ACCIDENTS: readonly [RegExp, string][] = [
  [/^\s*```/, 'remove the Markdown fence'],
  [/^\s*\/[/*]/, 'start comments with #'],
  [/\u00a0/, 'replace the no-break space with a plain one'],
]

function explain(message: string, text: string, offset: number): string | undefined {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset) + 1).split('\n', 1)
  return ACCIDENTS.find(([sign]) => sign.test(line))?.[1] ?? message.split('\n')[0]
}

export interface YamlDocument {
  readonly document: Document.Parsed
  readonly value: unknown
}

export interface YamlFile {
  readonly documents: YamlDocument[]
  readonly lineAt: (offset: number) => number
}

/** Parses YAML or JSON as kubectl does, leaving out empty documents. */
export function parseYaml(text: string, file: string): YamlFile {
  const lineCounter = new LineCounter()
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line
  const refuse = (offset: number, problem: string): never => {
    throw new ConfigError(`${file}:${lineAt(offset)}: ${problem}`)
  }
  const parsed = parseAllDocuments(text, {
    lineCounter,
    prettyErrors: false,
    logLevel: 'error',
    schema: 'core',
    merge: true,
    resolveKnownTags: false,
    // The parser's own check takes quadratic time.
    uniqueKeys: false,
    customTags: (tags) => [...KUBECTL_SCALARS, ...tags],
  })
  const check = createChecker(refuse)
  const documents = [...parsed].map((document) => {
    const [error] = document.errors
    if (error?.code === 'RESOURCE_EXHAUSTION') refuse(error.pos[0], `nested more than ${MAX_DEPTH} levels deep`)
    if (error) refuse(error.pos[0], `not valid YAML or JSON: ${explain(error.message, text, error.pos[0])}`)
    check(document.contents, new Map(), 0)
    try {
      return { document, value: document.toJS({ maxAliasCount: -1 }) as unknown }
    } catch (cause) {
      return refuse(document.contents?.range[0] ?? 0, toError(cause).message)
    }
  })
  return { documents: documents.filter(({ value }) => value !== null), lineAt }
}

/** The size of each anchor's node with its aliases written out; `undefined` while inside that node. */
type Anchors = Map<string, number | undefined>
type Checker = (node: unknown, anchors: Anchors, depth: number) => number

/** Refuses what has no JSON form or would exhaust memory. The checker returns a node's written-out size. */
function createChecker(refuse: (offset: number, problem: string) => never): Checker {
  let aliases = 0
  let aliased = 0
  const startOf = (node: Node): number => node.range?.[0] ?? 0

  const check: Checker = (node, anchors, depth) => {
    if (!isNode(node)) return 0
    if (depth > MAX_DEPTH) refuse(startOf(node), `nested more than ${MAX_DEPTH} levels deep`)
    if (isAlias(node)) {
      const size =
        anchors.get(node.source) ??
        refuse(startOf(node), `the alias *${node.source} must follow the whole of its anchor; if it is text, quote it`)
      if (++aliases > MAX_ALIASES) refuse(startOf(node), `more than ${MAX_ALIASES} aliases; split the file`)
      if ((aliased += size) > MAX_ALIASED_CHARACTERS) refuse(startOf(node), 'aliases expand to more than 16 MiB')
      return size
    }
    if (node.anchor) anchors.set(node.anchor, undefined)
    let size = 4
    if (isScalar(node)) {
      if (typeof node.value === 'number' && !Number.isFinite(node.value))
        refuse(startOf(node), `${node.source} is not a JSON number; quote it`)
      size += node.source?.length ?? 0
    } else if (isSeq(node)) {
      for (const item of node.items) size += check(item, anchors, depth + 1)
    } else if (isMap(node)) {
      const keys = new Set<string>()
      for (const { key, value } of node.items) {
        if (isMap(key) || isSeq(key)) refuse(startOf(key), 'a key must be text; quote a value that starts with {{')
        if (isScalar(key) && key.source !== '<<') {
          if (keys.has(String(key.value)))
            refuse(startOf(key), `the key ${JSON.stringify(key.source)} appears twice; remove one`)
          keys.add(String(key.value))
        }
        size += check(key, anchors, depth + 1) + check(value, anchors, depth + 1)
      }
    }
    if (node.anchor) anchors.set(node.anchor, size)
    return size
  }
  return check
}
