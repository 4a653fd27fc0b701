import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:https'
import { connect } from 'node:net'
import { Node, Pod } from 'kube-deputy/kinds'
import { WebSocketServer } from 'ws'
import { localCertificate } from '../../webhook/support.js'

/** Has the API server pass WebSockets on as they are. Otherwise it turns them into SPDY, which only Go speaks. */
export const PASS_WEBSOCKETS = { apiServerFlags: ['--feature-gates=TranslateStreamCloseWebsocketRequests=false'] }

const on = (channel, data) => Buffer.concat([Buffer.of(channel), Buffer.from(data)])

function statusOf(code) {
  if (code === 0) return { status: 'Success' }
  return {
    status: 'Failure',
    reason: 'NonZeroExitCode',
    details: { causes: [{ reason: 'ExitCode', message: `${code}` }] },
  }
}

function exec(socket, [program, ...args], hasInput) {
  const child = spawn(program, args)
  let failure
  child.stdin.on('error', () => {})
  if (!hasInput) child.stdin.end()
  child.stdout.on('data', (data) => socket.send(on(1, data)))
  child.stderr.on('data', (data) => socket.send(on(2, data)))
  child.on('error', ({ message }) => (failure = { status: 'Failure', message }))
  child.on('close', (code) => socket.send(on(3, JSON.stringify(failure ?? statusOf(code))), () => socket.close(1000)))
  socket.on('message', (data) => (data[0] === 255 ? child.stdin.end() : child.stdin.write(data.subarray(1))))
  socket.on('close', () => child.kill())
}

function forward(socket, port) {
  for (const channel of [0, 1]) socket.send(on(channel, [port & 255, port >> 8]))
  const target = connect(port, '127.0.0.1')
  target.on('data', (data) => socket.send(on(0, data)))
  target.on('error', ({ message }) => socket.send(on(1, message))).on('close', () => socket.close(1000))
  socket.on('message', (data) => target.write(data.subarray(1))).on('close', () => target.destroy())
}

/**
 * A stand-in kubelet that needs no Go. Its containers are this machine: a command runs here, as `commandOf` rewrites it,
 * and a forwarded port is one on loopback. `onLog` answers requests for logs.
 */
export async function startKubelet({ commandOf = (command, _path) => command, portOf = (port) => port } = {}) {
  const kubelet = { port: 0, onLog: (_url, response) => response.end(), stop }
  const urlOf = (request) => new URL(request.url, 'https://kubelet')
  const server = createServer(await localCertificate(), (request, response) => kubelet.onLog(urlOf(request), response))
  const sockets = new WebSocketServer({ server }).on('connection', (socket, request) => {
    const { pathname, searchParams: query } = urlOf(request)
    socket.on('error', () => {})
    if (pathname.startsWith('/exec/')) exec(socket, commandOf(query.getAll('command'), pathname), query.has('input'))
    else forward(socket, portOf(Number(query.get('port'))))
  })
  function stop() {
    for (const socket of sockets.clients) socket.terminate()
    server.close().closeAllConnections()
  }
  await once(server.listen(0, '127.0.0.1'), 'listening')
  kubelet.port = server.address().port
  return kubelet
}

/** Stores a pod on a node of its own, whose kubelet is at this loopback port. */
export async function placePod(admin, metadata, port, containers = ['main']) {
  const nodeName = `node-${port}`
  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: port } },
  }
  if (!(await admin.get(Node, { name: nodeName }))) await admin.create(Node, { metadata: { name: nodeName }, status })
  const spec = { nodeName, containers: containers.map((name) => ({ name, image: name })) }
  return admin.create(Pod, { metadata, spec })
}
