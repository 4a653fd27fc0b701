import { isRecord } from '../../core/json.js'
import { hasKey } from '../../core/managed-fields.js'
import { type Steps, childOf } from '../../core/pointer.js'

const BRACKETS = /^\[((?:"(?:[^"\\]|\\.)*"|[^\]"])*)\]/
const KEY_PART = /([^=,]*)=("(?:[^"\\]|\\.)*"|[^,]*)/g

/** The key of a list item as the server prints it: `name="web",port=80`, or `="value"` for an item that is its own. */
export function parseKey(text: string): Record<string, unknown> {
  const parse = (value: string): unknown => {
    try {
      return JSON.parse(value)
    } catch {
      return value
    }
  }
  return Object.fromEntries([...text.matchAll(KEY_PART)].map(([, field = '', value = '']) => [field, parse(value)]))
}

export function matchesKey(item: unknown, key: Readonly<Record<string, unknown>>): boolean {
  return '' in key ? item === key[''] : hasKey(item, key)
}

/**
 * Follows a path from an error message, such as `.spec.containers[name="web"].env` or `spec.volumes[0].secret`, into a
 * value. The server does not escape dots, so the value's own keys decide where a name ends. Only the last field may be
 * missing.
 */
export function follow(path: string, value: unknown): Steps | undefined {
  if (path === '') return []
  const [brackets, inside = ''] = BRACKETS.exec(path) ?? []
  let step: string | number | undefined
  let rest: string
  if (brackets) {
    rest = path.slice(brackets.length)
    if (!Array.isArray(value)) step = inside
    else step = /^\d+$/.test(inside) ? Number(inside) : value.findIndex((item) => matchesKey(item, parseKey(inside)))
  } else {
    const text = path.replace(/^\./, '')
    const names = isRecord(value) ? Object.keys(value) : []
    const fits = names.filter((name) => text.startsWith(name) && /^($|[.[])/.test(text.slice(name.length)))
    step = fits.sort((a, b) => b.length - a.length)[0]
    if (step === undefined) return isRecord(value) && !/[.[]/.test(text) ? [text] : undefined
    rest = text.slice(step.length)
  }
  const child = childOf(value, step)
  const further = child === undefined ? undefined : follow(rest, child)
  return further && [step, ...further]
}
