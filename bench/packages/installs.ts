import { deepStrictEqual } from 'node:assert'
import type { Kind, KubeObject, UntypedObject } from 'kube-deputy'
import { ConfigMap, Role, Secret, Service, ServiceAccount } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { stringify } from 'yaml'
import { crds } from '../../src/services/packages/crds.js'
import { OWNER_LABEL } from '../../src/services/packages/deploy/ownership.js'
import { Package, PackageInstall } from '../../src/services/packages/kinds.js'
import { GLOBAL_NAMESPACE } from '../../src/services/packages/service.js'
import { inParallel } from '../harness/work.js'
import type { Sources } from '../../test/soak/workloads/sources.js'

export const PACKAGES = Array.from({ length: 10 }, (_, index) => `shop-${index}`)

const KINDS = [ConfigMap, Secret, Service, ServiceAccount, Role] as Kind[]
const RIGHTS = [
  { apiGroups: [''], resources: ['configmaps', 'secrets', 'services', 'serviceaccounts'], verbs: ['*'] },
  { apiGroups: ['rbac.authorization.k8s.io'], resources: ['roles'], verbs: ['*'] },
]

/** Nothing here runs pods, so these are kinds that are ready once they exist. */
function objectsOf(name: string): { kind: string; metadata: { name: string }; [field: string]: unknown }[] {
  const object = (
    { apiVersion, kind }: Kind<KubeObject>,
    suffix: string,
    fields: object = {},
  ): ReturnType<typeof objectsOf>[0] => ({
    apiVersion,
    kind,
    metadata: { name: name + suffix },
    ...fields,
  })
  const settings = Object.fromEntries(
    Array.from({ length: 40 }, (_, index) => [`setting-${index}`, `${name}-${index}`]),
  )
  return [
    object(ConfigMap, '-settings', { data: settings }),
    object(ConfigMap, '-pages', { data: { 'index.html': `<p>${name}</p>\n`.repeat(200) } }),
    object(Secret, '', { data: { password: btoa(name) } }),
    object(Service, '', { spec: { clusterIP: 'None', selector: { app: name } } }),
    object(ServiceAccount, ''),
    object(Role, '', { rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }] }),
  ]
}

export async function createInstalls(cluster: TestCluster, sources: Sources, namespaces: string[]): Promise<void> {
  const { client } = cluster
  await cluster.install(...crds)
  await cluster.createNamespace(GLOBAL_NAMESPACE)
  for (const name of PACKAGES) {
    const text = objectsOf(name).map((object) => `---\n${stringify(object)}`)
    const fetch = [await sources.bundle(name, text.join(''))]
    const template = [{ ytt: { paths: ['objects.yaml'] } }, { kbld: { paths: ['-', '.imgpkg/images.yml'] } }]
    const refName = `${name}.example.com`
    await client.create(Package, {
      metadata: { namespace: GLOBAL_NAMESPACE, name: `${refName}.1.0.0` },
      spec: { refName, version: '1.0.0', template: { spec: { fetch, template, deploy: [{ kapp: {} }] } } },
    })
  }
  await inParallel(namespaces.length, async (index) => {
    const namespace = await cluster.createNamespace(namespaces[index])
    await cluster.createAccount({ namespace, name: 'installer', rules: RIGHTS })
    for (const name of PACKAGES) {
      const packageRef = { refName: `${name}.example.com`, versionSelection: { constraints: '1.x' } }
      const spec = { serviceAccountName: 'installer', packageRef }
      await client.create(PackageInstall, { metadata: { namespace, name }, spec })
    }
  })
}

/** Only after the first deploy, which would otherwise overlap with later syncs. */
export async function shortenSyncPeriods({ client }: TestCluster): Promise<void> {
  for (const { metadata } of await client.list(PackageInstall))
    await client.patch(PackageInstall, metadata, { spec: { syncPeriod: '30s' } })
}

/** Throws unless exactly the bundles' objects are deployed. Resolves to their versions. */
export async function checkInstalls({ client }: TestCluster, namespaces: readonly string[]): Promise<string[]> {
  const deployed = (await Promise.all(KINDS.map((kind) => client.list(kind, { labels: OWNER_LABEL })))).flat()
  const line = (namespace: string | undefined, object: ReturnType<typeof objectsOf>[0] | UntypedObject): string => {
    const { selector } = (object.spec ?? {}) as { selector?: object }
    const data = Object.entries(object.data ?? {}).sort(([left], [right]) => (left < right ? -1 : 1))
    const verbs = (object.rules as { verbs: string[] }[] | undefined)?.map((rule) => rule.verbs)
    return JSON.stringify([namespace, object.kind, object.metadata.name, data, selector, verbs])
  }
  deepStrictEqual(
    deployed.map((object) => line(object.metadata.namespace, object)).sort(),
    namespaces.flatMap((namespace) => PACKAGES.flatMap(objectsOf).map((object) => line(namespace, object))).sort(),
  )
  return deployed.map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`)
}
