import type { AddressCheck } from './source/addresses.js'

/** What the operator decides about fetching and templating. */
export interface Settings {
  readonly checkAddress: AddressCheck
  /** PEM certificates that sources are verified against, beside the usual roots. */
  readonly extraCa: string | undefined
  /** Where `git`, `ssh`, `helm` and `ytt` are looked for. */
  readonly searchPath: string
  /** The limit for one fetch entry or one template step. */
  readonly stepTimeoutMs: number
}

/** What a fetch entry or template step runs with. */
export interface StepContext extends Settings {
  readonly signal: AbortSignal
}
