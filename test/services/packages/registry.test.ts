import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { connect } from 'node:net'
import { describe, expect, onTestFinished, test } from 'vitest'
import {
  chartYaml,
  fetchAll,
  filesHandler,
  gitRepository,
  lookupIn,
  redirectTo,
  selfSigned,
  serve,
  stepContext,
  tarOf,
  textsOf,
  tgzOf,
  withLogin,
} from './sources.js'

// What a real registry cannot be made to do. bundles.programs.test.ts runs against one.

const digestOf = (content: string | Buffer) => `sha256:${createHash('sha256').update(content).digest('hex')}`
const lookup = lookupIn({ login: { username: 'ann', password: 'secret' }, token: { token: 'given' } })
const fetched = async (entry: object, context = {}) =>
  textsOf((await fetchAll([entry], lookup, stepContext(context))).tree)
const pull = (url: string, more = {}, context = {}) =>
  fetched({ image: { url: `${new URL(url).host}/shop:1`, ...more } }, context)

function imageFiles(layers: Buffer[], { tag = '1', mediaType = 'layer', size } = {}) {
  const manifest = JSON.stringify({ layers: layers.map((layer) => ({ mediaType, digest: digestOf(layer), size })) })
  return {
    [`v2/shop/manifests/${tag}`]: manifest,
    [`v2/shop/manifests/${digestOf(manifest)}`]: manifest,
    ...Object.fromEntries(layers.map((layer) => [`v2/shop/blobs/${digestOf(layer)}`, layer])),
  }
}
const layer = tgzOf({ a: 'a' })
const image = imageFiles([layer])

describe('layers', () => {
  const unpacked = async (files) => pull((await serve(filesHandler(files))).url)

  test('skips links and devices, and lets files and directories replace each other', async () => {
    const first = tarOf({ '/file': '1', './directory/x': '1', linked: '1', kept: '1' })
    const link = { type: 'SymbolicLink', linkpath: '/etc/hosts' }
    const second = tgzOf({ 'file/x': '2', directory: '2', linked: link, device: { type: 'CharacterDevice' } })
    expect(await unpacked(imageFiles([first, tgzOf({}), second]))).toEqual({ kept: '1', 'file/x': '2', directory: '2' })
  })

  test('names the links that it leaves out', async () => {
    const link = { type: 'SymbolicLink', linkpath: 'a.yaml' }
    const layers = [
      tarOf({ 'app/a.yaml': 'a', 'app/db.yaml': link, 'app/later': link, other: link }),
      tarOf({ 'app/later': '' }),
    ]
    const { url } = await serve(filesHandler(imageFiles(layers)))
    const { origin } = await fetchAll(
      [{ image: { url: `${new URL(url).host}/shop:1`, subPath: 'app' } }],
      lookup,
      stepContext(),
    )
    expect(origin).toMatch(/2 files; left out: the link app\/db.yaml$/)
  })

  test('takes linux/amd64 from an index', async () => {
    const entry = (architecture: string, digest: string) => ({
      mediaType: 'm',
      digest,
      platform: { os: 'linux', architecture },
    })
    const index = JSON.stringify({
      manifests: [entry('arm64', digestOf('')), entry('amd64', digestOf(image['v2/shop/manifests/1']))],
    })
    const files = { ...image, 'v2/shop/manifests/1': index, [`v2/shop/manifests/${digestOf(index)}`]: index }
    expect(await unpacked(files)).toEqual({ a: 'a' })
  })

  test.each([
    ['a forged layer', { ...image, [`v2/shop/blobs/${digestOf(layer)}`]: tgzOf({ a: 'b' }) }, 'was expected'],
    [
      'a forged manifest',
      { ...image, [`v2/shop/manifests/${digestOf(image['v2/shop/manifests/1'])}`]: '{"layers":[]}' },
      'was expected',
    ],
    ['a path that leaves', imageFiles([tgzOf({ '../a': '' })]), 'leaves its directory'],
    [
      'another compression',
      imageFiles([Buffer.from('zstd')], { mediaType: 'tar+zstd' }),
      '(tar+zstd): it is not a tar',
    ],
    ['large layers', imageFiles([layer, layer], { size: 40 << 20 }), 'larger than the limit of 64 MiB'],
    ['many layers', imageFiles(Array(129).fill(layer)), 'limit of 128 layers'],
    ['a large manifest', { 'v2/shop/manifests/1': ' '.repeat(5 << 20) }, 'larger than the limit of 4 MiB'],
  ])('refuses %s', async (_, files, message) => {
    await expect(unpacked(files)).rejects.toThrow(message)
  })
})

describe('tags', () => {
  const tags = Array.from({ length: 120 }, (_, minor) => `1.${minor}.0`)
  const paging =
    (link: (from: number) => string, files = {}) =>
    (incoming, response) => {
      if (!incoming.url.includes('tags/list')) return filesHandler(files)(incoming, response)
      const from = Number(/from=(\d+)/.exec(incoming.url)?.[1] ?? 0)
      const headers = from + 50 < tags.length ? { link: `</first>; rel="first", <${link(from + 50)}>; rel="next"` } : {}
      response.writeHead(200, headers).end(JSON.stringify({ tags: tags.slice(from, from + 50) }))
    }

  test("follows Link to the last page, so a chart's range finds its highest version", async () => {
    const chart = tgzOf({ 'shop/Chart.yaml': chartYaml('shop', '1.119.0') })
    const files = imageFiles([chart], { tag: '1.119.0', mediaType: 'application/tar+gzip' })
    const { url } = await serve(paging((from) => `/v2/shop/tags/list?from=${from}`, files))
    const helmChart = { name: 'shop', version: '1.x', repository: { url: url.replace('http', 'oci') } }
    expect(await fetched({ helmChart })).toEqual({ 'Chart.yaml': chartYaml('shop', '1.119.0') })
  })

  test('fails rather than follow it to another origin', async () => {
    const other = await serve(filesHandler({}))
    const { url } = await serve(paging(() => `${other.url}/v2/shop/tags/list`))
    const selecting = { url: `${new URL(url).host}/shop`, tagSelection: { semver: {} } }
    await expect(fetched({ image: selecting })).rejects.toThrow('another origin')
    expect(other.seen.connections).toBe(0)
  })
})

describe('logins', () => {
  const plain = { plainHosts: ['127.0.0.1'] }
  const guarded =
    (realm: string, accepted: () => string, content = filesHandler(image)) =>
    (incoming, response) => {
      if (incoming.headers.authorization === `Bearer ${accepted()}`) return content(incoming, response)
      response.writeHead(401, { 'www-authenticate': `Bearer realm="${realm}",service=test` }).end()
    }

  test('gets a new token when one expires, and sends none to the store behind a redirect', async () => {
    let valid = 0
    const tokens = await serve(withLogin('ann:secret', (_, response) => response.end(`{"access_token":"t${valid}"}`)))
    const store = await serve(filesHandler(image))
    const content = (incoming, response) => (valid++, redirectTo(store.url)(incoming, response))
    const { url } = await serve(guarded(tokens.url, () => `t${valid}`, content))
    expect(await pull(url, { secretRef: { name: 'login' } }, plain)).toEqual({ a: 'a' })
    expect(store.seen.requests.filter(({ authorization }) => authorization)).toEqual([])
    await expect(pull(url)).rejects.toThrow('needs a login')
  })

  test('sends a given token as it is', async () => {
    const { url } = await serve(guarded('unused', () => 'given'))
    expect(await pull(url, { secretRef: { name: 'token' } }, plain)).toEqual({ a: 'a' })
  })

  test('gives no password to a token server without TLS, or to one that a redirect names', async () => {
    const tls = selfSigned()
    const tokens = await serve(filesHandler({}))
    const secure = await serve(guarded(tokens.url, String), { tls })
    const secretRef = { name: 'login' }
    await expect(pull(secure.url, { secretRef }, { extraCa: tls.cert })).rejects.toThrow('which is not encrypted')
    const store = await serve(guarded(tokens.url, String))
    await expect(pull((await serve(redirectTo(store.url))).url, { secretRef })).rejects.toThrow('401')
    expect(tokens.seen.connections).toBe(0)
  })

  test('a registry without TLS gets no login, nor does its token service, but what is public is pulled', async () => {
    const tls = selfSigned()
    const grant = (_, response) => response.end('{"token":"granted"}')
    const [secure, unencrypted] = [await serve(grant, { tls }), await serve(grant)]
    const basic = await serve(withLogin('ann:secret', filesHandler(image)))
    const bySecure = await serve(guarded(secure.url, () => 'granted'))
    const byUnencrypted = await serve(guarded(unencrypted.url, () => 'granted'))
    const open = await serve(filesHandler(image))
    for (const name of ['login', 'token']) {
      for (const { url } of [basic, bySecure, byUnencrypted]) {
        await expect(pull(url, { secretRef: { name } }, { extraCa: tls.cert })).rejects.toThrow('over plain HTTP')
      }
      expect(await pull(open.url, { secretRef: { name } })).toEqual({ a: 'a' })
    }
    const onlyRegistry = { plainHosts: [new URL(byUnencrypted.url).host] }
    await expect(pull(byUnencrypted.url, { secretRef: { name: 'login' } }, onlyRegistry)).rejects.toThrow(
      `not sent to ${new URL(unencrypted.url).host}`,
    )
    const requests = [secure, unencrypted, basic, bySecure, byUnencrypted, open].flatMap(({ seen }) => seen.requests)
    expect(requests.filter(({ authorization }) => authorization)).toEqual([])
    expect(await pull(byUnencrypted.url)).toEqual({ a: 'a' })
  })

  test('holds the registry, its token server and its redirects to the address rule', async () => {
    const other = await serve(filesHandler(image), { host: '127.0.0.2' })
    for (const { url } of [other, await serve(guarded(other.url, String)), await serve(redirectTo(other.url))]) {
      await expect(pull(url)).rejects.toThrow('127.0.0.2 is a loopback address')
    }
    expect(other.seen.connections).toBe(0)
  })
})

describe('a proxy', () => {
  /** Sends everything to one loopback port, whatever the name. */
  async function proxyTo(target: string) {
    const port = Number(new URL(target).port)
    const seen = new Set<string>()
    const admits = ({ method, url, headers }) => {
      seen.add(`${method} ${method === 'CONNECT' ? url : new URL(url).origin}`)
      return headers['proxy-authorization'] === `Basic ${btoa('ann:p@ss')}`
    }
    const server = createServer((incoming, outgoing) => {
      if (!admits(incoming)) return void outgoing.writeHead(407).end()
      const { pathname, search } = new URL(incoming.url)
      const { method, headers } = incoming
      const answer = (response) => response.pipe(outgoing.writeHead(response.statusCode, response.headers))
      incoming.pipe(request({ host: '127.0.0.1', port, path: pathname + search, method, headers }, answer))
    })
    server.on('connect', (incoming, client) => {
      if (!admits(incoming)) return void client.end('HTTP/1.1 407 No\r\n\r\n')
      const upstream = connect(port, '127.0.0.1').on('error', () => client.destroy())
      client.on('error', () => upstream.destroy()).write('HTTP/1.1 200 OK\r\n\r\n')
      client.pipe(upstream).pipe(client)
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const url = new URL(`http://ann:p%40ss@127.0.0.1:${server.address().port}`)
    return { seen, proxies: { http: url, https: url, noProxy: '' } }
  }

  test.each([
    ['http', 'GET http://source.test'],
    ['https', 'CONNECT source.test:443'],
  ])('carries %s for files and git', async (scheme, first) => {
    const { commit, handler } = gitRepository()
    commit({ 'a.yaml': 'a' })
    const files = filesHandler({ 'a.yaml': 'a' })
    const tls = scheme === 'https' ? selfSigned('DNS:source.test') : undefined
    const { url } = await serve((...args) => (args[0].url.startsWith('/repo') ? handler : files)(...args), { tls })
    const { seen, proxies } = await proxyTo(url)
    const context = { proxies, extraCa: tls?.cert }
    expect(await fetched({ http: { url: `${scheme}://source.test/a.yaml` } }, context)).toEqual({ 'a.yaml': 'a' })
    expect([...seen]).toEqual([first])
    const git = { url: `${scheme}://source.test/repo`, ref: 'main' }
    expect(await fetched({ git }, context)).toEqual({ 'a.yaml': 'a' })
  })

  test('carries images, leaves loopback out, and is not asked for a refused address', async () => {
    const tls = selfSigned('DNS:source.test')
    const { seen, proxies } = await proxyTo((await serve(filesHandler(image), { tls })).url)
    const context = { proxies, extraCa: tls.cert }
    expect(await pull('https://source.test', {}, context)).toEqual({ a: 'a' })
    await expect(pull('https://other.test', {}, context)).rejects.toThrow('altnames')
    expect(await pull((await serve(filesHandler(image))).url, {}, context)).toEqual({ a: 'a' })
    const refusing = { proxies, checkAddress: (ip: string) => expect.fail(`${ip} is refused`) }
    await expect(pull('https://192.0.2.1', {}, refusing)).rejects.toThrow('192.0.2.1 is refused')
    expect([...seen]).toEqual(['CONNECT source.test:443', 'CONNECT other.test:443'])

    proxies.https.password = 'hunter2'
    await expect(pull('https://source.test', {}, context)).rejects.toThrow(/the proxy 127[\d.:]+ answered 407/)
  })
})
