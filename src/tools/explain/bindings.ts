import type { Client } from '../../client/index.js'
import { type AccountKey, keyText, usernameOf } from '../../core/object.js'
import { ClusterRole, ClusterRoleBinding, Role, RoleBinding } from '../../kinds/index.js'
import { type Finding, finding, Refused, unlessRefused } from './report.js'

type Binding = RoleBinding | ClusterRoleBinding

const nameOf = ({ kind, metadata }: Binding): string => `${kind} ${keyText(metadata)}`

/** Whom a binding grants to: the account, something easily mistaken for it, or others. */
function relationTo(account: AccountKey, { subjects = [], metadata }: Binding): 'account' | 'namesake' | 'others' {
  const isAccount = subjects.some(({ kind, name, namespace }) =>
    kind === 'ServiceAccount'
      ? name === account.name && (namespace || metadata.namespace) === account.namespace
      : name === (kind === 'User' ? usernameOf(account) : `system:serviceaccounts:${account.namespace}`),
  )
  if (isAccount) return 'account'
  return subjects.some(({ name }) => name === account.name) ? 'namesake' : 'others'
}

async function checkBinding(client: Client, binding: Binding): Promise<Finding> {
  const { kind, name } = binding.roleRef
  const role = await unlessRefused<object | undefined>(
    kind === 'Role'
      ? client.get(Role, { namespace: binding.metadata.namespace, name })
      : client.get(ClusterRole, { name }),
  )
  return role
    ? finding('bindings', 'ok', `${nameOf(binding)} gives it the ${kind} ${name}`)
    : finding('bindings', 'problem', `${nameOf(binding)} refers to the ${kind} ${name}, which does not exist`)
}

/** The bindings that name the account. Those of `troubled` namespaces that name a lookalike may be the mistake. */
export async function bindingFindings(
  client: Client,
  account: AccountKey,
  troubled: readonly (string | undefined)[],
): Promise<Finding[]> {
  const everywhere = await unlessRefused(client.list(RoleBinding))
  const lists: (Binding[] | Refused)[] = [
    everywhere instanceof Refused
      ? await unlessRefused(client.list(RoleBinding, { namespace: account.namespace }))
      : everywhere,
    await unlessRefused(client.list(ClusterRoleBinding)),
  ]
  const findings: Finding[] = []
  for (const binding of lists.flatMap((list) => (list instanceof Refused ? [] : list))) {
    const relation = relationTo(account, binding)
    if (relation === 'account') findings.push(await checkBinding(client, binding))
    if (relation !== 'namesake' || !troubled.includes(binding.metadata.namespace)) continue
    const fix = `if it is meant for this account, its subject needs kind: ServiceAccount and namespace: ${account.namespace}`
    findings.push(finding('bindings', 'warning', `${nameOf(binding)} names another "${account.name}"`, fix))
  }
  const refused = lists.find((list) => list instanceof Refused)
  if (refused) return [...findings, refused.as('bindings')]
  return findings.length > 0 ? findings : [finding('bindings', 'ok', "none names the account or its namespace's group")]
}
