import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer, type AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Lease, RoleBinding, ValidatingWebhookConfiguration } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse } from 'yaml'
import { main as policies } from '../../../src/cli/commands/policies.js'
import { main as render } from '../../../src/cli/commands/render.js'
import { Policy } from '../../../src/services/policies/api.js'
import { policyWebhooks } from '../../../src/services/policies/webhooks.js'
import { buildCrd } from '../../../src/support/crd.js'
import { createServiceManager } from '../../../src/tools/serve/manager.js'
import { call, deputy, localCertificate, recordingLogger } from '../../webhook/support.js'
import { definition, hub as action, P, settles, startHub, type Hub, type Team } from './hub.js'
import { runCommand } from './run-command.js'

const directory = mkdtempSync(join(tmpdir(), 'deputy-policies-'))
let hub: Hub
let t: Team
let ca: string
let ports: Record<'metrics' | 'probes' | 'webhooks', number>
let service: ReturnType<typeof deputy>

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

beforeAll(async () => {
  hub = await startHub()
  t = await hub.team()
  const certificate = await localCertificate()
  ca = certificate.ca
  writeFileSync(join(directory, 'tls.crt'), certificate.cert)
  writeFileSync(join(directory, 'tls.key'), certificate.key)
  ports = { metrics: await freePort(), probes: await freePort(), webhooks: await freePort() }
  service = deputy(
    [
      'policies',
      `--kubeconfig=${hub.account.kubeconfig}`,
      `--metrics-bind-address=127.0.0.1:${ports.metrics}`,
      `--health-probe-bind-address=127.0.0.1:${ports.probes}`,
      `--webhook-bind-address=127.0.0.1:${ports.webhooks}`,
      '--leader-elect',
      '--shutdown-delay=100ms',
      '--secure-metrics',
      '--metrics-cert-dir',
      directory,
      '--webhook-cert-dir',
      directory,
      '--tls-min-version=VersionTLS13',
      '--log-level=2',
      '--log-encoder=console',
      '--template-function-denylist=upper,lower',
      '--policy-metrics-max-concurrency=5',
    ],
    { WATCH_NAMESPACE: t.namespace, DISABLE_REPORT_METRICS: 'true' },
  )
  await eventually(async () => (await fetch(`http://127.0.0.1:${ports.probes}/readyz`)).ok, { timeoutMs: 90_000 })
  await hub.client.create(ValidatingWebhookConfiguration, {
    metadata: { name: 'policies' },
    webhooks: policyWebhooks(true).map(({ path, ...webhook }) => ({
      ...webhook,
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      clientConfig: { url: `https://127.0.0.1:${ports.webhooks}${path}`, caBundle: btoa(ca) },
    })),
  })
})
afterAll(async () => {
  service?.child.kill('SIGKILL')
  await hub?.cluster.stop()
  rmSync(directory, { recursive: true })
})

describe('the webhooks', () => {
  test('deny bad policies and sets', async () => {
    const long = {
      metadata: { namespace: t.namespace, name: 'x'.repeat(60) },
      spec: { disabled: false, 'policy-templates': [] },
    }
    await eventually(() =>
      expect(hub.client.create(Policy, long, { dryRun: true })).rejects.toThrow(
        'admission webhook "policy.open-cluster-management.io.webhook" denied the request: ' +
          'the combined length of the policy namespace and name cannot exceed 62 characters',
      ),
    )
    const unset = (spec: object) =>
      t.policy('unset', { remediationAction: undefined }, {}, [{ kind: 'ConfigurationPolicy', spec }])
    await unset({ remediationAction: 'inform' })
    await expect(unset({})).rejects.toThrow(
      'RemediationAction field of the policy and policy template cannot both be unset',
    )
    await expect(
      t.set('s', { policies: [], exclusions: [{ policyName: 'p', clusterNames: ['east'] }] }),
    ).rejects.toThrow('policy in spec.exclusions is not listed in spec.policies: p')
  })

  test('let authors borrow only what they could use by hand', async () => {
    const { namespace } = t
    const author = await hub.cluster.createAccount({
      namespace,
      name: 'author',
      rules: [
        { apiGroups: [P], resources: ['policies'], verbs: ['create', 'patch'] },
        { apiGroups: [''], resources: ['configmaps'], verbs: ['list'] },
        { apiGroups: [''], resources: ['serviceaccounts'], resourceNames: ['lent'], verbs: ['impersonate'] },
      ],
    })
    const write = (pipeline: string, serviceAccountName?: string) => {
      const templates = [{ objectDefinition: definition({ k: action(pipeline) }) }]
      const spec = { disabled: false, hubTemplateOptions: { serviceAccountName }, 'policy-templates': templates }
      return author.client.create(Policy, { metadata: { namespace, name: 'try' }, spec }, { dryRun: true })
    }
    await write('fromSecret "a" "b" "c"', 'lent')
    await write('lookup "v1" "ConfigMap" "" "a"')
    await expect(write('1', 'admin')).rejects.toThrow(`may not use the service account ${namespace}/admin`)
    await expect(write('fromSecret "" "b" "c"')).rejects.toThrow(`may not list secrets in the namespace ${namespace}`)
    await expect(write('lookup "v1" (print "Secret") "" "a"')).rejects.toThrow('may not list every resource')

    await t.policy('theirs', { hubTemplateOptions: { serviceAccountName: 'admin' } })
    const edit = (patch: object) => author.client.patch(Policy, { namespace, name: 'theirs' }, patch)
    await edit({ metadata: { annotations: { [`${P}/trigger-update`]: 'again' } } })
    await expect(edit({ spec: { 'policy-templates': [] } })).rejects.toThrow('may not use the service account')

    // Whoever may patch it may let it go.
    await edit({ metadata: { finalizers: ['example.com/keep'] } })
    await edit({ metadata: { finalizers: null } })
  })

  test('admit whatever an author with the built-in role edit writes', async () => {
    const { namespace } = t
    const rules = [{ apiGroups: [P], resources: ['policies'], verbs: ['create'] }]
    const editor = await hub.cluster.createAccount({ namespace, name: 'editor', rules })
    // No controller aggregates `edit` here, so this is the role that it is made of.
    await hub.client.create(RoleBinding, {
      metadata: { namespace, name: 'edit' },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'system:aggregate-to-edit' },
      subjects: [{ kind: 'ServiceAccount', namespace, name: 'editor' }],
    })
    for (const [pipeline, serviceAccountName] of [
      ['1', 'admin'],
      ['fromSecret "" "b" "c"'],
      ['lookup "v1" (print "Pod") "" "a"'],
    ]) {
      const templates = [{ objectDefinition: definition({ k: action(pipeline) }) }]
      const spec = { disabled: false, hubTemplateOptions: { serviceAccountName }, 'policy-templates': templates }
      await eventually(() =>
        editor.client.create(Policy, { metadata: { namespace, name: 'try' }, spec }, { dryRun: true }),
      )
    }
  })
})

describe('deputy policies', () => {
  test('leads, propagates, and obeys its denylist', async () => {
    await t.templated('p', [{ k: action('.ManagedClusterName') }, { k: action('lower "A"') }])
    await settles(() => t.data('p'), { k: 'east' })
    expect(await t.error('p', 1)).toContain("function 'lower' is not allowed")
    const lease = await hub.client.get(Lease, {
      namespace: 'hub',
      name: 'policy-propagator.open-cluster-management.io',
    })
    expect(lease?.spec?.holderIdentity).toBeTruthy()
    expect(service.output.stderr).toMatch(/^\S+Z\tinfo\t/m)
  })

  test('serves metrics over TLS 1.3 to those who may read them', async () => {
    const clusterRules = [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }]
    const scraper = await hub.cluster.createAccount({ namespace: t.namespace, name: 'scraper', clusterRules })
    const scrape = (token: string, tls: object = {}) =>
      call({ port: ports.metrics, ca }, '/metrics', {
        headers: token ? { authorization: `Bearer ${token}` } : {},
        ...tls,
      })
    const refused = await Promise.all(['', 'nonsense', hub.account.token].map((token) => scrape(token)))
    expect(refused.map(({ status }) => status)).toEqual([401, 401, 403])
    const { text } = await scrape(scraper.token)
    expect(text).toContain('\nhub_templates_active_watches 0\n')
    expect(text).not.toContain('policy_governance_info')
    await expect(scrape(scraper.token, { maxVersion: 'TLSv1.2' })).rejects.toThrow(/protocol version/)
  })

  test.each([
    [['--check-account-access', '--enable-webhooks=false'], 'is part of the webhooks'],
    [['--namespaces=a,B'], '--namespaces holds "B"'],
    [['--encryption-key-rotation=0'], 'use a whole number of at least 1'],
    [['--log-level=loud'], 'use debug, info, warn, error or a verbosity number'],
  ])('refuses %j', (argv, message) => expect(policies(['--kubeconfig=/nonexistent', ...argv])).rejects.toThrow(message))

  test('stops on SIGTERM, after which a finalizer can be removed and a policy cannot be changed', async () => {
    const { metadata } = await t.policy('held', {}, { finalizers: ['example.com/keep'], labels: { a: 'b' } })
    service.child.kill('SIGTERM')
    expect(await service.exited).toBe(0)
    for (const patch of [
      { spec: { disabled: true } },
      { metadata: { labels: null } },
      { metadata: { annotations: { a: 'b' } } },
    ])
      await expect(hub.client.patch(Policy, metadata, patch)).rejects.toThrow('failed calling webhook')
    await hub.client.delete(Policy, metadata)
    await hub.client.patch(Policy, metadata, { metadata: { finalizers: null } })
    expect(await hub.client.get(Policy, metadata)).toBeUndefined()
  })
})

test("a change of OpenShift's TLS profile ends the service, unless a flag overrides the profile", async () => {
  const ApiServer = { apiVersion: 'config.openshift.io/v1', kind: 'APIServer' }
  const names = { plural: 'apiservers', singular: 'apiserver' }
  const schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
  await hub.cluster.install(buildCrd({ ...ApiServer, scope: 'Cluster', names, schema }))
  const setProfile = (type) =>
    hub.client.apply(ApiServer, { metadata: { name: 'cluster' }, spec: { tlsSecurityProfile: { type } } })
  await setProfile('Intermediate')
  const clock = createManualClock()
  const ended = []
  const services = [undefined, 'TLSv1.2' as const].map((minVersion) => {
    const logger = recordingLogger()
    const { manager, run } = createServiceManager({
      name: 'test',
      kubeconfig: hub.cluster.kubeconfig,
      metrics: { host: '127.0.0.1', port: 0 },
      metricsCertDir: join(directory, 'absent'),
      tls: { minVersion, suites: undefined },
      logger,
      clock,
    })
    void run().then(() => ended.push(minVersion ?? 'by the profile'))
    onTestFinished(() => manager.stop())
    return manager
  })
  await Promise.all(services.map((manager) => manager.start()))
  await setProfile('Modern')
  await eventually(async () => {
    await clock.advance(30_000)
    expect(ended).toEqual(['by the profile'])
  })
  await hub.client.delete(ApiServer, { name: 'cluster' })
})

test("deputy render reads a cluster as the policy's account, and writes nothing", async () => {
  const { namespace } = t
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] }]
  const reader = await hub.cluster.createAccount({ namespace, name: 'reader', rules })
  const user = await hub.cluster.createAccount({
    namespace,
    name: 'user',
    rules: [{ apiGroups: [''], resources: ['serviceaccounts/token'], verbs: ['create'] }],
  })
  await t.configMap('in', { k: 'live' })
  const data = { k: action(`fromConfigMap "${namespace}" "in" "k"`), sealed: action('protect "x"') }
  const spec = {
    hubTemplateOptions: { serviceAccountName: 'reader' },
    'policy-templates': [{ objectDefinition: definition(data) }],
  }
  const path = join(directory, 'policy.json')
  writeFileSync(path, JSON.stringify({ ...Policy, metadata: { name: 'draft' }, spec }))
  const run = () => runCommand(render, path, '--cluster', 'east', '--kubeconfig', user.kubeconfig)

  const { stdout, code } = await run()
  expect(code).toBe(0)
  expect(stdout).toContain(
    `# Read as the service account ${namespace}/reader:\n#   ConfigMap ${namespace}/in (v1): found\n`,
  )
  expect(parse(stdout).spec['policy-templates'][0].objectDefinition.data).toEqual({
    k: 'live',
    sealed: '$ocm_encrypted:<masked>',
  })

  const impersonate = [{ apiGroups: [''], resources: ['serviceaccounts'], verbs: ['impersonate'] }]
  const { kubeconfig } = await hub.cluster.createAccount({ namespace, name: 'impersonator', rules: impersonate })
  const impersonated = await runCommand(render, path, '--cluster', 'east', '--kubeconfig', kubeconfig, '--impersonate')
  expect([impersonated.code, impersonated.stdout]).toEqual([0, expect.stringContaining('k: live')])

  await hub.client.delete(RoleBinding, { namespace, name: reader.roleName })
  await eventually(async () => expect((await run()).stderr).toContain(`User "${reader.username}" cannot list resource`))
  const own = (await hub.cluster.auditLog()).filter((entry) => [user.username, reader.username].includes(entry.user))
  const writes = own.filter(
    ({ verb, resource }) => !['get', 'list', 'watch'].includes(verb) && !resource?.endsWith('reviews'),
  )
  expect(new Set(writes.map(({ subresource }) => subresource))).toEqual(new Set(['token']))
})
