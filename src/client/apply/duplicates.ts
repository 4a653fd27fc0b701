// A create accepts a list that repeats a key, such as a variable that is set twice or a port with two names, and the
// repeats can matter. Server-side apply refuses them. So the draft is merged without them in a dry run, and they are
// put back into the result, which is then written in one piece.
import { isRecord } from '../../core/json.js'
import { type ItemKey, KeyIndex } from '../../core/key-index.js'
import { ensure } from '../../core/maps.js'
import { valueAt, withValueAt } from '../../core/pointer.js'
import { followAll, parseKey, pathsBefore } from './field-paths.js'

export interface Duplicate {
  readonly path: string
  readonly key: ItemKey
}

export function duplicatesIn(message: string): Duplicate[] {
  return pathsBefore(': duplicate entries for key [', message).flatMap(([path, rest]) =>
    rest.endsWith(']') ? { path, key: parseKey(rest.slice(0, -1)) } : [],
  )
}

type Edit = (list: readonly unknown[], keys: readonly ItemKey[], path: string) => readonly unknown[]

function editLists<T>(value: T, duplicates: readonly Duplicate[], edit: Edit): T {
  const byPath = new Map<string, ItemKey[]>()
  for (const { path, key } of duplicates) ensure(byPath, path, () => []).push(key)
  // Inner lists first, since an edit moves the items of its list.
  const places = [...followAll([...byPath.keys()], value)].sort(([, a = []], [, b = []]) => b.length - a.length)
  return places.reduce((result, [path, steps]) => {
    const list = steps && valueAt(result, steps)
    return steps && Array.isArray(list) ? withValueAt(result, steps, edit(list, byPath.get(path) ?? [], path)) : result
  }, value)
}

/** For each item, whether a later one has the same one of these keys. */
function repeatsIn(list: readonly unknown[], keys: readonly ItemKey[]): boolean[] {
  const index = new KeyIndex(keys.entries())
  const fromEnd = index.positionsIn(list.toReversed())
  return list.map((item, at) => index.find(item).some((key) => fromEnd.get(key) !== list.length - 1 - at))
}

/** Keeps the last item of each key. */
export function withoutDuplicates<T>(body: T, duplicates: readonly Duplicate[]): T {
  return editLists(body, duplicates, (list, keys) => {
    const isRepeated = repeatsIn(list, keys)
    return list.filter((_, at) => !isRepeated[at])
  })
}

/** Whether an item of the result is this item of the draft, which may have left out a part of its key. */
function isSameItem(merged: unknown, drafted: unknown, fields: readonly string[]): boolean {
  if (!isRecord(drafted)) return merged === drafted
  return (
    isRecord(merged) &&
    fields.every((field) => !(field in drafted) || (merged[field] ?? drafted[field]) === drafted[field])
  )
}

/** Puts each item that was left out back into a merged object, ahead of the item that follows it in the draft. */
export function withDuplicates<T>(merged: T, body: unknown, duplicates: readonly Duplicate[]): T {
  const places = followAll(
    duplicates.map(({ path }) => path),
    body,
  )
  return editLists(merged, duplicates, (list, keys, path) => {
    const drafted = valueAt(body, places.get(path) ?? [])
    if (!Array.isArray(drafted)) return list
    const isRepeated = repeatsIn(drafted, keys)
    const fields = Object.keys(keys[0] ?? {})
    const [ahead, backwards] = [[...list], [] as unknown[]]
    for (let at = drafted.length - 1; at >= 0; at--) {
      if (isRepeated[at]) backwards.push(drafted[at])
      else {
        while (ahead.length > 0) {
          backwards.push(ahead.pop())
          if (isSameItem(backwards.at(-1), drafted[at], fields)) break
        }
      }
    }
    return ahead.concat(backwards.reverse())
  })
}
