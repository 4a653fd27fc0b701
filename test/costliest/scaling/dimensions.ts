import { buildCrd } from 'kube-deputy'
import { ConfigMap, Namespace, Role, RoleBinding, ServiceAccount } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'

/** Something that a user can have any number of. */
export interface Dimension {
  readonly name: string
  /** What `subject.js` does. */
  readonly work: string
  /** The smaller of the two sizes. */
  readonly size: number
  readonly prepare?: (cluster: TestCluster) => Promise<unknown>
  /** Adds one more to the cluster. Without it, the size lies within the one object that the subject writes. */
  readonly add?: (cluster: TestCluster, name: string) => Promise<unknown>
}

const namespace = 'default'
const RBAC = 'rbac.authorization.k8s.io'

/** An object that the subject reconciles. */
export function addKey(
  { client }: TestCluster,
  work: string,
  name: string,
  where = namespace,
  data = {},
): Promise<unknown> {
  return client.create(ConfigMap, { metadata: { namespace: where, name, labels: { work } }, data })
}

export const DIMENSIONS: readonly Dimension[] = [
  { name: 'items of a list', work: 'items', size: 1000 },
  { name: 'items that repeat a key', work: 'repeats', size: 400 },
  { name: 'items that are only created', work: 'kept-items', size: 400 },
  { name: 'fields', work: 'fields', size: 3000 },
  { name: 'fields that are only created', work: 'kept-fields', size: 400 },
  { name: 'objects', work: 'objects', size: 1000, add: (cluster, name) => addKey(cluster, 'objects', name) },
  {
    name: 'namespaces',
    work: 'namespaces',
    size: 200,
    async add(cluster, name) {
      await cluster.client.create(Namespace, { metadata: { name, labels: { work: 'namespaces' } } })
      await addKey(cluster, 'namespaces', name, name)
    },
  },
  {
    name: 'accounts',
    work: 'accounts',
    size: 100,
    async prepare({ client }) {
      const metadata = { namespace, name: 'reader' }
      const subjects = [{ apiGroup: RBAC, kind: 'Group', name: `system:serviceaccounts:${namespace}` }]
      await client.create(Role, {
        metadata,
        rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch'] }],
      })
      await client.create(RoleBinding, {
        metadata,
        subjects,
        roleRef: { apiGroup: RBAC, kind: 'Role', name: 'reader' },
      })
    },
    async add(cluster, name) {
      await cluster.client.create(ServiceAccount, { metadata: { namespace, name } })
      await addKey(cluster, 'accounts', name)
    },
  },
  {
    name: 'kinds',
    work: 'kinds',
    size: 15,
    async add(cluster, name) {
      const kind = name.toUpperCase()
      const names = { plural: `${name}s`, singular: name }
      await cluster.install(buildCrd({ apiVersion: 'example.com/v1', kind, names, schema: { type: 'object' } }))
      await addKey(cluster, 'kinds', name, namespace, { kind })
    },
  },
  { name: 'clusters', work: 'clusters', size: 20, add: (cluster, name) => addKey(cluster, 'clusters', name) },
]
