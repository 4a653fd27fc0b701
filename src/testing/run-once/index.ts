/**
 * `runOnce`: the real run and the real `ctx`, over plain objects.
 *
 * - It opens no socket, and sets no timer.
 * - It records what the run meant to do. What a server would make of that is for tests on a real one.
 */
import type { DeclaredInformer } from '../../cache/index.js'
import { type EventInput, type Reconcile, type Task, runAlone } from '../../controller/index.js'
import { ApiError, ConfigError } from '../../core/errors.js'
import { jsonEqual } from '../../core/json.js'
import {
  type AccountKey,
  type Kind,
  type KubeObject,
  type UntypedObject,
  keyText,
  objectId,
} from '../../core/object.js'
import { childOf } from '../../core/pointer.js'
import { timestamp } from '../../core/text.js'
import { createLogger } from '../../support/logger.js'
import { Lane, Ledger } from '../../tenancy/index.js'
import { Dependency } from '../../tracking/dependencies.js'
import { createManualClock } from '../manual-clock.js'
import { type Recording, identityOf } from './identity.js'
import { PlainObjects } from './objects.js'
import type { GivenObject, RecordedEvent, RecordedWrite, RunOnceOptions, RunOnceResult, RunRequest } from './types.js'

export type * from './types.js'

type Surroundings = Parameters<typeof runAlone>[0]

const NAME = 'run-once'

function refusalOf(request: RunRequest, { refuse = [] }: Pick<RunOnceOptions<never>, 'refuse'>): Error | undefined {
  const matches = (wanted: Partial<RunRequest>): boolean =>
    Object.entries(wanted).every(([field, value]) => jsonEqual(value, request[field as keyof RunRequest]))
  const verdict = [refuse]
    .flat()
    .map((each) => (typeof each === 'function' ? each(request) : matches(each)))
    .find(Boolean)
  if (verdict !== true) return verdict || undefined
  const { verb, kind, namespace, name = '', account } = request
  const who = account ? `the account ${keyText(account)}` : 'the manager'
  const message = `${kind} "${keyText({ namespace, name })}" is forbidden: ${who} cannot ${verb} it`
  return new ApiError({ code: 403, reason: 'Forbidden', message })
}

/** Every account exists, and has every right that is not refused. */
function accountsOf(recording: Recording, server: string): object {
  return {
    rightsIn: () => undefined,
    open({ namespace, name }: Partial<AccountKey>) {
      if (!namespace || !name) throw new ConfigError('an account needs a namespace and a name')
      const key = { namespace, name }
      const exists = async (): Promise<void> => {}
      const account = { key, rights: new Dependency(), assertExists: exists, assertCredentials: exists }
      return Object.assign(new Dependency(), account, identityOf(recording, key, server))
    },
  }
}

/**
 * Makes one run of a reconcile over plain objects, and resolves to what it did. It needs no server, and imitates none.
 * An error of the run is part of the result.
 *
 * @example
 * const { writes, status } = await runOnce(Mirror, reconcile, {
 *   object: { metadata: { namespace: 'a', name: 'copy' }, spec },
 *   given: [{ ...ConfigMap, metadata: { namespace: 'a', name: 'source' }, data: { colour: 'red' } }],
 * })
 * assert.deepEqual(writes.map(({ verb, object }) => [verb, object.data]), [['apply', { colour: 'red' }]])
 */
export async function runOnce<T extends KubeObject = UntypedObject>(
  kind: Kind<T>,
  reconcile: Reconcile<NoInfer<T>>,
  options: RunOnceOptions<NoInfer<T>>,
): Promise<RunOnceResult<T>> {
  const { given = [], givenRemotely = [], now = Date.now(), logger = createLogger('silent') } = options
  const clock = createManualClock({ now: Number(now) })
  const own = { ...options.object, apiVersion: kind.apiVersion, kind: kind.kind } as GivenObject
  const objects = new PlainObjects([own, ...given], timestamp(clock.now()))
  const object = objects.existing(kind, own.metadata)
  const isOwn = (other: KubeObject): boolean => objectId(other, other.metadata) === objectId(object, object.metadata)
  const writes: RecordedWrite[] = []
  const events: RecordedEvent[] = []
  const kept: NonNullable<RunOnceResult<T>['kept']> = []

  function clusterOf(within: PlainObjects, origin?: string): Surroundings['cluster'] {
    const recording: Recording = {
      objects: within,
      fieldManager: NAME,
      check(request) {
        const refusal = refusalOf(request, options)
        if (refusal) throw refusal
      },
      record(sent) {
        const write = sent as RecordedWrite
        if (origin) writes.push({ ...write, cluster: origin })
        else if (write.subresource !== 'status' || !isOwn(write.object)) writes.push(write)
      },
    }
    const record = ({ type = 'Normal', reason, message }: EventInput, about: KubeObject): void =>
      void events.push({ type, reason, message, ...(!isOwn(about) && { object: about }) })
    const server = origin ?? NAME
    const shared = { name: NAME, clock, logger, ledger: new Ledger(), fieldManagers: new Set() }
    const parts = { accounts: accountsOf(recording, server), events: { record, recordIfAllowed: record } }
    return { ...shared, ...parts, ...identityOf(recording, undefined, server) } as unknown as Surroundings['cluster']
  }

  const others = new Map<unknown, Dependency>()
  const open = (source: unknown, origin: string): Dependency | undefined => {
    if (others.has(source)) return others.get(source)
    const cluster = clusterOf(new PlainObjects(givenRemotely, timestamp(clock.now())), origin)
    const reachability = { watch: (work: () => unknown) => work() }
    return others.set(source, Object.assign(new Dependency(), { cluster, reachability })).get(source)
  }
  const remotes = { open } as unknown as Surroundings['remotes']
  const informer: Partial<DeclaredInformer> = {
    ...(kind as Kind<KubeObject>),
    peek: (key) => objects.get(kind, key),
    refusalOf: () => undefined,
    transformed: (raw) => raw,
  }
  // A task belongs to a manager, and there is none.
  const keep = ({ name }: Task<never>, key: string, input: unknown): void => void kept.push({ task: name, key, input })
  let result: RunOnceResult<T>['result']
  const observed =
    (call: Reconcile<T>): Reconcile<T> =>
    async (current, ctx) =>
      (result = (await call(current, Object.assign(ctx, { keep }))) ?? undefined)
  const { name, reportErrors, paused, finalizer } = options
  const cleanup = finalizer && { name: finalizer.name, cleanup: observed(finalizer.cleanup) }
  const spec = { informer, reconcile: observed(reconcile), options: { name, reportErrors, paused, finalizer: cleanup } }

  const surroundings = { cluster: clusterOf(objects), remotes, lane: new Lane(clock, 1) }
  const error = await runAlone(surroundings, spec as unknown as Parameters<typeof runAlone>[1], object)
  const status = childOf(objects.get(kind, object.metadata), 'status') as RunOnceResult<T>['status']
  return { writes, status, events, result, error, ...(kept.length > 0 && { kept }) }
}
