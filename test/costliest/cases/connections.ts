import { once } from 'node:events'
import type { ClientHttp2Session, Settings } from 'node:http2'
import { setTimeout as sleep } from 'node:timers/promises'
import type { TLSSocket } from 'node:tls'
import { inParallel } from '../../../bench/harness/work.js'
import type { Case } from '../types.js'

export interface Dialer {
  connect(settings?: Settings, localAddress?: string): ClientHttp2Session
  connectHttp1(): TLSSocket
}

const HOLD_MS = 3000
const LONG_HEADER = 'a'.repeat(15_000)

/** Opens connections and leaves them as `use` does. The server must close some. */
function crowd<T extends ClientHttp2Session | TLSSocket>(
  name: string,
  count: number,
  open: (dialer: Dialer) => T,
  use: (connection: T) => void,
): Case<Dialer> {
  return {
    name,
    async run(dialer) {
      const opened: T[] = []
      try {
        await inParallel(
          count,
          async () => {
            const connection = open(dialer)
            opened.push(connection)
            await once(connection, 'cork' in connection ? 'secureConnect' : 'remoteSettings')
            use(connection)
          },
          4,
        )
        await sleep(HOLD_MS)
        const closed = opened.filter(({ destroyed }) => destroyed).length
        if (closed === 0) throw new Error('the server kept every connection')
        return `${closed} of ${count} connections were closed`
      } finally {
        for (const connection of opened) connection.destroy()
      }
    },
  }
}

export function connectionCases(path: string, longReplyReview: string | undefined): Case<Dialer>[] {
  const streams =
    (count: number, body: string, headers: object = {}) =>
    (session: ClientHttp2Session): void => {
      for (let sent = 0; sent < count; sent++) {
        const stream = session.request({
          ':method': 'POST',
          ':path': path,
          'content-type': 'application/json',
          ...headers,
        })
        stream.on('error', () => {}).end(body)
      }
    }
  const unreading = (dialer: Dialer): ClientHttp2Session => dialer.connect({ initialWindowSize: 0 })
  return [
    crowd(
      '3,000 idle HTTP/2 connections',
      3000,
      (dialer) => dialer.connect(),
      () => {},
    ),
    crowd(
      '2,000 connections with unfinished headers',
      2000,
      (dialer) => dialer.connectHttp1(),
      (socket) => socket.resume().write(`POST ${path} HTTP/1.1\r\nnote: ${LONG_HEADER}`),
    ),
    crowd(
      '25,000 streams with 15 KB of headers, whose replies are not read',
      100,
      unreading,
      streams(250, '{}', { note: LONG_HEADER }),
    ),
    ...(longReplyReview
      ? [crowd('15,000 long replies that are not read', 60, unreading, streams(250, longReplyReview))]
      : []),
  ]
}
