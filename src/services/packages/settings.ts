import type { HeavyTurn } from '../../index.js'
import type { AddressCheck } from './source/addresses.js'

export interface Proxies {
  readonly http: URL | undefined
  readonly https: URL | undefined
  /** In the syntax of `NO_PROXY`. */
  readonly noProxy: string
}

/** What the operator decides about fetching and templating. */
export interface Settings {
  readonly checkAddress: AddressCheck
  /** PEM certificates that sources are verified against, beside the usual roots. */
  readonly extraCa: string | undefined
  /** Default: sources are dialled directly. */
  readonly proxies?: Proxies | undefined
  /** Hosts, or `host:port`, whose certificates are not checked. Default: none. */
  readonly unverifiedHosts?: readonly string[] | undefined
  /** Hosts, or `host:port`, that may get a login over plain HTTP. Default: none. */
  readonly plainHosts?: readonly string[] | undefined
  /** For registries, or globs of them: the name of the Docker credential helper that logs in. Default: none. */
  readonly credentialHelpers?: Readonly<Record<string, string>> | undefined
  /** Where `git`, `helm`, `ytt` and the other programs are looked for. */
  readonly searchPath: string
  /** The limit for one fetch entry or one template step. */
  readonly stepTimeoutMs: number
}

/** What a fetch entry or template step runs with. */
export interface StepContext extends Settings {
  readonly signal: AbortSignal
  /** Resolves once the sync may use the whole of its limits. Default: it is alone in its process. */
  readonly heavy?: (() => Promise<HeavyTurn>) | undefined
}
