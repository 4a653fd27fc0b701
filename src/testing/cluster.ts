import { randomBytes, randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { type Client, connect } from '../client/index.js'
import { ConfigError } from '../core/errors.js'
import { type AccountKey, type Kind, type KubeObject, type ObjectKey, usernameOf } from '../core/object.js'
import { Namespace, type PolicyRule } from '../kinds/index.js'
import { type AccountOptions, createAccount, type TestAccount } from './accounts.js'
import { type AuditEntry, readAuditLog } from './audit.js'
import type { Binaries } from './binaries/ensure.js'
import { compactEtcd } from './control-plane/compact.js'
import { type SecondApiServer, startControlPlane } from './control-plane/control-plane.js'
import type { ClusterOptions } from './control-plane/flags.js'
import { call } from './control-plane/loopback.js'
import { install, type Installable } from '../resource/install.js'
import { writeKubeconfig } from './kubeconfig.js'
import { markReady } from './mark-ready.js'
import { startProxy } from './proxy/proxy.js'
import type { FaultProxy, ProxyOptions } from './proxy/types.js'
import { type RightsOptions, rightsIn } from './rights.js'

export interface TestCluster extends AsyncDisposable {
  readonly url: string
  /** The PEM certificates to trust at `url`, and at a proxy's. */
  readonly ca: string
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string
  /** Acts as `admin`, who may do anything. */
  readonly client: Client
  readonly binaries: Binaries
  /**
   * Creates a namespace and resolves to its name. Default: a name that no other has.
   *
   * @example
   * const namespace = await cluster.createNamespace()
   */
  createNamespace(name?: string): Promise<string>
  /**
   * Creates a service account with just these rights, and resolves once the server honours them.
   *
   * @example
   * const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] }]
   * const { client } = await cluster.createAccount({ namespace, name: 'reader', rules })
   */
  createAccount(options: AccountOptions): Promise<TestAccount>
  /**
   * Applies manifests and the CRDs of `defineResource` kinds, and resolves once the new kinds are served.
   *
   * @example
   * await cluster.install(Mirror, { ...Namespace, metadata: { name: 'team-a' } })
   */
  install(...items: Installable[]): Promise<void>
  /** The requests so far, oldest first, without the server's own. Needs `audit: true`. */
  auditLog(): Promise<AuditEntry[]>
  /**
   * The rules that an account's requests so far have needed, including those that were refused. Needs `audit: true`.
   *
   * @example
   * assert.deepEqual(await cluster.rightsUsed(account), committedRules)
   */
  rightsUsed(account: AccountKey, options?: RightsOptions): Promise<PolicyRule[]>
  /**
   * Waits for a workload, pod, claim or custom object to exist, and gives it the status of one that is ready.
   *
   * @example
   * await cluster.markReady(StatefulSet, { namespace, name: 'db' })
   */
  markReady<T extends KubeObject>(kind: Kind<T>, key: ObjectKey): Promise<T>
  /**
   * Starts a fault proxy, which stops with the cluster.
   *
   * @example
   * const client = connect({ kubeconfig: (await cluster.startProxy()).kubeconfig })
   */
  startProxy(options?: ProxyOptions): Promise<FaultProxy>
  /**
   * Kills kube-apiserver, awaits `whileDown`, and starts it again with the same address and data.
   *
   * @example
   * await cluster.restartApiServer(() => assert.rejects(client.list(Pod)))
   */
  restartApiServer(whileDown?: () => unknown): Promise<void>
  /**
   * Starts another API server on the same data, which can be made to lag. A proxy's `divert` sends requests to it.
   *
   * @example
   * proxy.divert(await cluster.addApiServer(), { match: { user: account.username } })
   */
  addApiServer(): Promise<SecondApiServer>
  /** Discards history, restarting kube-apiserver: every earlier continue token and resource version then gets 410. */
  compact(): Promise<void>
  /**
   * Takes a backup of etcd, and resolves to the function that restores it without raising the revision, so that
   * resource versions go back too. Each restarts etcd and kube-apiserver.
   */
  backUp(): Promise<() => Promise<void>>
  /** Ends every process, proxy and client of the cluster, and removes its files. */
  stop(): Promise<void>
}

/**
 * Starts a real etcd and kube-apiserver on loopback, with RBAC, installing them first if need be. They never
 * outlive this process, however it ends.
 *
 * @example
 * const cluster = await startCluster()
 * const namespace = await cluster.createNamespace()
 * await cluster.client.create(ConfigMap, { metadata: { namespace, name: 'settings' } })
 * await cluster.stop()
 */
export async function startCluster(options: ClusterOptions = {}): Promise<TestCluster> {
  const plane = await startControlPlane(options)
  const { admin, files } = plane
  const client = connect({ kubeconfig: files.kubeconfig })
  const clients = [client]
  const proxies: FaultProxy[] = []

  const cluster: TestCluster = {
    url: admin.url,
    ca: admin.ca,
    kubeconfig: files.kubeconfig,
    client,
    binaries: plane.binaries,
    async createNamespace(name = `test-${randomBytes(5).toString('hex')}`) {
      await client.create(Namespace, { metadata: { name } })
      return name
    },
    async createAccount(wanted) {
      const account = await createAccount(client, wanted)
      const kubeconfig = join(files.directory, `kubeconfig-${randomUUID()}`)
      writeKubeconfig(kubeconfig, { ...admin, token: account.token, namespace: account.namespace })
      const own = connect({ kubeconfig })
      clients.push(own)
      return { ...account, kubeconfig, client: own }
    },
    install: (...items) => install(client, items),
    async auditLog() {
      if (!options.audit) throw new ConfigError('this cluster keeps no audit log; start it with { audit: true }')
      // The server may write an entry just after it answers; a round trip gives it the time.
      await call(`${admin.url}/readyz`, admin)
      return readAuditLog(files.auditLog)
    },
    rightsUsed: async (account, given = {}) => rightsIn(await cluster.auditLog(), usernameOf(account), given),
    markReady: (kind, key) => markReady(client, kind, key),
    async startProxy(proxyOptions = {}) {
      const proxy = await startProxy(plane, proxyOptions)
      proxies.push(proxy)
      return proxy
    },
    restartApiServer: (whileDown) => plane.restartApiServer(whileDown),
    addApiServer: () => plane.addApiServer(),
    // The server keeps history of its own in memory, which only a restart discards at once.
    compact: () => plane.restartApiServer(() => compactEtcd(plane.etcdUrl)),
    backUp: () => plane.backUp(),
    async stop() {
      for (const open of clients.splice(0)) open.close()
      await Promise.all([...proxies.map((proxy) => proxy.stop()), plane.stop()])
    },
    [Symbol.asyncDispose]: () => cluster.stop(),
  }
  return cluster
}
