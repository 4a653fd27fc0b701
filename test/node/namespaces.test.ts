// A release that serves two namespaces, under a UID that no image knows, and whose pods' tokens last only ten minutes.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ConfigMap, Deployment, Pod, Secret, ServiceAccount } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { App } from '../../src/services/packages/kinds.js'
import {
  application,
  arn,
  useAppLabels,
  usePackages,
  usePodIdentity,
  usePolicies,
  useSecrets,
  variablesOfPod,
} from '../chart/workloads.js'
import { createApp, createInstaller, inline, succeeded } from './support/apps.js'
import { client, cluster, RESTRICTED, run, scratch, setSchedulable, useEmptyCluster } from './support/cluster.js'
import { ownerOf } from './support/examples.js'
import { startGitServer } from './support/git-server.js'
import { ASSIGNED_USER, podOf, shell, startPod } from './support/pods.js'
import {
  createCrds,
  expectNoRestarts,
  leaderOf,
  NAMESPACE,
  podsOf,
  release,
  startReplicas,
  valuesWith,
} from './support/release.js'

const [TEAM, APPS, OUTSIDE] = ['team', 'apps', 'outside']
const TOKEN_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount'
/** The server stretches the usual token to a year, so a pod that never read it again would go unnoticed. */
const SHORT_TOKEN = {
  extraVolumes: [
    {
      name: 'token',
      projected: {
        sources: [
          { serviceAccountToken: { path: 'token', expirationSeconds: 600 } },
          { configMap: { name: 'kube-root-ca.crt' } },
          { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
        ],
      },
    },
  ],
  extraVolumeMounts: [{ name: 'token', mountPath: TOKEN_FOLDER, readOnly: true }],
}
let operator, workload, firstWorkloadToken
const firstTokens = []
const workloadToken = () => shell(workload, 'cat "$AWS_WEB_IDENTITY_TOKEN_FILE"')

useEmptyCluster()
beforeAll(async () => {
  await cluster.createNamespace(NAMESPACE, RESTRICTED)
  for (const name of [TEAM, APPS, OUTSIDE]) await cluster.createNamespace(name)
  await createCrds()
  operator = await application(cluster, TEAM)
  const podIdentity = {
    region: 'eu-west-1',
    roles: { '*/mapped': { RoleARN: arn('mapped') } },
    containerCredentials: [{ namespace: TEAM, serviceAccount: 'listed' }],
  }
  await setSchedulable(false)
  await release(
    valuesWith({
      namespaces: [TEAM, APPS],
      defaults: { replicas: 1, ...SHORT_TOKEN },
      podIdentity,
      secrets: { loginNamespaces: [TEAM] },
    }),
  )
  // What OpenShift's admission does to each pod.
  for (const { metadata } of await client.list(Deployment, { namespace: NAMESPACE })) {
    const spec = {
      strategy: { rollingUpdate: { maxUnavailable: 1 } },
      template: { spec: { securityContext: ASSIGNED_USER } },
    }
    await client.patch(Deployment, metadata, { spec })
  }
  await eventually(async () => {
    const users = (await podsOf()).map(({ spec }) => spec.securityContext.runAsUser)
    expect(new Set(users)).toEqual(new Set([ASSIGNED_USER.runAsUser]))
  })
  await startReplicas()
  for (const pod of await podsOf()) firstTokens.push(await shell(pod, `cat ${TOKEN_FOLDER}/token`))
})

test('the pods have the assigned UID, and valid tokens', async () => {
  expect(await shell(await leaderOf('packages'), 'id -u')).toBe(String(ASSIGNED_USER.runAsUser))
  for (const token of firstTokens) expect(await ownerOf(token)).toMatch(`system:serviceaccount:${NAMESPACE}:`)
})

test('the webhooks serve the listed namespaces', async () => {
  await usePodIdentity(cluster, TEAM)
  await useAppLabels(operator, TEAM)
  const annotations = { 'eks.amazonaws.com/token-expiration': '600' }
  workload = await startPod(
    podOf({ namespace: TEAM, name: 'workload', annotations }, {}, { serviceAccountName: 'annotated' }),
  )
  firstWorkloadToken = await workloadToken()
  expect(await ownerOf(firstWorkloadToken, 'sts.amazonaws.com')).toBe(`system:serviceaccount:${TEAM}:annotated`)
})

describe('the programs of the packages image work under that UID, on a read-only root', () => {
  const manifest = (name) => JSON.stringify({ ...ConfigMap, metadata: { name }, data: { a: 'b' } })
  async function deploys(name, source, template?) {
    await succeeded(await createApp(APPS, name, source, template))
    expect((await client.get(ConfigMap, { namespace: APPS, name })).data).toEqual({ a: 'b' })
  }
  beforeAll(() => createInstaller(APPS))

  test('ytt, which knows its version', () => {
    const check = '#@ load("@ytt:version", "version")\n#@ version.require_at_least("0.50.0")\n'
    return deploys(
      'ytt',
      inline({ 'a.yaml': `${check}apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: #@ "y" + "tt"\ndata: {a: b}\n` }),
    )
  })

  test('helm', () => {
    const paths = {
      'Chart.yaml': '{apiVersion: v2, name: a, version: 1.0.0}',
      'templates/a.yaml': manifest('{{ .Release.Name }}'),
    }
    return deploys('helm', inline(paths), [{ helmTemplate: {} }])
  })

  test('cue', () => deploys('cue', inline({ 'a.cue': `package a\n${manifest('cue')}` }), [{ cue: {} }]))

  test('git, and git over ssh', async () => {
    const { gitUrl, sshUrl, sshLogin } = await startGitServer(manifest('git'))
    await deploys('git', { git: { url: gitUrl, ref: 'origin/main' } })
    await client.delete(App, { namespace: APPS, name: 'git' })
    await eventually(async () => expect(await client.get(App, { namespace: APPS, name: 'git' })).toBeUndefined())
    await client.create(Secret, { metadata: { namespace: APPS, name: 'ssh' }, stringData: sshLogin })
    await deploys('git', { git: { url: sshUrl, ref: 'origin/main', secretRef: { name: 'ssh' } } })
  })

  test('gpg, for sops', async () => {
    const options = { cwd: scratch, env: { GNUPGHOME: join(scratch, 'gnupg') } }
    const gpg = (...args) => run('gpg', ['--batch', ...args], options)
    mkdirSync(options.env.GNUPGHOME, { mode: 0o700 })
    writeFileSync(join(scratch, 'plain.yaml'), manifest('sops'))
    try {
      await gpg('--passphrase=', '--quick-generate-key', 'a@example.com', 'rsa2048', 'encr,sign')
      const [, fingerprint] = /^fpr:+(\w+)/m.exec(await gpg('--list-keys', '--with-colons'))
      const sealed = await run('sops', ['--encrypt', '--pgp', fingerprint, 'plain.yaml'], options)
      const stringData = { 'key.asc': await gpg('--armor', '--export-secret-keys') }
      await client.create(Secret, { metadata: { namespace: APPS, name: 'pgp' }, stringData })
      const sops = { pgp: { privateKeysSecretRef: { name: 'pgp' } } }
      await deploys('sops', inline({ 'a.sops.yaml': sealed }), [{ sops }, { ytt: {} }])
    } finally {
      await run('gpgconf', ['--kill', 'all'], options)
    }
  })

  test('and leave no process behind', async () => {
    const leader = await leaderOf('packages')
    await eventually(async () => expect(await shell(leader, 'cat /proc/[0-9]*/comm')).not.toMatch(/git|ssh|gpg/))
  })
})

test("the kubelet rotates the services' tokens and the injected one, and the first ones expire", async () => {
  for (const token of firstTokens)
    await eventually(async () => expect(await ownerOf(token)).toBeUndefined(), { timeoutMs: 900_000 })
  const rotated = await eventually(
    async () => {
      const token = await workloadToken()
      expect(token === firstWorkloadToken).toBe(false)
      return token
    },
    { timeoutMs: 900_000, intervalMs: 20_000 },
  )
  expect(await ownerOf(rotated, 'sts.amazonaws.com')).toBe(`system:serviceaccount:${TEAM}:annotated`)
  await client.delete(Pod, workload.metadata)
})

test('with their new tokens, the webhooks read new accounts at the first try', async () => {
  const annotations = { 'eks.amazonaws.com/role-arn': arn('late') }
  await client.create(ServiceAccount, { metadata: { namespace: TEAM, name: 'late', annotations } })
  expect(await variablesOfPod(client, TEAM, 'late')).toMatchObject({ AWS_ROLE_ARN: arn('late') })
  await client.patch(
    ServiceAccount,
    { namespace: TEAM, name: 'operator' },
    { metadata: { labels: { 'app.kubernetes.io/name': 'late' } } },
  )
  const { metadata } = await operator.create(ConfigMap, { metadata: { namespace: TEAM, name: 'late' } })
  expect(metadata.labels).toEqual({ 'app.kubernetes.io/created-by': 'late' })
})

test('with its new token, policies does its work', () => usePolicies(cluster, TEAM))

test('with its new token, packages does its work', () => usePackages(cluster, TEAM, NAMESPACE))

test('with its new token, secrets does its work', () => useSecrets(cluster, TEAM))

test('another namespace is left alone', async () => {
  const annotations = { 'eks.amazonaws.com/role-arn': arn('outside') }
  await client.create(ServiceAccount, { metadata: { namespace: OUTSIDE, name: 'annotated', annotations } })
  expect(await variablesOfPod(client, OUTSIDE, 'annotated')).toEqual({})
  const outsider = await application(cluster, OUTSIDE)
  const { metadata } = await outsider.create(ConfigMap, { metadata: { namespace: OUTSIDE, name: 'plain' } })
  expect(metadata.labels).toBeUndefined()

  const source = inline({ 'a.yaml': JSON.stringify({ ...ConfigMap, metadata: { name: 'witness' } }) })
  const ignored = await createApp(await createInstaller(OUTSIDE), 'ignored', source)
  await succeeded(await createApp(APPS, 'witness', source))
  expect((await client.get(App, ignored)).status).toBeUndefined()
})

test('no container has restarted', expectNoRestarts)
