import { type Activity, type Manager, activityOf, causeText } from '../controller/index.js'
import { backoffMs } from '../core/backoff.js'
import { sleep, systemClock } from '../core/clock.js'
import { ConfigError, DeputyError, TimeoutError } from '../core/errors.js'
import { abortable, onAbort } from '../core/signals.js'

export interface SettledOptions {
  /** In real time, whatever the manager's clock. Default 30,000. */
  readonly timeoutMs?: number | undefined
  readonly signal?: AbortSignal | undefined
}

/** Nothing changes a test's inputs while it waits, so a key that runs this often is feeding itself. */
const LOOP_RUNS = 50
const FIRST_PAUSE_MS = 2
const LONGEST_PAUSE_MS = 100
const REASONS_SHOWN = 5

/**
 * Resolves once a manager's caches show what the server has, and no key is queued or running. A key that waits half a
 * second or more for its timer counts as at rest. It rejects, and names the cause, if a key loops or is in a fight.
 *
 * @example
 * await client.patch(Database, key, { spec: { replicas: 3 } })
 * await settled(manager)
 * expect((await client.get(StatefulSet, key))?.spec?.replicas).toBe(3)
 */
export async function settled(manager: Manager, options: SettledOptions = {}): Promise<void> {
  const activity = activityOf(manager)
  return awaitRest(activity, activity, options)
}

/** What keeps a manager from being at rest. The checker has a view of its own. */
type Pending = Pick<Activity, 'busy' | 'lagging'>

export async function awaitRest(
  activity: Activity,
  pending: Pending,
  { timeoutMs = 30_000, signal }: SettledOptions,
): Promise<void> {
  const over = new AbortController()
  const counts = new Map<string, number>()
  let runs = 0
  let waitingFor: string[] = []
  const stops = [
    onAbort(signal, () => over.abort(signal?.reason)),
    systemClock.after(timeoutMs, () => {
      const reasons = waitingFor.slice(0, REASONS_SHOWN).join('; ')
      over.abort(new TimeoutError(`the manager has not settled within ${timeoutMs} ms: ${reasons}`))
    }),
    activity.onRun((controller, key, { causes, error }) => {
      const id = `${controller} ${key}`
      runs++
      counts.set(id, (counts.get(id) ?? 0) + 1)
      if (counts.get(id) !== LOOP_RUNS) return
      const why = `${causes.map(causeText).join('; ')}${error ? `, and it failed: ${error}` : ''}`
      over.abort(
        new DeputyError(`the manager does not settle: ${id} is in a loop. Its run number ${LOOP_RUNS} was for: ${why}`),
      )
    }),
  ]
  try {
    for (let tries = 1; ; tries++) {
      const before = runs
      waitingFor = await abortable(unsettled(activity, pending, over.signal), over.signal)
      // A run during the comparison may have written what a cache has yet to show.
      if (waitingFor.length === 0 && runs === before) return
      await sleep(systemClock, backoffMs({ initialMs: FIRST_PAUSE_MS, maxMs: LONGEST_PAUSE_MS }, tries), over.signal)
    }
  } finally {
    for (const stop of stops) stop()
    over.abort()
  }
}

async function unsettled(activity: Activity, pending: Pending, signal: AbortSignal): Promise<string[]> {
  const obstacle = activity.notWorking()
  if (obstacle === 'stopped') throw new ConfigError('settled needs a manager that has been started, and not stopped')
  if (obstacle) return [obstacle]
  const [fight] = activity.fighting()
  if (fight) throw new DeputyError(`the manager does not settle: ${fight}`)
  const busy = pending.busy()
  if (busy.length) return busy
  const lagging = await pending.lagging(signal)
  return [
    ...lagging.map((kind) => `the cache of ${kind} is behind the server`),
    ...pending.busy(),
    ...activity.fighting(),
  ]
}
