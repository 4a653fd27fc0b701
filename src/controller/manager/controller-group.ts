import type { Clock } from '../../core/clock.js'
import { InterruptedError, toError } from '../../core/errors.js'
import type { Cluster } from '../clusters/cluster.js'
import type { RemoteClusters } from '../clusters/remote-clusters.js'
import type { Drain, ShardedWork } from '../leadership/lease.js'
import type { Run } from '../runs/run.js'
import type { Runner } from '../runs/runner.js'
import type { KindController } from '../controllers/kind-controller.js'
import type { Runnable } from '../api/index.js'

/** Resolves to whether the work ended in time. */
export async function endsWithin(work: Promise<unknown>, ms: number, clock: Clock): Promise<boolean> {
  let cancel = (): void => {}
  const late = new Promise<false>((resolve) => (cancel = clock.after(ms, () => resolve(false))))
  return Promise.race([work.then(() => true), late]).finally(cancel)
}

/** Even when no time is left, a run that honours its signal needs a moment to return. */
const LEAST_GRACE_MS = 100

/** All of a manager's controllers and tasks, and the shards whose keys they may run. */
export class ControllerGroup implements ShardedWork {
  readonly held = new Set<number>()
  readonly runners: Runner<unknown>[] = []
  readonly controllers: KindController[] = []
  /** They run on the replica that holds shard 0. */
  readonly leadersRunnables: Runnable[] = []
  /** Resolves once those have started, and rejects if one cannot. */
  runnablesStarted: Promise<void> = Promise.resolve()
  private started: Runnable[] = []
  private runnablesStopped: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly cluster: Cluster,
    private readonly remotes: RemoteClusters,
    private readonly onFailure: (error: Error) => void,
  ) {}

  add<Input>(runner: Runner<Input>, controller?: KindController): void {
    this.runners.push(runner as Runner<unknown>)
    if (controller) this.controllers.push(controller)
    runner.start()
    controller?.gained([...this.held])
  }

  /** Until its runs have ended it stays listed, so that a handover waits for them too. */
  async remove(controller: KindController, drainMs: number): Promise<void> {
    const runner = controller.runner as Runner<unknown>
    controller.stop()
    const idle = Promise.all([runner.pause(), ...runner.runs.values()])
    await this.drain([...runner.runs.keys()], idle, { reason: 'the controller is stopping', drainMs, graceMs: 0 })
    await idle
    this.runners.splice(this.runners.indexOf(runner), 1)
    this.controllers.splice(this.controllers.indexOf(controller), 1)
  }

  take(shards: readonly number[], inherited: boolean): void {
    for (const shard of shards) this.held.add(shard)
    // A watch may not have delivered the last writes of the replica that had them.
    const clusters = inherited ? [this.cluster, ...this.remotes.clusters] : []
    for (const cache of clusters.flatMap(({ readCaches }) => readCaches)) cache.outdate()
    for (const controller of this.controllers) controller.gained(shards)
    if (!shards.includes(0)) return
    this.runnablesStarted = this.startRunnables()
    this.runnablesStarted.catch((error: unknown) => this.onFailure(toError(error)))
  }

  async give(shards: readonly number[], drain: Drain): Promise<boolean> {
    const wasHeld = shards.filter((shard) => this.held.delete(shard))
    if (wasHeld.length) for (const controller of this.controllers) controller.lost()
    if (wasHeld.includes(0)) this.runnablesStopped = this.stopRunnables()
    const runs = this.runners.flatMap((runner) => [...runner.runs]).filter(([{ shard }]) => shards.includes(shard))
    const idle = Promise.all([...runs.map(([, end]) => end), shards.includes(0) && this.runnablesStopped])
    return this.drain(
      runs.map(([run]) => run),
      idle,
      drain,
    )
  }

  stop(): void {
    for (const runner of this.runners) void runner.pause()
  }

  private async drain(
    runs: readonly Run[],
    idle: Promise<unknown>,
    { reason, drainMs, graceMs }: Drain,
  ): Promise<boolean> {
    const { clock } = this.cluster
    if (drainMs > 0 && (await endsWithin(idle, drainMs, clock))) return true
    for (const run of runs) run.abort(new InterruptedError(reason))
    return endsWithin(idle, Math.max(graceMs, LEAST_GRACE_MS), clock)
  }

  private async startRunnables(): Promise<void> {
    const started: Runnable[] = (this.started = [])
    try {
      for (const runnable of this.leadersRunnables) {
        if (this.started !== started) return
        // Listed first, so that a stop can interrupt a start that waits.
        started.push(runnable)
        await runnable.start()
      }
    } catch (error) {
      if (this.started === started) throw error
    }
  }

  private async stopRunnables(): Promise<void> {
    const { started } = this
    this.started = []
    await stopAll(started, this.cluster)
  }
}

/** In reverse. One that fails does not keep the others from stopping. */
export async function stopAll(runnables: readonly Runnable[], { logger }: Pick<Cluster, 'logger'>): Promise<void> {
  for (const runnable of runnables.toReversed()) {
    try {
      await runnable.stop()
    } catch (err) {
      logger.error({ err }, 'a runnable failed to stop')
    }
  }
}
