import { LONGEST_VALUE, parseInt64 } from '../annotations.js'
import type { Annotations } from '../provider.js'
import type { RoleSettings, Settings } from './settings.js'

const SECONDS = 'a whole number of seconds'
const ROLE_ARN = /^arn:aws[a-z0-9-]*:iam::\d{12}:role\/[\w/.@+=,-]+$/

export function isRoleArn(text: string): boolean {
  return ROLE_ARN.test(text)
}

function parseBoolean(text: string): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined
}

/** One CSV record of names, trimmed. `undefined` if a quote is misplaced. */
export function parseNames(text: string): string[] | undefined {
  // A container's name holds no comma or quote, so a field that does can match nothing, however it is unescaped.
  const field = /(?:[ \t]*"((?:[^"]|"")*)"[ \t]*|([^",\n]*))(,|\r?\n|$)/y
  const record = text.trim()
  const names: string[] = []
  for (let match = field.exec(record); match; match = field.exec(record)) {
    const name = (match[1] ?? match[2] ?? '').trim()
    if (name) names.push(name)
    if (match[3] === '') return names
  }
  return undefined
}

function composeArn(role: string, { compose }: Settings): string {
  return compose && !role.includes('arn:') ? `arn:${compose.partition}:iam::${compose.accountId}:role/${role}` : role
}

/** `undefined` for an account that has none of the annotations, as most have. */
export function readAccountAnnotations(annotations: Annotations, settings: Settings): RoleSettings | undefined {
  if (!annotations) return undefined
  let problem: string | undefined
  let warning: string | undefined
  const read = (name: string): string | undefined => {
    const value = annotations[`${settings.annotationPrefix}/${name}`]
    if (value === undefined || value.length <= LONGEST_VALUE) return value
    problem = `the account's annotation ${settings.annotationPrefix}/${name} is too long`
    return undefined
  }
  const parsed = <T>(name: string, parse: (text: string) => T | undefined, form: string): T | undefined => {
    const text = read(name)
    const value = text ? parse(text) : undefined
    if (text && value === undefined)
      warning = `the account's annotation ${settings.annotationPrefix}/${name} is ignored: it must be ${form}`
    return value
  }
  const role = read('role-arn')
  const roleArn = role ? composeArn(role, settings) : undefined
  const present = Object.entries({
    roleArn,
    audience: read('audience'),
    regionalSts: parsed('sts-regional-endpoints', parseBoolean, 'true or false'),
    tokenExpiration: parsed('token-expiration', parseInt64, SECONDS),
    region: read('region'),
    roleSessionName: read('role-session-name'),
    problem,
    warning,
  } satisfies RoleSettings).filter(([, value]) => value !== undefined)
  // The usual case, as a literal, takes half the memory.
  if (roleArn && present.length === 1) return { roleArn }
  return present.length > 0 ? Object.fromEntries(present) : undefined
}

export interface PodSettings extends Pick<RoleSettings, 'tokenExpiration' | 'region' | 'roleSessionName' | 'problem'> {
  readonly skip?: readonly string[] | undefined
  /** Absent means every container. */
  readonly include?: readonly string[] | undefined
}

export function readPodAnnotations(annotations: Annotations, prefix: string, warnings: string[]): PodSettings {
  let own: Map<string, string> | undefined
  for (const key in annotations) {
    if (key[prefix.length] !== '/' || !key.startsWith(prefix)) continue
    ;(own ??= new Map()).set(key.slice(prefix.length + 1), String(annotations[key]))
  }
  if (!own) return {}

  let problem: string | undefined
  const names = (annotation: string): string[] | undefined => {
    const text = own.get(annotation)
    const parsed = text === undefined ? undefined : parseNames(text)
    if (text !== undefined && !parsed) problem = `the annotation ${prefix}/${annotation} is not a comma-separated list`
    return parsed
  }
  const tokenExpiration = parseInt64(own.get('token-expiration'))
  if (own.get('token-expiration') && tokenExpiration === undefined)
    warnings.push(`the annotation ${prefix}/token-expiration is ignored: it must be ${SECONDS}`)
  return {
    tokenExpiration,
    region: own.get('region'),
    roleSessionName: own.get('role-session-name'),
    skip: names('skip-containers'),
    include: names('include-containers'),
    problem,
  }
}
