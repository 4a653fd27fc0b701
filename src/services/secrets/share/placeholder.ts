import { isDeepStrictEqual } from 'node:util'
import {
  CacheLimitError,
  type Informer,
  keyText,
  type KubeObject,
  type RunContext,
  TerminalError,
  toError,
  valueAt,
} from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import { SecretExport, type Texts } from '../kinds.js'
import { toBase64, withoutValues } from '../secret.js'
import { isStillOffered } from './confirm.js'
import { LOGIN_KEY, LOGIN_TYPE, type Logins, loginsOf, mergeLogins, rankOf, type Source } from './logins.js'
import { EVERYBODY, findOffer, isEdited } from './offer.js'

export interface Sharing {
  /** Its index `to` has the namespaces that each names, and `*` for those that may reach anybody's placeholders. */
  readonly exports: Informer<SecretExport>
  readonly isTrusted: (namespace: string) => boolean
}

export const PLACEHOLDER = 'secretgen.carvel.dev/image-pull-secret'
const STATUS = 'secretgen.carvel.dev/status'
/** JSON that maps each export to the servers whose logins came from it, so that those can outlast a mistake in it. */
const SERVERS = 'kube-deputy.dev/login-servers'
const MOST_EXPORTS = 500
const MOST_PROBLEMS = 5

/** Anybody who can edit the placeholder can write anything here. */
function recorded({ metadata }: Secret, annotation: string): unknown {
  try {
    return JSON.parse(metadata.annotations?.[annotation] ?? '')
  } catch {
    return undefined
  }
}

function formerExports(placeholder: Secret): string[] {
  const names = valueAt(recorded(placeholder, STATUS), ['secretNames'])
  const isKey = (name: unknown): boolean => typeof name === 'string' && /^[a-z\d-]+\/[a-z\d][a-z\d.-]*$/.test(name)
  return Array.isArray(names) ? (names.filter(isKey).slice(0, MOST_EXPORTS) as string[]) : []
}

/** What the placeholder has from an export. secretgen-controller did not record that, so it may be any unclaimed login. */
function lastGood(servers: unknown, present: Logins): Pick<Source, 'logins' | 'rank'> {
  if (!Array.isArray(servers)) return { logins: present, rank: [-Infinity, 0, 0] }
  const kept = servers.flatMap((server: string) =>
    present.has(server) ? [[server, present.get(server)!] as const] : [],
  )
  return { logins: new Map(kept), rank: [Infinity, 0, 0] }
}

async function exportsTo(ctx: RunContext, { exports }: Sharing, to: string): Promise<string[]> {
  const found = await ctx.list(exports, { index: { to }, rerunIf: isEdited }).catch((error: unknown) => {
    // A tenant whose exports do not fit in memory must not hold up the others'.
    if (error instanceof CacheLimitError) return exports.peekAll({ to })
    throw error
  })
  return found.map(({ metadata }) => keyText(metadata))
}

async function gather(
  placeholder: Secret,
  present: Logins,
  ctx: RunContext,
  sharing: Sharing,
): Promise<{ sources: Source[]; problems: Error[] }> {
  const { namespace: to = '' } = placeholder.metadata
  const former = new Set(formerExports(placeholder))
  const offered = [...(await exportsTo(ctx, sharing, EVERYBODY)), ...(await exportsTo(ctx, sharing, to))]
  const sources: Source[] = []
  const problems: Error[] = []
  const servers = recorded(placeholder, SERVERS)
  for (const id of new Set([...former, ...offered])) {
    const [namespace = '', name = ''] = id.split('/')
    const origin = sharing.isTrusted(namespace) ? 'trusted' : namespace === to ? 'own' : 'other'
    try {
      if (origin === 'other' && sources.length >= MOST_EXPORTS)
        throw new TerminalError(`${id} is left out, because a placeholder takes ${MOST_EXPORTS} exports at most`)
      const offer = await findOffer({ ctx, exports: sharing.exports, key: { namespace, name }, to }, former.has(id))
      if (offer?.secret.type === LOGIN_TYPE)
        sources.push({ name: id, origin, offer, rank: rankOf(offer, to), logins: loginsOf(offer.secret) })
    } catch (error) {
      ctx.signal.throwIfAborted()
      problems.push(toError(error))
      if (former.has(id)) sources.push({ name: id, origin, ...lastGood(valueAt(servers, [id]), present) })
    }
  }
  return { sources, problems }
}

function presentLogins(placeholder: Secret): Logins {
  try {
    return loginsOf(placeholder)
  } catch {
    return new Map()
  }
}

function statusText(problems: readonly string[], secretNames: string[]): string {
  const message = problems.slice(0, MOST_PROBLEMS).join('; ') || undefined
  const conditions = [{ type: message ? 'ReconcileFailed' : 'ReconcileSucceeded', status: 'True', message }]
  return JSON.stringify({ conditions, secretNames: secretNames.length > 0 ? secretNames.sort() : undefined })
}

export async function reconcilePlaceholder({ metadata }: KubeObject, ctx: RunContext, sharing: Sharing): Promise<void> {
  const placeholder = await ctx.get(Secret, metadata, { ignoreOwnWrites: true })
  const { annotations = {}, resourceVersion, ownerReferences = [] } = placeholder?.metadata ?? {}
  if (!placeholder || annotations[PLACEHOLDER] === undefined) return
  const maker = ownerReferences.find(
    ({ apiVersion, controller }) => controller && apiVersion === SecretExport.apiVersion,
  )
  if (maker) throw new TerminalError(`the placeholder is not filled, because a ${maker.kind} keeps its data`)

  async function write(annotations: Texts, data?: Texts): Promise<void> {
    await ctx.patch(Secret, metadata, { metadata: { resourceVersion, annotations }, data }).catch(withoutValues)
  }
  if (placeholder.type !== LOGIN_TYPE) {
    if (annotations[STATUS]?.includes('ReconcileFailed')) return
    return write({ [STATUS]: statusText([`a placeholder must have the type ${LOGIN_TYPE}`], []) })
  }

  const present = presentLogins(placeholder)
  const { sources, problems } = await gather(placeholder, present, ctx, sharing)
  const { text, servers, tooLarge } = mergeLogins(sources)
  for (const { name, logins, offer } of sources) {
    const isNew = servers[name]?.some((server) => !isDeepStrictEqual(logins.get(server), present.get(server)))
    if (isNew && offer && !(await isStillOffered(offer))) return
  }
  const messages = [
    ...problems.map(({ message }) => message),
    ...tooLarge.map((name) => `the login ${name} is left out, because the placeholder would be too large`),
  ]
  const [status, logins] = [statusText(messages.sort(), Object.keys(servers)), toBase64(text)]
  if (annotations[STATUS] !== status || placeholder.data?.[LOGIN_KEY] !== logins)
    await write({ [STATUS]: status, [SERVERS]: JSON.stringify(servers) }, { [LOGIN_KEY]: logins })
  const passing = problems.find((problem) => !(problem instanceof TerminalError))
  if (passing) throw passing
}
