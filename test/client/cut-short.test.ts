import { constants, createSecureServer } from 'node:http2'
import { createServer } from 'node:https'
import { ConnectionError, connect } from 'kube-deputy'
import { describe, expect, onTestFinished, test } from 'vitest'
import { certificate, serve } from '../support/loopback.js'

describe.each([
  ['HTTP/2', createSecureServer],
  ['HTTP/1.1', createServer],
])('over %s, half of a text reply is an error', (_, create: any) => {
  /** `interrupt` runs once the client has the first half. */
  async function halfReply(interrupt, { requestTimeoutMs = 60_000 } = {}) {
    const pair = certificate('server', { hosts: 'IP:127.0.0.1' })
    const caller = new AbortController()
    let response
    const { address, drop } = await serve(
      create(pair, (_, reply) => {
        response = reply.writeHead(200, { 'content-type': 'text/plain', warning: '299 - "begun"' })
        response.write('first half, ')
      }),
    )
    const cluster = { server: address, 'certificate-authority-data': btoa(pair.cert) }
    const client = connect({
      untrustedKubeconfig: JSON.stringify({
        'current-context': 'c',
        contexts: [{ name: 'c', context: { cluster: 'c' } }],
        clusters: [{ name: 'c', cluster }],
      }),
      requestTimeoutMs,
      onWarning: () => setTimeout(() => interrupt({ caller, response, drop }), 20),
    })
    onTestFinished(() => client.close())
    return client.request({ path: '/log', signal: caller.signal })
  }

  test("when the caller's signal ends it", async () => {
    await expect(halfReply(({ caller }) => caller.abort(new Error('enough')))).rejects.toThrow('enough')
  })

  test('when its time is up', async () => {
    await expect(halfReply(() => {}, { requestTimeoutMs: 500 })).rejects.toThrow('no answer within 500 ms')
  })

  test('when the connection drops', async () => {
    await expect(halfReply(({ drop }) => drop())).rejects.toThrow(ConnectionError)
  })

  test.each(['NGHTTP2_CANCEL', 'NGHTTP2_INTERNAL_ERROR'])('when the server gives up, with %s', async (code) => {
    const reset = ({ response }) => {
      // `close` alone would first end the body in good order.
      if (response.stream) response.stream.end = () => {}
      return response.stream ? response.stream.close(constants[code]) : response.destroy()
    }
    await expect(halfReply(reset)).rejects.toThrow(ConnectionError)
  })

  test('but both halves are not', async () => {
    expect(await halfReply(({ response }) => response.end('second half'))).toBe('first half, second half')
  })
})
