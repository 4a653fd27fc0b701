import { isRecord, type AccountKey, ConfigError } from '../../../index.js'
import { fieldOf, parseObject, unknownKeys } from './json-config.js'
import type { RoleSettings } from './settings.js'

export const CONFIG_MAP_NAME = 'pod-identity-webhook'
export const CONFIG_MAP_KEY = 'config'

export interface RoleMapEntry {
  /** As written, such as `test-*` followed by `/name`. */
  readonly key: string
  readonly role: RoleSettings
}

/** The ConfigMap's roles, by account name. Each name's entries are in order of precedence. */
export type RoleMap = ReadonlyMap<string, readonly (RoleMapEntry & { readonly namespaceParts: readonly string[] })[]>

const FIELDS = ['RoleARN', 'Audience', 'UseRegionalSTS', 'TokenExpiration', 'Region', 'RoleSessionName']

/** A wrong entry keeps its place, so that its pods do not get the role of a broader one. */
function parseEntry(key: string, entry: unknown): RoleSettings {
  const subject = `the ConfigMap's entry ${JSON.stringify(key)}`
  try {
    if (!isRecord(entry)) throw new ConfigError('it must be an object with a RoleARN')
    const tokenExpiration = fieldOf(entry, 'TokenExpiration', 'number')
    if (!Number.isInteger(tokenExpiration ?? 0)) throw new ConfigError('TokenExpiration must be a whole number')
    const unknown = unknownKeys(entry, FIELDS)
    return {
      roleArn: fieldOf(entry, 'RoleARN', 'string'),
      // A token without an audience is good for the API server, and would be sent to AWS.
      audience: fieldOf(entry, 'Audience', 'string') || undefined,
      regionalSts: fieldOf(entry, 'UseRegionalSTS', 'boolean'),
      tokenExpiration: tokenExpiration || undefined,
      region: fieldOf(entry, 'Region', 'string'),
      roleSessionName: fieldOf(entry, 'RoleSessionName', 'string'),
      warning: unknown && `${subject} ${unknown}`,
    }
  } catch (error) {
    return { problem: `${subject} is wrong: ${(error as Error).message}` }
  }
}

/** Reads the ConfigMap's JSON. It throws `ConfigError` if that is no object, and reports each unusable part. */
export function parseRoleMap(text: string): { roles: RoleMap; problems: string[] } {
  const roles = new Map<string, (RoleMapEntry & { namespaceParts: string[] })[]>()
  const problems: string[] = []
  for (const [key, entry] of Object.entries(parseObject(text))) {
    const [, namespace, name] = /^([a-z0-9*-]+)\/([a-z0-9.-]+)$/.exec(key) ?? []
    if (!namespace || !name) {
      problems.push(
        `the ConfigMap's key ${JSON.stringify(key)} is skipped: use namespace/name in lower case, with * only in the namespace`,
      )
      continue
    }
    const role = parseEntry(key, entry ?? {})
    problems.push(...[role.problem ?? role.warning ?? []].flat())
    if (!roles.has(name)) roles.set(name, [])
    roles.get(name)?.push({ key, role, namespaceParts: namespace.split('*') })
  }
  // Exact names first, then the patterns that spell out most.
  const rank = (parts: readonly string[]): number => (parts.length === 1 ? 1000 : parts.join('').length)
  for (const entries of roles.values()) {
    entries.sort((a, b) => rank(b.namespaceParts) - rank(a.namespaceParts) || (a.key < b.key ? -1 : 1))
  }
  return { roles, problems }
}

/** Whether the text is these parts with anything between them. */
function matches(parts: readonly string[], text: string): boolean {
  const first = parts[0] ?? ''
  const last = parts.at(-1) ?? ''
  if (parts.length === 1) return text === first
  if (!text.startsWith(first)) return false
  let at = first.length
  for (const part of parts.slice(1, -1)) {
    const found = text.indexOf(part, at)
    if (found < 0) return false
    at = found + part.length
  }
  return text.length - last.length >= at && text.endsWith(last)
}

export function findRole(roles: RoleMap | undefined, { namespace, name }: AccountKey): RoleMapEntry | undefined {
  return roles?.get(name)?.find((entry) => matches(entry.namespaceParts, namespace))
}
