import { createManager } from 'kube-deputy'
import { Secret } from 'kube-deputy/kinds'
import { eventually, settled } from 'kube-deputy/testing'
import { beforeAll, expect, onTestFinished } from 'vitest'
import { addSecrets, crds, MANAGER_NAME } from '../../../src/services/secrets/index.js'
import { READ, RBAC, recordingLogger, rule, useCluster } from '../../support/cluster.js'

export const LOGIN = 'kubernetes.io/dockerconfigjson'
export const PLACEHOLDER = 'secretgen.carvel.dev/image-pull-secret'

const apiGroups = ['secretgen.carvel.dev', 'secretgen.k14s.io']
const plurals = crds.map(({ spec }) => spec.names.plural)
/** Those of the chart. */
export const RULES = [
  { apiGroups, resources: plurals, verbs: READ },
  { apiGroups, resources: plurals.map((plural) => `${plural}/status`), verbs: ['patch'] },
  rule(['secrets'], [...READ, 'create', 'patch', 'delete']),
  rule(['namespaces', 'serviceaccounts']),
  rule(['serviceaccounts/token'], ['create']),
  rule(['events'], ['create', 'patch']),
  rule(['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'], ['list', 'watch'], RBAC),
]

export const textsOf = (secret): Record<string, string> | undefined =>
  secret &&
  Object.fromEntries(
    Object.entries(secret.data ?? {}).map(([key, value]) => [key, Buffer.from(value as string, 'base64').toString()]),
  )

export const input = (name, kind = 'Secret', refName = name) => ({
  name,
  ref: { apiVersion: 'v1', kind, name: refName },
})

export const loginFile = (auths) => JSON.stringify({ auths })

export function useSecrets() {
  const world = useCluster({ audit: true })
  let account
  beforeAll(async () => {
    await world.cluster.install(...crds)
    account = await world.cluster.createAccount({ namespace: 'default', name: 'secrets', clusterRules: RULES })
  })

  const helpers = {
    account: () => account,

    /** Starts the service for these namespaces, behind a proxy. */
    async start(namespaces: string[], options = {}, managerOptions = {}) {
      const { proxy, client } = await world.proxied(account.kubeconfig)
      const logger = recordingLogger()
      const manager = createManager({ name: MANAGER_NAME, client, logger, namespaces, ...managerOptions })
      addSecrets(manager, options)
      onTestFinished(() => manager.stop())
      await manager.start()
      return { manager, proxy, lines: logger.lines, settle: () => settled(manager) }
    },

    write: (kind, namespace, name, spec, metadata = {}) =>
      world.admin.apply(kind, { metadata: { namespace, name, ...metadata }, spec }, { force: true }),

    secret: (namespace, name, stringData, { type, ...metadata }: any = {}) =>
      world.admin.apply(Secret, { metadata: { namespace, name, ...metadata }, type, stringData }, { force: true }),

    stored: (namespace, name) => world.admin.get(Secret, { namespace, name }),

    texts: async (namespace, name) => textsOf(await helpers.stored(namespace, name)),

    holds: (namespace, name, texts) =>
      eventually(async () => expect(await helpers.texts(namespace, name)).toEqual(texts)),

    /** Waits for the one condition of the present generation, and resolves to the status. */
    reports: (kind, namespace, name, type: 'Succeeded' | 'Failed', message?: string) =>
      eventually(async () => {
        const { metadata, status } = (await world.admin.get(kind, { namespace, name })) as any
        expect(status).toMatchObject({ observedGeneration: metadata.generation })
        expect(status.conditions).toEqual([
          { type: `Reconcile${type}`, status: 'True', ...(message && { message: expect.stringContaining(message) }) },
        ])
        return status
      }),
  }
  return Object.assign(world, helpers)
}
