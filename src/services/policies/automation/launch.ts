// Creating a job and noting that it was created are two writes, and the process can end between them. So a launch is
// first recorded on the automation, in the same write that uses up its trigger. The record fixes the job's name, so
// whoever finds it can create the job without making a second, and then removes the record.
import { isRecord } from '../../../index.js'
import { parseTime, timeText } from '../api.js'
import { RERUN_ANNOTATION, type PolicyAutomation } from './api.js'
import { TRIGGERS, type Decision, type Trigger } from './decide.js'

export const LAUNCH_ANNOTATION = 'kube-deputy.dev/pending-launch'

/** A stored format. */
export interface Launch {
  readonly version: 1
  readonly trigger: Trigger
  readonly time: string
  /** These three are the automation's, as it was when the launch was decided. */
  readonly uid: string
  readonly resourceVersion: string
  readonly generation: number
  readonly targets: readonly string[]
}

export function newLaunch(
  { metadata }: PolicyAutomation,
  { trigger, targets }: NonNullable<Decision['launch']>,
  now: number,
): Launch {
  const { uid, resourceVersion, generation = 0 } = metadata
  return { version: 1, trigger, time: timeText(now), uid, resourceVersion, generation, targets }
}

function isLaunch(value: unknown): value is Launch {
  if (!isRecord(value)) return false
  const { version, trigger, time, uid, resourceVersion, generation, targets } = value
  return (
    version === 1 &&
    TRIGGERS.some((known) => known === trigger) &&
    typeof generation === 'number' &&
    Array.isArray(targets) &&
    [time, uid, resourceVersion, ...(targets as unknown[])].every((text) => typeof text === 'string') &&
    !Number.isNaN(parseTime(time as string))
  )
}

/** The launch that is under way, if any. One that came with a copy of another automation does not count. */
export function pendingLaunch({ metadata }: PolicyAutomation): Launch | undefined {
  const text = metadata.annotations?.[LAUNCH_ANNOTATION]
  if (text === undefined) return undefined
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {
    // Reported below.
  }
  if (!isLaunch(value)) throw new Error(`the annotation ${LAUNCH_ANNOTATION} cannot be read; remove it to go on`)
  return value.uid === metadata.uid ? value : undefined
}

function withAnnotation(automation: PolicyAutomation, key: string, value: string | undefined): PolicyAutomation {
  const { [key]: _old, ...others } = automation.metadata.annotations ?? {}
  const annotations = value === undefined ? others : { ...others, [key]: value }
  return { ...automation, metadata: { ...automation.metadata, annotations } }
}

export function withPending(automation: PolicyAutomation, launch: Launch | undefined): PolicyAutomation {
  return withAnnotation(automation, LAUNCH_ANNOTATION, launch && JSON.stringify(launch))
}

/** The automation once its trigger has been used up. That of `everyEvent` is in the status, which is written apart. */
export function withoutTrigger(automation: PolicyAutomation, trigger: Trigger): PolicyAutomation {
  if (trigger === 'manual') return withAnnotation(automation, RERUN_ANNOTATION, undefined)
  return trigger === 'once' ? { ...automation, spec: { ...automation.spec, mode: 'disabled' } } : automation
}
