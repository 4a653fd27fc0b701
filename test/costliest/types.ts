import type { TestCluster } from 'kube-deputy/testing'
import type { Program } from '../../bench/harness/program.js'

/** One input, and what the service must make of it. */
export interface Case<Stage> {
  readonly name: string
  /** Resolves to the outcome in a few words, and throws if it is the wrong one. */
  run(stage: Stage): Promise<string>
}

export interface Launcher {
  readonly cluster: TestCluster
  /** Starts `deputy` with the heap that Node takes in a container of the service's size. It ends with the case. */
  readonly start: (args: readonly string[], env?: Readonly<Record<string, string>>) => Program
}

/** The cases of one service. Each gets a new cluster and a new process, so that its peak is its own. */
export interface Suite<Stage> {
  /** The chart's default limit. */
  readonly memoryMiB: number
  /** Runs before each case, on its cluster. */
  prepare(cluster: TestCluster): Promise<void>
  /** Starts the service for one case, and resolves once it is at work. */
  open(launcher: Launcher): Promise<Stage>
  /** Throws unless another tenant's trivial request is served. It is timed again and again while the case runs. */
  bystander(stage: Stage): Promise<void>
  readonly cases: readonly Case<Stage>[]
}
