import type { HeavyTurn } from '../../index.js'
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

/** Runs steps that may wait for `roomFor` more. Their turn ends with them, or at the time limit if another is waiting. */
export async function withOneTurn<T>(context: StepContext, work: (context: StepContext) => Promise<T>): Promise<T> {
  const { heavy, stepTimeoutMs } = context
  if (!heavy) return work(context)
  let turn: Promise<HeavyTurn> | undefined
  let timer: NodeJS.Timeout | undefined
  return withAbort(context.signal, (own) => {
    const expel = (): void =>
      own.abort(new PackageError(`this large sync held up others for more than ${stepTimeoutMs / 1000} s`))
    const enter = async (): Promise<HeavyTurn> => {
      const granted = await heavy()
      timer = setInterval(() => granted.isAwaited() && expel(), stepTimeoutMs)
      return granted
    }
    return work({ ...context, signal: own.signal, heavy: () => (turn ??= enter()) })
  }).finally(async () => {
    const granted = await turn?.catch(() => undefined)
    clearInterval(timer)
    granted?.[Symbol.dispose]()
  })
}

/** Gives `work` a controller of its own that follows the signal. If that aborts, its reason is what is thrown. */
async function withAbort<T>(signal: AbortSignal, work: (own: AbortController) => Promise<T>): Promise<T> {
  signal.throwIfAborted()
  const own = new AbortController()
  const abort = (): void => own.abort(signal.reason)
  signal.addEventListener('abort', abort)
  try {
    return await work(own)
  } catch (error) {
    throw own.signal.aborted ? own.signal.reason : error
  } finally {
    signal.removeEventListener('abort', abort)
  }
}

/** What it takes to wait for `roomFor` something. */
export type Room = Pick<StepContext, 'signal' | 'heavy'>

/** Waits for the sync's turn if it is about to use more than a small one does. */
export async function roomFor(room: Room | undefined, what: keyof typeof LARGE, amount: number): Promise<void> {
  if (amount > LARGE[what]) await room?.heavy?.()
}

/** Runs one step under the time limit, and names it in any error. */
export function runStep<T>(name: string, context: StepContext, work: (context: StepContext) => Promise<T>): Promise<T> {
  return about(name, () =>
    withAbort(context.signal, async (step) => {
      const expire = (): void => step.abort(new PackageError(`took longer than ${context.stepTimeoutMs / 1000} s`))
      const timer = setTimeout(expire, context.stepTimeoutMs)
      try {
        return await work({ ...context, signal: step.signal })
      } finally {
        clearTimeout(timer)
      }
    }),
  )
}
