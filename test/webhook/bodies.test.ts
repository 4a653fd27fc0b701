import { once } from 'node:events'
import { connect } from 'node:http2'
import { request } from 'node:https'
import { createConnection } from 'node:net'
import { createAdmissionServer } from 'kube-deputy'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { deferred } from '../../src/core/signals.js'
import { call, localCertificate, recordingLogger, reviewOf } from './support.js'

const certificate = await localCertificate()
const MiB = 2 ** 20

describe.each([true, false])('with http2: %s', (http2) => {
  async function serve(handler = (): Promise<void> | void => {}) {
    const clock = createManualClock()
    const server = createAdmissionServer({ certificate, host: '127.0.0.1', port: 0, logger: recordingLogger(), clock })
    server.validate({ path: '/v' }, handler)
    await server.start()
    const target = { port: server.port, ca: certificate.ca }
    const session = http2
      ? connect(`https://127.0.0.1:${server.port}`, { ...target, maxSessionMemory: 200 })
      : undefined
    session?.on('error', () => {})
    const opened: { destroy(): void }[] = session ? [session] : []
    onTestFinished(() => (opened.forEach((each) => each.destroy()), server.stop()))
    const codes: number[] = []
    function leaveUnfinished(text: string) {
      const [path, headers] = ['/v?timeout=5s', { 'content-type': 'application/json' }]
      const outgoing =
        session?.request({ ':method': 'POST', ':path': path, ...headers }).resume() ??
        request({ ...target, host: '127.0.0.1', path, method: 'POST', headers, agent: false })
      outgoing.on('response', (response) => codes.push(response.statusCode ?? response[':status']))
      opened.push(outgoing.on('error', () => {}))
      outgoing.write(text)
      return outgoing
    }
    const review = async (object?: object) => (await call(target, '/v', { http2, body: reviewOf({ object }) })).status
    return { target, clock, codes, leaveUnfinished, review }
  }

  test('a body that never ends is refused at the deadline, and its stream is closed', async () => {
    const { clock, codes, leaveUnfinished } = await serve()
    const closed = once(leaveUnfinished('{'), 'close').catch(() => {})
    await eventually(() => clock.pending > 0)
    await clock.advance(4000)
    expect(codes).toEqual([])
    await clock.advance(1000)
    await closed
    expect([codes, clock.pending]).toEqual([[408], 0])
  })

  test('idle connections make way for reviews', async () => {
    const { target, review } = await serve()
    const sockets = []
    onTestFinished(() => sockets.forEach((socket) => socket.destroy()))
    for (let count = 0; count < 1005; count++) {
      sockets.push(createConnection(target.port, '127.0.0.1').on('error', () => {}))
      await once(sockets.at(-1).resume(), 'connect')
    }
    await eventually(() => sockets.filter((socket) => socket.destroyed).length >= 5)
    expect([await review(), sockets.at(-1).destroyed]).toEqual([200, false])
  })

  test('large unfinished bodies give way, and other reviews go on', async () => {
    const { codes, leaveUnfinished, review } = await serve()
    for (let count = 0; count < 7; count++) leaveUnfinished(' '.repeat(15 * MiB))
    await eventually(() => codes.length >= 3)
    expect(new Set(codes)).toEqual(new Set([503]))
    expect([await review(), await review({ note: 'a'.repeat(6 * MiB) })]).toEqual([200, 200])
  })

  test('a review counts by its parsed size until it is answered', async () => {
    const [entered, finish] = [deferred(), deferred()]
    let calls = 0
    const { review } = await serve(() => (calls++ === 0 ? (entered.resolve(), finish.promise) : undefined))
    const dense = (count: number) => ({ items: Array.from({ length: count }, () => ({})) })
    expect(await review(dense(1_000_000))).toBe(413)
    const first = review(dense(400_000))
    await entered.promise
    expect([await review(dense(400_000)), await review({ note: '{,'.repeat(MiB) })]).toEqual([503, 200])
    finish.resolve()
    expect(await first).toBe(200)
    await eventually(async () => (await review(dense(400_000))) === 200)
  })
})
