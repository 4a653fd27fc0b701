import { type Client, connect, type ConnectOptions } from '../../client/index.js'
import type { Registry } from 'prom-client'
import type { Logger } from '../../core/logger.js'
import { keepHeapSmall } from '../../support/heap-policy.js'
import { addProcessMetrics } from '../../support/process-metrics.js'
import { prometheus } from '../../support/libraries.cjs'
import { withTraceExport } from './trace-export.js'

export interface ServiceParts {
  readonly client: Client
  readonly logger: Logger
  readonly registry: Registry
}

/** Starts a service that has no manager, and stops it on SIGTERM or SIGINT. A second signal exits at once. */
export async function runWebhookService(
  connection: ConnectOptions,
  logger: Logger,
  start: (parts: ServiceParts) => Promise<{ stop(): Promise<void> }>,
): Promise<void> {
  keepHeapSmall()
  const client = connect(connection)
  let stop: (() => void) | undefined
  let signals = 0
  const onSignal = (): void => {
    // Before the start nothing has been accepted, so there is nothing to drain.
    if (++signals > 1 || !stop) process.exit(signals > 1 ? 1 : 0)
    logger.info({}, 'stopping')
    stop()
  }
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal)
  try {
    await withTraceExport(connection.fieldManager ?? 'deputy', logger, async () => {
      const service = await start({ client, logger, registry: addProcessMetrics(new (prometheus().Registry)()) })
      await new Promise<void>((resolve) => (stop = resolve))
      await service.stop()
    })
  } finally {
    process.off('SIGTERM', onSignal).off('SIGINT', onSignal)
    client.close()
  }
}
