import { DEFAULT_IDLE_MS } from '../../cache/cache.js'
import type { Holder } from '../../tracking/dependencies.js'
import { IdleHolds } from '../../tracking/idle-holds.js'
import { DeputyError } from '../../core/errors.js'
import { type AccountKey, keyText } from '../../core/object.js'
import { CachingActor } from './actor.js'
import type { RunHost } from '../reconcile/run.js'
import type { AccountHandle } from '../types.js'

/** Holds an account until it is released. Its watches close sooner if they fall idle. */
export function holdAccount({ accounts, cache, name }: RunHost, key: AccountKey): AccountHandle {
  const account = accounts.open(key)
  const holder: Holder = { notify() {} }
  account.holders.set(holder, undefined)
  const idle = new IdleHolds(cache.environment.clock, cache.options.idleMs ?? DEFAULT_IDLE_MS)
  const releasing = new AbortController()
  const { signal } = releasing
  const release = (): void => {
    if (signal.aborted) return
    releasing.abort(new DeputyError(`the handle for ${keyText(key)} has been released`))
    idle.releaseAll()
    account.release(holder)
  }
  account.onClose.add(release)
  signal.addEventListener('abort', () => account.onClose.delete(release))
  const actor = new CachingActor(
    {
      passive: true,
      fieldManager: name,
      accounts,
      signal,
      assertActive: () => signal.throwIfAborted(),
      hold(topic) {
        idle.hold(topic)
        if (signal.aborted) idle.releaseAll()
        signal.throwIfAborted()
      },
    },
    account.cache,
    account,
  )
  return Object.assign(actor, { release, [Symbol.dispose]: release })
}
