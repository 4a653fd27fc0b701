import { once } from 'node:events'
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { connect } from 'node:http2'
import { request } from 'node:https'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { runInNewContext } from 'node:vm'
import { ConfigError, createAdmissionServer } from 'kube-deputy'
import { Pod } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { Registry } from 'prom-client'
import { describe, expect, it, onTestFinished } from 'vitest'
import { deferred } from '../../src/core/signals.js'
import { call, localCertificate, recordingLogger, reviewOf } from './support.js'

const certificate = await localCertificate()
const object = { metadata: { name: 'a' }, spec: { containers: [{ name: 'app', unknownField: 1 }] } }

async function serve(setUp, options = {}) {
  const logger = recordingLogger()
  const server = createAdmissionServer({ certificate, host: '127.0.0.1', port: 0, logger, ...options })
  setUp(server)
  await server.start()
  onTestFinished(() => server.stop())
  return { server, port: server.port, ca: certificate.ca, lines: logger.lines }
}

describe.each([true, false])('with http2: %s', (http2) => {
  it('turns an edit into a minimal patch, and echoes the envelope', async () => {
    const target = await serve((server) =>
      server.mutate({ path: '/m', kind: Pod }, (_request, { edit, warn }) => {
        edit().spec.containers.unshift({ name: 'fírst' })
        warn('two\nlines')
        return [{ op: 'add', path: '/metadata/labels', value: {} }]
      }),
    )
    const body = reviewOf({ object }, 'admission.k8s.io/v1beta1')
    const { review, patch } = await call(target, '/m?timeout=10s', {
      http2,
      body,
      type: 'Application/JSON; charset=utf-8',
    })
    expect(review).toMatchObject({ apiVersion: 'admission.k8s.io/v1beta1', kind: 'AdmissionReview' })
    expect(review.response).toMatchObject({
      uid: 'review-1',
      allowed: true,
      patchType: 'JSONPatch',
      warnings: ['two lines'],
    })
    expect(patch).toEqual([
      { op: 'add', path: '/spec/containers/0', value: { name: 'fírst' } },
      { op: 'add', path: '/metadata/labels', value: {} },
    ])
  })

  it('sends no patch for no change, nor with a denial', async () => {
    const target = await serve((server) => {
      server.mutate({ path: '/same' }, (_request, ctx) => void ctx.edit())
      server.mutate({ path: '/no' }, async (_request, ctx) => {
        ctx.deny('not today')
        ctx.edit().metadata.name = 'b'
      })
    })
    const body = reviewOf({ object })
    expect((await call(target, '/same', { http2, body })).response).toEqual({ uid: 'review-1', allowed: true })
    expect((await call(target, '/no', { http2, body })).response).toEqual({
      uid: 'review-1',
      allowed: false,
      status: { status: 'Failure', code: 403, reason: 'Forbidden', message: 'not today' },
    })
  })

  it('refuses malformed reviews without running the handler', async () => {
    let runs = 0
    const target = await serve((server) =>
      server.validate({ path: '/v', kind: Pod }, () => {
        runs++
      }),
    )
    for (const [body, status, message] of [
      ['', 400, 'bad content'],
      [{ kind: 'AdmissionReview' }, 400, 'bad content'],
      ['{"request":', 200, 'the review is not JSON'],
      ['[]', 200, 'must be a JSON object'],
      [{ request: 7 }, 200, 'request must be an object'],
      [reviewOf({}, 'admission.k8s.io/v2'), 200, 'must be an AdmissionReview'],
      [reviewOf({ object: 'pod' }), 200, 'request.object must be an object'],
      [reviewOf({ uid: 1 }), 200, 'request.uid must be a string'],
      [reviewOf({ kind: { group: 'apps', version: 'v1', kind: 'Deployment' } }), 200, 'reviews Pod (v1)'],
    ]) {
      expect(await call(target, '/v', { http2, body })).toMatchObject({
        status,
        response: { allowed: false, status: { message: expect.stringContaining(message) } },
      })
    }
    expect((await call(target, '/v', { http2, body: reviewOf(), type: 'text/plain' })).status).toBe(415)
    expect((await call(target, '/other', { http2, body: reviewOf() })).status).toBe(404)
    expect(runs).toBe(0)
  })

  it.each([true, false])('answers 413 before an oversized body has ended (length declared: %s)', async (declared) => {
    const { port, ca } = await serve((server) => server.validate({ path: '/v' }, () => {}), { maxBodyBytes: 1000 })
    const headers = { 'content-type': 'application/json', ...(declared && { 'content-length': '1000000000' }) }
    const session = http2 ? connect(`https://127.0.0.1:${port}`, { ca }) : undefined
    const outgoing =
      session?.request({ ':method': 'POST', ':path': '/v', ...headers }) ??
      request({ host: '127.0.0.1', port, ca, path: '/v', method: 'POST', headers, agent: false })
    outgoing.on('error', () => {}).write(' '.repeat(declared ? 1 : 1001))
    const [response] = await once(outgoing, 'response')
    expect(response.statusCode ?? response[':status']).toBe(413)
    ;(session ?? outgoing).destroy()
  })

  it('reads a large body whole, across chunks that split characters', async () => {
    const note = '€'.repeat(1_000_000)
    const target = await serve((server) =>
      server.validate({ path: '/v' }, (review, ctx) => ctx.warn(String(review.object.note === note))),
    )
    expect((await call(target, '/v', { http2, body: reviewOf({ object: { note } }) })).response.warnings).toEqual([
      'true',
    ])
  })

  it('answers 500 for a handler that fails, and keeps its message to the log', async () => {
    const target = await serve((server) => {
      server.validate({ path: '/throws' }, () => JSON.parse('private'))
      server.validate({ path: '/rejects' }, () => Promise.reject(new Error('private')))
      server.validate({ path: '/false' }, () => false)
      server.validate({ path: '/foreign' }, () => runInNewContext('Promise.resolve(false)'))
      server.mutate({ path: '/object' }, (_request, ctx) => ctx.edit())
    })
    for (const path of ['/throws', '/rejects', '/false', '/foreign', '/object']) {
      const { status, text } = await call(target, path, { http2, body: reviewOf({ object }) })
      expect([status, text]).toEqual([500, 'the webhook failed; its log has the cause\n'])
      expect(target.lines.at(-1)).toMatchObject({ level: 'error', path, review: 'review-1', err: expect.any(Error) })
    }
  })

  it("gives up a little before the request's timeout", async () => {
    const clock = createManualClock()
    const entered = deferred<any>()
    const hang = (_request, ctx) => new Promise(() => entered.resolve(ctx))
    const target = await serve((server) => server.validate({ path: '/v' }, hang), { clock })
    const reply = call(target, '/v?timeout=5s', { http2, body: reviewOf() })
    const ctx = await entered.promise
    expect(ctx.timeLeftMs()).toBe(4500)
    await clock.advance(4499)
    expect(ctx.signal.aborted).toBe(false)
    await clock.advance(1)
    expect((await reply).status).toBe(504)
    expect([ctx.signal.aborted, clock.pending]).toEqual([true, 0])
  })

  it('goes unready, keeps serving, then lets reviews finish', async () => {
    const clock = createManualClock()
    const [entered, finish] = [deferred(), deferred()]
    let ready = false
    const options = { clock, ready: () => ready, shutdownDelayMs: 2000 }
    const slow = () => (entered.resolve(), finish.promise)
    const target = await serve((server) => server.validate({ path: '/v' }, slow), options)
    const probe = async (path) => (await call(target, path, { http2 })).status
    expect([await probe('/healthz'), await probe('/readyz')]).toEqual([200, 503])
    ready = true
    expect(await probe('/readyz')).toBe(200)

    const stopped = target.server.stop()
    expect([await probe('/healthz'), await probe('/readyz')]).toEqual([200, 503])
    const reply = call(target, '/v', { http2, body: reviewOf() })
    await entered.promise
    await clock.advance(2000)
    await expect(probe('/healthz')).rejects.toThrow('ECONNREFUSED')
    finish.resolve()
    expect((await reply).response.allowed).toBe(true)
    await stopped
    expect(clock.pending).toBe(0)
  })

  it('cuts off what outlasts the drain, and tells the handler', async () => {
    const clock = createManualClock()
    const entered = deferred<AbortSignal>()
    const hang = (_request, ctx) => new Promise(() => entered.resolve(ctx.signal))
    const target = await serve((server) => server.validate({ path: '/v' }, hang), { clock, drainTimeoutMs: 1000 })
    void call(target, '/v', { http2, body: reviewOf() }).catch(() => {})
    const signal = await entered.promise
    const stopped = target.server.stop()
    await clock.advance(1000)
    await stopped
    await eventually(() => signal.aborted)
    expect(clock.pending).toBe(0)
  })
})

it('reloads certificate files after a swap of symlinks, and keeps the old pair while the new is bad', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'certs-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const mount = (version, { cert, key }) => {
    mkdirSync(join(folder, version))
    writeFileSync(join(folder, version, 'tls.crt'), cert.replaceAll('\n', '\r\n'))
    writeFileSync(join(folder, version, 'tls.key'), key)
    symlinkSync(version, join(folder, 'next'))
    renameSync(join(folder, 'next'), join(folder, 'data'))
  }
  const next = await localCertificate()
  mount('1', certificate)
  const files = { certFile: join(folder, 'data/tls.crt'), keyFile: join(folder, 'data/tls.key'), pollIntervalMs: 10 }
  const target = await serve(() => {}, { certificate: files, tls: { minVersion: 'TLSv1.3' } })

  mount('2', { cert: next.cert, key: certificate.key })
  await eventually(() => target.lines.some((line) => line.message === 'keeping the previous certificate'))
  expect((await call(target, '/healthz')).text).toBe('ok')
  mount('3', next)
  await eventually(() => call({ ...target, ca: next.ca }, '/healthz'))
  await expect(call({ ...target, ca: next.ca }, '/healthz', { maxVersion: 'TLSv1.2' })).rejects.toThrow(
    'protocol version',
  )
  expect(JSON.stringify(target.lines)).not.toContain('PRIVATE KEY')
})

it('names the cause when it cannot start', async () => {
  const { port } = await serve(() => {})
  const start = (options) => createAdmissionServer({ certificate, host: '127.0.0.1', port: 0, ...options }).start()
  await expect(start({ port })).rejects.toThrow(/EADDRINUSE.*choose another port/)
  await expect(start({ certificate: { certFile: '/nonexistent.crt', keyFile: 'k' } })).rejects.toThrow(
    '/nonexistent.crt',
  )
  await expect(start({ certificate: { cert: '', key: '' } })).rejects.toThrow(ConfigError)
  expect(() => createAdmissionServer({ certificate }).validate({ path: '/readyz' }, () => {})).toThrow('already served')
})

it('keeps metrics in a registry that two servers share', async () => {
  const registry = new Registry()
  await serve(() => {}, { registry })
  const target = await serve((server) => server.validate({ path: '/v' }, (_request, ctx) => ctx.deny('no')), {
    registry,
  })
  await call(target, '/v', { body: reviewOf() })
  expect(await registry.metrics()).toContain('deputy_admission_duration_seconds_count{path="/v",result="denied"} 1')
  expect(await registry.metrics()).toMatch(/^deputy_admission_certificate_expiry_timestamp_seconds \d{10}$/m)
})

it('keeps the digits of integers past 2^53 that an edit copies or moves', async () => {
  const target = await serve((server) =>
    server.mutate({ path: '/m', kind: Pod }, (request, { edit }) => {
      const { spec }: any = edit()
      spec.copied = (request.object!.spec as { id?: number }).id
      spec.moved = spec.list
      delete spec.list
    }),
  )
  const [id, item] = ['1234567890123456789', '9223372036854775807']
  const body = JSON.stringify(reviewOf({ object: { ...object, spec: { id: 1, list: [2] } } }))
    .replace('"id":1', `"id":${id}`)
    .replace('[2]', `[${item}]`)
  const { review } = await call(target, '/m', { body })
  const patch = Buffer.from(review.response.patch, 'base64').toString()
  expect(patch.match(/\d{16,}/g)).toEqual([id, item])
})
