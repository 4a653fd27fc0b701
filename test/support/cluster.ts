import { connect, createManager } from 'kube-deputy'
import type { ConnectOptions, Logger, ManagerOptions } from 'kube-deputy'
import { ConfigMap, Role, RoleBinding } from 'kube-deputy/kinds'
import { type ClusterOptions, type FaultProxy, type TestCluster, eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, onTestFinished } from 'vitest'

/** They came with Kubernetes 1.30, and `.ci/compat` runs the suite on 1.29. */
export const hasAdmissionPolicies = !process.env.KUBE_DEPUTY_KUBERNETES?.startsWith('1.29')

export const READ = ['get', 'list', 'watch']
export const RBAC = 'rbac.authorization.k8s.io'

export const rule = (resources: string[], verbs = READ, group = '') => ({ apiGroups: [group], resources, verbs })

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms))

export interface LogLine extends Record<string, any> {
  level: string
  message: string
}

/** Debug lines are kept apart, since every run and every watch makes some. */
export function recordingLogger(
  lines: LogLine[] = [],
  bound = {},
  debugLines: LogLine[] = [],
): Logger & { lines: LogLine[]; debugLines: LogLine[] } {
  const method = (level: string) => (fields: object, message: string) =>
    void (level === 'debug' ? debugLines : lines).push({ ...bound, ...fields, level, message })
  const [debug, info, warn, error] = [method('debug'), method('info'), method('warn'), method('error')]
  const child = (fields: object) => recordingLogger(lines, { ...bound, ...fields }, debugLines)
  return { lines, debugLines, debug, info, warn, error, child }
}

/** Resolves to a count once it has stood still for a while, to show that something has come to rest. */
export async function settled(count: () => number, quietMs = 400) {
  return eventually(async () => {
    const before = count()
    await pause(quietMs)
    return before === count() && before
  })
}

export async function fetchText(port: number | undefined, path: string) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`)
  return { status: response.status, text: await response.text() }
}

/** One cluster for the file, and helpers whose products end with each test. */
export function useCluster(options?: ClusterOptions) {
  const world = {
    cluster: undefined as unknown as TestCluster,

    get admin() {
      return world.cluster.client
    },

    /** A client that goes through a proxy of its own. */
    async proxied(
      kubeconfig = world.cluster.kubeconfig,
      { http1Only, ...rest }: ConnectOptions & { http1Only?: boolean } = {},
    ) {
      const proxy: FaultProxy = await world.cluster.startProxy({ http1Only })
      const client = connect({ kubeconfig: proxy.kubeconfigFor(kubeconfig), ...rest })
      onTestFinished(async () => {
        client.close()
        await proxy.stop()
      })
      return { proxy, client }
    },

    manager(managerOptions: Partial<ManagerOptions> = {}) {
      const logger = recordingLogger()
      const manager = createManager({ name: 'test', client: world.admin, logger, ...managerOptions })
      onTestFinished(() => manager.stop())
      return Object.assign(manager, { lines: logger.lines, debugLines: logger.debugLines })
    },

    put(namespace: string, name: string, data: Record<string, string> = {}, labels?: Record<string, string>) {
      return world.admin.apply(ConfigMap, { metadata: { namespace, name, labels }, data }, { force: true })
    },

    /** Returns the way to revoke it. */
    async grant(
      account: { namespace: string; name: string },
      namespace: string,
      rules: ReturnType<typeof rule>[],
      name = account.name,
    ) {
      const metadata = { namespace, name }
      const subjects = [{ kind: 'ServiceAccount', namespace: account.namespace, name: account.name }]
      await world.admin.apply(Role, { metadata, rules })
      await world.admin.apply(RoleBinding, { metadata, roleRef: { apiGroup: RBAC, kind: 'Role', name }, subjects })
      return () => world.admin.delete(RoleBinding, metadata)
    },

    async refusalsOf(user: string) {
      return (await world.cluster.auditLog()).filter((entry) => entry.user === user && entry.code === 403)
    },
  }
  beforeAll(async () => {
    world.cluster = await startCluster(options)
  })
  afterAll(() => world.cluster?.stop())
  return world
}
