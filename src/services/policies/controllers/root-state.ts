import type { CacheLimitError, KubeObject, RunContext } from '../../../index.js'
import type { Waits } from './withdrawals.js'

/** What the two controllers of a root share. */
export class RootState {
  readonly waits: Waits = new Map()
  /** The size of the plan that its namespace has been charged for. */
  charged = 0
  /** The replicas of that plan that have yet to be created. */
  uncreated = 0
  /** Why it has not been charged for more. */
  refusal: CacheLimitError | undefined
  /** Whether its status waits to hear if more fit. */
  isAwaited = false
  holders = 0
}

export type StateOf = (root: KubeObject, ctx: RunContext) => RootState

/** A state ends with the root's keys, so a restart, a handover or a namesake begins afresh. */
export function rootStates(): StateOf {
  const live = new Map<string, RootState>()
  function hold(uid: string): Disposable & { readonly state: RootState } {
    const state = live.get(uid) ?? new RootState()
    live.set(uid, state)
    state.holders++
    return { state, [Symbol.dispose]: () => --state.holders === 0 && live.delete(uid) }
  }
  return ({ metadata }, ctx) => ctx.state(() => hold(metadata.uid)).state
}
