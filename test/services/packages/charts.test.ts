import { readFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import { ConfigMap, ResourceQuota, Secret } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { App, PackageInstall, PackageRepository } from '../../../src/services/packages/kinds.js'
import { clusterRules, createTenant, installService, namespacedRules, rule, startService } from './harness.js'
import { chartYaml, filesHandler, serve } from './sources.js'

// Helm against a real server, and what a status may say of a Secret.

let cluster: TestCluster
let controller: TestAccount

beforeAll(async () => {
  cluster = await startCluster({ audit: true })
  controller = await installService(cluster)
})
afterAll(() => cluster?.stop())

const Event = { apiVersion: 'v1', kind: 'Event' }

/** A tenant with a controller of its own, which can be restarted. */
async function setUp(rules = [rule('', ['configmaps', 'secrets'])], account = () => controller) {
  const t = await createTenant(cluster, rules)
  const start = () => startService(account(), { namespaces: [t.namespace] })
  let service = await start()
  onTestFinished(() => service.manager.stop())
  const syncs = async () => (await t.succeeded()).consecutiveReconcileSuccesses
  const list = (kind) => cluster.client.list(kind, { namespace: t.namespace })
  const isStored = ({ metadata }) => metadata.name.startsWith('deputy-render-')
  return {
    ...t,
    logged: () => service.logged,
    list,
    stored: async () => (await list(ConfigMap)).filter(isStored),
    async sync() {
      const before = await syncs()
      service.clock.skip(40_000)
      await eventually(async () => (await syncs()) > before)
    },
    async restart(meanwhile = async () => {}) {
      const before = await syncs()
      await service.manager.stop()
      await meanwhile()
      service = await start()
      await eventually(async () => (await syncs()) > before)
    },
    /** All that the App has deployed, with versions that show any write. */
    deployed: async () =>
      [...(await list(Secret)), ...(await list(ConfigMap))]
        .filter(({ metadata }) => metadata.labels?.['packages.kube-deputy.dev/app'])
        .map(({ metadata: { name, resourceVersion, annotations }, data }) => ({
          name,
          resourceVersion,
          annotations,
          data,
        })),
    secretData: async (name: string) => (await cluster.client.get(Secret, t.key(name)))?.data,
  }
}

const object = (kind: string, name: string, data: string, field = 'data') =>
  `---\napiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n${field}:\n  ${data.replaceAll('\n', '\n  ')}\n`

const chart = (template: string, step = {}) => ({
  fetch: [{ inline: { paths: { 'Chart.yaml': chartYaml('shop'), 'templates/all.yaml': template } } }],
  template: [{ helmTemplate: step }],
})

const lookupOf = (kind: string, name: string) => `(lookup "v1" "${kind}" .Release.Namespace "${name}")`
const usualPassword = object(
  'Secret',
  'db',
  `password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) ${lookupOf('Secret', 'db')} }}`,
)
const random = [
  '{{ $password := randAlphaNum 16 }}{{ $ca := genCA "shop" 1 }}',
  object(
    'Secret',
    'login',
    'password: {{ $password }}\nca: {{ quote $ca.Cert }}\nodd: {{ randAscii 30 | quote }}',
    'stringData',
  ),
  object(
    'ConfigMap',
    'settings',
    'url: "db://ann:{{ $password }}@{{ .Values.host | default `one` }}"\nat: "{{ now }}"',
  ),
  object('ConfigMap', 'job-{{ randAlpha 6 | lower }}', 'id: "{{ uuidv4 }}"'),
].join('\n')

describe('lookup', () => {
  test("answers as the App's account, and keeps the usual password when the values change", async () => {
    const t = await setUp()
    await t.put(ConfigMap, 'given', { data: { a: '1' } })
    await t.secret('values', { v: 'round: first' })
    const seen = [
      `one: "{{ ${lookupOf('ConfigMap', 'given')}.data.a }}"`,
      `all: "{{ range ${lookupOf('ConfigMap', '')}.items }}{{ .data.a | default \`\` }}{{ end }}"`,
      `none: '{{ list ${lookupOf('ConfigMap', 'absent')} ${lookupOf('Nothing', 'a')} (lookup "a.io/v1" "A" "" "") | toJson }}'`,
      `nested: {{ tpl \`{{ ${lookupOf('ConfigMap', 'given')}.kind }}\` . }}`,
      'round: {{ .Values.round }}',
    ]
    await t.app(
      chart(usualPassword + object('ConfigMap', 'seen', seen.join('\n')), {
        valuesFrom: [{ secretRef: { name: 'values' } }],
      }),
    )
    await t.succeeded()
    expect(await t.data('seen')).toEqual({
      one: '1',
      all: '1',
      none: '[{},{},{}]',
      nested: 'ConfigMap',
      round: 'first',
    })
    const password = await t.secretData('db')
    await t.secret('values', { v: 'round: second' })
    await eventually(async () => (await t.data('seen')).round === 'second')
    expect(await t.secretData('db')).toEqual(password)
    const reads = (await cluster.auditLog()).filter((entry) => JSON.stringify(entry).includes('absent'))
    expect(new Set(reads.map(({ user }) => user))).toEqual(new Set([t.account.username]))
  })

  test('that is refused fails the App, until the right is granted or lookups are turned off', async () => {
    const t = await setUp([rule('', ['configmaps'])])
    await t.secret('theirs', { a: 'b' })
    const spec = chart(object('ConfigMap', 'a', `found: "{{ ${lookupOf('Secret', 'theirs')} | empty | not }}"`))
    await t.app(spec)
    await t.failed(`the chart's lookup of Secret ${t.namespace}/theirs: secrets "theirs" is forbidden`)
    expect(await t.configMaps()).toEqual([])
    const allow = (value) =>
      cluster.client.patch(App, t.key(), {
        metadata: { annotations: { 'packages.kube-deputy.dev/helm-lookup': value } },
      })
    await allow('false')
    await eventually(async () => expect(await t.data('a')).toEqual({ found: 'false' }))
    await allow(null)
    await t.failed('is forbidden')
    await t.grant([rule('', ['configmaps', 'secrets'])])
    await eventually(async () => expect(await t.data('a')).toEqual({ found: 'true' }))
  })

  test("goes through a kubeconfig, and takes neither a failure nor a starting server for an object's absence", async () => {
    const [t, there] = [await setUp([]), await createTenant(cluster, [rule('', ['configmaps', 'secrets'])])]
    const proxy = await cluster.startProxy()
    onTestFinished(() => proxy.stop())
    await there.secret('db', { password: 'old' })
    await t.secret('target', { value: readFileSync(proxy.kubeconfigFor(there.account.kubeconfig), 'utf8') })
    const spec = (template: string) => ({
      ...chart(template, { namespace: there.namespace }),
      serviceAccountName: undefined,
      cluster: { namespace: there.namespace, kubeconfigSecretRef: { name: 'target' } },
    })
    const failure = proxy.fail(500, { match: { path: `/api/v1/namespaces/${there.namespace}/secrets/db` } })
    await t.app(spec(usualPassword))
    await t.failed("the chart's lookup of Secret")
    failure.undo()
    const starting = proxy.partialDiscovery()
    await t.app(spec(`${usualPassword}{{ lookup "kappctrl.k14s.io/v1alpha1" "App" "a" "b" }}`))
    await t.failed('lookup of App a/b: apps.kappctrl.k14s.io "b" is forbidden')
    starting.undo()
    await t.annotate(App, 'packages.kube-deputy.dev/adopt')
    await t.app(spec(usualPassword))
    await t.succeeded()
    expect((await cluster.client.get(Secret, there.key('db'))).data).toEqual({ password: btoa('old') })
  })

  test('does not prune what a chart makes only while it is absent, but prunes what it drops', async () => {
    const t = await setUp()
    const once = `{{ if not ${lookupOf('Secret', 'once')} }}\n${object('Secret', 'once', 'a: {{ randAlpha 9 | b64enc }}')}{{ end }}\n`
    await t.app(chart(once + usualPassword))
    await t.succeeded()
    const first = await t.secretData('once')
    await t.app(chart(`${once}{{ $_ := ${lookupOf('Secret', 'db')} }}`))
    await t.succeeded()
    expect([await t.secretData('once'), await t.secretData('db')]).toEqual([first, undefined])
    await cluster.client.delete(Secret, t.key('once'))
    await eventually(async () => expect(await t.secretData('once')).toEqual(first))
  })

  test('follows an object that changes, and keeps what was generated', async () => {
    const t = await setUp()
    await t.put(ConfigMap, 'given', { data: { host: 'one' } })
    await t.app(chart(`{{ $_ := set .Values "host" ${lookupOf('ConfigMap', 'given')}.data.host }}${random}`))
    await t.succeeded()
    const [before, { url }] = [await t.deployed(), await t.data('settings')]
    await t.put(ConfigMap, 'given', { data: { host: 'one', unread: 'a' } })
    await t.sync()
    expect(await t.deployed()).toEqual(before)
    await t.put(ConfigMap, 'given', { data: { host: 'two' } })
    await t.sync()
    expect((await t.data('settings')).url).toBe(url.replace(/one$/, 'two'))
    expect(await t.deployed()).toContainEqual(before.find(({ name }) => name === 'login'))
  })
})

describe('a chart that is random', () => {
  test('changes nothing at a sync, a restart or a pause, and drift is repaired to the same values', async () => {
    const t = await setUp()
    const spec = chart(usualPassword + random + object('ConfigMap', 'coin', 'side: "{{ randInt 0 2 }}"'))
    await t.app(spec)
    await t.succeeded()
    const [before, login, stored] = [await t.deployed(), await t.secretData('login'), await t.stored()]
    await t.sync()
    await t.restart()
    await t.app({ ...spec, paused: true })
    await t.succeeded()
    await t.app(spec)
    await t.succeeded()
    expect([await t.deployed(), await t.stored()]).toEqual([before, stored])

    const db = await t.secretData('db')
    await t.restart(() => cluster.client.delete(Secret, t.key('db')))
    await cluster.client.delete(Secret, t.key('login'))
    await eventually(async () => expect([await t.secretData('db'), await t.secretData('login')]).toEqual([db, login]))
  })

  test('is stored unreadably, once, and as a dependent of the App', async () => {
    const t = await setUp()
    await t.app(chart(random))
    await t.succeeded()
    const before = await t.secretData('login')
    const large =
      '{{ range until 3 }}\n' + object('ConfigMap', 'large-{{ . }}', 'a: {{ randBytes 300000 | quote }}') + '{{ end }}'
    const { metadata } = await t.app(chart(random + large))
    await t.succeeded()
    expect(await t.secretData('login')).not.toEqual(before)
    const stored = await t.stored()
    expect(stored.map((part) => part.metadata.ownerReferences[0].uid)).toEqual([metadata.uid, metadata.uid])
    expect(() => gunzipSync(Buffer.from(stored[0].binaryData.sealed, 'base64').subarray(29))).toThrow('header')
    const deployed = await t.deployed()
    await t.restart()
    expect(await t.deployed()).toEqual(deployed)
  })

  test.each([
    ['an earlier release stored nothing', (part) => cluster.client.delete(ConfigMap, part.metadata)],
    [
      'the key is lost',
      () =>
        cluster.client.delete(Secret, { namespace: controller.client.namespace, name: 'deputy-packages-render-key' }),
    ],
  ])('keeps the values that are in the cluster if %s', async (_, lose) => {
    const t = await setUp()
    await t.app(chart(usualPassword + random))
    await t.succeeded()
    const before = await t.deployed()
    await t.restart(async () => lose((await t.stored())[0]))
    expect(await t.deployed()).toEqual(before)
    expect(await t.stored()).toHaveLength(1)
  })

  test('deploys nothing if the controller may not make the key to store them under', async () => {
    const rules = namespacedRules.filter(
      ({ resources, verbs }) => !(resources.includes('secrets') && verbs.includes('create')),
    )
    const namespace = await cluster.createNamespace()
    const limited = await cluster.createAccount({
      namespace,
      name: 'limited',
      clusterRules: [...rules, ...clusterRules],
    })
    const t = await setUp(undefined, () => limited)
    await t.app(chart(random))
    await t.failed('cannot create resource "secrets"')
    expect(await t.deployed()).toEqual([])
  })

  test('keeps them too if a quota has no room to store them, and says so', async () => {
    const t = await setUp()
    const hard = { configmaps: '0' }
    await t.put(ResourceQuota, 'none', { spec: { hard } })
    await cluster.client.patch(
      ResourceQuota,
      t.key('none'),
      { status: { hard, used: hard } },
      { subresource: 'status' },
    )
    await t.app(chart(object('Secret', 'db', 'password: {{ randAlphaNum 16 | b64enc }}')))
    expect((await t.succeeded()).template.stderr).toMatch(/^Helm's output is not stored.*exceeded quota/)
    const before = await t.deployed()
    await t.restart()
    expect(await t.deployed()).toEqual(before)
  })
})

describe("a Secret's value", () => {
  const valuesFrom = [{ secretRef: { name: 'values' } }]
  const allSaid = async (t) =>
    JSON.stringify([
      (await t.list(App)).map(({ status }) => status),
      (await t.list(PackageInstall)).map(({ status }) => status),
      await t.list(Event),
      t.logged(),
    ])

  test('is in nothing that an App or its install says, whoever quotes it', async () => {
    const t = await setUp([rule('', ['configmaps', 'secrets', 'services'])])
    await t.secret('theirs', { token: 'S3CRET-looked-up' })
    const service =
      '{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 1}], type: "{{ .Values.a }}"}}'
    const cases = [
      ['b: 1\na: *S3CRET-pw', '', "unknown anchor '[redacted]'"],
      ['a: "S3CRET', '', 'failed to parse values/0-values-v.yaml'],
      ['a: S3CRET-pw', '\n{{ fail (b64enc .Values.a) }}', 'all.yaml:2:3): [redacted]'],
      ['a: S3CRET-pw', `{{ fail (toJson ${lookupOf('Secret', 'theirs')}.data) }}`, '{"token":"[redacted]"}'],
      ['a: S3CRET-pw', service, 'spec.type: Unsupported value: "[redacted]"'],
    ]
    for (const [index, [v, template, message]] of cases.entries()) {
      await t.secret('values', { v })
      await t.publish(`1.0.${index}`, chart(template))
      await t.install(`1.0.${index}`, { values: valuesFrom })
      await t.reaches(PackageInstall, 'ReconcileFailed', message)
      expect(await allSaid(t)).not.toMatch(/S3CRET|UzNDUkVU/i)
    }
  })

  test('is not in the Event or the log line for a refusal', async () => {
    const t = await setUp()
    const admission = (kind, spec) =>
      cluster.client.create(
        { apiVersion: 'admissionregistration.k8s.io/v1', kind },
        { metadata: { name: t.namespace }, spec },
      )
    await admission('ValidatingAdmissionPolicy', {
      matchConstraints: {
        objectSelector: { matchLabels: { quoted: 'yes' } },
        resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['*'] }],
      },
      validations: [{ expression: 'false', messageExpression: '"not " + object.data.a', reason: 'Forbidden' }],
    })
    await admission('ValidatingAdmissionPolicyBinding', { policyName: t.namespace, validationActions: ['Deny'] })
    const quoted = (name) => ({
      ...ConfigMap,
      metadata: { ...t.key(name), labels: { quoted: 'yes' } },
      data: { a: `S3CRET-${name}` },
    })
    await eventually(() =>
      expect(cluster.client.create(ConfigMap, quoted('a'), { dryRun: true })).rejects.toThrow('not S3CRET'),
    )
    await t.secret('files', { 'a.yaml': JSON.stringify(quoted('a')), 'b.yaml': JSON.stringify(quoted('b')) })
    await t.app({ fetch: [{ inline: { pathsFrom: [{ secretRef: { name: 'files' } }] } }] })
    await t.failed('not [redacted]')
    await eventually(async () => expect(JSON.stringify(await t.list(Event))).toContain('not [redacted]'))
    expect(await allSaid(t)).not.toContain('S3CRET')
  })

  test("is not in a repository's status", async () => {
    const t = await setUp()
    const entry = {
      apiVersion: 'data.packaging.carvel.dev/v1alpha1',
      kind: 'PackageMetadata',
      metadata: { name: 'S3CRET' },
    }
    await t.secret('files', { 'a.yaml': JSON.stringify(entry) })
    const pathsFrom = [{ secretRef: { name: 'files', directoryPath: 'packages' } }]
    await t.put(PackageRepository, 'shop', { spec: { fetch: { inline: { pathsFrom } } } })
    const message = 'packages/a.yaml, document 1: the PackageMetadata "[redacted]" needs'
    expect(JSON.stringify(await t.reaches(PackageRepository, 'ReconcileFailed', message))).not.toContain('S3CRET')
  })
})

test('a reference to one key takes that key alone, and fails if it is missing', async () => {
  const t = await setUp()
  const named = (name: string) => object('ConfigMap', name, 'a: b')
  await t.secret('values', { 'prod.yaml': 'env: prod', 'staging.yaml': 'env: staging' })
  await t.publish('1.0.0', chart(object('ConfigMap', 'a', 'env: {{ .Values.env }}')))
  const install = (key: string) => t.install('1.0.0', { values: [{ secretRef: { name: 'values', key } }] })
  await install('prod.yaml')
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  await install('prd.yaml')
  await t.reaches(PackageInstall, 'ReconcileFailed', 'has no key "prd.yaml"; it has prod.yaml, staging.yaml')
  expect(await t.data('a')).toEqual({ env: 'prod' })

  await t.put(ConfigMap, 'files', { data: { 'b.yaml': named('b'), 'c.yaml': named('c') } })
  await t.app({ fetch: [{ inline: { pathsFrom: [{ configMapRef: { name: 'files', key: 'b.yaml' } }] } }] }, 'other')
  await t.succeeded('other')
  expect([await t.data('b'), await t.data('c')]).toEqual([{ a: 'b' }, undefined])
})

test('nothing is fetched while the settings may not be read', async () => {
  const namespace = await cluster.createNamespace()
  const t = await createTenant(cluster)
  const subject = { namespace, name: 'confined' }
  const confined = await cluster.createAccount({ ...subject, clusterRules })
  const rbac = (kind, where, fields) =>
    cluster.client.create(
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind },
      { metadata: { namespace: where, name: 'served' }, ...fields },
    )
  const serveIn = async (where: string) => {
    await rbac('Role', where, { rules: namespacedRules })
    await rbac('RoleBinding', where, {
      roleRef: { kind: 'Role', name: 'served' },
      subjects: [{ kind: 'ServiceAccount', ...subject }],
    })
  }
  await serveIn(t.namespace)
  const service = await startService(confined, { namespaces: [t.namespace], globalNamespace: '' })
  onTestFinished(() => service.manager.stop())
  const { url, seen } = await serve(filesHandler({ 'a.yaml': object('ConfigMap', 'a', 'a: b') }))
  await t.app({ fetch: [{ http: { url: `${url}/a.yaml` } }] })
  await t.failed(`may not read its settings, so nothing is synced; grant it get, list and watch`)
  expect(seen.connections).toBe(0)
  await serveIn(namespace)
  await eventually(async () => (service.clock.skip(5000), expect(await t.data('a')).toEqual({ a: 'b' })))
})

test('nothing is fetched while settings that name a new proxy are invalid', async () => {
  const t = await setUp()
  const { url, seen } = await serve(filesHandler({ 'a.yaml': object('ConfigMap', 'a', 'a: b') }))
  await t.app(chart(usualPassword))
  await t.succeeded()
  const metadata = { namespace: controller.client.namespace, name: 'kapp-controller-config' }
  await cluster.client.create(ConfigMap, { metadata, data: { httpProxy: url, appDefaultSyncPeriod: 'soon' } })
  onTestFinished(() => cluster.client.delete(ConfigMap, metadata))
  await t.failed('"appDefaultSyncPeriod"')
  await t.app({ fetch: [{ http: { url: `${url}/a.yaml` } }] })
  await t.failed('"appDefaultSyncPeriod"')
  expect(seen.connections).toBe(0)
})
