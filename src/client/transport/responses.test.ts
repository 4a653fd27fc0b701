import { once } from 'node:events'
import { connect, createServer } from 'node:http2'
import type { AddressInfo } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { readText } from './responses.js'

test('an empty body that ended before anyone read it is read as empty', async () => {
  const server = createServer().on('stream', (stream) => stream.respond({ ':status': 304 }, { endStream: true }))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const session = connect(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)
  onTestFinished(() => {
    session.destroy()
    server.close()
  })
  const body = session.request()
  await once(body, 'close')
  expect(await readText({ status: 304, headers: {}, body })).toBe('')
})
