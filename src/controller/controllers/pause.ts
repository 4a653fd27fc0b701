import { hasCode, isRefusal, isUnknownField } from '../../core/errors.js'
import type { KubeObject } from '../../core/object.js'
import { childOf } from '../../core/pointer.js'
import type { Run } from '../runs/run.js'
import { type ConditionInput, conditionsOf } from '../writes/conditions.js'
import type { RunStatus } from '../writes/status.js'

const PAUSED = 'Paused'

/** It names the controller, so that another of the same kind leaves the condition alone. */
const messageOf = ({ author }: Run): string => `the controller ${author.name} neither reconciles it nor cleans it up`

/** Says in the status that an object is paused, or in an Event where there are no conditions to write. */
export async function reportPause(run: Run, object: KubeObject, status: RunStatus, ready?: string): Promise<void> {
  const message = messageOf(run)
  const wanted = new Map<string, ConditionInput>()
  if (!conditionsOf(childOf(object, 'status')).some(({ type, status: is }) => type === PAUSED && is === 'True'))
    wanted.set(PAUSED, { type: PAUSED, status: 'True', reason: PAUSED, message })
  // Nothing looks for drift any more, so an earlier verdict is no longer known to hold.
  if (ready) wanted.set(ready, { type: ready, status: 'Unknown', reason: PAUSED, message })
  try {
    await status.setConditions(run, wanted)
  } catch (error) {
    if (ready || !(isRefusal(error) || isUnknownField(error) || hasCode(error, 404, 422))) throw error
    run.cluster.events.recordIfAllowed({ reason: PAUSED, message }, object)
    run.log.info('the object is paused')
  }
}

/** Has the end of the run remove what `reportPause` wrote. An informer's transform may hide that. */
export function noteResumed(run: Run, object: KubeObject, status: RunStatus): void {
  const stored = childOf(object, 'status')
  const isOurs = conditionsOf(stored).some(({ type, message }) => type === PAUSED && message === messageOf(run))
  if (isOurs || stored === undefined) status.atTheEnd(PAUSED, undefined)
}
