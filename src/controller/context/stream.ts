import type { Tunnel } from '../../client/index.js'
import { onAbort } from '../../core/signals.js'
import type { Account } from '../../identity/index.js'
import type { Execution } from '../runs/execution.js'

/** The life of a stream into a pod. The server would keep it open past its run, and past its account. */
export class Stream {
  readonly signal: AbortSignal
  private readonly ending = new AbortController()

  constructor(
    private readonly execution: Execution,
    account: Account | undefined,
    callers: AbortSignal | undefined,
  ) {
    this.signal = this.ending.signal
    const end = (reason: unknown): void => this.ending.abort(reason)
    const unlisten = [execution.lifetime.streamSignal, callers].map((each) => onAbort(each, () => end(each?.reason)))
    account?.onReplace.add(end)
    onAbort(this.signal, () => {
      unlisten.forEach((each) => each())
      account?.onReplace.delete(end)
    })
  }

  end(): void {
    this.ending.abort()
  }

  /** Lasts as long as a tunnel. If that is not closed by its user, its failure is logged. */
  async carry(opening: Promise<Tunnel>): Promise<Tunnel> {
    const tunnel = await opening.catch((error: unknown) => {
      this.end()
      throw error
    })
    const { logger } = this.execution.cluster
    onAbort(this.signal, () => void tunnel.close().catch((err: unknown) => logger.warn({ err }, 'a tunnel failed')))
    const close = (): Promise<void> => tunnel.close().finally(() => this.end())
    return { port: tunnel.port, close, [Symbol.asyncDispose]: close }
  }
}
