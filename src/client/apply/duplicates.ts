// A create accepts a list that repeats a key, such as a variable that is set twice or a port with two names, and the
// repeats can matter. Server-side apply refuses them. So the draft is merged without them in a dry run, and they are
// put back into the result, which is then written in one piece.
import { isRecord } from '../../core/json.js'
import { valueAt, withValueAt } from '../../core/pointer.js'
import { follow, matchesKey, parseKey } from './field-paths.js'

export interface Duplicate {
  readonly path: string
  readonly key: Readonly<Record<string, unknown>>
}

const DUPLICATE = /(?:^|\s)(\.\w.*?): duplicate entries for key \[(.*)\]$/gm

export function duplicatesIn(message: string): Duplicate[] {
  return [...message.matchAll(DUPLICATE)].map(([, path = '', key = '']) => ({ path, key: parseKey(key) }))
}

function editList<T>(value: T, path: string, edit: (list: readonly unknown[]) => unknown[]): T {
  const steps = follow(path, value)
  const list = steps && valueAt(value, steps)
  return steps && Array.isArray(list) ? withValueAt(value, steps, edit(list)) : value
}

/** Keeps the last item of each key. */
export function withoutDuplicates<T>(body: T, duplicates: readonly Duplicate[]): T {
  return duplicates.reduce(
    (draft, { path, key }) =>
      editList(draft, path, (list) => {
        const last = list.findLastIndex((item) => matchesKey(item, key))
        return list.filter((item, at) => at === last || !matchesKey(item, key))
      }),
    body,
  )
}

/** Puts each item that was left out back into a merged object, ahead of the item that follows it in the draft. */
export function withDuplicates<T>(merged: T, body: unknown, duplicates: readonly Duplicate[]): T {
  return [...new Set(duplicates.map(({ path }) => path))].reduce((result, path) => {
    const keys = duplicates.filter((each) => each.path === path).map(({ key }) => key)
    const drafted = valueAt(body, follow(path, body) ?? [])
    if (!Array.isArray(drafted)) return result
    const isRepeated = (item: unknown, at: number): boolean =>
      keys.some((key) => matchesKey(item, key) && drafted.slice(at + 1).some((later) => matchesKey(later, key)))
    const keyOf = (item: unknown): Record<string, unknown> =>
      isRecord(item)
        ? Object.fromEntries(
            Object.keys(keys[0] ?? {}).flatMap((field) => (field in item ? [[field, item[field]]] : [])),
          )
        : { '': item }
    return editList(result, path, (list) => {
      const restored = [...list]
      let before = restored.length
      for (const [at, item] of [...drafted.entries()].reverse()) {
        if (isRepeated(item, at)) restored.splice(before, 0, item)
        else
          before = Math.max(
            restored.findLastIndex((other, index) => index < before && matchesKey(other, keyOf(item))),
            0,
          )
      }
      return restored
    })
  }, merged)
}
