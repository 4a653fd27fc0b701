// Which registry logins a placeholder gets.
import { isRecord, keyText, secretText, TerminalError } from '../../../index.js'
import type { Secret } from '../../../kinds/index.js'
import { goJson, sortedEntries } from '../go-json.js'
import { SECRET_BYTES } from '../secret.js'
import { type Offer, targetsOf, WEIGHT } from './offer.js'

export const LOGIN_TYPE = 'kubernetes.io/dockerconfigjson'
export const LOGIN_KEY = '.dockerconfigjson'

/** By server. */
export type Logins = ReadonlyMap<string, ReadonlyMap<string, unknown>>

export interface Source {
  /** As `namespace/name`. */
  readonly name: string
  readonly logins: Logins
  /** Absent for logins that are only kept. */
  readonly offer?: Offer
  /** Higher comes first, number by number. */
  readonly rank: readonly number[]
  /** From a namespace that the administrator has listed, from the placeholder's own, or from any other. */
  readonly origin: 'trusted' | 'own' | 'other'
}

const ALWAYS = ['username', 'password', 'auth']
/** They play no part in a login, and secretgen-controller leaves them out too. */
const UNUSED = new Set(['email', 'serveraddress'])
/** Keeps the annotations that name exports and servers within what the API server stores. */
const MOST_NAME_BYTES = 128 << 10
const MOST_SERVERS = 1000

/** Go, and so the kubelet, reads field names in any case. */
const lowerCased = (fields: Record<string, unknown>): Map<string, unknown> =>
  new Map(sortedEntries(fields).map(([name, value]) => [name.toLowerCase(), value]))

export function loginsOf(secret: Secret): Logins {
  const fail = (why: string): TerminalError => new TerminalError(`the login ${keyText(secret.metadata)} ${why}`)
  let file: unknown
  try {
    file = JSON.parse(secretText(secret, LOGIN_KEY) ?? '')
  } catch {
    throw fail('is not JSON')
  }
  const auths = isRecord(file) && (lowerCased(file).get('auths') ?? {})
  if (!isRecord(auths)) throw fail('has no map "auths"')
  if (Object.keys(auths).length > MOST_SERVERS) throw fail(`has over ${MOST_SERVERS} servers`)
  const entries = Object.entries(auths).map(([server, entry]) => {
    if (!isRecord(entry)) throw fail('has an entry that is not a map')
    const fields = [...lowerCased(entry)].filter(([name, value]) => value !== null && !UNUSED.has(name))
    if (fields.some(([name, value]) => ALWAYS.includes(name) && typeof value !== 'string'))
      throw fail('has a username, password or auth that is not text')
    const texts = fields.filter(([, value]) => value && typeof value === 'string')
    return [server, new Map([...ALWAYS.map((name) => [name, ''] as const), ...texts])] as const
  })
  return new Map(entries)
}

export function rankOf({ grounds: [source] }: Offer, namespace: string): number[] {
  const { metadata } = source
  const weight = metadata.annotations?.[WEIGHT]?.replace(/^([+-]?)inf(?:inity)?$/i, '$1Infinity')
  return [Number(weight) || 0, Number(metadata.namespace === namespace), Number(targetsOf(source).includes(namespace))]
}

function byRank(left: Source, right: Source): number {
  const at = left.rank.findIndex((value, index) => value !== right.rank[index])
  return (at === -1 ? left.name > right.name : left.rank[at]! > right.rank[at]!) ? -1 : 1
}

export interface Merged {
  readonly text: string
  /** For each source that fits, the servers for which it won. */
  readonly servers: Record<string, string[]>
  readonly tooLarge: string[]
}

/** Another tenant can add a server, but can neither replace a trusted login nor take the room that one needs. */
export function mergeLogins(sources: readonly Source[]): Merged {
  const ranked = sources.toSorted(byRank)
  const tooLarge = new Set<Source>()
  let [bytes, nameBytes] = [goJson({ auths: {} }).length, 0]
  for (const source of ranked.toSorted((a, b) => Number(a.origin === 'other') - Number(b.origin === 'other'))) {
    const size = Buffer.byteLength(goJson(source.logins))
    const nameSize = Buffer.byteLength(JSON.stringify([source.name, source.name, ...source.logins.keys()]))
    if (bytes + size > SECRET_BYTES || nameBytes + nameSize > MOST_NAME_BYTES) tooLarge.add(source)
    else [bytes, nameBytes] = [bytes + size, nameBytes + nameSize]
  }
  const fitting = ranked.filter((source) => !tooLarge.has(source))
  const reserved = new Set(fitting.flatMap(({ origin, logins }) => (origin === 'trusted' ? [...logins.keys()] : [])))
  const auths = new Map<string, unknown>()
  const servers = fitting.map(({ name, origin, logins }) => {
    const won = [...logins.keys()].filter(
      (server) => !auths.has(server) && (origin !== 'other' || !reserved.has(server)),
    )
    for (const server of won) auths.set(server, logins.get(server))
    return [name, won] as const
  })
  return {
    text: goJson({ auths: Object.fromEntries(auths) }),
    servers: Object.fromEntries(servers),
    tooLarge: [...tooLarge].map(({ name }) => name),
  }
}
