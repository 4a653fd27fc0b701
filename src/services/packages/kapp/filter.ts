import { z } from 'zod'
import { matchesLabels, parseDuration } from '../../../index.js'
import { PackageError, parseAs } from '../errors.js'

export interface Filtered {
  readonly kind: string
  readonly metadata: {
    readonly name: string
    readonly namespace?: string | undefined
    readonly labels?: Readonly<Record<string, string>> | undefined
    readonly creationTimestamp?: string | undefined
  }
}

/** Says whether a deploy or a deletion is about an object. `now` is the time of day. */
export type Filter = (object: Filtered, now: number) => boolean

/** `*` or `%` at either end stands for any text. */
function isLike(pattern: string, text: string): boolean {
  const [, before, core = '', after] = /^([*%]?)(.*?)([*%]?)$/s.exec(pattern) ?? []
  if (before) return after ? text.includes(core) : text.endsWith(core)
  return after ? text.startsWith(core) : text === core
}

const TESTS = {
  kinds: (kind) => (object) => isLike(kind, object.kind),
  namespaces: (namespace) => (object) => isLike(namespace, object.metadata.namespace ?? ''),
  names: (name) => (object) => isLike(name, object.metadata.name),
  kindNames:
    (given) =>
    ({ kind, metadata }) =>
      given === `${kind}/${metadata.name}`,
  kindNamespaces:
    (given) =>
    ({ kind, metadata }) =>
      given === `${kind}/${metadata.namespace ?? ''}`,
  kindNsNames:
    (given) =>
    ({ kind, metadata }) =>
      given === `${kind}/${metadata.namespace ?? ''}/${metadata.name}`,
  labels(selector) {
    // A bad selector throws here.
    matchesLabels(selector, {})
    return ({ metadata }) => matchesLabels(selector, metadata.labels)
  },
} satisfies Record<string, (value: string) => Filter>

type Field = keyof typeof TESTS

/** The raw options that add to each list. */
export const FILTER_FIELDS: Readonly<Record<string, Field>> = {
  'filter-kind': 'kinds',
  'filter-ns': 'namespaces',
  'filter-name': 'names',
  'filter-kind-name': 'kindNames',
  'filter-kind-ns': 'kindNamespaces',
  'filter-kind-ns-name': 'kindNsNames',
  'filter-labels': 'labels',
}

const all =
  (filters: readonly Filter[]): Filter =>
  (object, now) =>
    filters.every((each) => each(object, now))
const any =
  (filters: readonly Filter[]): Filter =>
  (object, now) =>
    filters.some((each) => each(object, now))

/** An object must match one value of every list that has any. */
export function listFilter(lists: Partial<Record<Field, readonly string[] | undefined>>): Filter {
  const given = Object.values(FILTER_FIELDS).filter((field) => lists[field]?.length)
  return all(given.map((field) => any((lists[field] ?? []).map(TESTS[field]))))
}

/** `5m+` is older than five minutes, and `5m-` younger. As in kapp, a manifest counts as old. */
export function ageFilter(text: string): Filter {
  const [, duration, sign] = /^(.+)([+-])$/.exec(text) ?? []
  if (!duration) throw new PackageError('write an age like 5m+ or 24h-')
  const ms = parseDuration(duration)
  return ({ metadata: { creationTimestamp } }, now) =>
    (!creationTimestamp || now - Date.parse(creationTimestamp) >= ms) === (sign === '+')
}

const values = z.array(z.string()).optional()
const expression: z.ZodType<Filter> = z.lazy(() =>
  z
    .object({
      and: z.array(expression).default([]),
      or: z.array(expression).default([]),
      not: expression.optional(),
      // Strict, since a misspelt list would match, and so prune, everything.
      resource: z.strictObject(Object.fromEntries(Object.keys(TESTS).map((field) => [field, values]))).optional(),
    })
    .transform(({ and, or, not, resource }): Filter => {
      if (and.length > 0) return all(and)
      if (or.length > 0) return any(or)
      if (not) return (object, now) => !not(object, now)
      return resource ? listFilter(resource) : () => false
    }),
)

/** The JSON of `--filter`. */
export function expressionFilter(json: string): Filter {
  return parseAs(expression, JSON.parse(json))
}
