import type { Dependent } from '../../tracking/dependencies.js'
import { IdleHolds } from '../../tracking/idle-holds.js'
import { DeputyError } from '../../core/errors.js'
import { type AccountKey, keyText } from '../../core/object.js'
import { CachingActor } from './actor.js'
import type { Cluster } from './cluster.js'
import type { AccountHandle } from '../types.js'
import { HANDLE } from '../writes/authors.js'

/** Holds an account until it is released. Its watches close sooner if they fall idle. */
export function holdAccount(cluster: Cluster, key: AccountKey): AccountHandle {
  const { accounts, clock, idleMs, name } = cluster
  const account = accounts.open(key)
  const dependent: Dependent = { notify() {} }
  account.dependents.set(dependent, undefined)
  const idle = new IdleHolds(clock, idleMs)
  const releasing = new AbortController()
  const { signal } = releasing
  const release = (): void => {
    if (signal.aborted) return
    releasing.abort(new DeputyError(`the handle for ${keyText(key)} has been released`))
    idle.releaseAll()
    account.release(dependent)
  }
  account.onClose.add(release)
  signal.addEventListener('abort', () => account.onClose.delete(release))
  const actor = new CachingActor(
    {
      passive: true,
      cluster,
      author: { fieldManager: name, name: HANDLE, sharesFieldManager: true, takeOver: [], hasSibling: () => false },
      signal,
      assertActive: () => signal.throwIfAborted(),
      hold(dependency) {
        idle.hold(dependency)
        if (signal.aborted) idle.releaseAll()
        signal.throwIfAborted()
      },
    },
    account,
    account,
  )
  return Object.assign(actor, { release, [Symbol.dispose]: release })
}
