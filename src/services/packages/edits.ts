import { type Steps, valueAt, withValueAt } from '../../index.js'

/**
 * `withValueAt` for a series of edits, each on the result of the last. It copies a list or map once and then changes the
 * copy, since copying it for each of its items takes quadratic time. So no earlier result may be used again.
 */
export function createEditor(): typeof withValueAt {
  const copies = new WeakSet<object>()
  return function edit<T>(root: T, [step, ...rest]: Steps, value: unknown): T {
    if (step === undefined) return value as T
    const child = valueAt(root, [step])
    if (value === undefined && child === undefined) return root
    const inner = edit(child, rest, value)
    if (!copies.has(root as object)) {
      const copy = withValueAt(root, [step], inner)
      copies.add(copy as object)
      return copy
    }
    if (Array.isArray(root)) root.splice(Number(step), 1, ...(inner === undefined ? [] : [inner]))
    else if (inner === undefined) Reflect.deleteProperty(root as object, step)
    // An assignment to `__proto__` would set no field.
    else Object.defineProperty(root, step, { value: inner, enumerable: true, writable: true, configurable: true })
    return root
  }
}
