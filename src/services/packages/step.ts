import { about, PackageError, unsupported } from './errors.js'
import { LARGE } from './limits.js'
import type { StepContext } from './settings.js'

/** The one kind that a fetch entry, template step or deploy entry names. */
export function kindOfStep<Kind extends string>(keys: readonly string[], supported: readonly Kind[]): Kind {
  const choices = `use one of ${supported.join(', ')}`
  if (keys.length === 0) throw new PackageError(`the entry is empty; ${choices}`)
  if (keys.length > 1) throw new PackageError(`the entry names ${keys.join(' and ')}; give each its own entry`)
  const kind = supported.find((candidate) => candidate === keys[0])
  if (!kind) throw unsupported(`"${keys[0]}"`, choices)
  return kind
}

/** Runs the steps of one sync, which can then wait for `roomFor` more. */
export function withinBudget<T>(context: StepContext, work: (context: StepContext) => Promise<T>): Promise<T> {
  const { budget, signal, stepTimeoutMs } = context
  return (
    budget?.run(signal, stepTimeoutMs, (own, enterLane) => work({ ...context, signal: own, enterLane })) ??
    work(context)
  )
}

/** What it takes to wait for `roomFor` something. */
export type Room = Pick<StepContext, 'signal' | 'enterLane'>

/** Waits for the sync's turn if it is about to use more than a small one does. */
export async function roomFor(room: Room | undefined, what: keyof typeof LARGE, amount: number): Promise<void> {
  if (amount <= LARGE[what]) return
  await room?.enterLane?.(room.signal)
}

/** Runs one step under the time limit, and names it in any error. */
export function runStep<T>(name: string, context: StepContext, work: (context: StepContext) => Promise<T>): Promise<T> {
  return about(name, async () => {
    context.signal.throwIfAborted()
    const step = new AbortController()
    const abort = (): void => step.abort(context.signal.reason)
    const expire = (): void => step.abort(new PackageError(`took longer than ${context.stepTimeoutMs / 1000} s`))
    const timer = setTimeout(expire, context.stepTimeoutMs)
    context.signal.addEventListener('abort', abort)
    try {
      return await work({ ...context, signal: step.signal })
    } catch (error) {
      throw step.signal.aborted ? step.signal.reason : error
    } finally {
      clearTimeout(timer)
      context.signal.removeEventListener('abort', abort)
    }
  })
}
