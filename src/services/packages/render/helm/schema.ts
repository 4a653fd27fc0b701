import { isRecord } from '../../../../index.js'
import { PackageError } from '../../errors.js'
import type { Tree } from '../../source/tree.js'
import { decodeText } from '../yaml.js'
import type { JsonObject } from './documents.js'

const BUILT_IN_DRAFT = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/
const REFERENCES = ['$ref', '$dynamicRef', '$recursiveRef']
const DEFINITIONS = ['definitions', '$defs']
/** Under these, a part that accepts more can make the whole accept less. */
const NEGATING = ['oneOf', 'not', 'if', 'maxContains', 'unevaluatedProperties', 'unevaluatedItems']

function objectsIn(schema: unknown): JsonObject[] {
  const pending = [schema]
  for (const node of pending)
    if (typeof node === 'object' && node !== null) for (const child of Object.values(node)) pending.push(child)
  return pending.filter(isRecord)
}

/** The schema with each reference to another document accepting anything, or `undefined` if it has none. */
function confined(text: string): string | undefined {
  const schema: unknown = JSON.parse(text)
  const nodes = objectsIn(schema)
  const isOutward = (target: unknown): boolean => typeof target === 'string' && !target.startsWith('#')
  const referring = nodes.filter((node) => REFERENCES.some((key) => isOutward(node[key])))
  const foreign = nodes.filter(({ $schema }) => typeof $schema === 'string' && !BUILT_IN_DRAFT.test($schema))
  if (referring.length + foreign.length === 0) return undefined
  if (foreign.length > 0 || nodes.some((node) => NEGATING.some((key) => key in node))) return '{}'
  for (const node of referring) for (const key of Object.keys(node)) if (!DEFINITIONS.includes(key)) delete node[key]
  return JSON.stringify(schema)
}

/** Helm follows a values schema's references to any URL or local file. This takes them out, and keeps the rest. */
export function confineSchemas(chart: Tree): { chart: Tree; changed: string[] } {
  const result = { chart: new Map(chart), changed: [] as string[] }
  for (const [path, content] of chart) {
    if (!/(^|\/)values\.schema\.json$/i.test(path)) continue
    try {
      const text = confined(decodeText(content))
      if (text === undefined) continue
      result.chart.set(path, Buffer.from(text))
      result.changed.push(path)
    } catch {
      throw new PackageError(`"${path}" is not valid JSON`)
    }
  }
  return result
}
