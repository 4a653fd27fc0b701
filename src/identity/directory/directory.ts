import type { Informer } from '../../cache/index.js'
import { systemClock } from '../../core/clock.js'
import { ConfigError, DeputyError, TimeoutError } from '../../core/errors.js'
import { type AccountKey, type KubeObject, accountOf, keyText } from '../../core/object.js'
import { SharedReads } from '../../core/shared-reads.js'
import { onAbort } from '../../core/signals.js'
import type { AccountDirectory, AccountDirectoryOptions, AccountEntry, AccountLookupOptions } from './types.js'

export type {
  AccountDirectory,
  AccountDirectoryOptions,
  AccountEntry,
  AccountLookupOptions,
  Consistency,
} from './types.js'

const ServiceAccount = { apiVersion: 'v1', kind: 'ServiceAccount' }

type Stored = KubeObject & { readonly value?: unknown }

/**
 * A directory of service accounts for webhooks, which must not answer from a cache that trails the server.
 *
 * @example
 * const teams = createAccountDirectory({ cache, derive: (metadata) => metadata.annotations?.['example.com/team'] })
 * const account = await teams.get({ namespace: 'shop', name: 'cart' })
 * if (account) console.log(account.value ?? 'no team')
 */
export function createAccountDirectory<Value>(options: AccountDirectoryOptions<Value>): AccountDirectory<Value> {
  const { cache, derive, indexByUid = true, maxConcurrentReads = 64, clock = systemClock } = options
  if (!(maxConcurrentReads >= 1)) throw new ConfigError('maxConcurrentReads must be at least 1')
  type Found = AccountEntry<Value> | undefined

  const informer: Informer<Stored> = cache.informer(ServiceAccount, {
    metadataOnly: true,
    transform: ({ metadata }) => ({ value: derive(metadata) }),
    indexes: indexByUid ? { uid: ({ metadata }) => metadata.uid } : undefined,
  })
  const reads = new SharedReads<Stored | undefined>(Math.floor(maxConcurrentReads))
  const lists = new SharedReads<KubeObject[]>(1)
  const stopped = new AbortController()
  /** Lookups that the watch can wake, by account. */
  const listeners = new Map<string, Set<(stored: Stored) => void>>()
  informer.on(({ type, object }) => {
    if (listeners.size > 0 && type !== 'delete')
      listeners.get(keyText(object.metadata))?.forEach((hear) => hear(object))
  })

  function entryOf({ metadata: { namespace = '', name, uid }, value }: Stored): AccountEntry<Value> {
    return { namespace, name, uid, value: value as AccountEntry<Value>['value'] }
  }

  function listen(id: string, hear: (stored: Stored) => void): () => void {
    const set = listeners.get(id) ?? new Set()
    listeners.set(id, set.add(hear))
    return () => {
      if (set.delete(hear) && set.size === 0) listeners.delete(id)
    }
  }

  /** With a `uid`, a namesake counts as absent. */
  async function lookUp(key: AccountKey, uid: string | undefined, given: AccountLookupOptions = {}): Promise<Found> {
    const { consistency = options.consistency ?? 'strict', signal } = given
    const { graceMs = options.graceMs ?? 0, timeoutMs = options.timeoutMs ?? 5000 } = given
    const fits = (stored?: Stored): stored is Stored => !!stored && (uid === undefined || stored.metadata.uid === uid)
    stopped.signal.throwIfAborted()
    signal?.throwIfAborted()
    const cached = consistency === 'cached' ? informer.peek(key) : undefined
    if (fits(cached)) return entryOf(cached)

    const id = keyText(key)
    const undo: (() => void)[] = []
    try {
      return await new Promise<Found>((resolve, reject) => {
        let inGrace = graceMs > 0
        let reading = 0
        let giveUp = (): void => resolve(undefined)

        function read(): void {
          reading++
          const missed = (end: () => void): void => {
            giveUp = end
            if (--reading === 0 && !inGrace) end()
          }
          const leave = reads.join(id, (signal) => informer.refresh(key, { signal }), {
            resolve: (stored) => (fits(stored) ? resolve(entryOf(stored)) : missed(() => resolve(undefined))),
            reject: (error) => (consistency === 'strict' ? reject(error) : missed(() => reject(error))),
          })
          undo.push(leave)
        }

        function hear(stored: Stored): void {
          if (!fits(stored)) return
          if (consistency === 'cached') resolve(entryOf(stored))
          // A late watch may be showing an account that has since changed, so to a strict lookup it is only a hint.
          else if (inGrace && reading < 2) read()
        }

        function expire(): void {
          if (reading === 0) giveUp()
          else reject(new TimeoutError(`reading the service account ${id} took more than ${Math.round(timeoutMs)} ms`))
        }

        function endGrace(): void {
          inGrace = false
          if (reading === 0) giveUp()
        }

        undo.push(clock.after(timeoutMs, expire))
        undo.push(onAbort(stopped.signal, () => reject(stopped.signal.reason)))
        if (signal) undo.push(onAbort(signal, () => reject(signal.reason)))
        if (inGrace) undo.push(clock.after(graceMs, endGrace))
        if (inGrace || consistency === 'cached') undo.push(listen(id, hear))
        read()
      })
    } finally {
      for (const each of undo) each()
    }
  }

  /** The watch may have yet to deliver the account, so only a list shows that nobody has the UID. */
  async function findUid(uid: string, given: AccountLookupOptions = {}): Promise<AccountKey | undefined> {
    if (!indexByUid) throw new ConfigError('getByUid needs a username, since this directory has indexByUid: false')
    const { timeoutMs = options.timeoutMs ?? 5000, signal } = given
    const [cached] = informer.peekAll({ uid })
    if (cached) return entryOf(cached)
    const expiry = new AbortController()
    const cancel = clock.after(timeoutMs, () =>
      expiry.abort(new TimeoutError(`listing the service accounts took more than ${Math.round(timeoutMs)} ms`)),
    )
    const waiting = AbortSignal.any([expiry.signal, stopped.signal, ...(signal ? [signal] : [])])
    const all = await lists
      .read('', (own) => cache.list(ServiceAccount, { live: true, signal: own }), waiting)
      .finally(cancel)
    const found = all.find(({ metadata }) => metadata.uid === uid)
    return found && { namespace: found.metadata.namespace ?? '', name: found.metadata.name }
  }

  return {
    get: (key, given) => lookUp(key, undefined, given),
    async getByUid(uid, given) {
      const key = given?.username === undefined ? await findUid(uid, given) : accountOf(given.username)
      return key && lookUp(key, uid, given)
    },
    peek(key) {
      const stored = informer.peek(key)
      return stored && entryOf(stored)
    },
    peekAll: () => informer.peekAll().map(entryOf),
    isSynced: () => informer.status().every((watch) => watch.synced),
    synced: (given) => informer.synced(given),
    stop() {
      stopped.abort(new DeputyError('the account directory has stopped'))
      informer.stop()
    },
  }
}
