import type { RoleSettings, Settings } from './settings.js'

export type Annotations = Readonly<Record<string, string>> | undefined

/** AWS's limit for an ARN. Every account's values stay in memory, and an annotation can hold 256 KiB. */
const LONGEST_VALUE = 2048
const ROLE_ARN = /^arn:aws[a-z0-9-]*:iam::\d{12}:role\/[\w/.@+=,-]+$/

export function isRoleArn(text: string): boolean {
  return ROLE_ARN.test(text)
}

function parseBoolean(text = ''): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined
}

function parseInt64(text: string | undefined): number | undefined {
  if (text === undefined || !/^[+-]?0*\d{1,19}$/.test(text)) return undefined
  return BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? Number(text) : undefined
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
  let overlong: string | undefined
  const read = (name: string): string | undefined => {
    const value = annotations[`${settings.annotationPrefix}/${name}`]
    if (value === undefined || value.length <= LONGEST_VALUE) return value
    overlong = `${settings.annotationPrefix}/${name}`
    return undefined
  }
  const role = read('role-arn')
  const roleArn = role ? composeArn(role, settings) : undefined
  const present = Object.entries({
    roleArn,
    audience: read('audience'),
    regionalSts: parseBoolean(read('sts-regional-endpoints')),
    tokenExpiration: parseInt64(read('token-expiration')),
    region: read('region'),
    roleSessionName: read('role-session-name'),
    overlong,
  } satisfies RoleSettings).filter(([, value]) => value !== undefined)
  // The usual case, as a literal, takes half the memory.
  if (roleArn && present.length === 1) return { roleArn }
  return present.length > 0 ? Object.fromEntries(present) : undefined
}

export interface PodSettings extends Pick<RoleSettings, 'tokenExpiration' | 'region' | 'roleSessionName'> {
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

  const names = (annotation: string, consequence: string): string[] | undefined => {
    const text = own.get(annotation)
    const parsed = text === undefined ? undefined : parseNames(text)
    if (text === undefined || parsed) return parsed
    warnings.push(`${prefix}/${annotation} is not a comma-separated list, so ${consequence}`)
    return []
  }
  return {
    tokenExpiration: parseInt64(own.get('token-expiration')),
    region: own.get('region'),
    roleSessionName: own.get('role-session-name'),
    skip: names('skip-containers', 'no container is skipped'),
    include: names('include-containers', 'no container gets credentials'),
  }
}
