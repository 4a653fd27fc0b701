import { readFileSync } from 'node:fs'
import { accountAccessPolicy } from 'kube-deputy'
import * as kinds from 'kube-deputy/kinds'
import type { Manifest } from 'kube-deputy/packaging'
import { Bundle } from './bundle.js'
import { NAME } from './controller.js'
import { webhookManifests } from './webhook-manifests.js' // webhook

/** The controller's rights, in the whole cluster and in its own namespace. `npm run rbac` writes them. */
export const RBAC_FILE = new URL('../rbac.json', import.meta.url)
export const rbac = JSON.parse(readFileSync(RBAC_FILE, 'utf8')) as Record<'clusterRules' | 'rules', kinds.PolicyRule[]>

const metadata = { namespace: NAME, name: NAME }
const labels = { 'app.kubernetes.io/name': NAME }
const selector = { matchLabels: labels }

function pod(image: string): kinds.PodSpec {
  const container: kinds.Container = {
    name: 'controller',
    image,
    ports: [{ name: 'metrics', containerPort: 8080 }],
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '512Mi' } },
    livenessProbe: { httpGet: { path: '/healthz', port: 8081 }, initialDelaySeconds: 10 },
    // It fails while a controller cannot watch its kind, and until any webhooks are served.
    readinessProbe: { httpGet: { path: '/readyz', port: 8081 }, periodSeconds: 2 },
    securityContext: {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
  }
  return {
    serviceAccountName: NAME,
    containers: [container],
    // The manager lets its runs finish for up to 25 seconds.
    terminationGracePeriodSeconds: 45,
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: selector,
      },
    ],
  }
}

/** Everything that a cluster needs to run the controller from this image. */
export function manifests(image: string): Manifest[] {
  const subjects = [{ kind: 'ServiceAccount', ...metadata }]
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', name: `${NAME}-controller` }
  const [own, global] = [{ namespace: NAME, name: roleRef.name }, { name: roleRef.name }]
  const metrics = { selector: labels, ports: [{ name: 'metrics', port: 8080 }] }
  const template = { metadata: { labels }, spec: pod(image) }
  return [
    Bundle.crd,
    // A Bundle borrows an account, so only those who may use that account can write one.
    ...accountAccessPolicy(Bundle, { accounts: ['spec.serviceAccountName'] }),
    { ...kinds.Namespace, metadata: { name: NAME } },
    { ...kinds.ServiceAccount, metadata },
    { ...kinds.ClusterRole, metadata: global, rules: rbac.clusterRules },
    { ...kinds.ClusterRoleBinding, metadata: global, subjects, roleRef: { ...roleRef, kind: 'ClusterRole' } },
    { ...kinds.Role, metadata: own, rules: rbac.rules },
    { ...kinds.RoleBinding, metadata: own, subjects, roleRef: { ...roleRef, kind: 'Role' } },
    ...webhookManifests(labels), // webhook
    { ...kinds.Service, metadata: { namespace: NAME, name: `${NAME}-metrics`, labels }, spec: metrics },
    { ...kinds.Deployment, metadata, spec: { replicas: 2, selector, template } },
    { ...kinds.PodDisruptionBudget, metadata, spec: { maxUnavailable: 1, selector } },
  ]
}
