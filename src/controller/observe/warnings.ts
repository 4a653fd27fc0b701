import type { Clock } from '../../core/clock.js'
import type { Logger } from '../../core/logger.js'
import type { Dependency } from '../../tracking/dependencies.js'
import type { KeyView } from '../runs/events.js'
import { missingRight } from './holds.js'
import type { Metrics, WarningType } from './metrics.js'

/** Where nothing tells that a trouble has ended, it has once it stays away for this long. */
const QUIET_MS = 600_000

function isTroubled({ subject }: Dependency): boolean {
  return subject?.type === 'read' && (subject.watch.missingVerb !== undefined || subject.watch.state.type === 'failed')
}

/** Says each trouble of a key once, when its episode begins, and counts it. */
export class Warnings {
  /** A key's open episodes, each with when it was last seen. */
  private readonly episodes = new WeakMap<KeyView, Map<string, number>>()

  constructor(
    private readonly environment: { readonly clock: Clock; readonly logger: Logger; readonly pollIntervalMs: number },
    private readonly metrics: Metrics,
  ) {}

  /** `detail` tells apart the episodes of one type. Returns whether this one is new. */
  raise(key: KeyView, type: WarningType, detail: string, message: string, fields: () => object = () => ({})): boolean {
    const id = `${type} ${detail}`
    const now = this.environment.clock.monotonic()
    const episodes = this.episodes.get(key) ?? new Map<string, number>()
    const last = episodes.get(id)
    this.episodes.set(key, episodes.set(id, now))
    if (last !== undefined && (type !== 'filter_threw' || now - last < QUIET_MS)) return false
    this.metrics.of(key.runner).warned(type)
    this.environment.logger.child(key.logFields()).warn({ warning: type, ...fields() }, message)
    return true
  }

  /** Ends the episodes of a type, except those with these details. */
  end(key: KeyView, type: WarningType, except: Iterable<string> = []): void {
    const episodes = this.episodes.get(key)
    if (!episodes) return
    const open = new Set(except)
    for (const id of episodes.keys())
      if (id.startsWith(`${type} `) && !open.has(id.slice(type.length + 1))) episodes.delete(id)
    if (episodes.size === 0) this.episodes.delete(key)
  }

  /** Returns whether any watch that the key holds is in trouble. */
  checkRights(key: KeyView): boolean {
    const { dependencies, appliedCount } = key.holds
    const mayLackRights = dependencies.some(isTroubled)
    // By kind, or an installer that applies a thousand objects without the right would log a thousand lines.
    const missing = new Map<string, string>()
    for (const [at, { subject }] of mayLackRights ? dependencies.entries() : []) {
      if (subject?.type !== 'read') continue
      const message = missingRight(subject, at < appliedCount, this.environment.pollIntervalMs)
      if (message) missing.set(`${subject.kind.kind} ${subject.account?.name ?? ''}`, message)
    }
    for (const [detail, message] of missing) this.raise(key, 'missing_right', detail, message)
    this.end(key, 'missing_right', missing.keys())
    return mayLackRights
  }
}
