import type { Clock } from '../../core/clock.js'
import type { Logger } from '../../core/logger.js'
import type { Dependency, DependencySet } from '../../tracking/dependencies.js'
import { missingRight } from './holds.js'

export type WarningType =
  'hot_loop' | 'timeout' | 'ignores_signal' | 'missing_right' | 'filter_threw' | 'fight' | 'kept'

/** A key that can be warned about. */
export interface Warned {
  readonly holds: DependencySet
  /** Its open episodes, each with when it was last seen. */
  episodes: Map<string, number> | undefined
  /** Set when it gains a hold or one of its watches changes state, so that other runs need not look at every hold. */
  mayLackRights: boolean
  readonly runner: { readonly metrics: { warned(type: WarningType): void } }
  logger(): Logger
}

/** Where nothing tells that a trouble has ended, it has once it stays away for this long. */
const QUIET_MS = 600_000

function isTroubled({ subject }: Dependency): boolean {
  return subject?.type === 'read' && (subject.watch.missingVerb !== undefined || subject.watch.state.type === 'failed')
}

/** Says each trouble of a key once, when its episode begins, and counts it. */
export class Warnings {
  constructor(private readonly environment: { readonly clock: Clock; readonly pollIntervalMs: number }) {}

  /** `detail` tells apart the episodes of one type. Returns whether this one is new. */
  raise(item: Warned, type: WarningType, detail: string, message: string, fields: () => object): boolean {
    const id = `${type} ${detail}`
    const now = this.environment.clock.monotonic()
    const last = item.episodes?.get(id)
    ;(item.episodes ??= new Map()).set(id, now)
    if (last !== undefined && (type !== 'filter_threw' || now - last < QUIET_MS)) return false
    item.runner.metrics.warned(type)
    item.logger().warn({ warning: type, ...fields() }, message)
    return true
  }

  /** Ends the episodes of a type, except those with these details. */
  end(item: Warned, type: WarningType, except: readonly string[] = []): void {
    if (!item.episodes) return
    const open = new Set(except)
    for (const id of item.episodes.keys())
      if (id.startsWith(`${type} `) && !open.has(id.slice(type.length + 1))) item.episodes.delete(id)
    if (item.episodes.size === 0) item.episodes = undefined
  }

  checkRights(item: Warned): void {
    item.mayLackRights &&= item.holds.dependencies.some(isTroubled)
    if (item.mayLackRights || item.episodes) this.reportRights(item)
  }

  private reportRights(item: Warned): void {
    const { dependencies, appliedCount } = item.holds
    // By kind, or an installer that applies a thousand objects without the right would log a thousand lines.
    const missing = new Map<string, string>()
    dependencies.forEach(({ subject }: Dependency, at) => {
      if (subject?.type !== 'read') return
      const message = missingRight(subject, at < appliedCount, this.environment.pollIntervalMs)
      if (message) missing.set(`${subject.kind.kind} ${subject.account?.name ?? ''}`, message)
    })
    for (const [detail, message] of missing) this.raise(item, 'missing_right', detail, message, () => ({}))
    if (item.episodes) this.end(item, 'missing_right', [...missing.keys()])
  }
}
