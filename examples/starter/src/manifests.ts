import * as kinds from 'kube-deputy/kinds'
import { Bundle } from './bundle.js'
import { NAME } from './controller.js'

const rule = (group: string, resources: string[], verbs: string[]): kinds.PolicyRule => ({
  apiGroups: [group],
  resources,
  verbs,
})

/** The controller's rights, which the test runs with. It has none on ConfigMaps: those are its tenants'. */
export const clusterRules = [
  rule('example.com', ['bundles'], ['get', 'list', 'watch']),
  rule('example.com', ['bundles/status'], ['patch']),
  rule('', ['events'], ['create', 'patch']),
  rule('', ['serviceaccounts'], ['get', 'list', 'watch']),
  rule('', ['serviceaccounts/token'], ['create']),
  rule(
    'rbac.authorization.k8s.io',
    ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'],
    ['list', 'watch'],
  ),
]
const leaseRules = [rule('coordination.k8s.io', ['leases'], ['get', 'create', 'update'])]

/** Everything that a cluster needs to run the controller from this image. */
export function manifests(image: string): { apiVersion: string; kind: string; [field: string]: unknown }[] {
  const metadata = { namespace: NAME, name: NAME }
  const labels = { 'app.kubernetes.io/name': NAME }
  const subjects = [{ kind: 'ServiceAccount', ...metadata }]
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', name: `${NAME}-controller` }
  const container: kinds.Container = {
    name: 'controller',
    image,
    livenessProbe: { httpGet: { path: '/healthz', port: 8081 }, initialDelaySeconds: 10 },
    readinessProbe: { httpGet: { path: '/readyz', port: 8081 } },
    securityContext: {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
  }
  const template = { metadata: { labels }, spec: { serviceAccountName: NAME, containers: [container] } }
  const [own, global] = [{ namespace: NAME, name: roleRef.name }, { name: roleRef.name }]
  return [
    { ...kinds.CustomResourceDefinition, ...Bundle.crd },
    { ...kinds.Namespace, metadata: { name: NAME } },
    { ...kinds.ServiceAccount, metadata },
    { ...kinds.ClusterRole, metadata: global, rules: clusterRules },
    { ...kinds.ClusterRoleBinding, metadata: global, subjects, roleRef: { ...roleRef, kind: 'ClusterRole' } },
    { ...kinds.Role, metadata: own, rules: leaseRules },
    { ...kinds.RoleBinding, metadata: own, subjects, roleRef: { ...roleRef, kind: 'Role' } },
    { ...kinds.Deployment, metadata, spec: { replicas: 2, selector: { matchLabels: labels }, template } },
  ]
}
