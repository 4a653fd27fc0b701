import { spawnSync } from 'node:child_process'
import { ConfigMap, Deployment, PersistentVolumeClaim, Secret, Service } from 'kube-deputy/kinds'
import { ensureHelm, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { dirname } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { App, PackageInstall } from '../../../src/services/packages/kinds.js'
import { diffApps, formatAppComparison } from '../../../src/tools/render/index.js'
import { createTenant, inline, installService, rule, startService } from './harness.js'
import { claimSpec, deployAsKapp, kappConfig, object, workload } from './kapp.js'
import { chartYaml, configMapYaml as cm, serve } from './sources.js'

let cluster: TestCluster
let controller: TestAccount
let caller: TestAccount

beforeAll(async () => {
  cluster = await startCluster({ audit: true })
  controller = await installService(cluster)
  const clusterRules = [rule('*', ['*'], ['*'])]
  caller = await cluster.createAccount({ namespace: await cluster.createNamespace(), name: 'caller', clusterRules })
})
afterAll(() => cluster?.stop())

const rules = [rule('', ['configmaps', 'secrets', 'services', 'persistentvolumeclaims']), rule('apps', ['deployments'])]
const configMap = (...given: Parameters<typeof cm>) => JSON.parse(cm(...given))

async function diff(namespace: string, options = {}) {
  const given = { kubeconfig: caller.kubeconfig, systemNamespace: 'default', searchPath: dirname(await ensureHelm()) }
  let text = ''
  for await (const each of diffApps({ ...given, namespace, onWarning: (line) => (text += `${line}\n`), ...options }))
    text += formatAppComparison(each, 'text')
  return text.replaceAll(`${namespace}/`, '')
}

test('says what a takeover would do, writes nothing, and finds nothing once that is done', async () => {
  const t = await createTenant(cluster, rules)
  const service = (port: number) =>
    object(Service, 'web', { spec: { selector: { app: 'web' }, ports: [{ name: 'http', port }] } })
  const probed = (probe: object) => object(Deployment, 'web', workload({ livenessProbe: probe }))
  const kept = [object(PersistentVolumeClaim, 'data', { spec: claimSpec }), configMap('dropped')]
  const old = [
    service(80),
    probed({ tcpSocket: { port: 80 } }),
    configMap('same', { a: '1' }),
    configMap('less', { a: '1', b: '2' }),
  ]
  await deployAsKapp(cluster.client, t.namespace, [...old, ...kept])
  const next = [
    service(8080),
    probed({ exec: { command: ['true'] } }),
    cm('same', { a: '1' }),
    cm('less', { a: '1' }),
    cm('new'),
  ]
  await t.app({ fetch: inline(...next), deploy: [{ kapp: { rawOptions: ['--wait=false'] } }] })

  const text = await diff(t.namespace)
  expect(text).toMatchInlineSnapshot(`
    "App shop
      ConfigMap dropped would be deleted
      ConfigMap less would change
        data.b
          - "2"
      ConfigMap new would be created
      Deployment web would change
        spec.template.spec.containers[0].livenessProbe.exec
          + {"command":["true"]}
        spec.template.spec.containers[0].livenessProbe.tcpSocket
          - {"port":80}
      PersistentVolumeClaim data would be kept, and leave the App
        its data would be deleted with it; delete it yourself if it is not needed, or allow that in advance with the annotation kube-deputy.dev/delete-contents: "true"
      Service web would change
        spec.ports[0].port
          - 80
          + 8080
        spec.ports[0].targetPort
          - 80
          + 8080
    "
  `)
  const sent = (await cluster.auditLog()).filter(
    ({ user, verb }) => user === caller.username && !['get', 'list'].includes(verb),
  )
  expect(sent.length).toBeGreaterThan(0)
  expect(sent.filter(({ uri }) => !/dryRun=All|subjectaccessreviews/.test(uri))).toEqual([])

  const { manager } = await startService(controller, { namespaces: [t.namespace] })
  const { deploy } = await t.succeeded().finally(() => manager.stop())
  expect(deploy.stdout.replaceAll(`${t.namespace}/`, '').match(/^(created|deleted|released) \S+ \w+/gm)).toEqual([
    'created ConfigMap new',
    'deleted ConfigMap dropped',
    'released PersistentVolumeClaim data',
  ])
  expect(await diff(t.namespace)).toBe('')
})

test('names each refusal, and goes on with the other objects and Apps', async () => {
  const t = await createTenant(cluster, [
    rule('', ['configmaps']),
    rule('', ['secrets'], ['get', 'list', 'create', 'update']),
  ])
  const { url, seen } = await serve((_, response) => response.end(cm('a')))
  await deployAsKapp(cluster.client, t.namespace, [object(Secret, 'unpatchable')])
  await t.put(ConfigMap, 'foreign', {})
  await t.app({
    fetch: inline(object(Secret, 'unpatchable'), cm('foreign'), object(ConfigMap, 'misspelt', { dta: {} }), cm('new')),
  })
  await t.app({ fetch: [{ http: { url } }] }, 'loopback')
  await t.app({ fetch: inline(cm('b')), serviceAccountName: 'absent' }, 'nobody')
  expect((await diff(t.namespace)).replaceAll(url, 'URL')).toMatchInlineSnapshot(`
    "App loopback
      The App would be refused
        fetch[0].http: URL/: 127.0.0.1 is a loopback address, which is refused unless --allow-addresses covers it
    App nobody
      The App would be refused
        the service account absent does not exist
    App shop
      ConfigMap foreign would be refused
        it exists already, and this App did not create it; to overwrite it, and delete it with the App, give the App or its install the annotation packages.kube-deputy.dev/adopt: "true"
      ConfigMap misspelt would be refused
        unknown field "dta"; to deploy without such fields, give the App or its install the annotation packages.kube-deputy.dev/drop-unknown-fields: "true"
      ConfigMap new would be created
      Secret unpatchable would be refused
        the account installer may not patch it
    "
  `)
  expect(seen.connections).toBe(0)
})

test('masks Secrets and what is made of them, on both sides and in errors', async () => {
  const t = await createTenant(cluster, rules)
  const settings = (password: string, size: string) => [
    object(Secret, 'login', { stringData: { password } }),
    configMap('settings', { url: `postgres://app:${password}@db`, size }),
  ]
  await deployAsKapp(cluster.client, t.namespace, [
    ...settings('former-pass', 'small'),
    configMap('ruled', { token: 'first-token' }),
  ])
  const mask = kappConfig({
    diffMaskRules: [
      { path: ['data'], resourceMatchers: [{ kindNamespaceNameMatcher: { kind: 'ConfigMap', ...t.key('ruled') } }] },
    ],
  })
  const manifests = [...settings('{{ .Values.password }}', 'large'), configMap('ruled', { token: 'other-token' }), mask]
  const chart = (text: string) => ({
    fetch: [{ inline: { paths: { 'Chart.yaml': chartYaml('shop'), 'templates/all.yaml': text } } }],
    template: [{ helmTemplate: { valuesFrom: [{ secretRef: { name: 'values' } }] } }],
  })
  await t.secret('values', { 'values.yaml': 'password: latest-pass' })
  await t.app(chart(manifests.map((each) => JSON.stringify(each)).join('\n---\n')))
  await t.app(chart('{{ fail .Values.password }}'), 'failing')
  const text = await diff(t.namespace)
  expect(text).not.toMatch(/-pass|-token|Zm9ybWVy|bGF0ZXN0/)
  expect(text).toMatchInlineSnapshot(`
    "App failing
      The App would be refused
        template[0].helmTemplate: Error: execution error at (shop/templates/all.yaml:1:3): [redacted]
        Use --debug flag to render out invalid YAML
    App shop
      ConfigMap ruled would change
        data.token
          - "<masked>"
          + "<masked>"
      ConfigMap settings would change
        data.size
          - "<masked>"
          + "large"
        data.url
          - "<masked>"
          + "postgres://app:[redacted]db"
      Secret login would change
        data.password
          - "<masked>"
          + "<masked>"
    "
  `)
  expect(await diff(t.namespace, { name: 'shop', showSecrets: true })).toContain('postgres://app:former-pass@db')
})

test("a chart looks up only what its App's account could, whatever the caller may", async () => {
  const [t, other] = [await createTenant(cluster), await createTenant(cluster)]
  await other.secret('private', { a: 'b' })
  const text = `{{ $_ := lookup "v1" "Secret" "${other.namespace}" "private" }}${cm('a')}`
  await t.app({
    fetch: [{ inline: { paths: { 'Chart.yaml': chartYaml('shop'), 'templates/a.yaml': text } } }],
    template: [{ helmTemplate: {} }],
  })
  expect(await diff(t.namespace)).toContain('the account installer may not get this Secret')
  expect((await cluster.auditLog()).filter(({ user, name }) => user === caller.username && name === 'private')).toEqual(
    [],
  )
})

test("an install's App is previewed as the install would write it", async () => {
  const t = await createTenant(cluster)
  await deployAsKapp(cluster.client, t.namespace, [configMap('a', { v: '1' })])
  await t.publish('2.0.0', { fetch: inline(cm('a', { v: '2' })) })
  const { metadata } = await t.install('>=1.0.0')
  await t.app({ fetch: inline(cm('a', { v: '1' })) })
  const ownerReferences = [
    { apiVersion: PackageInstall.apiVersion, kind: PackageInstall.kind, name: 'shop', uid: metadata.uid },
  ]
  await cluster.client.patch(App, t.key(), { metadata: { ownerReferences } })
  expect(await diff(t.namespace)).toContain('data.v\n      - "1"\n      + "2"')
  await t.install('3.0.0')
  expect(await diff(t.namespace)).toContain('The App would be refused\n    no version of shop.example.com satisfies')
})

test("what the caller's rights do not suffice for is not passed off as the same", async () => {
  const t = await createTenant(cluster)
  await deployAsKapp(cluster.client, t.namespace, [configMap('a')])
  await t.app({ fetch: inline(cm('a')) })
  const reads = [rule('', ['configmaps'], ['get', 'list']), rule('kappctrl.k14s.io', ['apps'], ['get', 'list'])]
  const { kubeconfig } = await cluster.createAccount({ namespace: t.namespace, name: 'reader', rules: reads })
  const text = await diff(t.namespace, { kubeconfig })
  expect(text).toContain('you may not read default/kapp-controller-config')
  expect(text).toContain('ConfigMap a could not be compared')
})

test('the command exits 1 on a difference, and 0 where a takeover would only add its marks', async () => {
  const t = await createTenant(cluster, rules)
  const manifests = [configMap('a', { v: '1' }), object(Deployment, 'web', workload())]
  await deployAsKapp(cluster.client, t.namespace, manifests)
  const run = async (...more: object[]) => {
    await t.app({ fetch: inline(...manifests, ...more) })
    const args = ['packages', 'diff', '--kubeconfig', caller.kubeconfig, '-n', t.namespace, '-o', 'json']
    const { status, stdout, stderr } = spawnSync(process.execPath, ['--import=tsx', 'src/cli/main.ts', ...args], {
      encoding: 'utf8',
    })
    return [status, stdout && JSON.parse(stdout).objects, stderr]
  }
  expect(await run()).toEqual([0, '', '1 App: 2 would stay the same.\n'])
  expect(await run(configMap('b'))).toEqual([
    1,
    [{ object: `ConfigMap ${t.namespace}/b`, action: 'create' }],
    '1 App: 2 would stay the same, 1 would be created.\n',
  ])
})
