import type { ClusterOptions, TestCluster } from 'kube-deputy/testing'
import type { Program } from './program.js'

export type Unit = 'CPU-s' | 'MiB' | 'ms' | 's' | 'per CPU-s' | 'count' | '×'

export interface Side {
  readonly name: string
  /** One value a round. */
  readonly samples: readonly number[]
}

/** A bound on the ratio of our median to the peer's, or on our median where the row has no peer. */
export type Target = { readonly atMost: number } | { readonly atLeast: number }

export interface Row {
  readonly title: string
  readonly unit: Unit
  readonly ours: readonly number[]
  /** A peer without samples is reported as not run. */
  readonly peer?: Side | undefined
  readonly target?: Target | undefined
  /** Whether more is better. Default: only for `per CPU-s`. */
  readonly higherIsBetter?: boolean | undefined
}

export interface Bench {
  readonly rounds: number
  /** A folder for this scenario's files. */
  readonly directory: string
  /** A copy of the built package. Programs placed in it can import `kube-deputy`; the command is `dist/cli/main.js`. */
  readonly packageDirectory: string
  /** The originals' binaries, where they were passed in. */
  readonly originals: Readonly<Record<'webhook' | 'propagator' | 'secretgen', string | undefined>>
  /** A full-size count, multiplied by `--scale`. At least 1. */
  size(full: number): number
  log(message: string): void
  /** The cluster stops with the scenario, if not before. */
  startCluster(options?: ClusterOptions): Promise<TestCluster>
  /** The program is killed with the scenario, if not before. It gets no environment but `PATH` and `env`. */
  spawn(command: string, args: readonly string[], env?: Readonly<Record<string, string>>): Program
  /** The same, for a script under plain Node. A relative path starts at `packageDirectory`. */
  node(script: string, args?: readonly string[], env?: Readonly<Record<string, string>>): Program
  /**
   * Measures each side once a round, one at a time, and starts each round with the next side, so that drift in the
   * machine's speed falls on all alike. A side that is `undefined` is left out and gets no results.
   */
  interleave<Name extends string, Result>(
    sides: Readonly<Record<Name, ((round: number) => Promise<Result>) | undefined>>,
  ): Promise<Record<Name, Result[]>>
}

/** Measures some rows. It throws when any side gives a wrong result. */
export type Scenario = (bench: Bench) => Promise<Row[]>
