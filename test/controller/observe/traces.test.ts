import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { connect, createAdmissionServer, createManager } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { crds } from '../../../src/services/policies/index.js'
import { exportProtocol } from '../../../src/tools/serve/trace-export.js'
import { call, deputy, localCertificate, reviewOf } from '../../webhook/support.js'
import { fetchText, recordingLogger, rule, useCluster } from '../../support/cluster.js'
import { WRITE } from '../writes/support.js'
import { Site, running } from './support.js'

const world = useCluster()
const exporter = new InMemorySpanExporter()
beforeAll(async () => {
  await world.cluster.install(Site, ...crds)
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register()
})
beforeEach(() => exporter.reset())

const spans = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name)

test('a run is a span, its requests are its children, and its log lines and the server get the ids', async () => {
  const t = await running(
    world,
    async (site, ctx) => {
      ctx.log.info({}, 'mine')
      await ctx.apply(ConfigMap, {
        metadata: { namespace: site.metadata.namespace, name: 'out' },
        data: { size: `${site.spec.size}` },
      })
      if (site.spec.size) throw new RangeError('my own words')
    },
    { backoff: { initialMs: 60_000, maxMs: 60_000 } },
  )
  await t.causesAfter(() => t.site('a', { size: 1 }))

  const [first, second] = spans('reconcile site')
  const { traceId, spanId } = first!.spanContext()
  expect(first!.attributes).toEqual({
    'deputy.controller': 'site',
    'deputy.key': `${t.namespace}/a`,
    'deputy.causes': ['start'],
    'deputy.outcome': 'success',
    'deputy.writes': 1,
  })
  expect([second!.parentSpanContext, second!.status]).toEqual([undefined, { code: 2, message: 'RangeError' }])
  const [patch] = spans('PATCH')
  expect(patch!.parentSpanContext).toMatchObject({ traceId, spanId })
  expect(patch!.attributes).toMatchObject({
    'url.path': `/api/v1/namespaces/${t.namespace}/configmaps/out`,
    'http.response.status_code': 201,
  })
  expect(t.manager.lines.find(({ message }) => message === 'mine')).toMatchObject({
    trace_id: traceId,
    span_id: spanId,
  })
  expect(t.manager.debugLines.find(({ message }) => message === 'reconciled')).toMatchObject({
    level: 'debug',
    trace_id: traceId,
    causes: ['start'],
    writes: [`apply ConfigMap ${t.namespace}/out`],
    outcome: 'success',
  })
  expect(t.manager.debugLines).toContainEqual(
    expect.objectContaining({ level: 'debug', kind: 'ConfigMap', to: 'watching' }),
  )
})

test('a review continues the trace of its caller, and passes it on to the next server', async () => {
  const received: unknown[] = []
  const api = createServer((request, response) => (received.push(request.headers.traceparent), response.end())).listen(
    0,
    '127.0.0.1',
  )
  await once(api, 'listening')
  onTestFinished(() => api.close().closeAllConnections())
  const client = connect({
    untrustedKubeconfig: JSON.stringify({
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a' } }],
      clusters: [{ name: 'a', cluster: { server: `http://127.0.0.1:${(api.address() as AddressInfo).port}` } }],
    }),
  })
  const [certificate, logger] = [await localCertificate(), recordingLogger()]
  const server = createAdmissionServer({ certificate, host: '127.0.0.1', port: 0, logger })
  server.validate({ path: '/v' }, async (_, ctx) => {
    ctx.log.info({}, 'mine')
    await client.request({ path: '/version' })
    ctx.deny('no')
  })
  await server.start()
  onTestFinished(() => server.stop())
  const [traceId, spanId] = ['a'.repeat(32), 'b'.repeat(16)]
  await call({ port: server.port, ca: certificate.ca }, '/v', {
    body: reviewOf({ object: {} }),
    headers: { 'content-type': 'application/json', traceparent: `00-${traceId}-${spanId}-01` },
  })
  const [review] = spans('admit /v')
  expect(review).toMatchObject({ parentSpanContext: { traceId, spanId }, attributes: { 'deputy.allowed': false } })
  expect(received).toEqual([`00-${traceId}-${spans('GET')[0]!.spanContext().spanId}-01`])
  expect(logger.lines.find(({ message }) => message === 'mine')).toMatchObject({ trace_id: traceId })
})

test("no cause, page, log line, span or Event has a Secret's value or a token", async () => {
  const secrets = ['first-secret', 'second-secret', '271828182']
  const bad = [
    (actor, key) => actor.patch(Secret, key, { data: { more: 'not base64!' } }),
    (actor, key) => actor.patch(Secret, key, [{ op: 'add', path: '/data/more', value: 5 }]),
    (actor, metadata) => actor.apply(Secret, { metadata, stringData: { more: Number(secrets[2]) } }),
  ]
  const t = await running(
    world,
    async ({ metadata: { namespace }, spec }, ctx) => {
      const tenant = ctx.as('tenant')
      const source = await tenant.get(Secret, { namespace, name: 'in' })
      if (source) await tenant.apply(Secret, { metadata: { namespace, name: 'out' }, data: source.data })
      if (spec.size) await bad[spec.size - 1]!(tenant, { namespace, name: 'out' })
    },
    { reportErrors: 'Ready', backoff: { initialMs: 60_000, maxMs: 60_000 }, manager: { debug: { port: 0 } } },
  )
  await world.cluster.createAccount({ ...t.key('tenant'), rules: [rule(['secrets'], WRITE)] })
  const put = (password: string) => world.admin.apply(Secret, { metadata: t.key('in'), stringData: { password } })
  await t.causesAfter(() => put(secrets[0]!))
  expect(await t.causesAfter(() => put(secrets[1]!))).toMatchObject([{ kind: 'Secret', fields: ['/data/password'] }])
  for (const size of [1, 2, 3]) {
    await t.causesAfter(() => t.site('a', { size }))
    expect(t.inspect().runs[0]?.outcome).toBe('error')
  }

  const said = JSON.stringify([
    (await fetchText(t.manager.stats().debugPort, `/inspect?kind=Site&namespace=${t.namespace}&name=a`)).text,
    t.manager.lines,
    t.manager.debugLines,
    exporter.getFinishedSpans().map(({ name, attributes, status, events }) => [name, attributes, status, events]),
    await t.events('Failed'),
    await world.admin.get(Site, t.key('a')),
  ])
  expect(said).toContain('/data/password')
  for (const secret of secrets) for (const form of [secret, btoa(secret)]) expect(said).not.toContain(form)
  expect(said).not.toMatch(/eyJ[\w-]{20}|Bearer/)
})

test.each([
  [{}, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x' }, 'http/protobuf'],
  [
    {
      OTEL_TRACES_EXPORTER: 'otlp',
      OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc',
      OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'http/json',
    },
    'http/json',
  ],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x', OTEL_TRACES_EXPORTER: 'none' }, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x', OTEL_SDK_DISABLED: 'TRUE' }, undefined],
])('the variables %j ask for %s', (env, protocol) => expect(exportProtocol(env)).toBe(protocol))

test('a service exports its spans when it stops, and follows DEPUTY_LOG_LEVEL', async () => {
  const posts: string[] = []
  const collector = createServer(
    (request, response) =>
      void text(request).then(
        (body) => (posts.push(`${request.url} ${request.headers['content-type']} ${body}`), response.end()),
      ),
  )
  await once(collector.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void collector.close())
  const namespace = await world.cluster.createNamespace()
  await world.admin.create(
    { apiVersion: 'policy.open-cluster-management.io/v1', kind: 'Policy' },
    { metadata: { namespace, name: 'p' }, spec: { disabled: true, 'policy-templates': [] } },
  )
  const flags = [
    '--leader-elect=false',
    '--enable-webhooks=false',
    '--metrics-bind-address=0',
    '--health-probe-bind-address=0',
  ]
  const service = deputy(['policies', `--kubeconfig=${world.cluster.kubeconfig}`, ...flags], {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_SERVICE_NAME: 'named-by-hand',
    DEPUTY_LOG_LEVEL: 'debug',
  })
  await eventually(() => /"controller":"root-policy-spec",.*"trace_id".*"reconciled"/.test(service.output.stderr), {
    timeoutMs: 80_000,
  })
  service.child.kill('SIGTERM')
  expect(await service.exited).toBe(0)
  expect(posts.join()).toMatch(/^\/v1\/traces application\/x-protobuf .*named-by-hand.*reconcile root-policy/s)
})

test('logLevel and DEPUTY_LOG_LEVEL set the level of the default logger, and a wrong one is an error', async () => {
  const debugs = (options = {}) => {
    const manager = createManager({ name: 'a', client: world.admin, ...options })
    onTestFinished(() => manager.stop())
    return manager.log.isLevelEnabled?.('debug')
  }
  onTestFinished(() => void vi.unstubAllEnvs())
  expect([debugs(), debugs({ logLevel: 'debug' })]).toEqual([false, true])
  vi.stubEnv('DEPUTY_LOG_LEVEL', 'DEBUG')
  expect([debugs(), debugs({ logLevel: 'warn' })]).toEqual([true, false])
  vi.stubEnv('DEPUTY_LOG_LEVEL', 'loud')
  expect(debugs).toThrow('DEPUTY_LOG_LEVEL must be one of')
})
