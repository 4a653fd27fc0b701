import { once } from 'node:events'
import { type ServerResponse, createServer } from 'node:http'
import { type AddressInfo, type Socket, connect } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { Abort } from '../../core/signals.js'
import { eventually } from '../../support/eventually.js'
import { createManualClock } from '../../testing/manual-clock.js'
import { BurstPool } from './burst-pool.js'
import { type HttpRequest, NotProcessed } from './exchange.js'

const requestOf = (more?: Partial<HttpRequest>) => ({
  method: 'POST',
  path: '/',
  headers: {},
  body: '{}',
  signal: new Abort(),
  ...more,
})

/** A pool in a burst, and a server that answers only when told to. */
async function setUp(open?: () => Promise<Socket>) {
  const clock = createManualClock()
  const waiting: ServerResponse[] = []
  const server = createServer((_, response) => waiting.push(response)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  const sockets: Socket[] = []
  let dials = 0
  const dial = async () => {
    dials++
    if (open) return open()
    const socket = connect(port, '127.0.0.1')
    sockets.push(socket)
    await once(socket, 'connect')
    return socket
  }
  const pool = new BurstPool(`http://127.0.0.1:${port}`, dial, { pingAfterMs: 30_000, pingTimeoutMs: 15_000 }, clock)
  onTestFinished(() => {
    pool.destroy()
    server.close().closeAllConnections()
  })
  const offer = (count: number) => Array.from({ length: count }, () => pool.trySend(requestOf())).filter(Boolean).length
  /** Offers the request until a connection takes it. */
  const send = (more?: Partial<HttpRequest>) =>
    eventually(() => {
      const reply = pool.trySend(requestOf(more))
      return reply ? { outcome: reply.then(({ text }) => text).catch((error: unknown) => error) } : false
    })
  offer(31)
  return { clock, pool, waiting, sockets, dials: () => dials, offer, send }
}

test('dials from 32 requests a second, one connection at a time, and makes no request wait for it', async () => {
  const { dials, offer } = await setUp(() => new Promise(() => {}))
  expect(dials()).toBe(0)
  expect([offer(100), dials()]).toEqual([0, 1])
})

test('has at most 16 connections, uses them again, and stops when requests slow down', async () => {
  const { clock, waiting, dials, offer, send } = await setUp()
  const sent = []
  while (sent.length < 16) sent.push(await send())
  expect([offer(5), dials()]).toEqual([0, 16])
  await eventually(() => waiting.length === 16)
  for (const response of waiting) response.end('é')
  for (const { outcome } of sent) expect(await outcome).toBe('é')
  await send()
  expect(dials()).toBe(16)
  await clock.advance(2000)
  expect(offer(31)).toBe(0)
})

test('rests for a minute after a dial fails', async () => {
  const { clock, dials, offer } = await setUp(() => Promise.reject(new Error('the server offers only HTTP/2')))
  offer(1)
  await clock.advance(0)
  await clock.advance(59_000)
  expect([offer(40), dials()]).toEqual([0, 1])
  await clock.advance(1000)
  expect([offer(40), dials()]).toEqual([0, 2])
})

test('a reply that is cut short is an error, and the request is not taken for unsent', async () => {
  const { waiting, dials, offer, send } = await setUp()
  const { outcome } = await send()
  const response = await eventually(() => waiting[0] ?? false)
  response.write('half', () => response.destroy())
  expect(await outcome).toEqual(expect.any(Error))
  expect(await outcome).not.toBeInstanceOf(NotProcessed)
  expect([offer(40), dials()]).toEqual([0, 1])
})

test('a request is given back if its connection closes first, and dropped if the last check aborts it', async () => {
  const { pool, sockets, waiting, send } = await setUp()
  const signal = new Abort()
  const aborted = await send({ signal, onSend: () => signal.abort(new Error('the Lease has run out')) })
  expect(await aborted.outcome).toBeInstanceOf(NotProcessed)
  const closed = await eventually(() => {
    const outcome = pool.trySend(requestOf())?.catch((error: unknown) => error)
    if (outcome) sockets.at(-1)?.destroy()
    return outcome ? { outcome } : false
  })
  expect(await closed.outcome).toBeInstanceOf(NotProcessed)
  expect([waiting, sockets.map(({ bytesWritten }) => bytesWritten)]).toEqual([[], [0, 0]])
})

test('a retired connection finishes its request, and is not used again', async () => {
  const { pool, waiting, sockets, send } = await setUp()
  const { outcome } = await send()
  pool.retire()
  ;(await eventually(() => waiting[0] ?? false)).end('done')
  expect([await outcome, sockets[0]?.destroyed]).toEqual(['done', true])
})

test("loading undici leaves the program's fetch with Node's own dispatcher", async () => {
  await (await setUp()).send()
  const { Agent, getGlobalDispatcher } = await import('undici')
  expect(getGlobalDispatcher()).toBeDefined()
  expect(getGlobalDispatcher()).not.toBeInstanceOf(Agent)
})
