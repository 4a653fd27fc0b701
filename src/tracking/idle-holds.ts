import type { Clock } from '../core/clock.js'
import { DependencySet, type Dependency, type Tracker } from './dependencies.js'

/** Holds for reads outside a reconcile. What has not been read for one to two periods is let go. */
export class IdleHolds implements Tracker {
  readonly passive = true
  private readonly holds = new DependencySet({ notify() {} })
  private cancel: (() => void) | undefined

  constructor(
    private readonly clock: Clock,
    private readonly periodMs: number,
  ) {}

  hold(dependency: Dependency): void {
    this.holds.hold(dependency)
    this.cancel ??= this.clock.after(this.periodMs, () => this.sweep())
  }

  releaseAll(): void {
    this.cancel?.()
    this.cancel = undefined
    this.holds.releaseAll()
  }

  private sweep(): void {
    this.holds.commit()
    this.cancel = this.holds.dependencies.length ? this.clock.after(this.periodMs, () => this.sweep()) : undefined
  }
}
