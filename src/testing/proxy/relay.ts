import { connect, type Socket } from 'node:net'
import { LOOPBACK } from '../control-plane/loopback.js'

/** A client's TCP connection. Faults below TLS happen here, where even HTTP/2 pings can be stopped. */
export interface Relay {
  /** The port that the HTTP server sees this connection come from. */
  readonly innerPort: number | undefined
  /** Passes nothing, in either direction, until the signal aborts. */
  silence(until: AbortSignal): void
  reset(): void
}

export function createRelay(client: Socket, serverPort: number): Relay {
  const inner = connect({ host: LOOPBACK, port: serverPort, noDelay: true })
  const silencers = new Set<AbortSignal>()
  const withheld: (() => void)[] = []
  const pass = (deliver: () => void): void => {
    if (silencers.size > 0) withheld.push(deliver)
    else deliver()
  }
  client.on('data', (chunk) => pass(() => inner.write(chunk)))
  inner.on('data', (chunk) => pass(() => client.write(chunk)))
  inner.on('close', () => pass(() => client.destroySoon()))
  // Nobody is left to deceive once the client has gone.
  client.on('close', () => inner.destroy())
  for (const socket of [client, inner]) socket.on('error', () => {})

  return {
    get innerPort() {
      return inner.localPort
    },
    silence(until) {
      if (silencers.has(until)) return
      silencers.add(until)
      until.addEventListener('abort', () => {
        silencers.delete(until)
        if (silencers.size === 0) for (const deliver of withheld.splice(0)) deliver()
      })
    },
    reset() {
      // A socket that is already shutting down cannot be reset.
      if (client.writable) client.resetAndDestroy()
      else client.destroy()
    },
  }
}
