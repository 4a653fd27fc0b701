import { connect, createServer, type Socket } from 'node:net'
import { setTimeout as pause } from 'node:timers/promises'
import { listen, LOOPBACK } from './loopback.js'

export interface LaggingLink {
  readonly url: string
  /** How late whatever etcd sends from now on arrives. */
  lagMs: number
  close(): void
}

/** A way to etcd on which its answers and events arrive late, and in order. */
export async function startLaggingLink(etcdUrl: string): Promise<LaggingLink> {
  const sockets = new Set<Socket>()
  const server = createServer({ noDelay: true }, (client) => {
    const etcd = connect({ host: LOOPBACK, port: Number(new URL(etcdUrl).port), noDelay: true })
    let written: Promise<unknown> = Promise.resolve()
    client.pipe(etcd)
    etcd.on('data', (chunk) => {
      const due = link.lagMs && pause(link.lagMs, undefined, { ref: false })
      written = Promise.all([written, due]).then(() => client.write(chunk))
    })
    for (const socket of [client, etcd]) {
      sockets.add(socket.on('error', () => {}))
      socket.on('close', () => [client, etcd].forEach((each) => sockets.delete(each.destroy())))
    }
  })
  const link: LaggingLink = {
    url: `http://${LOOPBACK}:${await listen(server)}`,
    lagMs: 0,
    close() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
  return link
}
