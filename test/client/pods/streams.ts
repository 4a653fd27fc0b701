import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer as createHttpServer } from 'node:http'
import { connect as connectTcp, createServer } from 'node:net'
import { buffer, text } from 'node:stream/consumers'
import { inspect } from 'node:util'
import { ApiError, connect, ConnectionError, ExecError } from 'kube-deputy'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, expect, onTestFinished, test } from 'vitest'
import { serve } from '../../support/loopback.js'
import { placePod } from './kubelet.js'

const namespace = 'default'
const digest = (data) => createHash('sha256').update(data).digest('hex')

/** What exec and port-forward do, whichever kubelet is at the other end. */
export function testStreams(world, kubeletPort) {
  let pod
  beforeAll(async () => {
    pod = await placePod(world.admin, { namespace, name: 'db' }, kubeletPort())
  })

  /** A client whose connections pass a relay that can be cut or silenced. */
  async function relayed(options = {}) {
    const sockets = []
    const relay = await serve(
      createServer((near) => {
        const far = connectTcp(Number(new URL(world.cluster.url).port), '127.0.0.1')
        near.on('error', () => {}).on('close', () => far.destroy())
        sockets.push(
          near,
          far.on('error', () => {}),
        )
        near.pipe(far).pipe(near)
      }),
    )
    const client = connect({ kubeconfig: world.cluster.kubeconfig, server: `https://${relay.address}`, ...options })
    onTestFinished(() => client.close())
    return { client, cut: relay.drop, silence: () => sockets.forEach((socket) => socket.unpipe()) }
  }

  test('arguments stay arguments', async () => {
    const words = ['a b', '', '$(id); *', '&command=x#', '\'"\\', '100%+é\n😀']
    const result = await world.admin.exec(pod, ['printf', '[%s]', ...words])
    expect(result).toEqual({ stdout: words.map((word) => `[${word}]`).join(''), stderr: '', exitCode: 0 })
    await expect(world.admin.exec(pod, 'ls -l')).rejects.toThrow('a list of strings')
  })

  test('input of any size reaches the command, and ends', async () => {
    expect((await world.admin.exec(pod, ['wc', '-c'], { stdin: '' })).stdout.trim()).toBe('0')
    const data = randomBytes(3 << 20)
    const chunks = []
    const onStdout = async (chunk) => chunks.push(await new Promise((resolve) => setImmediate(resolve, chunk)))
    await world.admin.exec(pod, ['cat'], { stdin: data, onStdout, maxBytes: 10 })
    expect(digest(Buffer.concat(chunks))).toBe(digest(data))
  })

  test("a failure of the caller's own streams is the error", async () => {
    const failure = new Error('the disk failed')
    async function* stdin() {
      yield 'half'
      throw failure
    }
    await expect(world.admin.exec(pod, ['cat'], { stdin: stdin() })).rejects.toBe(failure)
    await expect(world.admin.exec(pod, ['echo'], { onStdout: () => Promise.reject(failure) })).rejects.toBe(failure)
  })

  test('a non-zero exit names the program, the code and its last words, but neither arguments nor output', async () => {
    const command = ['sh', '-c', 'echo hunter2; echo no such table >&2; exit 3']
    const error = await world.admin.exec(pod, command).catch((thrown) => thrown)
    expect(error).toBeInstanceOf(ExecError)
    expect(error.message).toBe('sh in the pod default/db exited with code 3: no such table')
    expect([error.stdout, inspect(error).includes('hunter2')]).toEqual(['hunter2\n', false])
    const result = await world.admin.exec(pod, command, { throwOnFailure: false })
    expect(result).toEqual({ stdout: 'hunter2\n', stderr: 'no such table\n', exitCode: 3 })
  })

  test('a missing program, container or pod is named', async () => {
    const { admin } = world
    await expect(admin.exec(pod, ['no-such-program'])).rejects.toThrow(
      /^cannot run no-such-program in the pod default\/db: ./,
    )
    await expect(admin.exec(pod, ['true'], { container: 'nope' })).rejects.toThrow(
      'container nope is not valid for pod db',
    )
    await expect(admin.exec({ namespace, name: 'gone' }, ['true'])).rejects.toThrow('pods "gone" not found')
    await expect(admin.portForward({ namespace, name: 'gone' }, 80)).rejects.toBeInstanceOf(ApiError)
  })

  test('output is bounded', async () => {
    await expect(world.admin.exec(pod, ['head', '-c', '200000', '/dev/zero'], { maxBytes: 100_000 })).rejects.toThrow(
      'wrote more than 100000 bytes',
    )
  })

  const SLOW = ['sh', '-c', 'echo started; exec sleep 5']

  test('a stream that breaks, falls silent or is aborted throws', async () => {
    const { client, cut, silence } = await relayed({ pingAfterMs: 50, pingTimeoutMs: 1500 })
    const broken = await client.exec(pod, SLOW, { onStdout: cut }).catch((error) => error)
    expect([broken.constructor, broken.message]).toEqual([
      ConnectionError,
      expect.stringContaining('may still be running'),
    ])
    await expect(client.exec(pod, SLOW, { onStdout: silence })).rejects.toThrow('no answer to a ping')
    const stop = new AbortController()
    const onStdout = () => stop.abort(new Error('enough'))
    await expect(client.exec(pod, SLOW, { onStdout, signal: stop.signal })).rejects.toThrow('enough')
  })

  test('a command that is slow to read its input is not taken for dead', async () => {
    const { client } = await relayed({ pingAfterMs: 50, pingTimeoutMs: 1500 })
    const { stdout } = await client.exec(pod, ['sh', '-c', 'sleep 2; wc -c'], { stdin: Buffer.alloc(1 << 20) })
    expect(Number(stdout)).toBe(1 << 20)
  })

  test('a tunnel carries several connections at once, and stops listening when closed', async () => {
    const { port } = await serve(createHttpServer((request, response) => request.pipe(response)))
    const tunnel = await world.admin.portForward(pod, port)
    const url = `http://127.0.0.1:${tunnel.port}`
    const bodies = [1, 70_000, 1 << 20].map((size) => randomBytes(size))
    const echo = async (body) => digest(await buffer((await fetch(url, { method: 'POST', body })).body))
    expect(await Promise.all(bodies.map(echo))).toEqual(bodies.map(digest))
    await tunnel[Symbol.asyncDispose]()
    await expect(once(connectTcp(tunnel.port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED')
  })

  test('a reply arrives after the local side has ended, and the connection in the pod is then closed', async () => {
    let open = 0
    const target = createServer((socket) => {
      open++
      socket.on('error', () => {}).on('close', () => open--)
      socket.on('data', (data) => socket.write(`got ${data.toString()}`))
    })
    const tunnel = await world.admin.portForward(pod, (await serve(target)).port)
    expect(await text(connectTcp(tunnel.port, '127.0.0.1').end('this'))).toBe('got this')
    await eventually(() => open === 0)
    await tunnel.close()
  })

  test('a server that closes ends the local connection in good order', async () => {
    const { port } = await serve(createServer((socket) => socket.on('error', () => {}).end('hello')))
    const tunnel = await world.admin.portForward(pod, port)
    expect(await text(connectTcp(tunnel.port, '127.0.0.1'))).toBe('hello')
    await tunnel.close()
  })

  test('a port on which nothing listens resets the connection, and closing tells why', async () => {
    const closed = createServer()
    const { port } = await serve(closed)
    closed.close()
    const tunnel = await world.admin.portForward(pod, port)
    await expect(text(connectTcp(tunnel.port, '127.0.0.1'))).rejects.toThrow('ECONNRESET')
    await expect(tunnel.close()).rejects.toThrow(new RegExp(`port ${port} of the pod default/db: .*refused`, 'i'))
  })
}
