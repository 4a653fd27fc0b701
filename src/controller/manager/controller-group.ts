import type { Clock } from '../../core/clock.js'
import type { KindController } from '../reconcile/controller.js'
import { Interrupted } from '../queue/next-run.js'
import type { Runner } from '../queue/runner.js'

type AnyRunner = Pick<Runner<unknown>, 'start' | 'pause' | 'abortAll' | 'retireAll'>

/** Resolves to whether the work ended in time. */
export async function endsWithin(work: Promise<unknown>, ms: number, clock: Clock): Promise<boolean> {
  let cancel = (): void => {}
  const late = new Promise<false>((resolve) => (cancel = clock.after(ms, () => resolve(false))))
  return Promise.race([work.then(() => true), late]).finally(cancel)
}

/** All of a manager's controllers and tasks, which start and stop together with its leadership. */
export class ControllerGroup {
  working = false
  private readonly runners: AnyRunner[] = []
  private readonly controllers: KindController[] = []

  constructor(private readonly clock: Clock) {}

  add(runner: AnyRunner, controller?: KindController): void {
    this.runners.push(runner)
    if (controller) this.controllers.push(controller)
    if (this.working) this.start()
  }

  start(): void {
    this.working = true
    for (const controller of this.controllers) controller.subscribe()
    for (const runner of this.runners) runner.start()
  }

  /** Lets runs go on for `drainMs`, then aborts them. Resolves to whether all had ended `graceMs` after that. */
  async stop(reason: string, drainMs: number, graceMs: number): Promise<boolean> {
    this.working = false
    for (const controller of this.controllers) controller.pause()
    const idle = Promise.all(this.runners.map((runner) => runner.pause()))
    let ended = drainMs > 0 && (await endsWithin(idle, drainMs, this.clock))
    if (!ended) {
      for (const runner of this.runners) runner.abortAll(new Interrupted(reason))
      ended = await endsWithin(idle, graceMs, this.clock)
    }
    for (const runner of this.runners) runner.retireAll()
    return ended
  }
}
