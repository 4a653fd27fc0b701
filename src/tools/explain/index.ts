/**
 * `deputy explain`: why a pod got no role, why an account is refused, or why an object is or is not reconciled.
 *
 * - It only reads and asks for access reviews. It changes nothing, and never reads a Secret.
 * - What the user may not read is reported as unknown, never as fine or as a problem.
 * - A pod's identity is worked out by the webhook's own code, from the webhook's own flags.
 */
export { explain } from './question.js'
export { grantsYaml, hasProblem, type Report, reportText } from './report.js'
export { explainRun } from './run/ask.js'
export { runMermaid, runText } from './run/format.js'
export type { WebhookFlagReader, WebhookSetup } from './service-settings.js'
