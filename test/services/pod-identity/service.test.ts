import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { connect } from 'kube-deputy'
import { ConfigMap, MutatingWebhookConfiguration, Pod, Secret } from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import { podIdentityWebhook, startPodIdentity } from '../../../src/services/pod-identity/service.js'
import { burst, call, deputy, localCertificate, recordingLogger, reviewOf } from '../../webhook/support.js'
import { arn, configuration, podFor, roleOf, serviceAccount, tenant } from './support.js'

const [cluster, certificate] = await Promise.all([startCluster({ serviceAccountAdmission: true }), localCertificate()])
afterAll(() => cluster.stop())
const admin = cluster.client
const READS = { verb: 'get', resource: 'serviceaccounts' }
const page = async (port, path) => (await fetch(`http://127.0.0.1:${port}${path}`)).text()

/** The service behind a fault proxy, and a namespace whose account `app` has the role `first`. */
async function setUp(options: any = {}, beforeStart?) {
  const namespace = await cluster.createNamespace()
  const shop = tenant(cluster, namespace)
  await shop.setRole('app', arn('first'))
  const proxy = await cluster.startProxy()
  const client = connect({ kubeconfig: proxy.kubeconfigFor((await serviceAccount(cluster, namespace)).kubeconfig) })
  beforeStart?.(proxy)
  const logger = recordingLogger()
  const serving = { certificate, host: '127.0.0.1', port: 0 }
  const configMapNamespace = options.watchConfigMap && namespace
  const service = await startPodIdentity({ client, logger, serving, metricsPort: 0, configMapNamespace, ...options })
  onTestFinished(async () => {
    await admin.delete(MutatingWebhookConfiguration, { name: namespace })
    await service.stop()
    client.close()
    await proxy.stop()
  })
  const target = { port: service.port, ca: certificate.ca }
  const isReady = async () => (await call(target, '/readyz')).status === 200
  if (!beforeStart) await eventually(isReady)

  async function review(account, timeout = '30s') {
    const body = reviewOf({ namespace, object: podFor(account) })
    const { response, patch = [] } = await call(target, `/mutate?timeout=${timeout}`, { body })
    const env = patch.find(({ path }) => path.endsWith('/env'))?.value ?? []
    return { ...response, role: roleOf({ spec: { containers: [{ env }] } }), variables: env.map(({ name }) => name) }
  }
  async function register() {
    await admin.create(
      MutatingWebhookConfiguration,
      configuration(podIdentityWebhook(), namespace, service.port, certificate.ca),
    )
    await eventually(async () => roleOf(await shop.createPod('app', true)) === arn('first'))
  }
  const reads = () =>
    proxy.requests.filter(({ verb, resource }) => verb === 'get' && resource === 'serviceaccounts').length
  const metrics = () => page(service.metricsPort, '/metrics')
  return { ...shop, namespace, proxy, service, target, lines: logger.lines, review, register, isReady, reads, metrics }
}

describe('with its watch 300 ms late', { timeout: 600_000 }, () => {
  const names = Array.from({ length: 100 }, (_, index) => `account-${index}`)

  /** Changes 100 accounts, ten at a time, each followed at once by a pod, and counts the pods that got the wrong role. */
  async function wrongPods(shop, change, expected) {
    const isWrong = async (name) => {
      await change(name)
      return roleOf(await shop.createPod(name)) !== expected(name)
    }
    let wrong = 0
    // More at once would only queue in the API server, and give the watch time to catch up.
    for (let start = 0; start < names.length; start += 10) {
      wrong += (await Promise.all(names.slice(start, start + 10).map(isWrong))).filter(Boolean).length
    }
    return wrong
  }

  it('gives no pod a wrong role after accounts are created, changed, recreated or stripped', async () => {
    const shop = await setUp()
    await shop.register()
    shop.proxy.delay(300, { stage: 'events' })
    const round = (role, change = shop.setRole) =>
      wrongPods(
        shop,
        (name) => change(name, role && arn(`${role}-${name}`)),
        (name) => role && arn(`${role}-${name}`),
      )
    const recreate = async (name, role) => (await shop.remove(name), shop.setRole(name, role))
    expect({
      created: await round('new'),
      recreated: await round('recreated', recreate),
      removed: await round(undefined),
      annotated: await round('annotated'),
    }).toEqual({ created: 0, recreated: 0, removed: 0, annotated: 0 })
  })

  it('resolves new accounts in cached mode too, where a change is stale', async () => {
    const shop = await setUp({ consistency: 'cached' })
    await shop.register()
    shop.proxy.hold({ stage: 'events' })
    expect(await wrongPods(shop, (name) => shop.setRole(name, arn(name)), arn)).toBe(0)
    await shop.setRole('app', arn('second'))
    expect(roleOf(await shop.createPod('app'))).toBe(arn('first'))
  })
})

it('keeps no overlong annotation, and refuses a pod that its additions would make too large', async () => {
  const shop = await setUp()
  await shop.setRole('long', arn('a'.repeat(3000)))
  expect(await shop.review('long')).toMatchObject({
    allowed: false,
    status: { message: expect.stringContaining('too long') },
  })
  const admit = async (count, region) => {
    const metadata = { annotations: { 'eks.amazonaws.com/region': region } }
    const spec = { serviceAccountName: 'app', containers: Array.from({ length: count }, () => ({ name: 'a' })) }
    const body = reviewOf({ namespace: shop.namespace, object: { metadata, spec } })
    return (await call(shop.target, '/mutate', { body })).response.allowed
  }
  const verdicts = [await admit(1000, 'eu-west-1'), await admit(1000, 'a'.repeat(200_000)), await admit(100_000, '')]
  expect(verdicts).toEqual([true, false, false])
})

it('spends one further read on 200 reviews that arrive during one, and none on a cached hit', async () => {
  const shop = await setUp()
  const held = shop.proxy.hold({ match: READS })
  const early = shop.review('app')
  await eventually(() => held.hits === 1)
  await shop.setRole('app', arn('second'))
  const body = reviewOf({ namespace: shop.namespace, object: podFor('app') })
  const { replies } = await burst(shop.target, '/mutate?timeout=30s', body, 200)
  held.undo()
  await early
  expect((await replies).filter((patch) => patch.includes(arn('second')))).toHaveLength(200)
  expect(shop.reads()).toBe(2)

  const cached = await setUp({ consistency: 'cached' })
  const hits = await burst(
    cached.target,
    '/mutate',
    { ...body, request: { ...body.request, namespace: cached.namespace } },
    200,
  )
  expect((await hits.replies).filter((patch) => patch.includes(arn('first')))).toHaveLength(200)
  expect(cached.reads()).toBe(0)
})

describe('when a read fails', () => {
  it.each(['warn', 'deny'])(
    'with the fallback, answers from the cache with a warning, and on %s for what is not there',
    async (onUnresolved) => {
      const shop = await setUp({ onUnresolved, cacheFallback: true })
      shop.proxy.hold({ stage: 'events' })
      await shop.setRole('new', arn('new'))
      const broken = shop.proxy.fail(500, { match: READS })
      expect(await shop.review('app')).toMatchObject({
        allowed: true,
        role: arn('first'),
        warnings: [expect.stringContaining('may be out of date')],
      })
      const problem = expect.stringContaining(`could not read the service account ${shop.namespace}/new`)
      const outcome =
        onUnresolved === 'warn'
          ? { allowed: true, warnings: [problem] }
          : { allowed: false, status: { message: problem } }
      expect(await shop.review('new')).toMatchObject({ ...outcome, role: undefined })
      broken.undo()
      expect((await shop.review('new')).role).toBe(arn('new'))
      expect((await shop.review('nobody')).allowed).toBe(onUnresolved === 'warn')
      expect(await shop.metrics()).toMatch(/missing_sa_count 2\n[^]*cache_fallback_count 1\n/)
    },
  )

  it("refuses the pod, and never gives it the role of the account's predecessor", async () => {
    const shop = await setUp()
    await shop.register()
    shop.proxy.hold({ stage: 'events' })
    await shop.remove('app')
    await shop.setRole('app', arn('reader'))
    shop.proxy.fail(500, { match: READS, times: 1 })
    await expect(shop.createPod('app')).rejects.toThrow('could not read the service account')
    expect(roleOf(await shop.createPod('app'))).toBe(arn('reader'))
  })

  it('admits a pod of the system with a warning, and without a role', async () => {
    const shop = await setUp()
    shop.proxy.fail(500, { match: READS })
    const body = reviewOf({ namespace: 'kube-system', object: podFor('dns') })
    const { response, patch } = await call(shop.target, '/mutate', { body })
    expect([response.allowed, response.warnings.length, patch]).toEqual([true, 1, undefined])
  })

  it("gives up on a hung read within the review's timeout", async () => {
    const shop = await setUp()
    shop.proxy.hold({ match: READS })
    expect(await shop.review('app', '3s')).toMatchObject({ allowed: false, role: undefined })
  })
})

it('refuses a pod whose list of containers to skip cannot be read', async () => {
  const shop = await setUp()
  const object = { ...podFor('app'), metadata: { annotations: { 'eks.amazonaws.com/skip-containers': '"app' } } }
  const { response } = await call(shop.target, '/mutate', { body: reviewOf({ namespace: shop.namespace, object }) })
  expect(response).toMatchObject({ allowed: false, status: { message: expect.stringContaining('skip-containers') } })
})

it('gives each pod the role that the ConfigMap has at that moment, and confines a mistake to its own pods', async () => {
  const shop = await setUp({ watchConfigMap: true })
  const key = { namespace: shop.namespace, name: 'pod-identity-webhook' }
  const write = (config) =>
    admin.apply(ConfigMap, {
      metadata: key,
      data: { config: typeof config === 'string' ? config : JSON.stringify(config) },
    })
  for (const name of ['a', 'b']) await shop.setRole(name, undefined)
  await shop.register()
  shop.proxy.hold({ stage: 'events' })
  for (let round = 0; round < 10; round++) {
    await write({ '*/a': { RoleARN: arn(`a${round}`) } })
    expect(roleOf(await shop.createPod('a'))).toBe(arn(`a${round}`))
  }
  const { volumes } = (await shop.createPod('a')).spec
  expect(volumes[0].projected.sources[0].serviceAccountToken.audience).toBe('sts.amazonaws.com')

  await write({ '*/b': { RoleARN: arn('b'), TokenExpiration: '3600' } })
  expect(roleOf(await shop.createPod('a'))).toBeUndefined()
  await expect(shop.createPod('b')).rejects.toThrow('TokenExpiration must be a JSON number')
  await write({ '*/b': { role_arn: arn('b') } })
  expect(await shop.review('b')).toMatchObject({ role: undefined, warnings: [expect.stringContaining('role_arn')] })
  await write('{"*/a": ')
  await expect(shop.createPod('a')).rejects.toThrow('not valid JSON')
  expect(roleOf(await shop.createPod('app'))).toBe(arn('first'))

  await write({ '*/a': { RoleARN: arn('a') } })
  shop.proxy.fail(500, { match: { verb: 'get', resource: 'configmaps' }, times: 1 })
  await expect(shop.createPod('a')).rejects.toThrow('could not read the ConfigMap')
  expect(roleOf(await shop.createPod('a'))).toBe(arn('a'))
  await admin.delete(ConfigMap, key)
  expect(roleOf(await shop.createPod('a'))).toBeUndefined()
})

it.each(['serviceaccounts', 'configmaps'])(
  'is unready until it has listed %s, yet right meanwhile',
  async (resource) => {
    let held
    const match = (request) => request.resource === resource && request.verb !== 'get'
    const shop = await setUp({ watchConfigMap: true, consistency: 'cached' }, (proxy) => (held = proxy.hold({ match })))
    expect((await shop.review('app')).role).toBe(arn('first'))
    expect([await shop.isReady(), (await call(shop.target, '/healthz')).text]).toEqual([false, 'ok'])
    held.undo()
    await eventually(shop.isReady)
  },
)

it('follows the ConfigMap through bad keys, bad JSON and deletion, and asks the account first', async () => {
  const shop = await setUp({ watchConfigMap: true, consistency: 'cached' })
  const key = { namespace: shop.namespace, name: 'pod-identity-webhook' }
  const write = (config) => admin.apply(ConfigMap, { metadata: key, data: { config } })
  const becomes = (name, role) => eventually(async () => expect((await shop.review(name)).role).toBe(role))
  const entry = (role) => ({ RoleARN: arn(role) })
  await write(JSON.stringify({ bare: entry('x'), 'test-*/a': entry('a'), '*/b': entry('b'), '*/own': entry('mapped') }))
  await becomes('a', arn('a'))

  const stalled = shop.proxy.hold({ stage: 'events', match: { resource: 'serviceaccounts' } })
  await shop.setRole('own', arn('own'))
  expect((await shop.review('own')).role).toBe(arn('own'))
  stalled.undo()

  await write('{"broken')
  await eventually(() => shop.lines.some(({ message }) => message === 'the ConfigMap of roles is unusable'))
  expect(await shop.review('a')).toMatchObject({ allowed: false, role: undefined })
  await write(JSON.stringify({ '*/b': entry('b') }))
  await becomes('a', undefined)
  await becomes('b', arn('b'))
  await admin.delete(ConfigMap, key)
  await becomes('b', undefined)
})

it('follows a credentials file that is swapped by symlink', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'credentials-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  let version = 0
  const mount = (text) => {
    mkdirSync(join(folder, `${++version}`))
    writeFileSync(join(folder, `${version}`, 'config'), text)
    symlinkSync(`${version}`, join(folder, 'next'))
    renameSync(join(folder, 'next'), join(folder, '..data'))
  }
  symlinkSync('..data/config', join(folder, 'config'))
  mount('{"identities": 1}')
  const shop = await setUp({ credentialsFile: join(folder, 'config') }, () => {})
  await eventually(() => shop.proxy.openWatches === 1)
  expect(await shop.isReady()).toBe(false)
  expect(shop.lines).toContainEqual(expect.objectContaining({ problem: 'identities must be a JSON array, not 1' }))
  rmSync(join(folder, '..data'))
  await eventually(shop.isReady)
  await shop.register()
  const isListed = async () => (await shop.review('app')).variables.includes('AWS_CONTAINER_CREDENTIALS_FULL_URI')
  mount(JSON.stringify({ identities: [{ namespace: shop.namespace, serviceAccount: 'app' }] }))
  await eventually(isListed)
  expect((await shop.createPod('app')).metadata.labels).toEqual({ 'eks.amazonaws.com/pod-identity': 'enabled' })

  mount('{"identities": [')
  await eventually(() => expect(shop.createPod('app')).rejects.toThrow('the credentials file is unusable'))
  mount('')
  await eventually(async () => (await shop.review('app')).role === arn('first'))
})

it('neither watches nor touches what is outside its namespaces', async () => {
  const shop = await setUp({ namespaces: ['default'], onUnresolved: 'deny' })
  expect(await shop.review('app')).toEqual({ uid: 'review-1', allowed: true, variables: [] })
  const asked = shop.proxy.requests.filter(({ resource }) => resource === 'serviceaccounts')
  expect(new Set(asked.map(({ namespace }) => namespace))).toEqual(new Set(['default']))
})

it('gets awkward pods past the API server', async () => {
  const shop = await setUp()
  await shop.register()
  const container = {
    name: 'app',
    image: 'x',
    volumeMounts: [{ name: 'own', mountPath: '/var/run/secrets/eks.amazonaws.com/serviceaccount' }],
  }
  const annotations = {
    'eks.amazonaws.com/token-expiration': '99999999999',
    'eks.amazonaws.com/role-session-name': '{pod}',
  }
  const pod = await admin.create(Pod, {
    metadata: { namespace: shop.namespace, name: 'awkward', annotations },
    spec: { serviceAccountName: 'app', containers: [container], volumes: [{ name: 'own', emptyDir: {} }] },
  })
  expect(pod.spec.volumes[0].projected.sources[0].serviceAccountToken.expirationSeconds).toBe(2 ** 32)
  expect(pod.spec.containers[0].env.at(-1).valueFrom.fieldRef.fieldPath).toBe('metadata.name')

  const refusal = async (body) => (await call(shop.target, '/mutate', { body })).response?.status?.message
  expect(await call(shop.target, '/mutate', { body: '' })).toMatchObject({ status: 200, response: { allowed: false } })
  expect(await refusal(reviewOf({ object: { spec: { containers: 1 } } }))).toBe(
    'spec.containers must be a list of objects',
  )
})

describe('the command', { timeout: 300_000 }, () => {
  it("runs on an existing manifest's flags, issues its certificate, and stops cleanly", async () => {
    const namespace = await cluster.createNamespace()
    const shop = tenant(cluster, namespace)
    await shop.setRole('app', 'bare')
    const { kubeconfig, token } = await serviceAccount(cluster, namespace)
    const flags = `--bind-address=127.0.0.1 --port 0 --metrics-port=0 --namespace=${namespace} --logtostderr -v=4 --resync-period=1m
      --webhook-config-name=${namespace} --tls-hosts=127.0.0.1 --shutdown-delay=0 --enable-debugging-handlers
      --aws-account-id=444455556666 --aws-default-region=us-gov-west-1 --sts-regional-endpoint --token-expiration=3600`
    const run = deputy(['pod-identity', '--kubeconfig', kubeconfig, ...flags.split(/\s+/)])
    onTestFinished(() => void run.child.kill('SIGKILL'))
    const { port, metricsPort } = await eventually(() => run.logged('listening'), { timeoutMs: 180_000 })
    await admin.create(MutatingWebhookConfiguration, configuration(podIdentityWebhook(), namespace, port))
    const role = 'arn:aws-us-gov:iam::444455556666:role/bare'
    await eventually(async () => expect(roleOf(await shop.createPod('app', true))).toBe(role))

    const cached = async () => JSON.parse(await page(metricsPort, '/debug/alpha/cache'))[`${namespace}/app`]
    await page(metricsPort, '/debug/alpha/cache/clear')
    await eventually(async () =>
      expect(await cached()).toEqual({
        RoleARN: role,
        Audience: 'sts.amazonaws.com',
        UseRegionalSTS: true,
        TokenExpiration: 3600,
      }),
    )
    const { data } = await admin.get(Secret, { namespace, name: 'pod-identity-webhook' })
    const target = { port, ca: Buffer.from(data['ca.crt'], 'base64') }
    const servername = `pod-identity-webhook.${namespace}.svc`
    expect((await call(target, '/debug/alpha/deny', { body: reviewOf(), servername })).response.allowed).toBe(false)
    expect((await call(target, '/debug/alpha/500', { body: reviewOf() })).status).toBe(500)

    const metrics = await page(metricsPort, '/metrics')
    for (const line of [
      /^http_request_count\{verb="POST",path="\/mutate",code="200"\} [1-9]/m,
      /^http_request_latencies_bucket\{verb="POST",path="\/mutate",le="8000000"\} [1-9]/m,
      /^http_request_duration_microseconds_sum\{verb="POST",path="\/mutate"\} [1-9]/m,
      /^pod_identity_webhook_pod_count\{method="sts_web_identity"\} [1-9]/m,
      /^pod_identity_webhook_used 1$/m,
      /^# TYPE certificate_manager_server_rotation_seconds histogram$/m,
      /^# TYPE process_cpu_seconds_total counter$/m,
    ]) {
      expect(metrics).toMatch(line)
    }
    run.child.kill('SIGTERM')
    expect(await run.exited).toBe(0)
    for (const secret of [token, data['tls.key'], 'PRIVATE KEY']) expect(run.output.stderr).not.toContain(secret)
  })

  it.each([
    [['--in-cluster=false', '--tls-cert=/nonexistent/tls.crt'], /cannot read the serving certificate.*nonexistent/],
    [['--watch-container-credentials-config=/nonexistent/config'], /folder of the credentials file/],
    [['--compose-role-arn'], /AWS_EC2_METADATA_DISABLED.*pass --aws-account-id/],
  ])('refuses %j', async (flags, message) => {
    const { main } = await import('../../../src/cli/commands/pod-identity.js')
    vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true')
    onTestFinished(() => void vi.unstubAllEnvs())
    const argv = [
      '--kubeconfig',
      cluster.kubeconfig,
      '--bind-address=127.0.0.1',
      '--port=0',
      '--metrics-port=0',
      ...flags,
    ]
    await expect(main(argv)).rejects.toThrow(message)
  })
})
