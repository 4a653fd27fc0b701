import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { unpack } from '../source/archive.js'
import { type Tree, TreeBuilder } from '../source/tree.js'
import { decodeText, isRecord } from './yaml.js'

/** Unpacks the packaged charts within a chart, so that the size limits and the schema check see all that Helm will. */
export async function expandSubcharts(chart: Tree): Promise<Tree> {
  const builder = new TreeBuilder()
  async function add(prefix: string, files: Tree, depth: number): Promise<void> {
    if (depth > LIMITS.indirections) throw new PackageError(`charts are nested more than ${LIMITS.indirections} deep`)
    for (const [path, content] of files) {
      if (!/(^|\/)charts\/[^/]+\.tgz$/.test(path)) {
        builder.add(prefix + path, content)
        continue
      }
      const packed = await unpack(content)
      if (!packed) throw new PackageError(`"${prefix}${path}" is not a packaged chart`)
      const inner = new Map([...packed].map(([file, bytes]) => [file.slice(file.indexOf('/') + 1), bytes]))
      await add(`${prefix}${path.replace(/\.tgz$/, '')}/`, inner, depth + 1)
    }
  }
  await add('', chart, 0)
  return builder.tree
}

const BUILT_IN_DRAFT = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/

function refersOutside(schema: unknown): boolean {
  const pending = [schema]
  for (const node of pending) {
    if (Array.isArray(node)) for (const item of node) pending.push(item)
    for (const [key, value] of isRecord(node) ? Object.entries(node) : []) {
      if (typeof value !== 'string') pending.push(value)
      else if (/^\$(ref|dynamicRef|recursiveRef)$/.test(key) && !value.startsWith('#')) return true
      else if (key === '$schema' && !BUILT_IN_DRAFT.test(value)) return true
    }
  }
  return false
}

/** A values schema whose references Helm would follow, to any URL or local file. */
export function findOutwardSchema(chart: Tree): string | undefined {
  for (const [path, content] of chart) {
    if (!/(^|\/)values\.schema\.json$/i.test(path)) continue
    try {
      if (refersOutside(JSON.parse(decodeText(content)))) return path
    } catch {
      throw new PackageError(`"${path}" is not valid JSON`)
    }
  }
  return undefined
}
