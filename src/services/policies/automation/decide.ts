import { type Policy, parseTime, timeText } from '../api.js'
import { RERUN_ANNOTATION, type ClusterEvent, type ClusterEvents, type PolicyAutomation } from './api.js'

export const TRIGGERS = ['manual', 'once', 'everyEvent'] as const
export type Trigger = (typeof TRIGGERS)[number]

export interface Decision {
  readonly launch?: { readonly trigger: Trigger; readonly targets: readonly string[] } | undefined
  /** The next `status.clustersWithEvent`, in which the targets are not yet marked as launched. */
  readonly events?: ClusterEvents | undefined
  /** How long until a cluster that has relapsed is due for another job. */
  readonly dueInMs?: number | undefined
}

export function violatorsOf({ status }: Policy): string[] {
  return (status?.status ?? []).flatMap(({ clustername, compliant }) =>
    compliant === 'NonCompliant' ? clustername : [],
  )
}

function decideEveryEvent({ spec, status }: PolicyAutomation, violators: readonly string[], now: number): Decision {
  const delayMs = (spec.delayAfterRunSeconds ?? 0) * 1000
  const violating = new Set(violators)
  const events = new Map<string, ClusterEvent>()
  let dueInMs: number | undefined

  for (const [cluster, entry] of Object.entries(status?.clustersWithEvent ?? {})) {
    const [start, event] = [parseTime(entry.automationStartTime), parseTime(entry.eventTime)]
    if (Number.isNaN(start + event)) continue
    const leftMs = delayMs && start + delayMs - now
    const recovered = !violating.has(cluster)
    if (!recovered && (delayMs === 0 || event <= start)) {
      events.set(cluster, entry)
    } else if (leftMs > 0) {
      // Times have whole seconds, and only one after the start shows that the cluster has recovered since.
      const eventTime = timeText(Math.max(now, start + 1000))
      // Once the entry shows that, writing it again would tell nothing new.
      events.set(cluster, recovered && event > start ? entry : { ...entry, eventTime })
      if (!recovered) dueInMs = Math.min(dueInMs ?? leftMs, leftMs)
    }
  }
  const targets = violators.filter((cluster) => !events.has(cluster))
  const launch = targets.length > 0 ? ({ trigger: 'everyEvent', targets } as const) : undefined
  return { launch, events: Object.fromEntries(events), dueInMs }
}

/** What an automation calls for, given its policy's status. */
export function decide(automation: PolicyAutomation, policy: Policy, now: number): Decision {
  const { metadata, spec } = automation
  const targets = violatorsOf(policy)
  if (metadata.annotations?.[RERUN_ANNOTATION] === 'true') return { launch: { trigger: 'manual', targets } }
  if (policy.spec.disabled) return {}
  if (spec.mode === 'everyEvent') return decideEveryEvent(automation, targets, now)
  return spec.mode === 'once' && targets.length > 0 ? { launch: { trigger: 'once', targets } } : {}
}

/** The events after a job has been launched for `targets` at `time`. */
export function withLaunched(
  events: ClusterEvents | undefined,
  targets: readonly string[],
  time: string,
): ClusterEvents {
  const entry = { automationStartTime: time, eventTime: time }
  return { ...events, ...Object.fromEntries(targets.map((cluster) => [cluster, entry])) }
}
