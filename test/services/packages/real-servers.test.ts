import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { ensureHelm } from 'kube-deputy/testing'
import { describe, expect, test } from 'vitest'
import { readinessOf } from '../../../src/services/packages/deploy/readiness.js'
import { factsOf } from '../../../src/services/packages/deploy/target.js'
import { loginFor } from '../../../src/services/packages/registry/login.js'
import { parseReference } from '../../../src/services/packages/registry/reference.js'
import { resolveAll } from '../../../src/services/packages/source/fetch.js'
import { chooseChartVersion } from '../../../src/services/packages/source/helm-chart.js'
import {
  chartYaml,
  fetchAll,
  filesHandler,
  lookupIn,
  scratchDirectory,
  serve,
  stepContext,
  textsOf,
  tgzOf,
  treeOf,
  withLogin,
  writeFiles,
} from './sources.js'

// The habits of chart repositories and registries as they are.

const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex')
const lookup = lookupIn({ login: { username: 'ann', password: 'own' } })
const fetched = async (entry: object, context = {}) =>
  textsOf((await fetchAll([entry], lookup, stepContext(context))).tree)
const chart = tgzOf({ 'shop/Chart.yaml': chartYaml('shop') })
const layers = [{ mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', digest: `sha256:${sha256(chart)}` }]
const manifest = JSON.stringify({ layers })
const files = filesHandler({
  'v2/shop/manifests/1.0.0': manifest,
  [`v2/shop/manifests/sha256:${sha256(manifest)}`]: manifest,
  [`v2/shop/blobs/${layers[0].digest}`]: chart,
})
const registry = (request, response) =>
  files(request, response.setHeader('docker-content-digest', `sha256:${sha256(manifest)}`))
const ociChart = (url: string, more = {}) => ({
  helmChart: { name: 'shop', version: '1.0.0', repository: { url: url.replace('http', 'oci'), ...more } },
})
const CHART = { 'Chart.yaml': chartYaml('shop') }

test('a range chooses the version that Helm chooses', async () => {
  const versions = [
    '0.1.0',
    '0.2.3',
    '1.0.0',
    '1.2.0',
    '1.10.1',
    '2.0.0-rc.1',
    '2.0.0',
    'v2.1.0',
    '2.2',
    '3.0.0-beta.2',
  ]
  const entries = {
    shop: versions.map((version) => ({ apiVersion: 'v2', name: 'shop', version, urls: [`${version}.tgz`] })),
  }
  const archives = Object.fromEntries(versions.map((version) => [`${version}.tgz`, chart]))
  const { url, seen } = await serve(
    filesHandler({ ...archives, 'index.yaml': JSON.stringify({ apiVersion: 'v1', entries }) }),
  )
  const term = fc
    .tuple(
      fc.constantFrom('', '>', '>=', '<', '<=', '!=', '~', '^'),
      fc.constantFrom('0.2', '1', '1.x', '1.0.0-0', '1.2.0', '2.0.0', '2.0.0-0', '2.1'),
    )
    .map((parts) => parts.join(''))
  const range = fc.oneof(
    term,
    fc.tuple(term, fc.constantFrom(', ', ' ', ' || '), term).map((parts) => parts.join('')),
  )
  const [helm, cwd] = [await ensureHelm(), scratchDirectory()]
  for (const version of ['>=1.0.0, !=2.2.0', '>=1.0.0-0', '1.0 - 1.2', ...fc.sample(range, { seed: 1, numRuns: 25 })]) {
    const args = ['pull', 'shop', `--repo=${url}`, `--version=${version}`]
    const theirs = await promisify(execFile)(helm, args, { cwd, env: { HOME: cwd } }).then(
      () => seen.requests.at(-1)?.url.slice(1, -4),
      () => undefined,
    )
    const ours = await Promise.resolve()
      .then(() => chooseChartVersion(versions, { name: 'shop', version }))
      .catch(() => undefined)
    expect(ours, version).toBe(theirs)
  }
})

test.each(['v1.34.1-eks-d96d92f', 'v1.34.1-gke.1014001', 'v1.34.1+k3s1'])(
  'templates get %s without its suffix',
  async (gitVersion) => {
    const discovery: any = { request: async () => ({ gitVersion }) }
    expect(await factsOf(discovery, new AbortController().signal).version()).toBe('1.34.1')
  },
)

test("a chart's relative link keeps the repository's query", async () => {
  const index = 'entries: {shop: [{version: 1.0.0, urls: [a.tgz]}]}'
  const { url } = await serve(filesHandler({ 'index.yaml?sig=1': index, 'a.tgz?sig=1': chart }))
  expect(await fetched({ helmChart: { name: 'shop', repository: { url: `${url}/?sig=1` } } })).toEqual(CHART)
})

test('what was compressed for the transfer is unpacked, and either digest will do', async () => {
  const sent = gzipSync('a: 1')
  const { url } = await serve((_, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(sent))
  for (const digest of [undefined, sha256('a: 1'), sha256(sent)])
    expect(await fetched({ http: { url: `${url}/a.yaml`, sha256: digest } })).toEqual({ 'a.yaml': 'a: 1' })
  await expect(fetched({ http: { url, sha256: sha256('b') } })).rejects.toThrow('was expected')
})

describe('a registry', () => {
  test('is asked only for the digest of a chart that is already rendered', async () => {
    const methods: string[] = []
    const { url } = await serve((request, response) => (methods.push(request.method!), registry(request, response)))
    const { load } = await resolveAll([ociChart(url)], lookup, stepContext())
    expect(methods).toEqual(['HEAD'])
    expect(textsOf((await load()).tree)).toEqual(CHART)
  })

  test('may fail for a moment', async () => {
    let requests = 0
    const { url } = await serve((request, response) =>
      requests++ % 2 ? registry(request, response) : response.writeHead(503).end(),
    )
    expect(await fetched(ociChart(url))).toEqual(CHART)
  })

  test("has its own words quoted, and no other server's", async () => {
    const refusing = (body: object) =>
      serve((_, response) =>
        response
          .writeHead(429, { 'content-type': 'application/json', 'retry-after': '3600' })
          .end(JSON.stringify(body)),
      )
    const limited = await refusing({ errors: [{ code: 'TOOMANYREQUESTS', message: 'pull rate limit' }] })
    await expect(fetched(ociChart(limited.url))).rejects.toThrow(
      /429 Too Many Requests: TOOMANYREQUESTS: pull rate limit$/,
    )
    await expect(fetched(ociChart((await refusing({ internal: 'secret' })).url))).rejects.toThrow(
      /429 Too Many Requests$/,
    )
  })

  test('may offer Bearer after another challenge', async () => {
    const tokens = await serve((_, response) => response.end('{"token":"t"}'))
    const challenges = ['Basic realm="a, Bearer b"', `Bearer realm="${tokens.url}",service="s"`, 'Other realm="c"']
    const { url } = await serve((request, response) =>
      request.headers.authorization === 'Bearer t'
        ? registry(request, response)
        : response.writeHead(401, { 'www-authenticate': challenges }).end(),
    )
    expect(await fetched(ociChart(url))).toEqual(CHART)
  })

  test('gets its login from a helper only if the administrator has named it, and the tenant has none', async () => {
    const directory = scratchDirectory()
    const script = `#!/bin/sh\nread -r host\necho "$1 $host" >> ${directory}/calls\necho '{"Username":"cloud","Secret":"s3cret"}'\n`
    writeFiles(
      directory,
      { 'docker-credential-test': script, 'docker-credential-broken': '#!/bin/sh\necho arn:role >&2\nexit 3' },
      0o755,
    )
    const { url } = await serve(withLogin('cloud:s3cret', registry))
    const { host } = new URL(url)
    const using = (name: string, helper = 'test') => ({
      searchPath: directory,
      plainHosts: [host],
      credentialHelpers: { [name]: helper },
    })
    await expect(fetched(ociChart(url), using(`${host}/other`))).rejects.toThrow('needs a login')
    await expect(fetched(ociChart(url, { secretRef: { name: 'login' } }), using(host))).rejects.toThrow(
      'in secretRef was refused',
    )
    await expect(fetched(ociChart(url), using(host, 'broken'))).rejects.toThrow(
      /docker-credential-broken ended with 3 for \S+$/,
    )
    await expect(fetched(ociChart(url), { ...using(host), plainHosts: [] })).rejects.toThrow('dangerousAllowPlainHTTP')
    expect(await fetched(ociChart(url), using(`${host}/shop`))).toEqual(CHART)
    expect(readFileSync(join(directory, 'calls'), 'utf8')).toBe(`get ${host}\n`)
  })
})

test.each([
  ['1.dkr.ecr.eu-west-1.amazonaws.com', '*.dkr.ecr.*.amazonaws.com', true],
  ['eu-docker.pkg.dev', '*-docker.pkg.dev', true],
  ['1.dkr.ecr.a.b.amazonaws.com', '*.dkr.ecr.*.amazonaws.com', false],
  ['a.example.com:5000', 'a.example.*', false],
  ['aba.example.com', 'ab*ba.example.com', false],
])('%s is covered by a login for %s: %s', (host, name, expected) => {
  const secret = treeOf({ '.dockerconfigjson': JSON.stringify({ auths: { [name]: { auth: 'YTpi' } } }) })
  expect(loginFor(secret, parseReference(`${host}/shop`)) !== undefined).toBe(expected)
})

test.each([
  ['2', { replicas: 4, updatedReplicas: 4, availableReplicas: 2 }, 'ready'],
  ['50%', { replicas: 5, updatedReplicas: 2, availableReplicas: 4 }, 'waiting'],
  ['0', { replicas: 4, updatedReplicas: 4 }, 'waiting'],
  ['some', {}, 'failed'],
])('a Deployment that needs %s new pods available, with %j, is %s', (least, status, state) => {
  const annotations = { 'kapp.k14s.io/apps-v1-deployment-wait-minimum-replicas-available': least }
  const deployment: any = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { annotations },
    spec: { replicas: 4 },
    status,
  }
  expect(readinessOf(deployment).state).toBe(state)
})
