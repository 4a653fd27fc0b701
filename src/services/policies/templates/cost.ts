import { DeputyError, heapBytes, stringifyExactly } from '../../../index.js'
import type { TemplateLimits } from '../../../template/index.js'

export const MiB = 2 ** 20
/** What etcd stores by default. A larger replica could not be written, and so could not show its error. */
const LARGEST_OBJECT = 1.5 * MiB

/** What rendering one replica may cost. */
export interface Allowance {
  /** For each definition. */
  readonly limits: Pick<TemplateLimits, 'steps' | 'busyMs' | 'bytes' | 'memory'>
  /** For each definition's `fromYaml`, and again for its output. A token takes the parser about 300 bytes. */
  readonly yamlTokens: number
  /** The memory that the rendered definitions take together. */
  readonly resultBytes: number
  /** The memory that the parsed definitions take together. */
  readonly compiledBytes: number
}

/** The documented limits. */
export const FULL: Allowance = {
  limits: { steps: 10_000_000, busyMs: 10_000, bytes: 2 * MiB, memory: 32 * MiB },
  yamlTokens: 300_000,
  resultBytes: 16 * MiB,
  compiledBytes: 16 * MiB,
}

/** Enough for nearly every policy, and little enough for every worker at once. */
export const LIGHT: Allowance = {
  limits: { steps: 100_000, busyMs: 250, bytes: MiB / 4, memory: 4 * MiB },
  yamlTokens: 20_000,
  resultBytes: 2 * MiB,
  compiledBytes: 2 * MiB,
}

/** A limit of the allowance was passed outside the template engine. */
export class LimitError extends DeputyError {}

/** What the definitions of one replica have used. All together may compute for as long as two. */
export class Usage {
  steps = 0
  busyMs = 0
  private heap = 0
  private json = 0

  constructor(readonly allowance: Allowance) {}

  /** Throws if no further definition may start. */
  assertLeft(): void {
    const { limits } = this.allowance
    if (this.steps >= 2 * limits.steps || this.busyMs >= 2 * limits.busyMs)
      throw new LimitError('the earlier definitions have exceeded maximum work for one policy')
  }

  /** Counts a rendered definition, or throws if there is no room for it. */
  keepResult(definition: object): void {
    const { resultBytes } = this.allowance
    const [heap, json] = [
      this.heap + heapBytes(definition),
      this.json + Buffer.byteLength(stringifyExactly(definition)),
    ]
    if (json > LARGEST_OBJECT) throw new LimitError(`the rendered policy exceeds ${LARGEST_OBJECT / MiB} MiB`)
    if (heap > resultBytes) throw new LimitError(`the rendered policy exceeds ${resultBytes / MiB} MiB of memory`)
    this.heap = heap
    this.json = json
  }
}
