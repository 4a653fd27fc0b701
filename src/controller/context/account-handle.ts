import type { Dependent } from '../../tracking/dependencies.js'
import { IdleHolds } from '../../tracking/idle-holds.js'
import { DeputyError } from '../../core/errors.js'
import { type AccountKey, keyText } from '../../core/object.js'
import { CachingActor } from './actor.js'
import type { Cluster } from '../clusters/cluster.js'
import type { AccountHandle } from '../api/context.js'
import type { Execution } from '../runs/execution.js'
import type { Holds } from '../runs/holds.js'
import { Lifetime } from '../runs/lifetime.js'
import { WriteLog } from '../runs/write-log.js'
import { HANDLE } from '../writes/authors.js'

/** Holds an account until it is released. Its watches close sooner if they fall idle. */
export function holdAccount(cluster: Cluster, key: AccountKey): AccountHandle {
  const { accounts, clock, idleMs, name } = cluster
  const account = accounts.open(key)
  const dependent: Dependent = { notify() {} }
  account.dependents.set(dependent, undefined)
  const idle = new IdleHolds(clock, idleMs)
  const lifetime = new Lifetime(() => {})
  const release = (): void => {
    if (lifetime.abortReason) return
    lifetime.abort(new DeputyError(`the handle for ${keyText(key)} has been released`))
    account.onClose.delete(release)
    idle.releaseAll()
    account.release(dependent)
  }
  account.onClose.add(release)
  const holds: Holds = {
    passive: true,
    hold(dependency) {
      idle.hold(dependency)
      if (lifetime.abortReason) idle.releaseAll()
      lifetime.assertActive()
    },
    refused() {},
    wasDeleted: () => false,
  }
  const execution: Execution = {
    cluster,
    server: undefined,
    author: { fieldManager: name, name: HANDLE, sharesFieldManager: true, takeOver: [], hasSibling: () => false },
    object: undefined,
    lifetime,
    holds,
    // Nothing ever reads it, and one that lasted would grow for ever.
    get writeLog() {
      return new WriteLog()
    },
  }
  return Object.assign(new CachingActor(execution, account, account), { release, [Symbol.dispose]: release })
}
