// All three providers on the real API server. No cloud takes part.
import { execFile } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { connect } from 'kube-deputy'
import { MutatingWebhookConfiguration, Namespace, Pod, ServiceAccount, TokenRequest } from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { podIdentityWebhook, startPodIdentity } from '../../../src/services/pod-identity/service.js'
import { localCertificate, recordingLogger } from '../../webhook/support.js'
import { A, G, POOL, USE, allClouds, azure, emailOf, google, variablesOf } from './clouds.js'
import { ROLE_ANNOTATION, arn, configuration, serviceAccount } from './support.js'
import { startTokenService } from './token-service.js'

const [cluster, certificate] = await Promise.all([startCluster({ serviceAccountAdmission: true }), localCertificate()])
afterAll(() => cluster.stop())
const admin = cluster.client

const everywhere = (name, mode = 'direct') => ({ [ROLE_ANNOTATION]: arn(name), ...azure(name), ...google(name, mode) })
const identitiesOf = ({ metadata, spec }) => {
  const { AWS_ROLE_ARN: aws, AZURE_CLIENT_ID: azure } = variablesOf(spec.containers[0])
  const file = metadata.annotations?.[`${G}/external-credentials-json`] ?? ''
  return { aws: aws?.split('/')[1], azure, gcp: /serviceAccounts\/(.*)@/.exec(file)?.[1] }
}

async function setUp(options = {}) {
  const namespace = await cluster.createNamespace()
  const proxy = await cluster.startProxy()
  const client = connect({ kubeconfig: proxy.kubeconfigFor((await serviceAccount(cluster, namespace)).kubeconfig) })
  const serving = { certificate, host: '127.0.0.1', port: 0 }
  const service = await startPodIdentity({ client, logger: recordingLogger(), serving, clouds: allClouds, ...options })
  onTestFinished(async () => {
    await admin.delete(MutatingWebhookConfiguration, { name: namespace })
    await service.stop()
    client.close()
    await proxy.stop()
  })
  const annotate = (name, annotations) => admin.apply(ServiceAccount, { metadata: { namespace, name, annotations } })
  const createPod = (serviceAccountName, { metadata = {}, spec = {}, dryRun = true } = {}) => {
    const containers = [{ name: 'app', image: 'example.com/app' }]
    const pod = {
      metadata: { namespace, generateName: 'pod-', labels: USE, ...metadata },
      spec: { serviceAccountName, containers, ...spec },
    }
    return admin.create(Pod, pod, { dryRun })
  }
  await annotate('app', everywhere('app'))
  await admin.create(
    MutatingWebhookConfiguration,
    configuration(podIdentityWebhook(allClouds), namespace, service.port, certificate.ca),
  )
  await eventually(async () => identitiesOf(await createPod('app')).aws === 'app')
  const reads = () =>
    proxy.requests.filter(({ verb, resource }) => verb === 'get' && resource === 'serviceaccounts').length
  return { namespace, proxy, annotate, createPod, reads }
}

test('with its watch 300 ms late, no pod of 100 gets a wrong identity in any cloud', { timeout: 600_000 }, async () => {
  const { namespace, proxy, annotate, createPod } = await setUp()
  proxy.delay(300, { stage: 'events' })
  const wrong = { aws: 0, azure: 0, gcp: 0 }
  const changes = [
    (name) => annotate(name, everywhere(`${name}-new`)).then(() => `${name}-new`),
    (name) => annotate(name, everywhere(`${name}-changed`)).then(() => `${name}-changed`),
    (name) =>
      admin
        .delete(ServiceAccount, { namespace, name })
        .then(() => annotate(name, {}))
        .then(() => undefined),
  ]
  for (const change of changes) {
    for (let start = 0; start < 100; start += 10) {
      const check = async (_, at) => {
        const expected = await change(`a${start + at}`)
        const identities = identitiesOf(await createPod(`a${start + at}`))
        for (const cloud of Object.keys(wrong)) wrong[cloud] += Number(identities[cloud] !== expected)
      }
      await Promise.all(Array.from({ length: 10 }, check))
    }
  }
  expect(wrong).toEqual({ aws: 0, azure: 0, gcp: 0 })
})

test('one read serves all three, and opting out of AWS leaves the others', async () => {
  const { createPod, reads } = await setUp()
  const before = reads()
  const labels = { ...USE, 'eks.amazonaws.com/skip-pod-identity-webhook': '' }
  expect(identitiesOf(await createPod('app', { metadata: { labels } }))).toEqual({
    aws: undefined,
    azure: 'app',
    gcp: 'app',
  })
  expect(reads() - before).toBe(1)
})

test("a pod with Google's init container meets the restricted profile", async () => {
  const { namespace, annotate, createPod } = await setUp()
  await annotate('app', everywhere('app', 'gcloud'))
  await admin.patch(
    Namespace,
    { name: namespace },
    { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } } },
  )
  await eventually(() => expect(createPod('app')).rejects.toThrow('violates PodSecurity'))
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  }
  const { spec } = await createPod('app', {
    spec: { containers: [{ name: 'app', image: 'example.com/app', securityContext }] },
  })
  expect(spec.initContainers.map(({ name }) => name)).toEqual(['gcloud-setup'])
})

test('each malformed annotation is named in the refusal', async () => {
  const { annotate, createPod } = await setUp()
  await annotate('app', { ...everywhere('app', 'fast'), [`${A}/service-account-token-expiration`]: '1' })
  await expect(createPod('app')).rejects.toThrow(
    /service-account-token-expiration must be.*Azure.*injection-mode must be.*Google/,
  )
})

test('where unresolved pods are admitted, only the cloud in doubt is left out, and the proxy is still refused', async () => {
  const { annotate, createPod } = await setUp({ onUnresolved: 'warn' })
  await annotate('app', everywhere('app', 'fast'))
  expect(identitiesOf(await createPod('app'))).toEqual({ aws: 'app', azure: 'app', gcp: undefined })
  const annotations = { [`${A}/inject-proxy-sidecar`]: 'true' }
  await expect(createPod('app', { metadata: { annotations } })).rejects.toThrow("asks for Azure's proxy sidecar")
})

describe("the clouds' own SDKs", () => {
  /** Does the kubelet's part below `root`: real tokens, bound to the pod, and its annotations as files. */
  async function mount({ metadata, spec }, root) {
    const rooted = (value) => value.replaceAll('/var/run/secrets/', `${root}/var/run/secrets/`)
    const [container] = spec.containers
    for (const { name, mountPath } of container.volumeMounts) {
      const write = (path, contents) => {
        mkdirSync(dirname(join(root, mountPath, path)), { recursive: true })
        writeFileSync(join(root, mountPath, path), contents)
      }
      const { projected, downwardAPI } = spec.volumes.find((volume) => volume.name === name)
      for (const { path, fieldRef } of downwardAPI?.items ?? [])
        write(path, rooted(metadata.annotations[/'(.*)'/.exec(fieldRef.fieldPath)[1]]))
      const { path, audience, expirationSeconds } = projected?.sources[0].serviceAccountToken ?? {}
      if (!audience) continue
      const boundObjectRef = { ...Pod, name: metadata.name, uid: metadata.uid }
      const request = { ...TokenRequest, spec: { audiences: [audience], expirationSeconds, boundObjectRef } }
      const account = { namespace: metadata.namespace, name: spec.serviceAccountName }
      write(path, (await admin.createSubresource(ServiceAccount, account, 'token', request)).status.token)
    }
    return Object.fromEntries(Object.entries(variablesOf(container)).map(([name, value]) => [name, rooted(value)]))
  }

  test.each([
    ['aws', arn('app'), [/^sts\..*amazonaws\.com$/]],
    ['azure', 'app', [/^login\.microsoftonline\.com$/]],
    ['gcp', emailOf('app'), [/^sts\.googleapis\.com$/, /^iamcredentials\.googleapis\.com$/]],
  ])(
    '%s gets credentials with what its pod was given, and only as the trusted account',
    async (cloud, identity, hosts) => {
      const { namespace, annotate, createPod } = await setUp()
      await annotate('other', everywhere('app'))
      const subject = `system:serviceaccount:${namespace}:app`
      const trust = { subject, role: arn('app'), tenant: 'tenant', clientId: 'app', pool: POOL, email: emailOf('app') }
      const service = await startTokenService(admin, trust)
      const root = mkdtempSync(join(tmpdir(), 'deputy-pod-'))
      onTestFinished(() => {
        service.stop()
        rmSync(root, { recursive: true })
      })
      writeFileSync(join(root, 'ca.crt'), service.ca)

      async function runAs(account) {
        const variables = await mount(await createPod(account, { dryRun: false }), root)
        const env = { ...variables, HOME: root, NODE_EXTRA_CA_CERTS: join(root, 'ca.crt') }
        const args = [join(import.meta.dirname, 'workload.cjs'), cloud, `${service.port}`]
        return JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout)
      }

      expect(await runAs('app')).toEqual({
        credentials: `for ${identity}`,
        hosts: hosts.map((host) => expect.stringMatching(host)),
      })
      expect(await runAs('other')).toEqual({ error: expect.any(String), hosts: [expect.stringMatching(hosts[0])] })
      expect(new Set(service.refusals)).toEqual(new Set([`system:serviceaccount:${namespace}:other is not trusted`]))
    },
  )
})
