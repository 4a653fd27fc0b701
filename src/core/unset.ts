import { isRecord } from './json.js'

interface UnsetOptions {
  /** Default: a field whose value is `null`. */
  readonly isUnset?: (name: string, value: unknown) => boolean
  /** Fields whose contents are data, and stay as they are. Default: none. */
  readonly isOpaque?: (name: string) => boolean
}

/**
 * JSON data without the fields that are `null`, which to Go and to the API server are absent. Parts that have none are
 * shared with the original.
 *
 * @example
 * const spec = withoutUnset({ replicas: null, paused: true }) // { paused: true }
 */
export function withoutUnset(value: unknown, options: UnsetOptions = {}): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => withoutUnset(item, options))
    return items.some((item, at) => item !== value[at]) ? items : value
  }
  if (!isRecord(value)) return value
  const fields = Object.entries(value).map(([name, field]): [string, unknown] => {
    if (options.isUnset?.(name, field) ?? field === null) return [name, undefined]
    return [name, options.isOpaque?.(name) ? field : withoutUnset(field, options)]
  })
  if (fields.every(([name, field]) => field === value[name])) return value
  return Object.fromEntries(fields.filter(([, field]) => field !== undefined))
}
