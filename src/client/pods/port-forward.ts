import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { ConfigError, ConnectionError, toError } from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import { onAbort, withEither } from '../../core/signals.js'
import type { Requester } from '../transport/requester.js'
import { type Channels, V4, withChannels } from './channels.js'
import { podKey, podPath } from './target.js'
import type { PodRef, PortForwardOptions, Tunnel } from './types.js'

const [DATA, ERRORS] = [0, 1]
/** Each channel starts with the port's number. */
const HEADER_BYTES = 2
/** The protocol cannot pass on the end of one direction, so a reply gets this long, from its last byte, to go on. */
const LINGER_MS = 1000

/** Each connection is a request of its own, which the server authorises anew. */
export async function portForward(
  requester: Requester,
  pod: PodRef,
  port: number,
  { signal, onError }: PortForwardOptions,
): Promise<Tunnel> {
  if (!Number.isInteger(port) || port < 1 || port > 65_535) {
    throw new ConfigError(`the port to forward must be a number from 1 to 65535, not ${JSON.stringify(port)}`)
  }
  const request = { path: podPath(pod, 'portforward'), query: { ports: port }, protocols: [V4] }
  const what = `port ${port} of the pod ${keyText(podKey(pod))}`
  // A refusal or a missing pod should be this call's error, rather than a reset of the first connection.
  await withChannels(requester, { ...request, signal }, async () => {})

  const closing = new AbortController()
  let failure: Error | undefined
  const report = (error: unknown): void => (onError ? onError(toError(error)) : void (failure ??= toError(error)))

  async function serve(local: Socket): Promise<void> {
    const left = new AbortController()
    local.on('error', () => {}).once('close', () => left.abort())
    try {
      await withEither(left.signal, closing.signal, (either) =>
        withChannels(requester, { ...request, signal: either }, (channels) => relay(local, channels, what)),
      )
      local.destroySoon()
    } catch (error) {
      const wasCut = left.signal.aborted || closing.signal.aborted
      if (!local.destroyed) local.resetAndDestroy()
      if (!wasCut) report(error)
    }
  }

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (local) => void serve(local))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port: localPort } = server.on('error', report).address() as AddressInfo
  const stop = (): void => closing.abort()
  const unlisten = [signal, requester.closed].map((each) => onAbort(each, stop))
  onAbort(closing.signal, () => {
    unlisten.forEach((each) => each())
    server.close()
  })
  signal?.throwIfAborted()

  async function close(): Promise<void> {
    stop()
    const error = failure
    failure = undefined
    if (error) throw error
  }
  return { port: localPort, close, [Symbol.asyncDispose]: close }
}

async function relay(local: Socket, channels: Channels, what: string): Promise<void> {
  const send = async (): Promise<void> => {
    for await (const chunk of local.iterator({ destroyOnReturn: false })) await channels.write(DATA, chunk as Buffer)
    local.setTimeout(LINGER_MS, () => local.end(() => local.destroy()))
  }
  // A local socket that fails also closes, which ends the request.
  send().catch(() => {})
  const headerLeft = [HEADER_BYTES, HEADER_BYTES]
  const closedWell = await channels.read((channel, message) => {
    const data = message.subarray(headerLeft[channel])
    headerLeft[channel] = 0
    if (data.length === 0) return undefined
    if (channel === ERRORS) throw new ConnectionError(`cannot forward to ${what}: ${data.toString()}`)
    return new Promise((resolve) => local.write(data, resolve))
  })
  if (!closedWell) throw new ConnectionError(`the stream to ${what} broke`)
}
