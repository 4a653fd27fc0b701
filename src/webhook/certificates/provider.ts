import type { Clock } from '../../core/clock.js'
import type { Logger } from '../../core/logger.js'
import type { CertificatePair, WebhookDefinition } from './types.js'

export interface ProviderContext {
  readonly log: Logger
  readonly clock: Clock
  /** Ends all of the provider's work. */
  readonly signal: AbortSignal
  /** The path at which the server converts each kind, by the name of its CRD. */
  readonly conversionPaths: ReadonlyMap<string, string>
  /** The webhooks that the server's routes stand for. */
  readonly routes: (type: 'mutating' | 'validating') => readonly WebhookDefinition[]
}

export interface CertificateProvider {
  /** The pair to start with. */
  readonly pair: CertificatePair
  /** Called once the server listens. From then on, `present` gets each new pair. */
  follow(port: number, present: (pair: CertificatePair) => void): Promise<void>
}
