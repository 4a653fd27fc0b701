import type { PolicyRule, RoleBinding } from 'kube-deputy/kinds'

export const RBAC_GROUP = 'rbac.authorization.k8s.io'
export const READ = 'get list watch'

/** Resources and verbs are separated by spaces. */
export function rule(group: string, resources: string, verbs: string, name?: string): PolicyRule {
  return {
    apiGroups: [group],
    resources: resources.split(' '),
    verbs: verbs.split(' '),
    ...(name && { resourceNames: [name] }),
  }
}

export function binding(
  role: { readonly namespace?: string; readonly name: string },
  subjects: RoleBinding['subjects'],
): Pick<RoleBinding, 'roleRef' | 'subjects'> & { readonly metadata: typeof role } {
  const roleRef = { apiGroup: RBAC_GROUP, kind: role.namespace ? 'Role' : 'ClusterRole', name: role.name }
  return { metadata: role, roleRef, subjects }
}
