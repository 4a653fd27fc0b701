// What to do when the server refuses an apply that it would have accepted as a create or an update.
import { type ApiError, type StatusCause, hasCode } from '../../core/errors.js'
import { isRecord } from '../../core/json.js'
import { type FieldSet, applyEntry, managedEntries, membersOf, membersTo } from '../../core/managed-fields.js'
import { setOf, stepsTo, stepTo, subset, touches, union } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'
import { type Steps, childOf, valueAt, withValueAt } from '../../core/pointer.js'
import type { Body } from './draft.js'
import { followAll, pathsBefore } from './field-paths.js'

const UNDECLARED = ': field not declared in schema'
const BECAME_NULL = /must be of type \w+: "null"/

/** The object moved on since it was read. A conflict between field managers is another matter. */
export function isStale(error: unknown): boolean {
  return hasCode(error, 409) && !error.causes.some(({ reason }) => reason === 'FieldManagerConflict')
}

export function conflictsOnlyWith(managers: readonly string[], error: unknown): boolean {
  const isTheirs = ({ message = '' }: StatusCause): boolean =>
    managers.some((manager) => message.startsWith(`conflict with ${JSON.stringify(manager)}`))
  return hasCode(error, 409) && !isStale(error) && error.causes.every(isTheirs)
}

/** The draft without the fields that the server's schema lacks, and their paths. */
export function withoutUnknownFields(body: Body, { message }: ApiError): { body: Body; dropped: string[] } {
  const dropped: string[] = []
  for (const [path, steps] of followAll(
    pathsBefore(UNDECLARED, message).map(([path]) => path),
    body,
  )) {
    if (!steps || valueAt(body, steps) === undefined) continue
    body = withValueAt(body, steps, undefined)
    dropped.push(path.slice(1))
  }
  return { body, dropped }
}

/** The fields that the server refused for being `null`. Kubernetes 1.29 names those of a status from within it. */
function nullFields({ causes }: ApiError, subresource: string | undefined): string[] {
  return causes
    .filter(({ message = '' }) => BECAME_NULL.test(message))
    .map(({ field = '' }) => (subresource === 'status' && !/^status(\.|$)/.test(field) ? `status.${field}` : field))
}

/** A create drops a `null` where a custom kind's schema allows none, and an apply refuses it. */
export function withoutRefusedNulls(body: Body, error: ApiError, subresource: string | undefined): Body {
  // From the last, so that removing an item of a list moves no index that is still to come.
  return [...followAll(nullFields(error, subresource), body).values()].reduceRight<Body>((draft, steps) => {
    return steps && valueAt(draft, steps) === null ? withValueAt(draft, steps, undefined) : draft
  }, body)
}

/**
 * When an apply removes the last key of a map, the server leaves `null` in its place, which a custom kind refuses.
 * These are the keys and items to remove beforehand: those that only we own, in the maps and lists that the error names.
 */
export function fieldsToEmpty(
  stored: KubeObject,
  error: ApiError,
  fieldManager: string,
  subresource: string | undefined,
): Steps[] {
  const entries = managedEntries(stored)
  const own = applyEntry(entries, fieldManager, subresource)
  const others = union(entries.filter((entry) => entry !== own).map(({ fieldsV1 }) => fieldsV1))
  return [...followAll(nullFields(error, subresource), stored).values()].flatMap((steps) => {
    if (!steps) return []
    const members = membersTo(own?.fieldsV1, stored, steps)
    const inside = membersOf(subset(own?.fieldsV1, members) ?? {}).filter(
      (member) => !subset(others, [...members, member]),
    )
    const found = [...stepsTo(inside, valueAt(stored, steps)).values()]
    // From the last item, so that no removal moves the next.
    return found.sort((a, b) => Number(b) - Number(a)).map((step) => [...steps, step])
  })
}

/**
 * The server's own defaults stay when what they depend on changes: `rollingUpdate` under the strategy `Recreate`. These
 * are such fields, if they explain the whole error and nobody else owns them.
 */
export function staleDefaults(
  body: Body,
  stored: KubeObject,
  { causes }: ApiError,
  fieldManager: string,
): FieldSet | undefined {
  const entries = managedEntries(stored)
  const all = union(entries.map(({ fieldsV1 }) => fieldsV1))
  const others = union(entries.filter(({ manager }) => manager !== fieldManager).map(({ fieldsV1 }) => fieldsV1))
  const claimable = (steps: Steps): FieldSet[] => {
    const members = membersTo(all, stored, steps)
    const drafted = members.reduce<unknown>((part, member) => childOf(part, stepTo(member, part) ?? -1), body)
    const value = valueAt(stored, steps)
    const free = members.length === steps.length && drafted == null && value !== undefined && !touches(others, members)
    return free ? [setOf(members, value)] : []
  }
  const places = followAll(
    causes.map(({ field = '' }) => field),
    stored,
  )
  const claimsFor = ({ field = '', reason }: (typeof causes)[number]): FieldSet[] => {
    const steps = places.get(field)
    if (!steps?.length) return []
    const named = claimable(steps)
    if (named.length || reason !== 'FieldValueForbidden' || steps.length < 3) return named
    // Of two alternatives, such as a volume's sources, the server may blame either.
    const parent = valueAt(stored, steps.slice(0, -1))
    const siblings = isRecord(parent) ? Object.keys(parent).filter((name) => isRecord(parent[name])) : []
    return siblings.flatMap((name) => claimable([...steps.slice(0, -1), name]))
  }
  const claims: FieldSet[] = []
  for (const cause of causes) {
    const sets = claimsFor(cause)
    if (sets.length === 0) return undefined
    claims.push(...sets)
  }
  return claims.length > 0 ? union(claims) : undefined
}

/** Whether a field that was sent is missing from what was stored. In a list, that is a field which no item has. */
export function lacksField(stored: unknown, sent: unknown): boolean {
  const pathsOf = (part: unknown, path: string, paths: Set<string>): Set<string> => {
    if (Array.isArray(part)) for (const item of part) pathsOf(item, path, paths)
    for (const [name, value] of isRecord(part) ? Object.entries(part) : [])
      if (value != null) pathsOf(value, `${path}/${name}`, paths.add(`${path}/${name}`))
    return paths
  }
  const kept = Object.fromEntries(Object.keys(sent ?? {}).map((name) => [name, childOf(stored, name)]))
  const present = pathsOf(kept, '', new Set())
  return [...pathsOf(sent, '', new Set())].some((path) => !present.has(path))
}

/** The version that the object's `managedFields` name although its CRD no longer has it, if that is the trouble. */
export function retiredVersion({ message }: ApiError): string | undefined {
  return /request to convert CR to an invalid group\/version: ([\w./-]+)/.exec(message)?.[1]
}
