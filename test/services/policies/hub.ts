import { connect, createManager, type Manager } from 'kube-deputy'
import { ConfigMap, Event, type PolicyRule } from 'kube-deputy/kinds'
import { type ClusterOptions, eventually, startCluster } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { createLogger } from '../../../src/support/logger.js'
import {
  APPS_GROUP,
  CLUSTER_GROUP,
  ManagedCluster,
  Placement,
  PLACEMENT_LABEL,
  PlacementBinding,
  PlacementDecision,
  Policy,
  POLICY_GROUP,
  PolicySet,
  TEMPLATE_ERROR_ANNOTATION,
  type Compliance,
  type PolicySetSpec,
} from '../../../src/services/policies/api.js'
import { crds } from '../../../src/services/policies/crds.js'
import { addPolicies, MANAGER_SETTINGS, type PolicyOptions } from '../../../src/services/policies/service.js'

export const P = POLICY_GROUP
const READ = ['get', 'list', 'watch']

/** The rights in docs/services/policies.md, with lookups narrowed to ConfigMaps and Secrets. */
export const propagationRules: PolicyRule[] = [
  { apiGroups: [P], resources: ['policies'], verbs: [...READ, 'create', 'patch', 'delete'] },
  { apiGroups: [P], resources: ['policies/status', 'policysets/status'], verbs: ['patch'] },
  { apiGroups: [P], resources: ['policysets', 'placementbindings'], verbs: READ },
  { apiGroups: [CLUSTER_GROUP], resources: ['managedclusters', 'placements', 'placementdecisions'], verbs: READ },
  { apiGroups: [APPS_GROUP], resources: ['placementrules'], verbs: READ },
  { apiGroups: [''], resources: ['secrets'], verbs: ['create'] },
  { apiGroups: [''], resources: ['secrets'], resourceNames: ['policy-encryption-key'], verbs: [...READ, 'update'] },
  { apiGroups: [''], resources: ['serviceaccounts'], verbs: READ },
  { apiGroups: [''], resources: ['serviceaccounts/token'], verbs: ['create'] },
  {
    apiGroups: ['rbac.authorization.k8s.io'],
    resources: ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'],
    verbs: ['list', 'watch'],
  },
  { apiGroups: ['', 'events.k8s.io'], resources: ['events'], verbs: ['create', 'patch'] },
  { apiGroups: ['authentication.k8s.io'], resources: ['tokenreviews'], verbs: ['create'] },
  { apiGroups: ['authorization.k8s.io'], resources: ['subjectaccessreviews'], verbs: ['create'] },
  { apiGroups: [''], resources: ['configmaps', 'secrets'], verbs: READ },
]

export const serviceRules: PolicyRule[] = [
  ...propagationRules,
  { apiGroups: [P], resources: ['policyautomations'], verbs: [...READ, 'update', 'delete'] },
  {
    apiGroups: [P],
    resources: ['policyautomations/status', 'policyautomations/finalizers', 'policies/finalizers'],
    verbs: ['update'],
  },
  { apiGroups: ['tower.ansible.com'], resources: ['ansiblejobs'], verbs: ['list', 'create'] },
  { apiGroups: ['config.openshift.io'], resources: ['dnses'], resourceNames: ['cluster'], verbs: ['get'] },
]

/** The metadata that marks a Policy as the replica with this key. */
export const marked = (key: { namespace: string; name: string }) => ({
  ...key,
  labels: { [`${P}/root-policy`]: key.name, [`${P}/cluster-namespace`]: key.namespace },
})

export const definition = (data: object) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'out' }, data })
export const hub = (pipeline: string) => `{{hub ${pipeline} hub}}`

export type Hub = Awaited<ReturnType<typeof startHub>>
export type Team = Awaited<ReturnType<Hub['team']>>

/** A cluster with the CRDs, the managed clusters `east`, `west` and `north`, and the service's account. */
export async function startHub(clusterOptions: ClusterOptions = {}) {
  const cluster = await startCluster({ audit: true, ...clusterOptions })
  const { client } = cluster
  await cluster.install(...crds)
  const addCluster = async (name: string, labels: Record<string, string> = {}) => {
    await cluster.createNamespace(name)
    await client.create(ManagedCluster, { metadata: { name, labels } })
  }
  await Promise.all(['east', 'west', 'north'].map((name) => addCluster(name, { region: `${name}-1` })))
  const account = await cluster.createAccount({
    namespace: await cluster.createNamespace('hub'),
    name: 'propagator',
    clusterRules: serviceRules,
    rules: [{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] }],
  })

  /** Withdraws without the wait, unless `withdrawalDelayMs` is given, even as `undefined`. */
  async function serve(options: PolicyOptions = {}, kubeconfig = account.kubeconfig, managerOptions = {}) {
    const own = connect({ kubeconfig })
    const logger = createLogger(process.env.LOG_LEVEL ?? 'silent')
    const manager = createManager({ ...MANAGER_SETTINGS, client: own, logger, ...managerOptions })
    await addPolicies(manager, { withdrawalDelayMs: 0, ...options })
    await manager.start()
    return { manager, stop: () => manager.stop().finally(() => own.close()) }
  }

  /** A namespace of its own, and short ways to fill it. */
  async function team() {
    const namespace = await cluster.createNamespace()
    const replicaKey = (name: string, where: string) => ({ namespace: where, name: `${namespace}.${name}` })
    const replica = (name: string, where = 'east') => client.get(Policy, replicaKey(name, where))
    const rendered = async (name: string, where = 'east', index = 0): Promise<any> =>
      (await replica(name, where))?.spec['policy-templates']?.[index]?.objectDefinition

    async function select(name: string, clusters: string[], part = 1) {
      await client.apply(Placement, { metadata: { namespace, name } })
      const key = { namespace, name: `${name}-${part}` }
      await client.apply(PlacementDecision, { metadata: { ...key, labels: { [PLACEMENT_LABEL]: name } } })
      const decisions = clusters.map((clusterName) => ({ clusterName }))
      await client.patch(PlacementDecision, key, { status: { decisions } }, { subresource: 'status' })
    }

    /** The subject is `Kind/name`. The placement takes the binding's name. */
    async function bind(name: string, subject: string, clusters: string[], extra: object = {}) {
      const [kind, subjectName] = subject.split('/')
      await select(name, clusters)
      await client.apply(PlacementBinding, {
        metadata: { namespace, name },
        placementRef: { apiGroup: CLUSTER_GROUP, kind: 'Placement', name },
        subjects: [{ apiGroup: P, kind, name: subjectName }],
        ...extra,
      })
    }

    function policy(name: string, spec: object = {}, metadata: object = {}, definitions: object[] = [definition({})]) {
      const templates = definitions.map((objectDefinition) => ({ objectDefinition }))
      const object = {
        metadata: { namespace, name, ...metadata },
        spec: { disabled: false, remediationAction: 'inform', 'policy-templates': templates, ...spec },
      }
      return client.apply<any>(Policy, object, { force: true })
    }

    return {
      namespace,
      replicaKey,
      replica,
      rendered,
      select,
      bind,
      policy,
      /** A policy on `east`, with one definition for each set of data. */
      async templated(name: string, data: object[], serviceAccountName?: string) {
        const spec = serviceAccountName ? { hubTemplateOptions: { serviceAccountName } } : {}
        await policy(name, spec, {}, data.map(definition))
        await bind(name, `Policy/${name}`, ['east'])
      },
      set: (name: string, spec: PolicySetSpec) => client.apply(PolicySet, { metadata: { namespace, name }, spec }),
      configMap: (name: string, data: Record<string, string>, labels?: Record<string, string>) =>
        client.apply(ConfigMap, { metadata: { namespace, name, labels }, data }),
      data: async (name: string, where = 'east', index = 0) => (await rendered(name, where, index))?.data,
      error: async (name: string, index = 0) =>
        (await rendered(name, 'east', index))?.metadata?.annotations?.[TEMPLATE_ERROR_ANNOTATION],
      async placedOn(name: string) {
        const replicas = await client.list(Policy, { labels: { [`${P}/root-policy`]: `${namespace}.${name}` } })
        return replicas.map(({ metadata }) => metadata.namespace ?? '').sort()
      },
      status: async (name: string) => (await client.get(Policy, { namespace, name }))?.status,
      setStatus: async (name: string) => (await client.get(PolicySet, { namespace, name }))?.status,
      /** As the cluster's agent would, once the replica is there. */
      report: (name: string, where: string, compliant: Compliance) =>
        eventually(() =>
          client.patch(Policy, replicaKey(name, where), { status: { compliant } }, { subresource: 'status' }),
        ),
      events: async () =>
        (await client.list(Event, { namespace })).map(({ type, reason, message, count }) => ({
          type,
          reason,
          message,
          count: count ?? 1,
        })),
      /** The service's writes to one of this team's replicas. */
      async writes(name: string) {
        const log = await cluster.auditLog()
        const own = log.filter((entry) => entry.user === account.username && entry.name === `${namespace}.${name}`)
        return own.filter(({ verb }) => !READ.includes(verb)).map(({ verb, namespace: where }) => `${verb} ${where}`)
      },
    }
  }

  return { cluster, client, account, addCluster, serve, team }
}

/** The samples of one metric whose line holds every given text. */
export async function samples(manager: Manager, name: string, ...texts: string[]): Promise<number[]> {
  const lines = (await manager.registry.metrics()).split('\n')
  const found = lines.filter((line) => line.startsWith(name) && texts.every((text) => line.includes(text)))
  return found.map((line) => Number(line.split(' ').at(-1)))
}

/** Waits until `read` gives something equal to `expected`. */
export async function settles(read: () => unknown, expected: unknown) {
  await eventually(async () => expect(await read()).toEqual(expected))
}
