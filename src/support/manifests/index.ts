/**
 * Kubernetes objects from the files that people give to a command.
 *
 * - A file means what it means to kubectl, whatever its encoding and line ends.
 * - An error names the file and the line. Past a limit of size or nesting, the file is refused before it is expanded.
 */
import type { Readable } from 'node:stream'
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, type Node } from 'yaml'
import { ConfigError } from '../../core/errors.js'
import { isRecord } from '../../core/json.js'
import type { ObjectMeta } from '../../core/object.js'
import { KUBECTL, parseYaml, YamlError, type YamlFile } from '../yaml/index.js'
import { filesAt, readText } from './files.js'

export type FieldPath = readonly (string | number)[]

/** An object as a user wrote it. Only `apiVersion`, `kind` and the form of `metadata` have been checked. */
export interface ManifestObject {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: Partial<ObjectMeta>
  readonly [field: string]: unknown
}

export interface Manifest {
  readonly object: ManifestObject
  /** The path, or `<stdin>`. */
  readonly file: string
  /** Where the object starts, from 1. */
  readonly line: number
  /** The whole file, with LF line ends and no byte order mark. The ranges of nodes index into it. */
  readonly source: string
  /** The part of `source` that holds the object. */
  readonly text: string
  readonly node: Node
  /** The node of a field, or of its nearest ancestor that the file spells out. */
  readonly nodeAt: (path: FieldPath) => Node
  readonly lineOf: (path: FieldPath) => number
}

export interface ReadOptions {
  /** Passes over everything else, even documents that are no objects, such as Helm values. Default: every kind. */
  readonly onlyKind?: string | undefined
  /** What `-` reads. Default: the process's own. */
  readonly stdin?: Readable | undefined
  /** Told of what kubectl accepts but is probably a mistake. Default: standard error. */
  readonly warn?: ((message: string) => void) | undefined
}

/** Reads the objects in files, directories and standard input (`-`), in order. Throws a one-line `ConfigError`. */
export async function readManifests(paths: string | readonly string[], options: ReadOptions = {}): Promise<Manifest[]> {
  const manifests: Manifest[][] = []
  for (const path of new Set([paths].flat())) {
    if (path === '-')
      manifests.push(parseManifests(await readText('<stdin>', options.stdin ?? process.stdin), '<stdin>', options))
    else {
      for (const file of await filesAt(path)) {
        const text = await readText(file)
        manifests.push(file === path ? parseManifests(text, file, options) : parseFound(text, file, options))
      }
    }
  }
  return manifests.flat()
}

/** Whether a document is no attempt at a Kubernetes object, as with Helm values or a Chart.yaml. */
function isUnrelated(value: unknown): boolean {
  if (!isRecord(value)) return true
  return !('apiVersion' in value && 'kind' in value) && !['metadata', 'spec', 'items'].some((field) => field in value)
}

/** A directory may hold other files too. Some, such as a tsconfig.json with comments, do not even parse. */
function parseFound(text: string, file: string, options: ReadOptions): Manifest[] {
  const { onlyKind, warn = console.error } = options
  const manifests = /apiVersion|\bkind\b/.test(text) ? parseManifests(text, file, options, isUnrelated) : []
  if (manifests.length === 0 && !onlyKind) warn(`${file}: skipped, since it holds no Kubernetes object`)
  return manifests
}

function parseFile(text: string, file: string, warn: (message: string) => void): YamlFile {
  const onRepeatedKey = (key: string, line: number): void =>
    warn(`${file}:${line}: warning: the key ${JSON.stringify(key)} appears twice, and only its last value counts`)
  try {
    return parseYaml(text, { dialect: KUBECTL, onRepeatedKey })
  } catch (error) {
    throw error instanceof YamlError ? new ConfigError(`${file}:${error.line}: ${error.problem}`) : error
  }
}

/** The objects in YAML or JSON text. A list gives its items. */
export function parseManifests(
  text: string,
  file: string,
  options: ReadOptions = {},
  skips = (value: unknown): boolean => value === null,
): Manifest[] {
  const { onlyKind, warn = console.error } = options
  const { documents, source, lineAt } = parseFile(text, file, warn)

  function collect(value: unknown, node: Node, document: Document, defaults: object): Manifest[] {
    const nodeAt = (path: FieldPath): Node => descend(node, path, document)
    const lineOf = (path: FieldPath): number => lineAt(nodeAt(path).range?.[0] ?? 0)
    const refuse = (path: FieldPath, problem: string): never => {
      throw new ConfigError(`${file}:${lineOf(path)}: ${problem}`)
    }
    const fields: Record<string, unknown> = { ...defaults, ...(isRecord(value) && value) }
    if (onlyKind && ![onlyKind, `${onlyKind}List`, 'List'].some((kind) => kind === fields.kind)) return []
    if (!isRecord(value)) return refuse([], 'expected an object with apiVersion and kind; separate objects with ---')
    const { apiVersion, kind, items } = fields
    const metadata = fields.metadata ?? {}
    if (typeof kind !== 'string' || !kind) return refuse(['kind'], 'the object needs a kind, such as ConfigMap')
    if (kind === 'List' || (kind.endsWith('List') && 'items' in fields)) {
      if (items != null && !Array.isArray(items)) return refuse(['items'], `the items of a ${kind} must be a list`)
      // The server leaves the kind out of the items of a typed list.
      const implied = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) }
      return ((items ?? []) as unknown[]).flatMap((item, index) =>
        collect(item, nodeAt(['items', index]), document, implied),
      )
    }
    if (typeof apiVersion !== 'string' || !apiVersion)
      return refuse(['apiVersion'], `the ${kind} needs an apiVersion, such as v1`)
    if (!isRecord(metadata)) return refuse(['metadata'], `the metadata of the ${kind} must be an object`)
    for (const field of ['name', 'namespace']) {
      if (typeof (metadata[field] ?? '') !== 'string')
        refuse(['metadata', field], `metadata.${field} must be text; quote it`)
    }
    const object = { ...fields, apiVersion, kind, metadata }
    return [
      {
        object,
        file,
        line: lineOf([]),
        source,
        text: source.slice(node.range?.[0], node.range?.[1]),
        node,
        nodeAt,
        lineOf,
      },
    ]
  }

  return documents.flatMap(({ document, value }) =>
    document.contents && !skips(value) ? collect(value, document.contents, document, {}) : [],
  )
}

function descend(root: Node, path: FieldPath, document: Document): Node {
  let node = root
  for (const key of path) {
    const child: unknown = isMap(node)
      ? node.items.findLast((pair) => isScalar(pair.key) && pair.key.source === key)?.value
      : isSeq(node) && node.get(key, true)
    if (!isNode(child)) break
    node = (isAlias(child) && child.resolve(document)) || child
  }
  return node
}
