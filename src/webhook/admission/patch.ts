import { isRecord, jsonEqual } from '../../core/json.js'
import { jsonPointer } from '../../core/pointer.js'
import type { PatchOperation } from './types.js'

/** Skips what both ends share, so that an insertion or a removal is one operation and leaves its neighbours alone. */
function diffArrays(before: readonly unknown[], after: readonly unknown[], path: string): PatchOperation[] {
  let start = 0
  let beforeEnd = before.length
  let afterEnd = after.length
  while (start < beforeEnd && start < afterEnd && jsonEqual(before[start], after[start])) start++
  while (start < beforeEnd && start < afterEnd && jsonEqual(before[beforeEnd - 1], after[afterEnd - 1])) {
    beforeEnd--
    afterEnd--
  }
  const operations: PatchOperation[] = []
  for (let index = start; index < afterEnd; index++) {
    const at = `${path}/${index}`
    if (index < beforeEnd) operations.push(...diff(before[index], after[index] ?? null, at))
    else operations.push({ op: 'add', path: at, value: after[index] ?? null })
  }
  for (let index = beforeEnd - 1; index >= afterEnd; index--)
    operations.push({ op: 'remove', path: `${path}/${index}` })
  return operations
}

function diffRecords(before: Record<string, unknown>, after: Record<string, unknown>, path: string): PatchOperation[] {
  const operations: PatchOperation[] = []
  for (const key of Object.keys(before)) {
    if (!Object.hasOwn(after, key) || after[key] === undefined) {
      operations.push({ op: 'remove', path: path + jsonPointer(key) })
    }
  }
  for (const [key, value] of Object.entries(after)) {
    if (value === undefined) continue
    if (!Object.hasOwn(before, key)) operations.push({ op: 'add', path: path + jsonPointer(key), value })
    else if (before[key] !== value) operations.push(...diff(before[key], value, path + jsonPointer(key)))
  }
  return operations
}

/** The operations that turn one JSON value into another. A field set to `undefined` counts as removed. */
export function diff(before: unknown, after: unknown, path = ''): PatchOperation[] {
  if (Array.isArray(before) && Array.isArray(after)) return diffArrays(before, after, path)
  if (isRecord(before) && isRecord(after)) return diffRecords(before, after, path)
  return before === after ? [] : [{ op: 'replace', path, value: after }]
}
