import { createHash } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import type { FetchEntry } from '../../../src/services/packages/schemas.js'
import { createAddressCheck } from '../../../src/services/packages/source/addresses.js'
import {
  chartYaml,
  filesHandler,
  lookupIn,
  redirectTo,
  selfSigned,
  serve,
  stepContext,
  textsOf,
  tarOf,
  tgzOf,
  withLogin,
  fetchAll,
} from './sources.js'

const lookup = lookupIn({
  login: { username: 'ann', password: 'p@ss:word\n' },
  empty: {},
  extra: { 'b.yaml': 'from a Secret' },
})
const plain = { plainHosts: ['127.0.0.1'] }
const secretRef = { name: 'login' }
const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex')

async function fetched(entries: FetchEntry | FetchEntry[], context = {}) {
  return textsOf((await fetchAll([entries].flat(), lookup, stepContext(context))).tree)
}

describe('entries', () => {
  const inline = { paths: { 'a.yaml': 'a' } }

  test('a lone entry is the root, several are numbered, and a path names the directory', async () => {
    expect(await fetched({ inline })).toEqual({ 'a.yaml': 'a' })
    expect(await fetched([{ inline }, { inline, path: 'mine' }, { inline }])).toEqual({
      '0/a.yaml': 'a',
      'mine/a.yaml': 'a',
      '2/a.yaml': 'a',
    })
  })

  test('inline files come from Secrets too', async () => {
    const pathsFrom = [{ secretRef: { name: 'extra', directoryPath: 'more' } }]
    expect(await fetched({ inline: { ...inline, pathsFrom } })).toEqual({
      'a.yaml': 'a',
      'more/b.yaml': 'from a Secret',
    })
  })

  test.each([
    [[], 'at least one entry'],
    [{ hg: {} }, 'fetch[0]: "hg" is not supported'],
    [{ image: {} }, 'fetch[0].image: set url'],
    [{}, 'the entry is empty'],
    [{ inline, git: { url: '' } }, 'names inline and git'],
    [{ inline: { paths: { '../a.yaml': '' } } }, 'leaves its directory'],
    [{ inline, path: '/elsewhere' }, 'leaves its directory'],
    [{ inline: { paths: { a: '', 'a/b': '' } } }, 'have the path "a"'],
    [{ http: { url: 'file:///a.yaml' } }, 'the scheme "file:" is not supported'],
    [{ http: { url: 'a.yaml' } }, 'the url is not valid'],
    [{ helmChart: { name: 'stable/shop' } }, 'repository.url is required'],
  ])('refuses %j', async (entries, message) => {
    await expect(fetched(entries)).rejects.toThrow(message)
  })
})

describe('http', () => {
  test('fetches a plain file, whatever it is called, and checks its sha256', async () => {
    const { url } = await serve(filesHandler({ 'a.yml': 'a', latest: 'b' }))
    expect(await fetched({ http: { url: `${url}/a.yml`, sha256: sha256('a').toUpperCase() } })).toEqual({
      'a.yml': 'a',
    })
    expect(await fetched({ http: { url: `${url}/latest` } })).toEqual({ 'latest.yaml': 'b' })
    await expect(fetched({ http: { url: `${url}/latest`, sha256: sha256('a') } })).rejects.toThrow(
      `sha256 is ${sha256('b')}, but ${sha256('a')} was expected`,
    )
  })

  test('unpacks an archive, down to its subPath', async () => {
    const { url } = await serve(filesHandler({ a: tgzOf({ 'top/config/a.yaml': 'a', 'top/README': 'r' }) }))
    expect(await fetched({ http: { url: `${url}/a`, subPath: 'top/config/' } })).toEqual({ 'a.yaml': 'a' })
  })

  test('keeps secrets in the url out of errors', async () => {
    const { url } = await serve(filesHandler({}))
    const error = await fetched({ http: { url: `${url.replace('//', '//ann:hidden@')}/a?sig=hidden` } }, plain).catch(
      String,
    )
    expect(error).toBe(`PackageError: fetch[0].http: ${url}/a answered 404 Not Found`)
  })

  test('logs in at the origin, and not where that redirects to', async () => {
    const store = await serve(filesHandler({ 'a.yaml': 'a' }))
    const { url } = await serve(withLogin('ann:p@ss:word', redirectTo(store.url)))
    expect(await fetched({ http: { url: `${url}/a.yaml`, secretRef } }, plain)).toEqual({ 'a.yaml': 'a' })
    expect(store.seen.requests).toEqual([{ url: '/a.yaml', authorization: undefined }])
  })

  test('never dials a refused address, given directly, by name or by a redirect', async () => {
    const closed = await serve(filesHandler({ a: 'a' }))
    const byDefault = { checkAddress: createAddressCheck() }
    for (const host of ['127.0.0.1', 'localhost', '0x7f.1', '[::ffff:127.0.0.1]']) {
      const url = `${closed.url.replace('127.0.0.1', host)}/a`
      await expect(fetched({ http: { url } }, byDefault)).rejects.toThrow('is a loopback address')
    }
    const other = await serve(filesHandler({ a: 'a' }), { host: '127.0.0.2' })
    const { url } = await serve(redirectTo(other.url))
    await expect(fetched({ http: { url: `${url}/a` } })).rejects.toThrow('127.0.0.2 is a loopback address')
    expect([closed.seen.connections, other.seen.connections]).toEqual([0, 0])
  })

  test('verifies certificates, and does not step down to http', async () => {
    const tls = selfSigned()
    const plain = await serve(filesHandler({ 'a.yaml': 'a' }))
    const secure = await serve(filesHandler({ 'a.yaml': 'a' }), { tls })
    const down = await serve(redirectTo(plain.url), { tls })
    const trusting = { extraCa: tls.cert }
    await expect(fetched({ http: { url: `${secure.url}/a.yaml` } })).rejects.toThrow('self-signed')
    expect(await fetched({ http: { url: `${secure.url}/a.yaml` } }, trusting)).toEqual({ 'a.yaml': 'a' })
    await expect(fetched({ http: { url: `${down.url}/a.yaml` } }, trusting)).rejects.toThrow('not encrypted')
  })

  test('gives up on a server that never answers, never ends or always redirects', async () => {
    const silent = await serve(() => {})
    await expect(fetched({ http: { url: silent.url } }, { stepTimeoutMs: 50 })).rejects.toThrow('longer than 0.05 s')
    const chunk = Buffer.alloc(1 << 20)
    const endless = await serve((_, response) => response.on('drain', () => response.write(chunk)).write(chunk))
    await expect(fetched({ http: { url: endless.url } })).rejects.toThrow('larger than the limit of 64 MiB')
    const looping = await serve(redirectTo(''))
    await expect(fetched({ http: { url: looping.url } })).rejects.toThrow('redirects more than 10 times')
  })

  test('does not take part of a file for the whole', async () => {
    const { url } = await serve((_, response) => {
      response.writeHead(200, { 'content-length': 100 }).write('kind: Con', () => response.destroy())
    })
    await expect(fetched({ http: { url } })).rejects.toThrow('aborted')
  })
})

describe('helmChart', () => {
  const chart = (version: string) => tgzOf({ 'shop/Chart.yaml': chartYaml('shop', version) })
  const versions = ['1.0.0', '1.2.0', '2.0.0', '3.0.0-rc.1']
  const charts = Object.fromEntries(versions.map((version) => [`repo/shop-${version}.tgz`, chart(version)]))
  const indexOf = (base = '', digest = (version: string) => sha256(chart(version))) =>
    [
      'apiVersion: v1\nentries:\n  other:\n  - version: 9.0.0\n  shop:',
      ...versions.map((v) => `  - version: ${v}\n    digest: "${digest(v)}"\n    urls:\n    - ${base}shop-${v}.tgz`),
      '  zoo:\n  - version: 9.0.0\ngenerated: "2026-01-01T00:00:00Z"\n',
    ].join('\n')

  test.each([
    [undefined, '2.0.0'],
    ['1.0.0', '1.0.0'],
    ['^1.0.0', '1.2.0'],
    ['>=1.0.0, <2.0.0', '1.2.0'],
    ['3.0.0-rc.1', '3.0.0-rc.1'],
  ])('version %s selects %s', async (version, expected) => {
    const { url } = await serve(withLogin('ann:p@ss:word', filesHandler({ ...charts, 'repo/index.yaml': indexOf() })))
    const helmChart = { name: 'shop', version, repository: { url: `${url}/repo/`, secretRef } }
    expect(await fetched({ helmChart }, plain)).toEqual({ 'Chart.yaml': chartYaml('shop', expected) })
  })

  test.each([
    ['CRLF and a BOM', `\uFEFF${indexOf().replaceAll('\n', '\r\n')}`],
    ['JSON', JSON.stringify({ entries: { shop: [{ version: '2.0.0', urls: ['shop-2.0.0.tgz'] }] } })],
    ['another layout', 'entries:\n    shop:\n        - {version: 2.0.0, urls: [shop-2.0.0.tgz]}\n'],
  ])('reads an index in %s', async (_, index) => {
    const { url } = await serve(filesHandler({ ...charts, 'repo/index.yaml': index }))
    const files = await fetched({ helmChart: { name: 'shop', repository: { url: `${url}/repo` } } })
    expect(files).toEqual({ 'Chart.yaml': chartYaml('shop', '2.0.0') })
  })

  test.each([
    [{ name: 'nope' }, indexOf(), 'has no chart "nope"'],
    [{ version: '7.x' }, indexOf(), 'no version "7.x"; it has 1.0.0, 1.2.0'],
    [{}, indexOf('', () => 'abc'), 'but abc was expected'],
    [{}, '<html></html>', 'not the index of a Helm repository'],
  ])('explains what is wrong with %j', async (source, index, message) => {
    const { url } = await serve(filesHandler({ ...charts, 'repo/index.yaml': index }))
    const helmChart = { name: 'shop', repository: { url: `${url}/repo` }, ...source }
    await expect(fetched({ helmChart })).rejects.toThrow(message)
  })

  test("leaves out a packaged chart's .helmignore, which would strip its subcharts", async () => {
    const files = { 'shop/Chart.yaml': chartYaml('shop'), 'shop/.helmignore': '*.md', 'shop/charts/db/a.md': '' }
    const index = 'entries: {shop: [{version: 1.0.0, urls: [a.tgz]}]}'
    const { url } = await serve(filesHandler({ 'index.yaml': index, 'a.tgz': tgzOf(files) }))
    const tree = await fetched({ helmChart: { name: 'shop', repository: { url } } })
    expect(Object.keys(tree)).toEqual(['Chart.yaml', 'charts/db/a.md'])
  })

  test('holds the urls in an index to the address rule', async () => {
    const other = await serve(filesHandler(charts), { host: '127.0.0.2' })
    const { url } = await serve(filesHandler({ 'index.yaml': indexOf(`${other.url}/repo/`) }))
    await expect(fetched({ helmChart: { name: 'shop', repository: { url } } })).rejects.toThrow('loopback address')
    expect(other.seen.connections).toBe(0)
  })

  test('pulls from an OCI registry that wants a token', async () => {
    const tls = selfSigned()
    const digest = `sha256:${sha256(chart('1.2.0+b1'))}`
    const layers = [{ mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', digest }]
    const content = filesHandler({
      'v2/charts/shop/tags/list?n=100': JSON.stringify({ tags: ['1.0.0', '1.2.0_b1', 'latest'] }),
      'v2/charts/shop/manifests/1.2.0_b1': JSON.stringify({ layers }),
      [`v2/charts/shop/manifests/sha256:${sha256(JSON.stringify({ layers }))}`]: JSON.stringify({ layers }),
      [`v2/charts/shop/blobs/${digest}`]: chart('1.2.0+b1'),
    })
    const tokens = await serve(
      withLogin('ann:p@ss:word', (_, response) => response.end('{"token":"granted"}')),
      { tls },
    )
    const challenge = { 'www-authenticate': `Bearer realm="${tokens.url}/token",service="test"` }
    const { url } = await serve(
      (request, response) => {
        if (request.headers.authorization === 'Bearer granted') content(request, response)
        else response.writeHead(401, challenge).end()
      },
      { tls },
    )
    const repository = { url: `${url.replace('https', 'oci')}/charts`, secretRef }
    for (const version of ['1.2.0+b1', '1.x']) {
      const files = await fetched({ helmChart: { name: 'shop', version, repository } }, { extraCa: tls.cert })
      expect(files).toEqual({ 'Chart.yaml': chartYaml('shop', '1.2.0+b1') })
    }
    expect(tokens.seen.requests[0]?.url).toBe('/token?service=test&scope=repository%3Acharts%2Fshop%3Apull')
  })
})

test('sends no login over plain HTTP unless the host is named in the settings', async () => {
  const { url, seen } = await serve(withLogin('ann:p@ss:word', filesHandler({ 'a.yaml': 'a' })))
  const inUrl = url.replace('//', '//ann:secret@')
  const elsewhere = { plainHosts: ['127.0.0.1:1', 'localhost'] }
  for (const entry of [
    { http: { url, secretRef } },
    { http: { url: inUrl } },
    { helmChart: { name: 'shop', repository: { url, secretRef } } },
    { helmChart: { name: 'shop', repository: { url: inUrl } } },
    { helmChart: { name: 'shop', repository: { url: url.replace('http', 'oci'), secretRef } } },
    { git: { url, ref: 'main', secretRef } },
    { git: { url, ref: 'main', secretRef, forceHTTPBasicAuth: true } },
    { git: { url: inUrl, ref: 'main' } },
  ]) {
    await expect(fetched(entry, elsewhere), JSON.stringify(entry)).rejects.toThrow('"dangerousAllowPlainHTTP"')
  }
  expect(seen.requests.filter(({ authorization }) => authorization)).toEqual([])
  const named = { plainHosts: [new URL(url).host] }
  expect(await fetched({ http: { url: `${url}/a.yaml`, secretRef } }, named)).toEqual({ 'a.yaml': 'a' })
})

test('an entry that is empty or cut short fails the fetch, whatever the others hold', async () => {
  const cut = tarOf({ 'a.yaml': 'a', 'b.yaml': 'b' }).subarray(0, 1024)
  const { url } = await serve(filesHandler({ blank: '\n', none: tgzOf({}), cut }))
  const dropped = await serve((_, response) => {
    response.writeHead(200, { 'content-length': 100 }).write('a: 1', () => response.destroy())
  })
  for (const [entry, message] of [
    [{ http: { url: `${url}/blank` } }, 'an empty file'],
    [{ http: { url: `${url}/none` } }, 'it holds no files'],
    [{ http: { url: `${url}/cut` } }, 'cut short'],
    [{ http: { url: dropped.url } }, 'aborted'],
    [{ inline: { paths: { a: 'a' }, pathsFrom: [{ secretRef: { name: 'empty' } }] } }, 'the Secret empty is empty'],
  ]) {
    await expect(fetched([{ inline: { paths: { 'a.yaml': 'a' } } }, entry])).rejects.toThrow(message)
  }
})

test('names an inline file that a later one replaces', async () => {
  const inline = { paths: { 'b.yaml': 'first' }, pathsFrom: [{ secretRef: { name: 'extra' } }] }
  const { origin } = await fetchAll([{ inline }], lookup, stepContext())
  expect(origin).toBe('inline: 1 file; left out: the b.yaml that the Secret extra replaces')
})
