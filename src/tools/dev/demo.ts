import type { Client } from '../../client/index.js'
import type { Logger } from '../../core/logger.js'
import type { UntypedObject } from '../../core/object.js'

/** What `deputy dev` lends to a demo. Whatever a demo starts listens on 127.0.0.1, on a port of the system's choice. */
export interface DemoContext {
  /** An administrator of the cluster. It is closed for you. */
  readonly client: Client
  /** The path of that administrator's kubeconfig. */
  readonly kubeconfig: string
  /** Shows only warnings and errors, so that the demo's own lines stay readable. */
  readonly log: Logger
  /** Aborts on Ctrl-C. */
  readonly signal: AbortSignal
  /** The path of a file or folder under the package's `examples/`. */
  example(path: string): string
  /** Applies each object in order, and waits for each CRD to be served. Resolves to what the server stored. */
  apply(objects: readonly object[]): Promise<UntypedObject[]>
  /** The same for a manifest file, or a folder of them, under `examples/`. */
  applyExample(path: string): Promise<UntypedObject[]>
  /** Prints a block of text under the checks. */
  show(text: string): void
  /** Registers something to do when `deputy dev` ends, in reverse order. */
  onStop(stop: () => unknown): void
  /**
   * Calls `read` until it gives `expected`, for up to 30 s, and prints `label` with the last result. A result that
   * stays wrong is marked, and makes `--once` exit non-zero.
   */
  check(label: string, expected: string, read: () => Promise<string | undefined>): Promise<void>
}

/** One service's part of `deputy dev`. Each file here exports one as `demo`. */
export interface Demo {
  /** The service's command, such as `pod-identity`. */
  readonly name: string
  /** One line on what the checks show. */
  readonly summary: string
  /** Starts the service in this process and leaves it running, applies its examples, and checks the results. */
  run(ctx: DemoContext): Promise<void>
  /** Arguments for kubectl that are worth trying afterwards, such as `get pods -n demo`. */
  readonly suggestions?: readonly string[]
}
