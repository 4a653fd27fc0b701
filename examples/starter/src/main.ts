import { createController } from './controller.js'
import { addWebhooks } from './webhooks.js' // webhook

const manager = createController({ leaderElection: true, probes: { port: 8081 }, metrics: { port: 8080 } })
// A stopping pod keeps answering until its Service has noticed. // webhook
addWebhooks(manager, { shutdownDelayMs: 5000 }) // webhook
await manager.run()
