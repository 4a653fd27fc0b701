import { isRecord } from '../../core/json.js'
import { type ItemKey, KeyIndex } from '../../core/key-index.js'
import { ensure } from '../../core/maps.js'
import { type Steps, childOf } from '../../core/pointer.js'

const BRACKETS = /^\[((?:"(?:[^"\\]|\\.)*"|[^\]"])*)\]/
const KEY_PART = /([^=,]*)=("(?:[^"\\]|\\.)*"|[^,]*)/g
const LONGEST_FIELD = 1024

/** A path, and the part of it that is still to follow. */
interface Way {
  readonly path: string
  readonly rest: string
}

/** The key of a list item as the server prints it: `name="web",port=80`, or `="value"` for an item that is its own. */
export function parseKey(text: string): ItemKey {
  const parse = (value: string): unknown => {
    try {
      return JSON.parse(value)
    } catch {
      return value
    }
  }
  return Object.fromEntries([...text.matchAll(KEY_PART)].map(([, field = '', value = '']) => [field, parse(value)]))
}

/** The lines of an error message that read `.path` and then `phrase`: each path, and what follows the phrase. */
export function pathsBefore(phrase: string, message: string): [path: string, rest: string][] {
  return message.split('\n').flatMap((line): [string, string][] => {
    const start = line.search(/(?<!\S)\.\S/)
    const end = start === -1 ? -1 : line.indexOf(phrase, start)
    return end === -1 ? [] : [[line.slice(start, end), line.slice(end + phrase.length)]]
  })
}

/** The longest start of the text that is a field of the record, and ends where another step could begin. */
function fieldAt(text: string, record: object): string | undefined {
  const ends = [...text.slice(0, LONGEST_FIELD).matchAll(/[.[]/g)].map(({ index }) => index)
  const end = [...ends, text.length].findLast((at) => Object.hasOwn(record, text.slice(0, at)))
  return end === undefined ? undefined : text.slice(0, end)
}

/**
 * Follows paths from an error message, such as `.spec.containers[name="web"].env` or `spec.volumes[0].secret`, into a
 * value. The server does not escape dots, so the value's own keys decide where a name ends. Only the last field may be
 * missing. Paths go together, so that each list is searched once.
 */
export function followAll(paths: readonly string[], root: unknown): Map<string, Steps | undefined> {
  const found = new Map<string, Steps | undefined>(paths.map((path) => [path, undefined]))
  const visit = (value: unknown, steps: Steps, ways: readonly Way[]): void => {
    const keys = new Map<string, Way[]>()
    const children = new Map<string | number, Way[]>()
    for (const { path, rest } of ways) {
      const [brackets, inside = ''] = BRACKETS.exec(rest) ?? []
      if (rest === '') found.set(path, steps)
      else if (brackets) {
        const way = { path, rest: rest.slice(brackets.length) }
        if (!Array.isArray(value)) ensure(children, inside, () => []).push(way)
        else if (/^\d+$/.test(inside)) ensure(children, Number(inside), () => []).push(way)
        else ensure(keys, inside, () => []).push(way)
      } else if (isRecord(value)) {
        const text = rest.replace(/^\./, '')
        const field = fieldAt(text, value)
        if (field !== undefined) ensure(children, field, () => []).push({ path, rest: text.slice(field.length) })
        else if (!/[.[]/.test(text)) found.set(path, [...steps, text])
      }
    }
    if (keys.size > 0) {
      const index = new KeyIndex([...keys].map(([text, keyed]) => [keyed, parseKey(text)]))
      for (const [keyed, at] of index.positionsIn(value as unknown[]))
        children.set(at, keyed.concat(children.get(at) ?? []))
    }
    for (const [step, further] of children) {
      const child = childOf(value, step)
      if (child !== undefined) visit(child, [...steps, step], further)
    }
  }
  visit(
    root,
    [],
    [...found.keys()].map((path) => ({ path, rest: path })),
  )
  return found
}
