import type { Draft, Kind, UntypedObject } from 'kube-deputy'
import { ConfigMap, type CustomResourceDefinition } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { crds } from '../../src/services/policies/crds.js'
import { inParallel } from '../harness/work.js'

export const POLICY_GROUP = 'policy.open-cluster-management.io'
const CLUSTER_GROUP = 'cluster.open-cluster-management.io'
export const Policy: Kind = { apiVersion: `${POLICY_GROUP}/v1`, kind: 'Policy' }
const PlacementBinding: Kind = { apiVersion: `${POLICY_GROUP}/v1`, kind: 'PlacementBinding' }
const ManagedCluster: Kind = { apiVersion: `${CLUSTER_GROUP}/v1`, kind: 'ManagedCluster' }
const Placement: Kind = { apiVersion: `${CLUSTER_GROUP}/v1beta1`, kind: 'Placement' }
const PlacementDecision: Kind = { apiVersion: `${CLUSTER_GROUP}/v1beta1`, kind: 'PlacementDecision' }

export const ROOT_NAMESPACE = 'policies'
export const SETTINGS = { namespace: ROOT_NAMESPACE, name: 'settings' }
const CLUSTERS_PER_DECISION = 100

export const clusterName = (index: number): string => `cluster-${index}`
const regionOf = (index: number): string => `region-${index % 12}`

export interface BenchPolicy {
  readonly name: string
  readonly serviceAccountName?: string
  /** Follows the value of its own key in the shared ConfigMap. */
  readonly template: string
  readonly rendered: (cluster: number) => string
}

export const POLICIES: readonly BenchPolicy[] = [
  { name: 'proxy', template: '{{hub .ManagedClusterName hub}}', rendered: clusterName },
  { name: 'region', template: '{{hub index .ManagedClusterLabels "region" hub}}', rendered: regionOf },
  {
    name: 'logging',
    template: '{{hub printf "logs-%s" .ManagedClusterName | upper hub}}',
    rendered: (index) => `LOGS-CLUSTER-${index}`,
  },
  {
    name: 'registry',
    serviceAccountName: 'reader',
    template: '{{hub .ManagedClusterName | base64enc hub}}',
    rendered: (index) => btoa(clusterName(index)),
  },
  {
    name: 'time',
    serviceAccountName: 'reader',
    template: '{{hub if eq .ManagedClusterName "cluster-0" hub}}primary{{hub else hub}}secondary{{hub end hub}}',
    rendered: (index) => (index === 0 ? 'primary' : 'secondary'),
  },
]

export function policyTemplates(name: string, data: { shared: string; own: string }): object[] {
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'platform' }, data }
  const objectDefinition = {
    apiVersion: `${POLICY_GROUP}/v1`,
    kind: 'ConfigurationPolicy',
    metadata: { name },
    spec: { severity: 'low', 'object-templates': [{ complianceType: 'musthave', objectDefinition: configMap }] },
  }
  return [{ objectDefinition }]
}

function rootOf({ name, serviceAccountName, template }: BenchPolicy): Draft<UntypedObject> {
  const shared = `{{hub fromConfigMap "${SETTINGS.namespace}" "${SETTINGS.name}" "${name}" hub}}`
  return {
    metadata: { namespace: ROOT_NAMESPACE, name, annotations: { [`${POLICY_GROUP}/standards`]: 'NIST SP 800-53' } },
    spec: {
      disabled: false,
      remediationAction: 'inform',
      hubTemplateOptions: serviceAccountName && { serviceAccountName },
      'policy-templates': policyTemplates(name, { shared, own: template }),
    },
  }
}

/** The original does not start without this kind, though the benchmark has no such objects. */
const automationCrd: Draft<CustomResourceDefinition> = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `policyautomations.${POLICY_GROUP}` },
  spec: {
    group: POLICY_GROUP,
    scope: 'Namespaced',
    names: { kind: 'PolicyAutomation', plural: 'policyautomations' },
    versions: [{ name: 'v1beta1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
}

/** Everything but the binding, so that nothing is propagated yet. */
export async function createHub(cluster: TestCluster, clusters: number): Promise<void> {
  const { client } = cluster
  await cluster.install(...crds, automationCrd)
  const namespace = await cluster.createNamespace(ROOT_NAMESPACE)
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] }]
  await cluster.createAccount({ namespace, name: 'reader', rules })
  const data = Object.fromEntries(POLICIES.map(({ name }) => [name, 'first']))
  await client.create(ConfigMap, { metadata: SETTINGS, data })
  await inParallel(clusters, async (index) => {
    const name = await cluster.createNamespace(clusterName(index))
    const labels = { name, region: regionOf(index), vendor: 'OpenShift' }
    await client.create(ManagedCluster, { metadata: { name, labels }, spec: { hubAcceptsClient: true } })
  })
  await client.create(Placement, { metadata: { namespace, name: 'all' }, spec: {} })
  for (let first = 0; first < clusters; first += CLUSTERS_PER_DECISION) {
    const metadata = { namespace, name: `all-${first}`, labels: { [`${CLUSTER_GROUP}/placement`]: 'all' } }
    const length = Math.min(CLUSTERS_PER_DECISION, clusters - first)
    const decisions = Array.from({ length }, (_, offset) => ({ clusterName: clusterName(first + offset), reason: '' }))
    await client.create(PlacementDecision, { metadata })
    await client.patch(PlacementDecision, metadata, { status: { decisions } }, { subresource: 'status' })
  }
  for (const policy of POLICIES) await client.create(Policy, rootOf(policy))
}

export async function bindPolicies({ client }: TestCluster): Promise<void> {
  await client.create(PlacementBinding, {
    metadata: { namespace: ROOT_NAMESPACE, name: 'all' },
    placementRef: { apiGroup: CLUSTER_GROUP, kind: 'Placement', name: 'all' },
    subjects: POLICIES.map(({ name }) => ({ apiGroup: POLICY_GROUP, kind: 'Policy', name })),
  })
}
