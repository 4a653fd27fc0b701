// What both sides are given, and what they must make of it.
import { deepStrictEqual } from 'node:assert'
import { randomBytes } from 'node:crypto'
import { type Client, type ObjectKey, secretText } from 'kube-deputy'
import { ConfigMap, Role, RoleBinding, Secret, ServiceAccount } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { crds, SecretExport, SecretImport, SecretTemplate } from '../../src/services/secrets/index.js'
import { inParallel } from '../harness/work.js'

export const PER_TEAM = 10
export const UNRELATED_PER_TEAM = 200
export const PLATFORM = 'platform'

const UNRELATED_BYTES = 20_000
const labels = { made: 'yes' }
const RBAC = 'rbac.authorization.k8s.io'

/** Every second template is read as an account, and has a ConfigMap for a further input. */
export const isAsAccount = (index: number): boolean => index % 2 === 0

function forEach(
  teams: readonly string[],
  count: number,
  job: (namespace: string, index: number) => Promise<unknown>,
): Promise<void> {
  return inParallel(teams.length * count, (at) => job(teams[Math.floor(at / count)] ?? '', at % count))
}

export function setValue(client: Client, metadata: ObjectKey, value: string): Promise<Secret> {
  return client.apply(Secret, { metadata, stringData: { value } })
}

/** All that stays from one round to the next. */
export async function createSurroundings(cluster: TestCluster, teams: readonly string[]): Promise<void> {
  const { client } = cluster
  await cluster.install(...crds)
  await cluster.createNamespace(PLATFORM)
  await forEach(teams, 1, async (namespace) => {
    const metadata = { namespace, name: 'reader' }
    const rules = [{ apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['get', 'list', 'watch'] }]
    await cluster.createNamespace(namespace)
    await client.create(ServiceAccount, { metadata })
    await client.create(Role, { metadata, rules })
    const roleRef = { apiGroup: RBAC, kind: 'Role', name: 'reader' }
    await client.create(RoleBinding, { metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...metadata }] })
    await client.create(ConfigMap, { metadata: { namespace, name: 'settings' }, data: { host: namespace } })
  })
  await forEach(teams, UNRELATED_PER_TEAM, (namespace, index) => {
    const data = { blob: randomBytes(UNRELATED_BYTES).toString('base64') }
    return client.create(Secret, { metadata: { namespace, name: `unrelated-${index}` }, data })
  })
}

/** Removes what the last side has made, and creates the objects anew, without a status. */
export async function resetObjects(client: Client, teams: readonly string[]): Promise<void> {
  await forEach([PLATFORM], PER_TEAM, async (namespace, index) => {
    const metadata = { namespace, name: `shared-${index}` }
    await setValue(client, metadata, metadata.name)
    await client.delete(SecretExport, metadata)
    await client.create(SecretExport, { metadata, spec: { toNamespace: '*' } })
  })
  await forEach(teams, PER_TEAM, async (namespace, index) => {
    const [made, shared] = [`made-${index}`, `shared-${index}`].map((name) => ({ namespace, name })) as [
      ObjectKey,
      ObjectKey,
    ]
    await Promise.all([client.delete(SecretTemplate, made), client.delete(SecretImport, shared)])
    await Promise.all([client.delete(Secret, made), client.delete(Secret, shared)])
    const name = `input-${index}`
    await setValue(client, { namespace, name }, `${namespace}/${made.name}`)
    const login = { name: 'login', ref: { ...Secret, name } }
    const template = { metadata: { labels }, data: { value: '$(.login.data.value)' } }
    const spec = isAsAccount(index)
      ? {
          serviceAccountName: 'reader',
          inputResources: [login, { name: 'settings', ref: { ...ConfigMap, name: 'settings' } }],
          template: { ...template, stringData: { host: '$(.settings.data.host)' } },
        }
      : { inputResources: [login], template }
    await client.create(SecretTemplate, { metadata: made, spec })
    await client.create(SecretImport, { metadata: { ...shared, labels }, spec: { fromNamespace: PLATFORM } })
  })
}

export async function haveSucceeded(client: Client): Promise<boolean> {
  for (const kind of [SecretTemplate, SecretImport]) {
    const objects = await client.list<SecretImport | SecretTemplate>(kind)
    if (objects.some(({ status }) => status?.conditions?.[0]?.type !== 'ReconcileSucceeded')) return false
  }
  return true
}

export async function checkSecrets(client: Client, teams: readonly string[]): Promise<void> {
  const secrets = await client.list(Secret, { labels })
  deepStrictEqual(secrets.length, 2 * PER_TEAM * teams.length)
  for (const secret of secrets) {
    const { namespace, name } = secret.metadata
    const [kind, index] = name.split('-')
    deepStrictEqual(
      [secretText(secret, 'value'), secretText(secret, 'host')],
      kind === 'made'
        ? [`${namespace}/${name}`, isAsAccount(Number(index)) ? namespace : undefined]
        : [name, undefined],
    )
  }
}
