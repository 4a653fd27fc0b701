import { createAdmissionServer, createManager } from 'kube-deputy'
import { Buckets } from './buckets.js'
import { addDatabaseController } from './controller.js'
import { addWebhooks, registrations } from './webhooks.js'

const manager = createManager({ name: 'databases', leaderElection: true, metrics: { port: 8080 } })
addDatabaseController(manager, new Buckets('/backups'))

const { client, log, registry } = manager
const own = { namespace: client.namespace, name: 'databases' }
const certificate = { client, secret: own, service: own, registrations }
const server = createAdmissionServer({ certificate, logger: log, registry, shutdownDelayMs: 5000 })
addWebhooks(server)
manager.add(server)

await manager.run()
