import { abortable, deferred, onAbort } from '../../core/signals.js'
import type { Ticket } from '../../tenancy/index.js'
import type { Dependent } from '../../tracking/dependencies.js'
import type { HeavyTurn } from '../api/context.js'
import { Postponed } from './next-run.js'
import type { Run } from './run.js'

/** A run that waits keeps what it has gathered so far in memory, so only a few do, and not for long. */
const WAITING_RUNS_PER_TURN = 2
const LONGEST_WAIT_MS = 5000

/**
 * Resolves when it is the run's turn in the lane, and frees its worker until then. A run that cannot wait is ended.
 * Its key keeps the place, and runs again when the turn has come.
 */
export async function awaitTurn(run: Run): Promise<HeavyTurn> {
  const { key, holds, lifetime, host } = run
  lifetime.assertActive()
  const isNew = !key.ticket || key.ticket.state === 'over'
  const ticket = (key.ticket = key.ticket && !isNew ? key.ticket : host.lane.join(key.tenant))
  holds.hold(ticket)
  if (ticket.state === 'waiting') {
    run.turn.freeWorker()
    const mayWait = isNew && host.lane.length <= WAITING_RUNS_PER_TURN * host.lane.width
    if (!mayWait || !(await isGrantedSoon(ticket, run))) run.abort(new Postponed('it awaits its turn for heavy work'))
    lifetime.assertActive()
    holds.forget(ticket)
  }
  // A run that ignores its signal must not keep the others waiting for ever.
  onAbort(lifetime.streamSignal, ticket.end)
  return { [Symbol.dispose]: ticket.end, isAwaited: () => host.lane.length > 0 }
}

async function isGrantedSoon(ticket: Ticket, { lifetime, cluster }: Run): Promise<boolean> {
  const answer = deferred<boolean>()
  const waiter: Dependent = { notify: () => answer.resolve(true) }
  const cancel = cluster.clock.after(LONGEST_WAIT_MS, () => answer.resolve(false))
  ticket.dependents.set(waiter, undefined)
  try {
    return await abortable(answer.promise, lifetime.signal)
  } finally {
    cancel()
    ticket.release(waiter)
  }
}
