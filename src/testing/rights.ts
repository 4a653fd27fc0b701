import { ensure } from '../core/maps.js'
import type { PolicyRule } from '../kinds/index.js'
import type { AuditEntry } from './audit.js'

export interface RightsOptions {
  /** Counts only the requests in this namespace, which gives the rules of a Role there. */
  readonly within?: string | undefined
  /** Leaves out the requests in this namespace, which gives the rules of the ClusterRole beside that Role. */
  readonly outside?: string | undefined
  /** Resources, such as `leases`, whose rules are limited to the names that were used. Default: none. */
  readonly byName?: readonly string[] | undefined
}

interface Need {
  readonly group: string
  readonly resource: string
  readonly verb: string
  /** Absent where the request named no object, so that no rule with names would have allowed it. */
  readonly name: string | undefined
}

const VERB_ORDER = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'deletecollection']
/** Kubernetes' default roles give these to everyone. */
const PUBLIC_PATH = /^\/(api|apis|openapi|version|healthz|livez|readyz)(\/|$)/
const PUBLIC_RESOURCE = /^selfsubject(access|rules)?reviews$/

/** The verbs that a request stands for. Which of a family a short test happens to send is a matter of timing. */
function verbsOf({ verb, code, apiGroup, resource, subresource }: AuditEntry): string[] {
  if (verb === 'watch') return ['get', 'list', 'watch']
  if (resource === 'pods' && /^(exec|attach|portforward)$/.test(subresource ?? '')) return ['get', 'create']
  if (resource === 'events' && !apiGroup && verb === 'create') return ['create', 'patch']
  return code === 201 && verb !== 'create' ? ['create', verb] : [verb]
}

function needsOf(entry: AuditEntry, username: string): Need[] {
  const { user, impersonatedUser, apiGroup: group = '', resource, subresource, verb, name } = entry
  if (user === username && impersonatedUser !== undefined) {
    const account = /^system:serviceaccount:.+:(.+)$/.exec(impersonatedUser)?.[1]
    return [
      {
        group: '',
        resource: account ? 'serviceaccounts' : 'users',
        verb: 'impersonate',
        name: account ?? impersonatedUser,
      },
    ]
  }
  if ((impersonatedUser ?? user) !== username || !resource || PUBLIC_RESOURCE.test(resource)) return []
  // The name of a new object is in the body, which the authoriser does not read.
  const named = verb === 'create' && !subresource ? undefined : name
  const path = subresource ? `${resource}/${subresource}` : resource
  return verbsOf(entry).map((each) => ({ group, resource: path, verb: each, name: named }))
}

/** Where a role must apply to allow the request. */
function namespaceOf(
  { user, impersonatedUser, resource, namespace }: AuditEntry,
  username: string,
): string | undefined {
  if (user === username && impersonatedUser) return /^system:serviceaccount:(.+):/.exec(impersonatedUser)?.[1]
  return resource === 'namespaces' ? undefined : namespace
}

/** The least rules that allow a user's requests, one for each resource and set of names, in a fixed order. */
export function rightsIn(log: readonly AuditEntry[], username: string, options: RightsOptions): PolicyRule[] {
  const { within, outside, byName = [] } = options
  const entries = log.filter((entry) => {
    const namespace = namespaceOf(entry, username)
    return (within === undefined || namespace === within) && (outside === undefined || namespace !== outside)
  })
  const names = new Map<string, Set<string | undefined>>()
  for (const { group, resource, verb, name } of entries.flatMap((entry) => needsOf(entry, username))) {
    ensure(names, JSON.stringify([group, resource, verb]), () => new Set()).add(
      byName.includes(resource) ? name : undefined,
    )
  }
  const verbs = new Map<string, string[]>()
  for (const [id, used] of names) {
    const [group, resource, verb] = JSON.parse(id) as [string, string, string]
    const resourceNames = used.has(undefined) ? undefined : ([...used] as string[]).sort()
    ensure(verbs, JSON.stringify({ apiGroups: [group], resources: [resource], resourceNames }), () => []).push(verb)
  }
  for (const { user, impersonatedUser = user, resource, uri, verb } of entries) {
    const path = uri.split('?')[0] ?? ''
    if (impersonatedUser !== username || resource || PUBLIC_PATH.test(path)) continue
    ensure(verbs, JSON.stringify({ nonResourceURLs: [path] }), () => []).push(verb)
  }
  return [...verbs.keys()].sort().map((target) => ({
    ...(JSON.parse(target) as object),
    verbs: [...new Set(verbs.get(target))].sort((a, b) => VERB_ORDER.indexOf(a) - VERB_ORDER.indexOf(b)),
  }))
}
