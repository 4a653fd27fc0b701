import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { connect as connectTcp, createServer } from 'node:net'
import { join } from 'node:path'
import { connect, ConnectionError, systemClock } from 'kube-deputy'
import { Pod } from 'kube-deputy/kinds'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { useCluster } from '../../support/cluster.js'
import { scratchDirectory, serve } from '../../support/loopback.js'
import { PASS_WEBSOCKETS, placePod, startKubelet } from './kubelet.js'
import { testStreams } from './streams.js'

const world = useCluster(PASS_WEBSOCKETS)
const namespace = 'default'
let kubelet, pair
beforeAll(async () => {
  kubelet = await startKubelet()
  const annotations = { 'kubectl.kubernetes.io/default-container': 'second' }
  pair = await placePod(world.admin, { namespace, name: 'pair', annotations }, kubelet.port, ['first', 'second'])
})
afterAll(() => kubelet.stop())

describe('streams', () => testStreams(world, () => kubelet.port))

test("exec takes the kubeconfig's proxy and impersonation", async () => {
  const tunnelled = []
  const proxy = createHttpServer().on('connect', ({ url }, near) => {
    tunnelled.push(url)
    const far = connectTcp(Number(url.split(':')[1]), '127.0.0.1', () => near.write('HTTP/1.1 200 OK\r\n\r\n'))
    near
      .on('error', () => {})
      .pipe(far.on('error', () => {}))
      .pipe(near)
  })
  const config = parse(readFileSync(world.cluster.kubeconfig, 'utf8'))
  config.clusters[0].cluster['proxy-url'] = `http://${(await serve(proxy)).address}`
  config.users[0].user.as = 'nobody'
  const kubeconfig = join(scratchDirectory(), 'config')
  writeFileSync(kubeconfig, stringify(config))
  const client = connect({ kubeconfig })
  onTestFinished(() => client.close())
  await expect(client.exec(pair, ['true'])).rejects.toThrow('User "nobody" cannot get resource "pods/exec"')
  expect(tunnelled).toEqual([new URL(world.cluster.url).host])
})

test('an exec whose connection breaks before the answer is not sent again', async () => {
  let requests = 0
  const { address } = await serve(createServer((socket) => socket.once('data', () => (requests++, socket.destroy()))))
  const client = connect({ kubeconfig: world.cluster.kubeconfig, server: `http://${address}` })
  await expect(client.exec(pair, ['true'])).rejects.toBeInstanceOf(ConnectionError)
  expect(requests).toBe(1)
})

test('a server that cannot end the input is not taken for a lack of rights', async () => {
  const { address } = await serve(createHttpServer((_, response) => response.writeHead(403).end()))
  const client = connect({ kubeconfig: world.cluster.kubeconfig, server: `http://${address}` })
  await expect(client.exec(pair, ['cat'], { stdin: '' })).rejects.toThrow('with stdin, which needs Kubernetes 1.30')
})

describe('logs', () => {
  const gather = async (lines, into = []) => {
    for await (const line of lines) into.push(line)
    return into
  }

  test('options reach the kubelet, and a pod names its default container', async () => {
    kubelet.onLog = (url, response) => response.end(`${url.pathname}?${url.searchParams}`)
    const options = { tailLines: 5, since: new Date('2026-01-02T03:04:05.678Z'), previous: true, timestamps: true }
    expect(decodeURIComponent(await world.admin.logs(pair, options))).toBe(
      '/containerLogs/default/pair/second?previous=true&sinceTime=2026-01-02T03:04:05Z&tailLines=5&timestamps=true',
    )
    await expect(world.admin.logs({ namespace, name: 'pair' })).rejects.toThrow('choose one of: [first second]')
    await expect(world.admin.logs(pair, { container: 'third' })).rejects.toThrow('container third is not valid')
  })

  test('lines are whole across chunks, and neither empty ones nor the last is lost', async () => {
    const bytes = Buffer.from('one\r\n\ntwo é\nlast')
    let rest
    kubelet.onLog = (_, response) => {
      response.write(bytes.subarray(0, 11))
      rest = () => response.end(bytes.subarray(11))
    }
    const lines = []
    for await (const line of world.admin.followLogs(pair)) if (lines.push(line) === 1) rest()
    expect(lines).toEqual(['one', '', 'two é', 'last'])
  })

  test('leaving the loop ends the request', async () => {
    let closed
    kubelet.onLog = (_, response) => (response.write('ready\n'), (closed = once(response, 'close')))
    for await (const line of world.admin.followLogs(pair)) if (line === 'ready') break
    await expect(closed).resolves.toEqual([])
  })

  test('a log or a line past the limit is an error', async () => {
    kubelet.onLog = (_, response) => response.end(`short\n${'x'.repeat(100)}\n`)
    await expect(world.admin.logs(pair, { maxBytes: 50 })).rejects.toThrow('longer than 50 bytes')
    const lines = []
    await expect(gather(world.admin.followLogs(pair, { maxBytes: 50 }), lines)).rejects.toThrow('a log line of the pod')
    expect(lines).toEqual(['short'])
  })

  test('a connection that breaks is not taken for the end of the log', async () => {
    const { proxy, client } = await world.proxied()
    kubelet.onLog = (_, response) => response.write('first\n')
    const lines = client.followLogs(pair)[Symbol.asyncIterator]()
    expect((await lines.next()).value).toBe('first')
    proxy.disconnect()
    await expect(lines.next()).rejects.toBeInstanceOf(ConnectionError)
  })

  test('a log that ends is whole only if its container has ended too', async () => {
    const pod = await placePod(world.admin, { namespace, name: 'followed' }, kubelet.port)
    const setState = (state) => {
      const containerStatuses = [{ name: 'main', containerID: 'containerd://1', state }]
      return world.admin.patch(Pod, pod.metadata, { status: { containerStatuses } }, { subresource: 'status' })
    }
    await setState({ running: {} })
    const clock = { ...systemClock, after: (_, callback) => systemClock.after(0, callback) }
    const { client } = await world.proxied(undefined, { clock })
    kubelet.onLog = (_, response) => response.write('first\nhalf a li', () => response.destroy())
    const lines = []
    await expect(gather(client.followLogs(pod), lines)).rejects.toThrow('broke off while it still runs')
    expect(lines).not.toContain('half a li')
    kubelet.onLog = (_, response) => setState({ terminated: { exitCode: 0 } }).then(() => response.end('last\n'))
    expect(await gather(client.followLogs(pod))).toEqual(['last'])
  })
})
