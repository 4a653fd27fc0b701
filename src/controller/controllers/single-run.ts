import { toError } from '../../core/errors.js'
import { type KubeObject, keyText } from '../../core/object.js'
import type { RunListener } from '../runs/events.js'
import { Key, type KeyOwner } from '../runs/key.js'
import { Run, type RunHost } from '../runs/run.js'
import { Authors } from '../writes/authors.js'
import { type ControllerSpec, reconcileObject } from './reconcile-object.js'

const nothing = (): undefined => undefined

/** One run for one object, with no queue around it and nobody listening. Resolves to what it threw. */
export async function runAlone(
  surroundings: Pick<RunHost, 'cluster' | 'remotes' | 'lane'>,
  spec: ControllerSpec,
  object: KubeObject,
): Promise<Error | undefined> {
  const { name = object.kind.toLowerCase(), fieldManager, takeOver } = spec.options
  const { namespace = '' } = object.metadata
  const listener = { wrote: nothing, aborted: nothing, logFieldsOf: nothing } as Partial<RunListener> as RunListener
  const owner: KeyOwner<unknown> = {
    name,
    concurrency: 1,
    timeoutMs: Infinity,
    depth: 0,
    startTimes: () => [],
    notify: nothing,
    retire: nothing,
    filterThrew: nothing,
    pollingChanged: nothing,
    logFields: () => ({}),
    objectOf: () => object,
  }
  const key = new Key<unknown>(keyText(object.metadata), object.metadata, namespace, owner)
  const turn = {
    namespace,
    priority: 'change',
    reasons: ['trigger'],
    waitedMs: 0,
    freeWorker: nothing,
    park: nothing,
  } as const
  const author = new Authors(surroundings.cluster).add(name, fieldManager, takeOver)
  const run = new Run({ ...surroundings, listener, assertLeading: nothing }, key, turn, author)
  try {
    await reconcileObject(spec, object, run)
    return undefined
  } catch (thrown) {
    return toError(thrown)
  } finally {
    run.lifetime.end()
    key.state?.end()
  }
}
