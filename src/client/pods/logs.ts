import { sleep } from '../../core/clock.js'
import { ConnectionError, DeputyError, hasCode } from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import { pulled } from '../../core/pulled.js'
import type { Pod } from '../../kinds/index.js'
import type { Requester } from '../transport/requester.js'
import { readChunks, type Visit } from '../transport/responses.js'
import { DEFAULT_MAX_BYTES, defaultContainer, podKey, podPath } from './target.js'
import type { LogOptions, PodRef } from './types.js'

const NEWLINE = 0x0a
/** A kubelet reports the end of a container within seconds. These pauses add up to ten. */
const STATUS_PAUSES_MS = [100, 400, 500, 1000, 2000, 3000, 3000]

function read(
  requester: Requester,
  pod: PodRef,
  { container = defaultContainer(pod), tailLines, since, previous, timestamps, signal }: LogOptions,
  follow: boolean,
  visit: Visit<Buffer>,
): Promise<void> {
  const query = { container, tailLines, sinceTime: since?.toISOString(), previous, timestamps, follow }
  const deadlineMs = follow ? undefined : requester.options.timeoutMs
  return requester.session({ path: podPath(pod, 'log'), query, signal }, deadlineMs, (response) =>
    readChunks(response, visit),
  )
}

/** Text that is gathered up to a limit. */
class Gathered {
  private parts: Buffer[] = []
  size = 0

  constructor(
    private readonly maxBytes: number,
    private readonly what: string,
  ) {}

  add(part: Buffer): this {
    this.parts.push(part)
    if ((this.size += part.length) <= this.maxBytes) return this
    throw new DeputyError(`${this.what} is longer than ${this.maxBytes} bytes; raise maxBytes, or ask for less`)
  }

  take(): string {
    this.size = 0
    return Buffer.concat(this.parts.splice(0)).toString()
  }
}

export async function logs(requester: Requester, pod: PodRef, options: LogOptions): Promise<string> {
  const text = new Gathered(options.maxBytes ?? DEFAULT_MAX_BYTES, `the log of the pod ${keyText(podKey(pod))}`)
  await read(requester, pod, options, false, (chunk) => void text.add(chunk))
  return text.take()
}

export function followLogs(requester: Requester, pod: PodRef, options: LogOptions): AsyncGenerator<string> {
  return pulled(options.signal, async (push, signal) => {
    const line = new Gathered(options.maxBytes ?? DEFAULT_MAX_BYTES, `a log line of the pod ${keyText(podKey(pod))}`)
    const running = (): Promise<string | undefined> => runningContainer(requester, pod, { ...options, signal })
    const followed = options.previous ? undefined : await running()
    await read(requester, pod, { ...options, signal }, true, (chunk) => {
      let caughtUp: Promise<void> | undefined
      let start = 0
      for (let end; (end = chunk.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
        caughtUp = push(line.add(chunk.subarray(start, end)).take().replace(/\r$/, ''))
      }
      line.add(chunk.subarray(start))
      return caughtUp
    })
    // The API server ends the log in good order even when it has lost the kubelet, so only the pod can tell.
    for (let tries = 0; followed && followed === (await running()); tries++) {
      const pauseMs = STATUS_PAUSES_MS[tries]
      if (!pauseMs)
        throw new ConnectionError(`the log of the pod ${keyText(podKey(pod))} broke off while it still runs`)
      await sleep(requester.options.clock, pauseMs, signal)
    }
    if (line.size > 0) void push(line.take())
  })
}

/** The ID of the container, if it is running and this identity may read the pod. */
async function runningContainer(requester: Requester, pod: PodRef, options: LogOptions): Promise<string | undefined> {
  try {
    const { spec, status } = (await requester.json({ path: podPath(pod), signal: options.signal })).body as Pod
    const { container = defaultContainer(pod) ?? spec.containers[0]?.name } = options
    const { containerStatuses = [], initContainerStatuses = [], ephemeralContainerStatuses = [] } = status ?? {}
    return [...containerStatuses, ...initContainerStatuses, ...ephemeralContainerStatuses].find(
      ({ name, state }) => name === container && state?.running,
    )?.containerID
  } catch (error) {
    if (hasCode(error, 403, 404)) return undefined
    throw error
  }
}
