import { readFileSync } from 'node:fs'
import { accountAccessPolicy } from 'kube-deputy'
import { expect, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { appLabelsWebhook } from '../../src/services/app-labels/service.js'
import { accessPolicies } from '../../src/services/packages/access.js'
import { webhookFlagReader } from '../../src/cli/flags/explain.js'
import { matchesLabels } from '../../src/core/selectors.js'
import { podIdentityWebhook } from '../../src/services/pod-identity/service.js'
import { policyWebhooks } from '../../src/services/policies/webhooks.js'
import { accessPolicies as secretPolicies } from '../../src/services/secrets/index.js'
import { CHART, everyService, helm, IMAGE, render } from './helm.js'

const automations = { apiVersion: 'policy.open-cluster-management.io/v1beta1', plural: 'policyautomations' }
const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind)
const podOf = (objects, component) =>
  ofKind(objects, 'Deployment').find(({ metadata }) => metadata.name.endsWith(component)).spec.template.spec
const admissionPolicies = (count): string[] =>
  ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'].flatMap((kind) => Array(count).fill(kind))
const rulesOf = (objects) => objects.flatMap(({ rules = [] }) => rules)

test('passes the strict lint, and has the version of the package', async () => {
  expect((await helm(['lint', '--strict', CHART], { values: everyService(IMAGE) })).stdout).toContain(
    '0 chart(s) failed',
  )
  const { version } = JSON.parse(readFileSync(`${CHART}/../../package.json`, 'utf8'))
  expect(parse(readFileSync(`${CHART}/Chart.yaml`, 'utf8'))).toMatchObject({ version, appVersion: version })
})

test.each([
  ['podIdentity', 'pod-identity', ['MutatingWebhookConfiguration', 'Secret']],
  ['appLabels', 'app-labels', ['MutatingWebhookConfiguration', 'Secret']],
  ['policies', 'policies', ['Secret', 'ValidatingWebhookConfiguration', ...admissionPolicies(2)]],
  ['packages', 'packages', admissionPolicies(5)],
  ['secrets', 'secrets', admissionPolicies(4)],
])('%s alone gives two replicas, a budget and nothing of the others', async (key, component, more) => {
  const objects = await render({ [key]: { enabled: true } })
  const always = ['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding', 'ServiceAccount', 'Service']
  expect(objects.map(({ kind }): string => kind).sort()).toEqual(
    [...always, 'Deployment', 'PodDisruptionBudget', ...more].sort(),
  )
  for (const { metadata } of objects) expect(metadata.labels['app.kubernetes.io/component']).toBe(component)
  const [{ spec }] = ofKind(objects, 'Deployment')
  expect(spec.replicas).toBe(2)
  expect(ofKind(objects, 'PodDisruptionBudget')[0].spec.selector).toEqual(spec.selector)
  expect(spec.template.metadata.labels).toMatchObject(ofKind(objects, 'Service')[0].spec.selector)
})

test('registers the webhooks as the services define them', async () => {
  const objects = await render(everyService())
  const all = objects.flatMap(({ webhooks = [] }) => webhooks)
  const registered = all.filter(({ name }) => !name.startsWith('system.'))
  expect(all.filter(({ name }) => name.startsWith('system.')).map(({ failurePolicy }) => failurePolicy)).toEqual([
    'Ignore',
    'Ignore',
  ])
  const definitions = [podIdentityWebhook(), appLabelsWebhook(), ...policyWebhooks(true)]
  expect(registered).toHaveLength(definitions.length)
  for (const { path, name, rules, failurePolicy, objectSelector } of definitions) {
    const found = registered.find((webhook) => webhook.name === name)
    expect(found).toMatchObject({ rules, failurePolicy, clientConfig: { service: { path } } })
    expect(found.objectSelector).toEqual(objectSelector)
  }
})

test.each([[['azure']], [['gcp']], [['aws', 'azure', 'gcp']]])(
  'pod identity for %j gets flags that it accepts, and the pods that it needs but for its own',
  async (providers) => {
    const azure = { tenantId: providers.includes('azure') ? 'tenant' : '' }
    const gcp = { setupResources: { requests: { cpu: '10m' } } }
    const objects = await render({ podIdentity: { enabled: true, providers, azure, gcp } })
    const { clouds } = await webhookFlagReader.typed(podOf(objects, 'pod-identity').containers[0].args.slice(1))
    expect(new Set(Object.keys(clouds).filter((name) => clouds[name]))).toEqual(new Set(providers))
    expect(clouds.gcp?.setupResources).toEqual(providers.includes('gcp') ? gcp.setupResources : undefined)
    const { objectSelector } = podIdentityWebhook(clouds)
    expect(objects.flatMap(({ webhooks = [] }) => webhooks)).toMatchObject([{ objectSelector }, { objectSelector }])
    expect(matchesLabels(objectSelector, ofKind(objects, 'Deployment')[0].spec.template.metadata.labels)).toBe(false)
  },
)

test("a service's own value replaces the default whole, even when it is false or empty", async () => {
  const defaults = { hostNetwork: true, tolerations: [{ operator: 'Exists' }], podAnnotations: { note: 'a: "b" #c' } }
  const imageDigest = `sha256:${'0'.repeat(64)}`
  const objects = await render(
    everyService({ defaults, policies: { hostNetwork: false, tolerations: [], replicas: 1, imageDigest } }),
  )
  expect(podOf(objects, 'packages')).toMatchObject({ hostNetwork: true, tolerations: defaults.tolerations })
  expect(podOf(objects, 'policies')).not.toHaveProperty('hostNetwork')
  expect(podOf(objects, 'policies')).not.toHaveProperty('tolerations')
  expect(ofKind(objects, 'Deployment')[0].spec.template.metadata.annotations).toEqual(defaults.podAnnotations)
  expect(ofKind(objects, 'PodDisruptionBudget')).toHaveLength(4)
  const images = ['app-labels', 'packages', 'policies'].map((name) => podOf(objects, name).containers[0].image)
  expect(images.map((image) => image.replace(IMAGE.image.repository, '').replace(/^:[\d.]+/, ':TAG'))).toEqual([
    ':TAG',
    ':TAG-packages',
    `@${imageDigest}`,
  ])
})

test('shards bring their flag and their alert, and the debug port stays on loopback', async () => {
  const objects = await render(
    everyService({
      packages: { shards: 8, debugPort: 6060 },
      monitoring: { serviceMonitor: { enabled: true }, alerts: { enabled: true } },
    }),
  )
  const flagsOf = (component) =>
    podOf(objects, component).containers[0].args.filter((flag) => /shards|debug/.test(flag))
  expect([flagsOf('packages'), flagsOf('policies')]).toEqual([
    ['--shards=8', '--debug-bind-address=127.0.0.1:6060'],
    [],
  ])
  const alerted = ofKind(objects, 'PrometheusRule')[0].spec.groups.filter(({ rules }) =>
    rules.some(({ alert }) => alert === 'DeputyShardUnheld'),
  )
  expect(alerted.map(({ name }) => name)).toEqual([expect.stringMatching(/packages$/)])
})

test('switches withhold the rights that they name', async () => {
  const policies = {
    enabled: true,
    webhook: false,
    checkAccountAccess: false,
    manageEncryptionKeys: false,
    lookups: [],
  }
  const objects = await render({ policies, rbac: { watchRights: false } })
  expect(rulesOf(objects).filter(({ resources }) => /secrets|configmaps|roles|webhook/.test(resources.join()))).toEqual(
    [
      {
        apiGroups: [''],
        resources: ['secrets'],
        resourceNames: ['policy-encryption-key'],
        verbs: ['get', 'list', 'watch'],
      },
    ],
  )
  expect(podOf(objects, 'policies').containers[0].args).toContain('--enable-webhooks=false')
  expect(rulesOf(await render(everyService({ rbac: { create: false } })))).toEqual([])
})

test("another issuer takes the place of the chart's CA", async () => {
  const issuerRef = { kind: 'ClusterIssuer', name: 'company' }
  const objects = await render({ appLabels: { enabled: true }, certificates: { mode: 'cert-manager', issuerRef } })
  expect(objects.filter(({ apiVersion }) => apiVersion === 'cert-manager.io/v1')).toMatchObject([
    { spec: { issuerRef } },
  ])
})

test('names stay text, valid and apart, whatever the release and its namespace are called', async () => {
  const values = everyService({ namespaces: ['no', '1e3', '123'] })
  const releases = await Promise.all(['a', 'b'].map((end) => render(values, `1.${'x'.repeat(50)}${end}`, '123')))
  const ids = releases.flat().map(({ kind, metadata }) => JSON.stringify([kind, metadata.namespace, metadata.name]))
  expect(new Set(ids).size).toBe(ids.length)
  expect(new Set(releases.flat().map(({ metadata }) => metadata.namespace))).toEqual(
    new Set([undefined, 'no', '1e3', '123']),
  )
  for (const { metadata } of ofKind(releases.flat(), 'Service')) expect(metadata.name).toMatch(/^[a-z][a-z\d-]{0,62}$/)
})

test('extra labels become flags, and the webhook is asked about updates that change them', async () => {
  const objects = await render({ appLabels: { enabled: true, extraLabels: { 'model.juju.is/name': '{namespace}' } } })
  expect(podOf(objects, 'app-labels').containers[0].args).toContain('--extra-labels=model.juju.is/name={namespace}')
  const [{ matchConditions }] = ofKind(objects, 'MutatingWebhookConfiguration')[0].webhooks
  expect(
    matchConditions.find(({ name }) => name === 'creates-or-changes-the-label').expression.match(/oldObject\S*/g),
  ).toEqual([expect.stringContaining('created-by'), expect.stringContaining('model.juju.is/name')])
})

test('the example in the manual renders', async () => {
  const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync(`${CHART}/../../docs/guides/deploy.md`, 'utf8'))
  const objects = await render(parse(example))
  expect(podOf(objects, 'pod-identity').containers[0].args.at(-1)).toBe('--role-session-name={pod}')
})

test.each([
  [{}, 'no service is enabled'],
  [everyService({ image: { repository: '' } }), 'set image.repository'],
  [{ podidentity: { enabled: true } }, 'podidentity'],
  [everyService({ namespaces: ['Team A'] }), 'namespaces'],
  [everyService({ rbac: { confineSecrets: null } }), '--reset-then-reuse-values'],
  [everyService({ defaults: { probes: { startup: { period: 5 } } } }), 'period'],
  [everyService({ podIdentity: { awsAccountId: 111122223333 } }), 'awsAccountId'],
  [everyService({ appLabels: { extraLabels: { a: 'b,c=d' } } }), 'extraLabels'],
  [everyService({ appLabels: { ports: { webhook: 443 } } }), 'webhook'],
  [everyService({ policies: { webhook: false } }), 'set policies.webhook=true'],
  [everyService({ monitoring: { alerts: { enabled: true } } }), 'set monitoring.serviceMonitor.enabled=true'],
])('refuses wrong values and names the cause (%#)', async (values, cause) => {
  await expect(render(values)).rejects.toThrow(cause)
})

test('no pod sleeps before its SIGTERM, since the webhooks go on serving after it', async () => {
  for (const { spec } of ofKind(await render(everyService()), 'Deployment')) {
    expect(spec.template.spec.containers[0]).not.toHaveProperty('lifecycle')
  }
})

test('tuning a probe keeps the rest of its timing, and the other probes', async () => {
  const objects = await render(
    everyService({
      defaults: { probes: { startup: { failureThreshold: 600 }, liveness: { initialDelaySeconds: 0 } } },
      policies: { probes: { readiness: { timeoutSeconds: 30 } } },
    }),
  )
  expect(podOf(objects, 'app-labels').containers[0]).toMatchObject({
    startupProbe: { httpGet: { path: '/healthz' }, periodSeconds: 2, failureThreshold: 600 },
    livenessProbe: { httpGet: { path: '/healthz' }, initialDelaySeconds: 0, failureThreshold: 6 },
  })
  expect(podOf(objects, 'policies').containers[0]).toMatchObject({
    startupProbe: { periodSeconds: 2, failureThreshold: 90 },
    readinessProbe: { httpGet: { path: '/readyz' }, periodSeconds: 5, timeoutSeconds: 30 },
  })
})

test('refuses a Kubernetes that could not enforce its admission policies', async () => {
  await expect(render({ packages: { enabled: true } }, undefined, undefined, '1.29.4')).rejects.toThrow(
    'needs Kubernetes 1.30',
  )
})

// To write these files again: npx vitest run test/chart/render.test.ts --update
test.each([
  ['packages', accessPolicies()],
  ['secrets', secretPolicies()],
  ['policies', [accountAccessPolicy(automations, { secrets: ['spec.automationDef.secret'] })]],
])('the access policies of %s are those that the library makes', async (service, policies) => {
  const specs = Object.fromEntries(policies.map(([{ metadata, spec }]) => [metadata.name.split('.')[0], spec]))
  const text = stringify(specs, { lineWidth: 0, aliasDuplicateObjects: false })
  await expect(`# Generated by test/chart/render.test.ts.\n${text}`).toMatchFileSnapshot(
    `${CHART}/access/${service}.yaml`,
  )
})
