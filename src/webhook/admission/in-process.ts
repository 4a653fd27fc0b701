import { Readable } from 'node:stream'
import { ConfigError } from '../../core/errors.js'
import type { Exchange } from './exchange.js'
import type { AdmissionServer } from './types.js'

/** What each server does with a request that has arrived. */
export const dispatchers = new WeakMap<AdmissionServer, (exchange: Exchange) => void>()

/** Posts JSON to a server without a socket, for tests. */
export function callInProcess(
  server: AdmissionServer,
  url: string,
  json: string,
): Promise<{ code: number; text: string }> {
  return new Promise((resolve) => {
    const serve = dispatchers.get(server)
    if (!serve) throw new ConfigError('the server must come from createAdmissionServer()')
    const onClose: (() => void)[] = []
    serve({
      method: 'POST',
      url,
      contentType: 'application/json',
      contentLength: undefined,
      body: Readable.from([Buffer.from(json)]),
      onClose: (callback) => void onClose.push(callback),
      reply(code, _type, text) {
        resolve({ code, text })
        queueMicrotask(() => onClose.forEach((callback) => callback()))
      },
    })
  })
}
