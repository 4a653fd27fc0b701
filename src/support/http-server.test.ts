import { afterAll, expect, test, vi } from 'vitest'
import { jsonReply, serveHttp } from './http-server.js'

const log = { error: vi.fn() } as never
const routes = {
  '/echo': ({ query }) => jsonReply([...query]),
  '/broken': () => Promise.reject(new Error('private detail')),
}
const options = { purpose: 'debug pages', host: '127.0.0.1', routes, log }
const server = await serveHttp({ ...options, port: 0 })
afterAll(() => server.close())

const get = (path) => fetch(`http://127.0.0.1:${server.port}${path}`)

test('a route gets its query, and answers with JSON', async () => {
  const reply = await get('/echo?key=a%2Fb&key=c?d')
  expect(reply.headers.get('content-type')).toBe('application/json')
  expect(await reply.json()).toEqual([
    ['key', 'a/b'],
    ['key', 'c?d'],
  ])
})

test.each(['/', '//echo', '/echo/', '/%'])('%s is not found', async (path) => {
  expect((await get(path)).status).toBe(404)
})

test("a route's failure goes to the log, not to the caller", async () => {
  const reply = await get('/broken')
  expect([reply.status, await reply.text()]).toEqual([500, 'internal error; see the log'])
  expect(log.error).toHaveBeenCalledWith({ err: new Error('private detail'), path: '/broken' }, expect.any(String))
})

test('a port in use is named, and is free again after close', async () => {
  const first = await serveHttp({ ...options, port: 0 })
  const { port } = first
  await expect(serveHttp({ ...options, port })).rejects.toThrow(`cannot serve debug pages on 127.0.0.1:${port}`)
  await Promise.all([first.close(), first.close()])
  await (await serveHttp({ ...options, port })).close()
})
