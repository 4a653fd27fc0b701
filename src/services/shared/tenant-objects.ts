// Tenants write the kinds that a service caches with its own account. One that does not fit is cached as a stub, and
// never as absent, so that nothing is deleted on the belief that its source has gone.
import { DeputyError } from '../../core/errors.js'
import { withDigitsOf } from '../../core/exact-numbers.js'
import { shareAndFreeze } from '../../core/json.js'
import { heapBytes, mebibytes } from '../../core/memory.js'
import { type Informer, type InformerOptions, keyText, type Kind, type KubeObject, type Manager } from '../../index.js'
import { type Excess, Quota } from './quota.js'

/** An object, or what it leads to, is past a limit. Whatever was made from it before stays as it is. */
export class RefusedError extends DeputyError {}

/** Nothing announces that there is room again. */
export const REFUSED_RETRY_MS = 30_000
/** What the controllers keep for an object, beside the object. */
const OVERHEAD_BYTES = 2048
const LARGEST_EXCERPT = 4096

/** A class, so that nothing that a tenant writes can pass for one. */
class Omitted {
  constructor(readonly load: (signal: AbortSignal | undefined, regardless: boolean) => Promise<KubeObject>) {}
}

export interface Stub<Excerpt = never> extends KubeObject {
  readonly omitted: Omitted
  /** Absent if even that is large. */
  readonly excerpt: Excerpt | undefined
}

export function isStub(object: object): object is Stub<unknown> {
  return 'omitted' in object && object.omitted instanceof Omitted
}

export type Whole<T> = Exclude<T, Stub<unknown>>

/** The object itself. For a stub it is read if there is room by now; otherwise this throws `RefusedError`. */
export async function whole<T extends KubeObject>(object: T, signal?: AbortSignal): Promise<Whole<T>> {
  return (isStub(object) ? await object.omitted.load(signal, false) : object) as Whole<T>
}

/** The same whatever the room, for one run that must not keep it. Deleting objects is how a tenant makes room. */
export async function wholeForDeletion<T extends KubeObject>(object: T, signal: AbortSignal): Promise<Whole<T>> {
  return (isStub(object) ? await object.omitted.load(signal, true) : object) as Whole<T>
}

/** A filter of updates that also passes every change to or from a stub, of which it could tell nothing. */
export function orStub<T extends KubeObject>(
  filter: (previous: T, current: T) => boolean,
): (previous: T | Stub<unknown>, current: T | Stub<unknown>) => boolean {
  return (previous, current) => isStub(previous) || isStub(current) || filter(previous, current)
}

export interface TenantKindOptions<T, Excerpt> extends Pick<
  InformerOptions<T, T | Stub<Excerpt>>,
  'namespaces' | 'labels' | 'indexes'
> {
  /** What a stub keeps. */
  readonly excerpt?: (object: T) => Excerpt
  /** Why an object of this size is refused whatever the room, if it is. */
  readonly problem?: (object: T, bytes: number) => string | undefined
  /** What is kept because of the object, where that can be far more than its own size. */
  readonly extraBytes?: (object: T) => number
}

/** The client, cache and token of the account that an object names, and the copies of its name. Any object may be its only holder. */
export function accountBytes(name: string | undefined): number {
  return name ? (20 << 10) + 8 * name.length : 0
}

const ifSmall = <T>(value: T): T | undefined => (heapBytes(value) <= LARGEST_EXCERPT ? value : undefined)

function describe({ scope, limit }: Excess): string {
  const advice = "delete or shrink some, or raise the controller's memory limit"
  return `the objects of ${scope} would take more than the limit of ${mebibytes(limit)}; ${advice}`
}

/** Declares the informers of one service, which share one quota of memory. */
export class TenantObjects {
  readonly #quota: Quota

  constructor(
    private readonly manager: Manager,
    maxBytes: number,
  ) {
    this.#quota = new Quota(maxBytes)
  }

  informer<T extends KubeObject, Excerpt = never>(
    kind: Kind<T>,
    { excerpt, problem, extraBytes, ...options }: TenantKindOptions<T, Excerpt> = {},
  ): Informer<T | Stub<Excerpt>> {
    const { cache, log } = this.manager
    const transform = (object: T): T | Stub<Excerpt> => {
      const { namespace, name, uid, resourceVersion, generation, deletionTimestamp, finalizers } = object.metadata
      const bytes = OVERHEAD_BYTES + heapBytes(object) + (extraBytes?.(object) ?? 0)
      const lasting = problem?.(object, bytes)
      const refusal = lasting ?? this.#quota.take(object.metadata, bytes)
      if (!refusal) return object
      this.#quota.release(uid)
      const known = informer.peek({ namespace, name })
      if (!known || !isStub(known)) {
        const reason = typeof refusal === 'string' ? refusal : describe(refusal)
        log.warn({ kind: kind.kind, namespace, name, reason }, 'refused an object')
      }
      const identity = { namespace, name, uid, resourceVersion }
      return {
        apiVersion: kind.apiVersion,
        kind: kind.kind,
        metadata: { ...identity, generation, deletionTimestamp, finalizers: ifSmall(finalizers) },
        omitted: this.#omit(informer, identity, bytes, lasting),
        excerpt: ifSmall(excerpt?.(object)),
      }
    }
    const informer: Informer<T | Stub<Excerpt>> = cache.informer(kind, { ...options, transform })
    informer.on(({ type, object }) => type === 'delete' && this.#quota.release(object.metadata.uid))
    return informer
  }

  /** Apart from the transform, whose scope would keep the whole object alive. */
  #omit(informer: Informer<KubeObject>, key: KubeObject['metadata'], bytes: number, lasting?: string): Omitted {
    const { apiVersion, kind } = informer
    const subject = `the ${kind} ${keyText(key)}`
    const check = (excess: Excess | undefined): void => {
      const reason = lasting ?? (excess && describe(excess))
      if (reason) throw new RefusedError(`${subject} is refused: ${reason}`)
    }
    let loaded: KubeObject | undefined
    return new Omitted(async (signal, regardless) => {
      if (loaded) return loaded
      if (!regardless) check(this.#quota.excess(key, bytes))
      const live = await this.manager.client.get({ apiVersion, kind }, key, { signal })
      if (live?.metadata.uid === key.uid && regardless) return live
      const isCurrent = (object?: KubeObject): boolean => object?.metadata.resourceVersion === key.resourceVersion
      if (!live || !isCurrent(live) || !isCurrent(informer.peek(key)))
        throw new DeputyError(`${subject} changed while it was read`)
      check(this.#quota.take(key, bytes))
      const { managedFields: _, ...metadata } = live.metadata
      return (loaded ??= shareAndFreeze(withDigitsOf(live, { ...live, metadata }), undefined))
    })
  }
}
