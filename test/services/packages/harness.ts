import { dirname, delimiter } from 'node:path'
import { type Clock, createManager, type Kind, type Logger, type ManagerOptions, systemClock } from 'kube-deputy'
import { ConfigMap, type PolicyRule, Secret } from 'kube-deputy/kinds'
import { ensureHelm, eventually, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { crds } from '../../../src/services/packages/crds.js'
import { addPackages, type PackagesOptions } from '../../../src/services/packages/service.js'
import { App, Package, PackageInstall } from '../../../src/services/packages/kinds.js'
import { createAddressCheck } from '../../../src/services/packages/source/addresses.js'

const read = ['get', 'list', 'watch']
export const rule = (
  group: string,
  resources: string[],
  verbs = [...read, 'create', 'patch', 'delete'],
): PolicyRule => ({
  apiGroups: [group],
  resources,
  verbs,
})

/** The rights that docs/services/packages/operating.md lists, and no more. */
export const namespacedRules = [
  rule('kappctrl.k14s.io', ['apps']),
  rule('kappctrl.k14s.io', ['apps/status'], ['patch']),
  rule('packaging.carvel.dev', ['packageinstalls', 'packagerepositories'], [...read, 'patch']),
  rule('packaging.carvel.dev', ['packageinstalls/status', 'packagerepositories/status'], ['patch']),
  rule('packaging.carvel.dev', ['packageinstalls/finalizers'], ['update']),
  rule('data.packaging.carvel.dev', ['packages', 'packagemetadatas'], [...read, 'create', 'update', 'delete']),
  rule('', ['secrets'], ['create']),
  rule('', ['configmaps'], ['create', 'delete']),
  rule('', ['secrets', 'configmaps', 'serviceaccounts'], read),
  rule('', ['serviceaccounts/token'], ['create']),
  rule('', ['events'], ['create', 'patch']),
]
export const clusterRules = [
  rule('', ['namespaces'], read),
  rule(
    'rbac.authorization.k8s.io',
    ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'],
    ['list', 'watch'],
  ),
]

export async function installService(cluster: TestCluster): Promise<TestAccount> {
  await cluster.install(...crds)
  const namespace = await cluster.createNamespace()
  return cluster.createAccount({ namespace, name: 'controller', clusterRules: [...namespacedRules, ...clusterRules] })
}

/** Real time, which a test can also move on. */
export function createSkippingClock(): Clock & { skip(ms: number): void } {
  let skipped = 0
  const timers = new Set<{ due: number; fire(): void }>()
  const monotonic = () => systemClock.monotonic() + skipped
  return {
    now: () => systemClock.now(),
    monotonic,
    after(ms, callback) {
      const cancel = () => (timers.delete(timer), stop())
      const timer = { due: monotonic() + ms, fire: () => (cancel(), callback()) }
      const stop = systemClock.after(ms, timer.fire)
      timers.add(timer)
      return cancel
    },
    skip(ms) {
      skipped += ms
      for (const timer of timers) if (timer.due <= monotonic()) timer.fire()
    },
  }
}

export async function startService(
  controller: TestAccount,
  options: PackagesOptions & Pick<ManagerOptions, 'namespaces' | 'memory'> = {},
) {
  const logged: string[] = []
  const record = (fields: object, message: string) =>
    void logged.push(
      `${message} ${JSON.stringify(fields, (_, value) => (value instanceof Error ? value.stack : value))}`,
    )
  const logger: Logger = { debug: record, info: record, warn: record, error: record, child: () => logger }
  const clock = createSkippingClock()
  const { namespaces, memory } = options
  const manager = createManager({
    name: 'deputy-packages',
    client: controller.client,
    logger,
    clock,
    namespaces,
    memory,
  })
  const searchPath = dirname(await ensureHelm()) + delimiter + process.env.PATH
  addPackages(manager, { checkAddress: createAddressCheck({ allow: ['127.0.0.1'] }), searchPath, clock, ...options })
  await manager.start()
  return { manager, clock, logged }
}

export const inline = (...documents: (string | object)[]) => [
  {
    inline: {
      paths: { 'all.yaml': documents.map((d) => (typeof d === 'string' ? d : JSON.stringify(d))).join('\n---\n') },
    },
  },
]
export const plain = { template: [{ ytt: {} }], deploy: [{ kapp: {} }] }
export const withOptions = (...rawOptions: string[]) => ({ deploy: [{ kapp: { rawOptions } }] })

/** A Package as a repository publishes it. */
export function packageOf(version: string, app: object, { metadata = {}, ...more } = {}): string {
  const refName = 'shop.example.com'
  const spec = { refName, version, template: { spec: { ...plain, ...app } }, ...more }
  return JSON.stringify({ ...Package, metadata: { name: `${refName}.${version}`, ...metadata }, spec })
}

/** A fresh namespace with the account `installer`, and short ways to act in it as the administrator. */
export async function createTenant(
  cluster: TestCluster,
  rules = [rule('', ['configmaps'])],
  clusterWide: PolicyRule[] = [],
) {
  const { client } = cluster
  const namespace = await cluster.createNamespace()
  const grant = (granted = rules) =>
    cluster.createAccount({ namespace, name: 'installer', rules: granted, clusterRules: clusterWide })
  const account = await grant()
  const key = (name = 'shop') => ({ namespace, name })
  const put = (kind: Kind<any>, name: string, fields: object, metadata = {}) =>
    client.apply(kind, { metadata: { ...key(name), ...metadata }, ...fields }, { force: true })

  /** Waits until the latest generation is in this state, and resolves to its status. */
  const reaches = (kind: Kind<any>, state: string, message = '', name = 'shop') =>
    eventually(async () => {
      const { metadata, status } = await client.get(kind, key(name))
      const [{ type = '', message: said = '' } = {}] = status?.conditions ?? []
      const summary = `${status?.observedGeneration} ${type}: ${status?.usefulErrorMessage ?? said}`
      expect(summary).toContain(`${metadata.generation} ${type === state ? state : `${state}: ${message}`}`)
      expect(summary).toContain(message)
      return status
    })

  return {
    namespace,
    account,
    grant,
    key,
    put,
    reaches,
    app: (spec: object, name = 'shop') =>
      put(App, name, { spec: { serviceAccountName: 'installer', ...plain, ...spec } }),
    annotate: (kind: Kind<any>, annotation: string, value: string | null = 'true', name = 'shop') =>
      client.patch(kind, key(name), { metadata: { annotations: { [annotation]: value } } }),
    secret: (name: string, stringData: object) => put(Secret, name, { stringData }),
    publish: (version: string, spec: object, where = namespace, refName = 'shop.example.com') =>
      put(
        Package,
        `${refName}.${version.replace('+', '-')}`,
        { spec: { refName, version, template: { spec: { ...plain, ...spec } } } },
        { namespace: where },
      ),
    install: (constraints: string, spec = {}, metadata = {}) => {
      const packageRef = { refName: 'shop.example.com', versionSelection: { constraints } }
      return put(PackageInstall, 'shop', { spec: { serviceAccountName: 'installer', packageRef, ...spec } }, metadata)
    },
    succeeded: (name?: string) => reaches(App, 'ReconcileSucceeded', '', name),
    failed: (message: string, name?: string) => reaches(App, 'ReconcileFailed', message, name),
    gone: (kind: Kind<any>, name?: string) =>
      eventually(async () => expect(await client.get(kind, key(name))).toBeUndefined()),
    data: async (name: string) => (await client.get(ConfigMap, key(name)))?.data,
    /** Without kapp's records of Apps. */
    configMaps: async () =>
      (await client.list(ConfigMap, { namespace }))
        .map(({ metadata }) => metadata.name)
        .filter((name) => !name.endsWith('.app')),
  }
}
