import type { Client } from '../client/index.js'
import {
  ClusterRole,
  ClusterRoleBinding,
  type PolicyRule,
  Role,
  RoleBinding,
  ServiceAccount,
  SubjectAccessReview,
  TokenRequest,
} from '../kinds/index.js'
import { eventually } from '../support/eventually.js'

export interface AccountOptions {
  readonly namespace: string
  readonly name: string
  /** Rights within `namespaces`. Default: none. */
  readonly rules?: readonly PolicyRule[] | undefined
  /** Where `rules` are granted. Default: the account's own namespace. */
  readonly namespaces?: readonly string[] | undefined
  /** Rights in the whole cluster. Default: none. */
  readonly clusterRules?: readonly PolicyRule[] | undefined
}

export interface TestAccount {
  readonly namespace: string
  readonly name: string
  readonly uid: string
  /** `system:serviceaccount:<namespace>:<name>` */
  readonly username: string
  /** The name of its roles and of their bindings. Delete a binding to revoke its rights. */
  readonly roleName: string
  /** Valid for a day. */
  readonly token: string
  /** The path of its kubeconfig. */
  readonly kubeconfig: string
  /** Acts as the account. It closes with the cluster. */
  readonly client: Client
}

const TOKEN_SECONDS = 24 * 60 * 60

export async function createAccount(
  admin: Client,
  { namespace, name, rules = [], namespaces = [namespace], clusterRules = [] }: AccountOptions,
): Promise<Omit<TestAccount, 'kubeconfig' | 'client'>> {
  const username = `system:serviceaccount:${namespace}:${name}`
  const roleName = `account:${namespace}:${name}`
  const account = await admin.apply(ServiceAccount, { metadata: { namespace, name } }, { fieldManager: 'test-account' })

  const grant = async (granted: readonly PolicyRule[], where?: string): Promise<void> => {
    if (granted.length === 0) return
    const [role, binding] = where ? [Role, RoleBinding] : [ClusterRole, ClusterRoleBinding]
    const metadata = { name: roleName, namespace: where }
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: role.kind, name: roleName }
    await admin.apply<Role>(role, { metadata, rules: granted }, { force: true })
    await admin.apply<RoleBinding>(
      binding,
      { metadata, roleRef, subjects: [{ kind: 'ServiceAccount', namespace, name }] },
      { force: true },
    )
    // The authorizer reads from a cache, which trails these writes.
    await Promise.all(granted.map((rule) => eventually(() => isAllowed(admin, username, rule, where))))
  }
  await Promise.all([grant(clusterRules), ...namespaces.map((where) => grant(rules, where))])

  const request = { ...TokenRequest, spec: { expirationSeconds: TOKEN_SECONDS } }
  const { status } = await admin.createSubresource<TokenRequest>(ServiceAccount, { namespace, name }, 'token', request)
  return { namespace, name, uid: account.metadata.uid, username, roleName, token: status?.token ?? '' }
}

async function isAllowed(admin: Client, user: string, rule: PolicyRule, namespace?: string): Promise<boolean> {
  const verb = rule.verbs.at(-1)
  const path = rule.nonResourceURLs?.at(-1)
  const [resource, subresource] = rule.resources?.at(-1)?.split('/') ?? []
  const group = rule.apiGroups?.at(-1)
  const attributes = path
    ? { nonResourceAttributes: { verb, path } }
    : { resourceAttributes: { verb, group, resource, subresource, namespace, name: rule.resourceNames?.at(-1) } }
  const review = await admin.create(SubjectAccessReview, { spec: { user, ...attributes } })
  return review.status?.allowed === true
}
