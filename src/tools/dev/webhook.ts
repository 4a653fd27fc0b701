import type { WebhookDefinition } from '../../webhook/index.js'
import { MutatingWebhookConfiguration, Secret } from '../../kinds/index.js'
import type { RunningWebhook, WebhookServiceOptions } from '../../services/shared/webhook-service.js'
import type { DemoContext } from './demo.js'

/** Starts a webhook service on loopback, registered for one namespace only, and unregisters it at the end. */
export async function runWebhookDemo(
  ctx: DemoContext,
  namespace: string,
  webhook: WebhookDefinition,
  start: (options: WebhookServiceOptions) => Promise<RunningWebhook>,
): Promise<void> {
  const { client, log: logger } = ctx
  const name = `deputy-dev-${namespace}`
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } }
  const certificate = {
    client,
    secret: { namespace, name },
    hosts: ['127.0.0.1'],
    registrations: [{ type: 'mutating', name, webhooks: [{ ...webhook, namespaceSelector }] }],
  } as const
  ctx.onStop(async () => {
    await client.delete(MutatingWebhookConfiguration, { name })
    await client.delete(Secret, { namespace, name })
  })
  const service = await start({ client, logger, serving: { certificate, host: '127.0.0.1', port: 0 } })
  ctx.onStop(() => service.stop())
}
