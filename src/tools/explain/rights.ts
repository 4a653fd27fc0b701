import { createHash } from 'node:crypto'
import { ensure } from '../../core/maps.js'
import { type AccountKey, usernameOf } from '../../core/object.js'

/** One request, as the authorizer sees it. */
export interface Right {
  readonly verb: string
  readonly group: string
  /** A plural, perhaps with a subresource: `pods/log`. */
  readonly resource: string
  /** Absent for the whole cluster. */
  readonly namespace?: string | undefined
  readonly name?: string | undefined
}

export function groupsOf({ namespace }: AccountKey): string[] {
  return ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated']
}

export function rightText({ verb, group, resource, namespace, name }: Right): string {
  const what = `${resource.replace(/^[^/]*/, (plural) => (group ? `${plural}.${group}` : plural))}${name ? ` "${name}"` : ''}`
  return `${verb} ${what} ${namespace ? `in ${namespace}` : 'cluster-wide'}`
}

const REFUSAL =
  /(?:"([\w.:-]+)" )?is forbidden: User "([\w.:-]+)" cannot ([a-z]+) resource "([a-z\d/-]+)" in API group "([a-z\d.-]*)" (?:in the namespace "([a-z\d-]+)"|at the cluster scope)/g

/** The account's refusals that a text quotes from the API server, even inside JSON strings. */
export function refusalsIn(text: string, account: AccountKey): Right[] {
  return [...text.replaceAll('\\', '').matchAll(REFUSAL)]
    .filter((match) => match[2] === usernameOf(account))
    .flatMap(([, name, , verb = '', resource = '', group = '', namespace]): Right[] => {
      const right = { verb, group, resource, namespace, name }
      // Whatever a controller lists, it goes on to watch.
      if (verb === 'list' || verb === 'watch') return ['list', 'watch'].map((each) => ({ ...right, verb: each }))
      return [right]
    })
}

function rulesFor(rights: readonly Right[]): object[] {
  const rules = new Map<string, { verbs: string[] }>()
  for (const { verb, group, resource, name } of rights) {
    const names = name ? { resourceNames: [name] } : {}
    const target = { apiGroups: [group], resources: [resource], ...names }
    const { verbs } = ensure(rules, JSON.stringify(target), () => ({ ...target, verbs: [] as string[] }))
    if (!verbs.includes(verb)) verbs.push(verb)
  }
  return [...rules.values()]
}

/** A role and a binding for each namespace. Named after their rules, they never replace an earlier grant. */
export function grantsFor(account: AccountKey, rights: readonly Right[]): object[] {
  const apiGroup = 'rbac.authorization.k8s.io'
  const apiVersion = `${apiGroup}/v1`
  const subjects = [{ kind: 'ServiceAccount', namespace: account.namespace, name: account.name }]
  return [...new Set(rights.map(({ namespace }) => namespace))].flatMap((namespace) => {
    const rules = rulesFor(rights.filter((right) => right.namespace === namespace))
    const digest = createHash('sha256')
      .update(JSON.stringify([subjects, rules]))
      .digest('hex')
    const name = `${account.name.slice(0, 200)}-${digest.slice(0, 8)}`
    const [kind, metadata] = namespace ? ['Role', { namespace, name }] : ['ClusterRole', { name }]
    return [
      { apiVersion, kind, metadata, rules },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup, kind, name }, subjects },
    ]
  })
}
