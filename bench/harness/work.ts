import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'

/** Runs `job` for 0 to `count - 1`, several at a time. */
export async function inParallel(count: number, job: (index: number) => Promise<unknown>, width = 16): Promise<void> {
  let next = 0
  const worker = async (): Promise<void> => {
    while (next < count) await job(next++)
  }
  await Promise.all(Array.from({ length: width }, worker))
}

/** A loopback port that was free a moment ago. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

export function counted(count: number): string {
  return count.toLocaleString('en-US')
}
