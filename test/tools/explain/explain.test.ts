import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import jsonPatch from 'fast-json-patch'
import * as kinds from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { crds } from '../../../src/services/packages/crds.js'
import { App } from '../../../src/services/packages/kinds.js'
import { chooseIdentity } from '../../../src/services/pod-identity/aws/choose.js'
import { additionsOf } from '../../../src/services/pod-identity/aws/provider.js'
import { mutatePod } from '../../../src/services/pod-identity/mutate.js'
import { defaultSettings } from '../../../src/services/pod-identity/aws/settings.js'
import { ALL_FLAGS, USE, admit, azure, google } from '../../services/pod-identity/clouds.js'
import { writeKubeconfig } from '../../../src/testing/kubeconfig.js'
import { minorVersion } from '../../../src/resource/install.js'
import { render } from '../../chart/helm.js'
import { RBAC, hasAdmissionPolicies, rule, useCluster } from '../../support/cluster.js'
import { explain, explainText } from './support.js'

const { ConfigMap, EndpointSlice, Event, MutatingWebhookConfiguration, Pod, RoleBinding, Secret, ServiceAccount } =
  kinds
const ROLE = 'eks.amazonaws.com/role-arn'
const CONFIGURATION = { name: 'deputy-pod-identity.deputy-system' }
const arn = (name) => `arn:aws:iam::111122223333:role/${name}`
const like = (text) => expect.stringContaining(text)

const world = useCluster({ audit: true })
const scratch = mkdtempSync(join(tmpdir(), 'deputy-explain-'))
afterAll(() => rmSync(scratch, { recursive: true }))

/** The least rights that `deputy explain` needs. */
let reader
const ask = (...args) => explain(reader.kubeconfig, ...args)

const setReady = (ready) =>
  world.admin.apply(EndpointSlice, {
    metadata: {
      namespace: 'deputy-system',
      name: 'pods',
      labels: { 'kubernetes.io/service-name': 'deputy-pod-identity' },
    },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['192.0.2.1'], conditions: { ready } }],
  })
const patchWebhook = (path, value) =>
  world.admin.patch(MutatingWebhookConfiguration, CONFIGURATION, [{ op: 'add', path: `/webhooks/0/${path}`, value }])

beforeAll(async () => {
  const { cluster } = world
  await cluster.createNamespace('deputy-system')
  const podIdentity = {
    enabled: true,
    // No webhook runs here, and the test makes the pods as one would have.
    failurePolicy: 'Ignore',
    roles: { 'test-*/mapped': { RoleARN: arn('mapped') } },
    containerCredentials: [{ namespace: 'default', serviceAccount: 'listed' }],
  }
  const objects = await render({
    podIdentity,
    packages: { enabled: true, checkAccountAccess: hasAdmissionPolicies },
    rbac: { confineSecrets: hasAdmissionPolicies },
  })
  // The API server dials nothing for a headless Service, and admits pods as they are.
  for (const object of objects) if (object.kind === 'Service') object.spec.clusterIP = 'None'
  await cluster.install(...crds, ...objects)
  await Promise.all([setReady(true), patchWebhook('clientConfig/caBundle', 'YQ==')])
  const clusterRules = [
    rule(['pods', 'serviceaccounts', 'namespaces', 'services', 'configmaps'], ['get']),
    rule(['events'], ['list']),
    rule(['deployments'], ['list'], 'apps'),
    rule(['endpointslices'], ['list'], 'discovery.k8s.io'),
    rule(['mutatingwebhookconfigurations'], ['list'], 'admissionregistration.k8s.io'),
    rule(['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'], ['get', 'list'], RBAC),
    rule(['apps'], ['list'], 'kappctrl.k14s.io'),
    rule(['packageinstalls'], ['list'], 'packaging.carvel.dev'),
    rule(['subjectaccessreviews'], ['create'], 'authorization.k8s.io'),
  ]
  reader = await cluster.createAccount({ namespace: 'default', name: 'reader', clusterRules })
})

/** An account, and a pod that was admitted when the account had the role `had`. */
async function podWith({ account = {}, had, pod = {}, name = 'app', namespace }) {
  namespace ??= await world.cluster.createNamespace()
  if (account) await world.admin.create(ServiceAccount, { metadata: { namespace, name, ...account } })
  const containers = ['main', 'proxy'].map((container) => ({ name: container, image: 'example.com/app' }))
  const draft = { metadata: { namespace, name, ...pod }, spec: { serviceAccountName: name, containers } }
  const identity = chooseIdentity({ namespace, name }, { account: { value: { roleArn: had } } }, defaultSettings)
  if (identity) jsonPatch.applyPatch(draft, mutatePod(draft, [additionsOf(draft, identity, defaultSettings, [])], []))
  await world.admin.create(Pod, draft)
  return `${namespace}/${name}`
}
const annotated = (role, more = {}) => ({ annotations: { [ROLE]: role, ...more } })
const healthyPod = (pod = {}) => podWith({ account: annotated(arn('a')), had: arn('a'), pod })

describe('explain pod, in Azure and Google', () => {
  /** A pod that was admitted when its account had the annotations `had`. */
  async function explained(had, has = had, labels = USE, flags = ALL_FLAGS) {
    const metadata = { namespace: await world.cluster.createNamespace(), name: 'app' }
    await world.admin.create(ServiceAccount, { metadata: { ...metadata, annotations: has } })
    const { after } = admit(had, { metadata: { namespace: metadata.namespace, generateName: 'app-', labels } })
    const { name } = (await world.admin.create(Pod, after)).metadata
    return ask('pod', `${metadata.namespace}/${name}`, '--', ...flags)
  }

  test.each([
    ['all three', { ...annotated(arn('a')).annotations, ...azure('a'), ...google('a') }, USE, 3],
    ['Azure alone', azure('a'), USE, 1],
    ['Google alone', google('a', 'direct'), {}, 1],
  ])('finds nothing wrong with a pod that has %s', async (_, annotations, labels, count) => {
    const report = await explained(annotations, annotations, labels)
    expect(report.findings.filter(({ status }) => status !== 'ok')).toEqual([])
    expect(report.said('ok').filter((line) => /^containers: app has .*, and its token$/.test(line))).toHaveLength(count)
  })

  test.each([
    ['another client', [azure('a'), azure('b')], 'app has AZURE_CLIENT_ID=a, not b'],
    ['no label', [azure('a'), azure('a'), {}], 'Azure identity: none, because the pod does not ask for it'],
    ['another email', [google('a'), google('b'), {}], 'its account now gives b@shop.iam.gserviceaccount.com'],
    ['a later identity', [{}, google('a'), {}], 'app has no Google identity, though its account has one now'],
    ['a wrong annotation', [{}, google('a', 'fast'), {}], 'injection-mode must be gcloud or direct'],
  ])('finds %s', async (_, args, problem) => {
    expect((await explained(...args)).said('problem')).toContainEqual(like(problem))
  })

  test('says when the webhook does not serve that cloud', async () => {
    const report = await explained({}, google('a'), {}, ['--providers=aws'])
    expect(report.findings).toContainEqual(expect.objectContaining({ fix: "add gcp to the webhook's --providers" }))
  })
})

describe('explain pod', () => {
  test('finds nothing wrong with a pod that has its role', async () => {
    const report = await ask('pod', await healthyPod({ annotations: { 'eks.amazonaws.com/skip-containers': 'proxy' } }))
    expect(report).toMatchObject({ ok: true, code: 0, identity: { source: 'annotation', roleArn: arn('a') } })
    expect(report.findings.filter(({ status }) => status !== 'ok')).toEqual([])
    expect(report.said('ok')).toEqual(
      expect.arrayContaining([
        'settings: taken from the Deployment deputy-system/deputy-pod-identity',
        `containers: main has AWS_ROLE_ARN=${arn('a')}, and its token`,
        like('proxy is left out'),
      ]),
    )
  })

  test.each([
    [
      'came after the pod',
      { account: annotated(arn('a')) },
      'containers: main has no identity, though its account has',
    ],
    ['changed', { account: annotated(arn('b')), had: arn('a') }, `main has AWS_ROLE_ARN=${arn('a')}, not ${arn('b')}`],
    [
      'has another audience',
      { account: annotated(arn('a'), { 'eks.amazonaws.com/audience': 'other' }), had: arn('a') },
      'has a token for "sts.amazonaws.com", not "other"',
    ],
    ['is no ARN', { account: annotated('uploader'), had: 'uploader' }, "is not a role's ARN"],
    ['is misspelt', { account: { annotations: { 'eks.amazonaws.com/role_arn': arn('a') } } }, 'role_arn, which the'],
    ['is a label', { account: { labels: { [ROLE]: 'a' } } }, 'is a label, not an annotation'],
    ['is on the pod', { pod: annotated(arn('a')) }, 'is on the pod, not on its account'],
    ['has no account', { account: null }, 'token: the kubelet can mint none'],
    [
      'reaches no container',
      { account: annotated(arn('a')), pod: { annotations: { 'eks.amazonaws.com/include-containers': 'mian' } } },
      'leave out every container',
    ],
  ])('says that the role %s', async (_, situation, problem) => {
    const report = await ask('pod', await podWith(situation))
    expect(report.said('problem')).toContainEqual(like(problem))
    expect(report).toMatchObject({ ok: false, code: 2 })
  })

  test('says that a pod keeps a role that its account has lost', async () => {
    const report = await ask('pod', await podWith({ had: arn('a') }))
    expect(report.said('warning')).toContain(
      `containers: main would get no identity now, but has AWS_ROLE_ARN=${arn('a')}`,
    )
  })

  test("reads the ConfigMap and the credentials file of the webhook's Deployment", async () => {
    const mapped = await ask('pod', await podWith({ name: 'mapped' }))
    expect(mapped.said('ok')).toContain(`identity: ${arn('mapped')}, from the ConfigMap's entry test-*/mapped`)
    const listed = await ask(
      'pod',
      await podWith({ namespace: 'default', name: 'listed', account: annotated(arn('a')) }),
    )
    expect(listed.identity).toEqual({ source: 'credentials file', method: 'container_credentials', roleArn: '' })
    expect(listed.said('warning')).toEqual([like('takes precedence')])
  })

  test("takes the webhook's flags after --", async () => {
    const pod = await podWith({ account: { annotations: { 'example.com/role-arn': 'a' } }, had: arn('a') })
    const flags = ['--', '--annotation-prefix', 'example.com', '--port=8443']
    expect((await ask('pod', pod, ...flags, '--aws-account-id=111122223333')).said('problem')).toEqual([])
    expect((await ask('pod', pod, ...flags, '--aws-account-id=999999999999')).said('problem')).toHaveLength(2)
    expect((await ask('pod', pod, ...flags, '--namespaces=a,b')).said('problem')).toEqual([like('serves only a, b')])
    // With this set, an attempt to ask the instance metadata service would be an error.
    vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true')
    onTestFinished(() => void vi.unstubAllEnvs())
    const composed = await ask('pod', pod, ...flags, '--compose-role-arn')
    expect(composed).toMatchObject({ ok: true, identity: { roleArn: 'arn:*:iam::*:role/a' } })
    const file = join(scratch, 'credentials.json')
    writeFileSync(file, '{"identities": 1}')
    const broken = await ask('pod', pod, '--', `--watch-container-credentials-config=${file}`)
    expect(broken.said('problem')).toEqual([like('is unusable: identities must be a JSON array')])
  })

  test('says why the webhook passes over a pod, or cannot be reached', async () => {
    const problems = async (pod, ...args) => (await ask('pod', pod, ...args)).said('problem')
    const pod = await healthyPod()
    const skipped = await healthyPod({ labels: { 'eks.amazonaws.com/skip-pod-identity-webhook': '' } })
    expect(await problems(skipped)).toEqual([
      like('objectSelector: eks.amazonaws.com/skip-pod-identity-webhook DoesNotExist'),
    ])
    expect(await problems(pod, '--webhook', 'other')).toEqual(['webhook: no pod identity webhook is registered'])

    const { webhooks } = await world.admin.get(MutatingWebhookConfiguration, CONFIGURATION)
    const restore = () => world.admin.patch(MutatingWebhookConfiguration, CONFIGURATION, { webhooks })
    onTestFinished(() => Promise.all([setReady(true), restore()]))
    await patchWebhook('matchConditions', [{ name: 'sometimes', expression: 'true' }])
    expect((await ask('pod', pod)).said('unknown')).toEqual([like('if its matchConditions hold: sometimes')])
    await patchWebhook('clientConfig/caBundle', '')
    expect(await problems(pod)).toEqual(['webhook: it has no caBundle, so new pods start without their role'])
    await setReady(false)
    expect(await problems(pod)).toEqual([like('deputy-system/deputy-pod-identity has no ready pod')])
    await patchWebhook('namespaceSelector', { matchLabels: { irsa: 'on' } })
    expect(await problems(pod)).toEqual([like('namespaceSelector: irsa In (on)')])
    await patchWebhook('rules/0/operations', ['UPDATE'])
    expect(await problems(pod)).toEqual([like('its rules do not cover the creation of pods')])
  })

  test("quotes the kubelet's failure to get a token, and keeps its text off the terminal's controls", async () => {
    const [namespace, name] = (await healthyPod()).split('/')
    const { metadata } = await world.admin.get(Pod, { namespace, name })
    const involvedObject = { ...Pod, namespace, name, uid: metadata.uid }
    const message = 'failed to fetch token: \u001b[2Jaudience not allowed'
    await world.admin.create(Event, { metadata: { namespace, name }, involvedObject, reason: 'FailedMount', message })
    const { output, code } = await explainText(reader.kubeconfig, 'pod', name, '-n', namespace)
    expect(code).toBe(2)
    expect(output).toContain(`Pod ${namespace}/app: 1 problem\n`)
    expect(output).toContain('  PROBLEM  token       the kubelet says: failed to fetch token: \\u{1b}[2Jaudience')
  })
})

describe('explain account', () => {
  const newAccount = async () =>
    world.cluster.createAccount({ namespace: await world.cluster.createNamespace(), name: 'worker' })
  const refusal = (request) => request.then(expect.unreachable, ({ message }) => message)

  test('finds refusals in Events and statuses, and its grants end them', async () => {
    const { namespace, name, client, username } = await newAccount()
    const elsewhere = await world.cluster.createNamespace()
    const requests = [
      () => client.list(Secret, { namespace: elsewhere, fields: { 'metadata.name': 'login' } }),
      () => client.create(ConfigMap, { metadata: { namespace, name: 'made' } }),
      () => client.list(kinds.Node),
    ]
    const [first, second, third] = await Promise.all(requests.map((request) => refusal(request())))
    const metadata = { namespace, name }
    const message = `failed: ${first}; ${third}; ${third.replace('worker', 'another').replaceAll('nodes', 'pods')}`
    await world.admin.create(Event, { metadata, involvedObject: { ...ServiceAccount, ...metadata }, message })
    await world.admin.create(App, { metadata, spec: {} })
    await world.admin.patch(App, metadata, { status: { usefulErrorMessage: second } }, { subresource: 'status' })

    const report = await ask('account', username)
    expect(report.said('problem').map((line) => line.replace(`rights: ${namespace}/worker may not `, ''))).toEqual([
      `list secrets "login" in ${elsewhere}`,
      `watch secrets "login" in ${elsewhere}`,
      'list nodes cluster-wide',
      'watch nodes cluster-wide',
      `create configmaps in ${namespace}`,
    ])
    const { output } = await explainText(reader.kubeconfig, 'account', username, '-o', 'grants')
    const grants = parseAllDocuments(output).map((document) => document.toJS())
    expect(grants).toEqual(report.grants)
    await world.cluster.install(...grants)
    for (const request of requests) await eventually(request)
    await expect(client.list(Secret, { namespace: elsewhere })).rejects.toThrow('forbidden')
    expect(await ask('account', username)).toMatchObject({ ok: true, grants: [] })
  })

  test('checks the rights that it is asked about', async () => {
    const account = await newAccount()
    const { namespace, username, client } = account
    await world.grant(account, namespace, [rule(['configmaps'], ['get'])])
    await eventually(() => client.can({ verb: 'get', kind: ConfigMap, namespace }))
    const can = ['get,delete:ConfigMap', 'patch:deployments.apps/scale:web', 'get:namespaces'].flatMap((text) => [
      '--can',
      text,
    ])
    const quoted = JSON.stringify({ error: await refusal(client.get(Secret, { namespace, name: 'a' })) })
    const { grants, said } = await ask('account', username, ...can, '--error', quoted)
    expect(said('ok')).toContain(`bindings: RoleBinding ${namespace}/worker gives it the Role worker`)
    expect(grants.filter(({ rules }) => rules)).toMatchObject([
      {
        kind: 'Role',
        rules: [
          rule(['configmaps'], ['delete']),
          { ...rule(['deployments/scale'], ['patch'], 'apps'), resourceNames: ['web'] },
          { ...rule(['secrets'], ['get']), resourceNames: ['a'] },
        ],
      },
      { kind: 'ClusterRole', rules: [rule(['namespaces'], ['get'])] },
    ])
    expect((await ask('account', username, '--can', 'get:configmaps', '--in', '*')).grants[0].kind).toBe('ClusterRole')
  })

  test('says whether a controller may mint its tokens', async () => {
    const { namespace, username } = await newAccount()
    const mint = `create serviceaccounts/token "worker" in ${namespace}`
    expect((await ask('account', username)).said('ok')).toContain(`token: deputy-system/deputy-packages may ${mint}`)
    const controller = await world.cluster.createAccount({ namespace: 'default', name: 'controller' })
    const report = await ask('account', username, '--controller', 'default/controller')
    expect(report.said('problem')).toEqual([`token: default/controller may not ${mint}`])
    await world.cluster.install(...report.grants)
    const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: {} }
    await eventually(() =>
      controller.client.createSubresource(ServiceAccount, { namespace, name: 'worker' }, 'token', request),
    )
  })

  test('tells a controller that does not serve the namespace from one that lacks the right', async () => {
    const { namespace, username } = await newAccount()
    const deployments = await Promise.all(
      Object.entries({ packages: 'other', policies: namespace }).map(async ([service, served]) => {
        const version = `1.${await minorVersion(world.admin)}.0`
        const objects = await render(
          { [service]: { enabled: true }, namespaces: [served] },
          'second',
          namespace,
          version,
        )
        return objects.find(({ kind }) => kind === 'Deployment')
      }),
    )
    await world.cluster.install(...deployments)
    onTestFinished(() => Promise.all(deployments.map(({ metadata }) => world.admin.delete(kinds.Deployment, metadata))))
    const { said, grants } = await ask('account', username)
    expect(said('warning')).toEqual([
      `token: ${namespace}/second-deputy-packages serves only other, so it never acts as this account`,
    ])
    expect(said('problem')).toEqual([like('second-deputy-policies may not create serviceaccounts/token')])
    expect(grants).toEqual([])
  })

  test('points at a missing account, a missing role and a subject in the wrong namespace', async () => {
    const namespace = await world.cluster.createNamespace()
    const roleRef = { apiGroup: RBAC, kind: 'Role', name: 'gone' }
    for (const [name, home] of Object.entries({ dangling: namespace, astray: 'default' })) {
      const subjects = [{ kind: 'ServiceAccount', namespace: home, name: 'worker' }]
      await world.admin.create(RoleBinding, { metadata: { namespace, name }, roleRef, subjects })
    }
    const { said } = await ask('account', 'worker', '-n', namespace, '--can', 'get:pods')
    expect(said('problem')).toEqual([
      `account: ${namespace}/worker does not exist`,
      like('token: none can be minted'),
      like('dangling refers to the Role gone, which does not exist'),
      like('may not get pods'),
    ])
    expect(said('warning')).toEqual([like('astray names another "worker"')])
  })
})

test('a tenant gets what its rights allow, and the rest as unknown', async () => {
  const pod = await podWith({ account: annotated(arn('a')) })
  const rules = [
    rule(['pods', 'serviceaccounts']),
    rule(['localsubjectaccessreviews'], ['create'], 'authorization.k8s.io'),
  ]
  const { kubeconfig } = await world.cluster.createAccount({ namespace: pod.split('/')[0], name: 'tenant', rules })
  const ofPod = await explain(kubeconfig, 'pod', 'app')
  expect(ofPod.said('problem')).toContainEqual(like('main has no identity'))
  expect(ofPod.said('unknown')).toEqual([
    like('cannot list resource "mutatingwebhookconfigurations"'),
    like('defaults are assumed'),
    like('token: cannot tell'),
  ])
  const ofAccount = await explain(kubeconfig, 'account', 'app', '--can', 'get:secrets')
  expect(ofAccount.said('problem')).toEqual([like('may not get secrets')])
  expect(ofAccount.said('unknown')).toEqual([like('you yourself may not mint'), like('bindings: cannot tell')])
})

test.each([
  [['pod', 'absent'], 'the pod default/absent does not exist'],
  [['pod', '../secrets'], 'is not a name'],
  [['pod', 'a/b', '-n', 'c'], 'but -n says c'],
  [['pod', 'a', '--can', 'get:pods'], '--can is for deputy explain account'],
  [['account', 'a', '--', '--token-audiense=x'], 'token-audiense'],
  [['node', 'a'], 'Allowed choices are pod, account'],
  [['account', 'a', '--can', 'secrets'], 'write it like list,watch:secrets'],
  [['account', 'a', '--can', 'get:secerts'], 'no such resource'],
  [['account', 'a', '--error', 'it broke'], "must quote the server's words"],
])('refuses %j', async (args, cause) => {
  await expect(ask(...args)).rejects.toThrow(cause)
})

test('bad credentials are an error, not a lack of rights', async () => {
  const kubeconfig = join(scratch, 'kubeconfig')
  writeKubeconfig(kubeconfig, { ...world.cluster, token: 'expired' })
  await expect(explain(kubeconfig, 'account', 'a')).rejects.toMatchObject({ code: 401 })
})

test('it only reads and asks, never for a Secret, and the documented rights suffice', async () => {
  await ask('pod', await healthyPod())
  await ask('account', 'default/reader', '--can', 'get:secrets')
  const requests = (await world.cluster.auditLog()).filter(({ user }) => user === reader.username)
  const others = requests.filter(({ verb }) => verb !== 'get' && verb !== 'list')
  expect(new Set(others.map(({ verb, resource }) => `${verb} ${resource}`))).toEqual(
    new Set(['create subjectaccessreviews']),
  )
  expect(requests.filter(({ code, resource }) => code === 403 || resource === 'secrets')).toEqual([])
})
