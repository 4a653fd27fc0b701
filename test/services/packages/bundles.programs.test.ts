import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { App, Package, PackageInstall, PackageRepository } from '../../../src/services/packages/kinds.js'
import { createTenant, installService, packageOf, startService } from './harness.js'
import { lockOf, run, startRegistry } from './registry.js'
import {
  configMapYaml as cm,
  fetchAll,
  filesHandler,
  lookupIn,
  scratchDirectory,
  selfSigned,
  serve,
  stepContext,
  textsOf,
  writeFiles,
} from './sources.js'

let cluster: TestCluster
let controller: TestAccount
let service: Awaited<ReturnType<typeof startService>>
let open: Awaited<ReturnType<typeof startRegistry>>
let closed: typeof open

beforeAll(async () => {
  ;[cluster, open, closed] = await Promise.all([
    startCluster({ audit: true }),
    startRegistry(),
    startRegistry({ login: 'ann:hunter2' }),
  ])
  controller = await installService(cluster)
  const metadata = { namespace: controller.client.namespace, name: 'kapp-controller-config' }
  await cluster.client.create(
    { apiVersion: 'v1', kind: 'ConfigMap' },
    { metadata, data: { dangerousAllowPlainHTTP: closed.host } },
  )
  service = await startService(controller)
})
afterAll(async () => {
  for (const registry of [open, closed]) registry?.stop()
  await service?.manager.stop()
  await cluster?.stop()
})

const LOCK = '.imgpkg/images.yml'
const bundle = { bundle: true }
const template = [{ ytt: { paths: ['config'] } }, { kbld: { paths: ['-', LOCK] } }]
const fetched = async (entry: object, secrets = {}, context = {}) =>
  textsOf((await fetchAll([entry], lookupIn(secrets), stepContext(context))).tree)

describe('images', () => {
  test.each([false, true])('lays layers over one another, in Docker format: %s', async (docker) => {
    const layers = [
      { 'app/a': '1', 'app/gone': '1', 'app/old/x': '1', 'app/dropped/x': '1', other: '1' },
      ['whiteout', '/app/gone'],
      ['whiteout', '/app/dropped'],
      ['opaque', '/app/old', { y: '2' }],
      { 'app/a': '2' },
    ]
    const digest = await open.push(`layers-${docker}:latest`, layers, { docker })
    const url = `${open.host}/layers-${docker}`
    expect(await fetched({ image: { url } })).toEqual({ 'app/a': '2', 'app/old/y': '2', other: '1' })
    expect(await fetched({ image: { url: `${url}:ignored@${digest}`, subPath: 'app/old' } })).toEqual({ y: '2' })
  })

  test('selects the highest matching tag', async () => {
    for (const tag of ['v1.2.0', 'v1.10.0', '2.0.0-rc.1']) await open.push(`tags:${tag}`, [{ tag }])
    const selected = (semver: object) => fetched({ image: { url: `${open.host}/tags`, tagSelection: { semver } } })
    expect(await selected({ constraints: '>=1.0.0' })).toEqual({ tag: 'v1.10.0' })
    expect(await selected({ prereleases: {} })).toEqual({ tag: '2.0.0-rc.1' })
    await expect(selected({ constraints: '3.x' })).rejects.toThrow(`no tag of ${open.host}/tags satisfies "3.x"`)
  })

  test('holds a registry that offers TLS to its certificate, unless the operator waives that', async () => {
    const tls = selfSigned()
    const secure = await startRegistry({ tls })
    onTestFinished(() => secure.stop())
    await secure.push('shop:1', [{ a: '1' }])
    const image = { url: `${secure.host}/shop:1` }
    await expect(fetched({ image })).rejects.toThrow('self-signed')
    await expect(fetched({ image }, {}, { unverifiedHosts: ['127.0.0.1:1'] })).rejects.toThrow('self-signed')
    expect(await fetched({ image }, {}, { extraCa: tls.cert })).toEqual({ a: '1' })
    expect(await fetched({ image }, {}, { unverifiedHosts: [secure.host] })).toEqual({ a: '1' })
  })
})

describe('bundles', () => {
  test('pins images by the lock, and to its own repository once they have all been copied there', async () => {
    const t = await createTenant(cluster)
    const [web, db] = [await open.push('web:1', [{ web: '' }]), await open.push('db:1', [{ db: '' }])]
    const lock = lockOf({ web: `${open.host}/web@${web}`, db: `${open.host}/db@${db}` })
    await open.push('shop:1', [{ [LOCK]: lock, 'config/a.yaml': cm('a', { image: 'web' }) }], bundle)
    await open.copy('shop:1', 'mirror:1')
    await open.copy('web:1', 'mirror:web')
    await t.app({ fetch: [{ imgpkgBundle: { image: `${open.host}/mirror:1` } }], template })
    await t.succeeded()
    expect(await t.data('a')).toEqual({ image: `${open.host}/web@${web}` })

    await open.copy('db:1', 'mirror:db')
    service.clock.skip(35_000)
    await eventually(async () => expect(await t.data('a')).toEqual({ image: `${open.host}/mirror@${web}` }))
    await cluster.client.delete(App, t.key())
  })

  test("takes imgpkg's locations tag for the sign that the images were copied", async () => {
    const digest = `sha256:${'1'.repeat(64)}`
    const pushed = await open.push('marked:1', [{ [LOCK]: lockOf({ web: `${open.host}/web@${digest}` }) }], bundle)
    await open.push(`marked:${pushed.replace(':', '-')}.image-locations.imgpkg`, [{ locations: '' }])
    const files = await fetched({ imgpkgBundle: { image: `${open.host}/marked:1` } })
    expect(JSON.parse(files[LOCK]).images[0].image).toBe(`${open.host}/marked@${digest}`)
  })

  test('downloads nothing while the digest is unchanged, and follows a tag that moves', async () => {
    const t = await createTenant(cluster)
    const publish = (v: string) =>
      open.push(
        'moving:1',
        [{ [LOCK]: lockOf(), 'config/a.yaml': cm('a', { v, image: `${open.host}/loose` }) }],
        bundle,
      )
    await publish('1')
    const first = await open.push('loose:latest', [{ v: '1' }])
    await t.app({ fetch: [{ imgpkgBundle: { image: `${open.host}/moving:1` } }], template })
    await t.succeeded()
    expect(await t.data('a')).toEqual({ v: '1', image: `${open.host}/loose@${first}` })

    const requests = (method: string) => open.requests().filter((line) => line.startsWith(`${method} /v2/moving/`))
    await eventually(() => expect(requests('GET')).toHaveLength(3))
    await eventually(async () => {
      service.clock.skip(35_000)
      expect((await t.succeeded()).consecutiveReconcileSuccesses).toBeGreaterThan(1)
      expect(requests('HEAD').length).toBeGreaterThan(1)
    })
    expect(requests('GET')).toHaveLength(3)

    const second = await open.push('loose:latest', [{ v: '2' }])
    await eventually(async () => {
      service.clock.skip(35_000)
      expect(await t.data('a')).toEqual({ v: '1', image: `${open.host}/loose@${second}` })
    })
    await publish('2')
    await eventually(async () => (service.clock.skip(35_000), expect(await t.data('a')).toMatchObject({ v: '2' })))
    await cluster.client.delete(App, t.key())
  })

  test('a bad or missing bundle, login or lock is named, and changes nothing', async () => {
    const t = await createTenant(cluster)
    const config = { 'config/a.yaml': cm('a', { v: 'bad' }) }
    const unpinned = { 'config/a.yaml': cm('a', { image: `${open.host}/absent:1` }) }
    await Promise.all([
      open.push('good:1', [{ [LOCK]: lockOf(), 'config/a.yaml': cm('a') }], bundle),
      open.push('plain:1', [{ [LOCK]: lockOf(), ...config }]),
      open.push('lockless:1', [config], bundle),
      open.push('tagged:1', [{ [LOCK]: lockOf({ web: `${open.host}/web:1` }), ...config }], bundle),
      open.push('garbled:1', [{ [LOCK]: 'kind: [', ...config }], bundle),
      open.push('unpinned:1', [{ [LOCK]: lockOf(), ...unpinned }], bundle),
      closed.push('private:1', [{ [LOCK]: lockOf(), ...config }], bundle),
    ])
    const use = (image: string, name?: string) =>
      t.app({ fetch: [{ imgpkgBundle: { image, secretRef: name && { name } } }], template })
    await use(`${open.host}/good:1`)
    await t.succeeded()
    const before = await cluster.client.list(ConfigMap, { namespace: t.namespace })
    await t.secret('wrong', { username: 'ann', password: 'not-this' })
    await t.secret('broken', { '.dockerconfigjson': '{"auths": not-this' })

    for (const [image, secret, message] of [
      [`${open.host}/good:2`, undefined, `${open.host}/good:2 does not exist`],
      [`${open.host}/good@sha256:${'0'.repeat(64)}`, undefined, '0000 does not exist'],
      [`${open.host}/plain:1`, undefined, 'is not a bundle'],
      [`${open.host}/lockless:1`, undefined, `has no ${LOCK}`],
      [`${open.host}/tagged:1`, undefined, `"${open.host}/web:1" is not locked to a digest`],
      [`${open.host}/garbled:1`, undefined, `${LOCK} of the bundle ${open.host}/garbled@`],
      [`${open.host}/unpinned:1`, undefined, `${open.host}/absent:1 does not exist`],
      [`${closed.host}/private:1`, undefined, `needs a login that no secretRef holds for ${closed.host}`],
      [`${closed.host}/private:1`, 'wrong', `the login in secretRef was refused for ${closed.host}/private`],
      [`${closed.host}/private:1`, 'broken', '".dockerconfigjson" of the Secret in secretRef is not JSON'],
      [`${closed.host}/private:1`, 'absent', `the Secret ${t.namespace}/absent does not exist`],
    ]) {
      await use(image, secret)
      expect(JSON.stringify(await t.failed(message))).not.toContain('not-this')
    }
    expect(await cluster.client.list(ConfigMap, { namespace: t.namespace })).toEqual(before)
    await cluster.client.delete(App, t.key())
  })
})

test('a copied repository installs from its own registry, once its placeholders have been filled', async () => {
  const t = await createTenant(cluster)
  // The origin has nothing to give, as in an air-gapped cluster.
  const { url, seen } = await serve(filesHandler({}))
  const origin = `${new URL(url).host}/origin`
  const web = await closed.push('copy:web', [{ web: '' }])
  const contents = { [LOCK]: lockOf({ web: `${origin}@${web}` }), 'config/a.yaml': cm('a', { image: 'web' }) }
  const shop = await closed.push('copy:shop', [contents], bundle)
  const published = packageOf('1.0.0+vendor.1', { fetch: [{ imgpkgBundle: { image: `${origin}:shop` } }], template })
  const catalogue = { [LOCK]: lockOf({ [`${origin}:shop`]: `${origin}@${shop}` }), 'packages/a.yml': published }
  await closed.push('copy:1', [catalogue], bundle)

  const auths = { [closed.host]: { auth: btoa('ann:hunter2') } }
  const fill = async (name: string) => {
    expect(await cluster.client.get(Secret, t.key(name))).toMatchObject({
      type: 'kubernetes.io/dockerconfigjson',
      metadata: { annotations: { 'secretgen.carvel.dev/image-pull-secret': '' }, ownerReferences: [{}] },
      data: { '.dockerconfigjson': btoa('{"auths":{}}') },
    })
    await cluster.client.patch(Secret, t.key(name), { stringData: { '.dockerconfigjson': JSON.stringify({ auths }) } })
  }
  await t.put(PackageRepository, 'store', { spec: { fetch: { imgpkgBundle: { image: `${closed.host}/copy:1` } } } })
  await t.reaches(PackageRepository, 'ReconcileFailed', 'needs a login', 'store')
  await fill('store-fetch-0')
  await t.reaches(PackageRepository, 'ReconcileSucceeded', '', 'store')
  const stored = await cluster.client.get(Package, t.key('shop.example.com.1.0.0-vendor.1'))
  expect(stored?.spec.template.spec.fetch).toEqual([{ imgpkgBundle: { image: `${closed.host}/copy@${shop}` } }])

  await t.install('1.0.0+vendor.1')
  await t.reaches(PackageInstall, 'ReconcileFailed', 'needs a login')
  await fill('shop-fetch-0')
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  expect(await t.data('a')).toEqual({ image: `${closed.host}/copy@${web}` })
  expect(seen.connections).toBe(0)
  expect(service.logged.join()).not.toMatch(new RegExp(`hunter2|${auths[closed.host].auth}`))
})

test('the documented rights were enough for all of that', async () => {
  const own = (await cluster.auditLog()).filter(({ user }) => user === controller.username)
  expect(own.filter(({ code }) => code === 403)).toEqual([])
})

test('no status quotes what ytt read from a Secret or from sops', async () => {
  const t = await createTenant(cluster)
  const key = await run('age-keygen', [])
  const cwd = writeFiles(scratchDirectory(), { 'a.yaml': 'password: 123456789\nname: S3CRET_name\n' })
  const encrypted = await run('sops', ['--encrypt', `--age=${/public key: (\S+)/.exec(key)[1]}`, 'a.yaml'], { cwd })
  await t.secret('keys', { key })
  await t.secret('values', { 'prod.yaml': 'name: a\npassword: 987654321\n' })
  const deploy = (source: object, type: string) => {
    const paths = {
      'values.sops.yaml': encrypted,
      'config/schema.yaml': `#@data/values-schema\n---\nname: ""\npassword: ${type}\n`,
      'config/a.yaml':
        '#@ load("@ytt:data", "data")\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels:\n    a: #@ data.values.name + "!"',
    }
    const sops = { age: { privateKeysSecretRef: { name: 'keys' } } }
    return t.app({
      fetch: [{ inline: { paths } }],
      template: [{ sops }, { ytt: { paths: ['config'], valuesFrom: [source] } }],
    })
  }
  for (const [source, type, message] of [
    [{ secretRef: { name: 'values' } }, '""', '2 | password: [redacted]'],
    [{ path: 'values.yaml' }, '""', '1 | password: [redacted]'],
    [{ path: 'values.yaml' }, '0', 'Invalid value: "[redacted]"'],
  ]) {
    await deploy(source, type)
    expect(JSON.stringify([await t.failed(message), service.logged])).not.toMatch(/987654321|123456789|S3CRET/)
  }
})
