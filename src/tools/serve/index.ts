/**
 * Runs a service as a process: its client, ports, TLS settings and signals.
 *
 * - It takes plain options, and knows neither flags nor any one service, so a command loads only its own service.
 * - It closes the client that it opened, however the service ends.
 * - The metrics port and the webhook port of one manager share their TLS settings.
 */
export { createServiceManager, type ServiceManager, type ServiceSettings } from './manager.js'
export { runWebhookService } from './webhook.js'
