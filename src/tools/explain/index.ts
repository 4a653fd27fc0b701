/**
 * `deputy explain`: why a pod got no role, or why an account is refused.
 *
 * - It only reads and asks for access reviews. It changes nothing, and never reads a Secret.
 * - What the user may not read is reported as unknown, never as fine or as a problem.
 * - A pod's identity is worked out by the webhook's own code, from the webhook's own flags.
 */
export { explain } from './question.js'
export { grantsYaml, hasProblem, type Report, reportText } from './report.js'
export type { WebhookFlagReader, WebhookSetup } from './service-settings.js'
