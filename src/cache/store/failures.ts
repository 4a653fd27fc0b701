import { CacheLimitError } from '../../core/errors.js'
import { ensure, removeFrom } from '../../core/maps.js'
import type { ObjectKey, ObjectMeta } from '../../core/object.js'

/** Stands for a version of an object that did not fit, or whose transform threw. Reads that would return it throw. */
export class Failure {
  constructor(
    readonly metadata: ObjectMeta,
    readonly error: Error,
    /** The only index entries that can find a refused object, as `name=value`, if they are known and short. */
    readonly indexed?: readonly string[],
  ) {}

  /** Its labels are not kept, since they may be what is large. */
  get isRefusal(): boolean {
    return this.error instanceof CacheLimitError
  }
}

/** Each takes about 300 bytes. Past this, a namespace's further objects are not even named. */
const MOST_IN_A_NAMESPACE = 1000

/** The objects of one store that cannot be read. */
export class Failures {
  private readonly byNamespace = new Map<string, Map<string, Failure>>()
  /** The namespaces that have more of them than are named here. Only a list ends that. */
  private readonly overflows = new Map<string, Error>()

  get isEmpty(): boolean {
    return this.byNamespace.size + this.overflows.size === 0
  }

  get({ namespace = '', name }: ObjectKey): Failure | undefined {
    return this.byNamespace.get(namespace)?.get(name)
  }

  /** Why an object that is not stored may exist all the same. */
  overflowIn(namespace: string | undefined): Error | undefined {
    return namespace === undefined ? this.overflows.values().next().value : this.overflows.get(namespace)
  }

  countIn(namespace = ''): number {
    return this.byNamespace.get(namespace)?.size ?? 0
  }

  /** In one namespace, or in all. */
  *in(namespace?: string): Generator<Failure> {
    for (const names of namespace === undefined ? this.byNamespace.values() : [this.byNamespace.get(namespace)])
      yield* names?.values() ?? []
  }

  /** `isNeeded` where an older version is stored, which must not pass for current. Returns whether it is named. */
  add(failure: Failure, isNeeded: boolean): boolean {
    const { namespace = '', name } = failure.metadata
    const isNamed = isNeeded || !failure.isRefusal || this.countIn(namespace) < MOST_IN_A_NAMESPACE
    if (isNamed) ensure(this.byNamespace, namespace, () => new Map<string, Failure>()).set(name, failure)
    else if (!this.overflows.has(namespace)) this.overflows.set(namespace, failure.error)
    return isNamed
  }

  delete({ namespace = '', name }: ObjectKey): void {
    removeFrom(this.byNamespace, namespace, name)
  }

  /** The keys that are named in only one of the two, and whether the same namespaces overflow. */
  compare(other: Failures): { readonly keys: ObjectKey[]; readonly isSame: boolean } {
    const only = (left: Failures, right: Failures): ObjectKey[] =>
      [...left.in()].flatMap(({ metadata }) =>
        right.get(metadata)?.metadata.resourceVersion === metadata.resourceVersion ? [] : metadata,
      )
    const keys = [...only(this, other), ...only(other, this)]
    const overflowing = new Set([...this.overflows.keys(), ...other.overflows.keys()]).size
    return {
      keys,
      isSame: keys.length === 0 && this.overflows.size === overflowing && other.overflows.size === overflowing,
    }
  }
}
