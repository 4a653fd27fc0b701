import type { Client } from '../../client/index.js'
import { ConfigError, isRefusal, UnknownKindError } from '../../core/errors.js'
import { type AccountKey, type Kind, splitApiVersion, usernameOf } from '../../core/object.js'
import { Event, LocalSubjectAccessReview, SubjectAccessReview } from '../../kinds/index.js'
import { Refused, unlessRefused } from './report.js'
import { groupsOf, refusalsIn, type Right } from './rights.js'

/** Kinds whose status quotes what their account was refused. */
const REPORTING_KINDS: readonly Kind[] = [
  { apiVersion: 'kappctrl.k14s.io/v1alpha1', kind: 'App' },
  { apiVersion: 'packaging.carvel.dev/v1alpha1', kind: 'PackageInstall' },
]

/** Asks the authorizer, which stores nothing. */
export async function isAllowed(client: Client, account: AccountKey, right: Right): Promise<boolean | Refused> {
  const { namespace } = right
  const [resource, subresource] = right.resource.split('/')
  const resourceAttributes = { ...right, resource, subresource }
  const spec = { user: usernameOf(account), groups: groupsOf(account), resourceAttributes }
  const review = client.create(SubjectAccessReview, { spec }).catch((error: unknown) => {
    // A namespace's administrators may ask only this way.
    if (!isRefusal(error) || !namespace) throw error
    return client.create(LocalSubjectAccessReview, { metadata: { namespace }, spec })
  })
  const answer = await unlessRefused<{ status?: { allowed: boolean } | undefined }>(review)
  return answer instanceof Refused ? answer : (answer.status?.allowed ?? false)
}

/** What Events and statuses in the account's namespace say that it was refused. */
export async function recordedRefusals(client: Client, account: AccountKey): Promise<Right[] | Refused> {
  const { namespace } = account
  const events = await unlessRefused(client.list(Event, { namespace }))
  if (events instanceof Refused) return events
  const texts = events.map(({ message = '' }) => message)
  for (const kind of REPORTING_KINDS) {
    const objects = await client.list(kind, { namespace }).catch((error: unknown) => {
      if (error instanceof UnknownKindError || isRefusal(error)) return []
      throw error
    })
    texts.push(...objects.map(({ status }) => JSON.stringify(status ?? '')))
  }
  return texts.flatMap((text) => refusalsIn(text, account))
}

/** Reads `VERBS:RESOURCE[.GROUP][/SUBRESOURCE][:NAME]`, where the resource is a plural or a kind. */
export async function parseRights(client: Client, text: string, namespace: string | undefined): Promise<Right[]> {
  const match = /^([a-z*]+(?:,[a-z*]+)*):([\w-]+)(?:\.([\w.-]+))?(\/[\w-]+)?(?::(.+))?$/.exec(text)
  if (!match) throw new ConfigError(`invalid value ${JSON.stringify(text)} for --can: write it like list,watch:secrets`)
  const [, verbs = '', word = '', wantedGroup, subresource = '', name] = match
  const candidates = (await client.resources())
    .map((resource) => ({ ...resource, group: splitApiVersion(resource.apiVersion).group }))
    .filter(({ plural, kind }) => [plural, kind.toLowerCase()].includes(word.toLowerCase()))
    .filter(({ group }) => wantedGroup === undefined || group === wantedGroup)
  const groups = [...new Set(candidates.map(({ group }) => group))]
  const found = candidates.find(({ group }) => group === '') ?? (groups.length === 1 ? candidates[0] : undefined)
  if (!found && groups.length > 1) {
    throw new ConfigError(
      `several groups have "${word}": write ${groups.map((group) => `${word}.${group}`).join(' or ')}`,
    )
  }
  if (!found) throw new ConfigError(`the server has no such resource as in --can ${text}; see kubectl api-resources`)
  const target = { group: found.group, resource: found.plural + subresource, name }
  return verbs.split(',').map((verb) => ({ verb, ...target, namespace: found.namespaced ? namespace : undefined }))
}
