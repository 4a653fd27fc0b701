import { ensure, removeFrom } from '../../core/maps.js'
import { type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { type Change, Dependency } from '../../tracking/dependencies.js'
import { type Selection, selectionText, selects } from './selection.js'
import type { Indexer } from './store.js'

/** A list, as one watch answers it. */
export interface LocalQuery {
  readonly namespace: string | undefined
  readonly selection: Selection
  readonly index?: readonly [name: string, value: string] | undefined
}

interface HeldQuery {
  readonly dependency: Dependency
  readonly query: LocalQuery
}

export function matchesQuery({ namespace, selection }: LocalQuery, object: KubeObject): boolean {
  return (namespace === undefined || namespace === object.metadata.namespace) && selects(selection, object)
}

/** Files a query under something that every match has, so that a change is tried against few queries. */
function bucketOf({ namespace, selection, index }: LocalQuery): string {
  if (index) return `index ${index[0]}=${index[1]}`
  const exact = selection.labels.find(({ operator, values }) => operator === 'In' && values.length === 1)
  return exact ? `label ${exact.text}` : `namespace ${namespace ?? ''}`
}

/** The held reads of one watch, and which of them a change concerns. */
export class QueryIndex {
  private readonly names = new Map<string, Dependency>()
  private readonly buckets = new Map<string, Map<string, HeldQuery>>()

  constructor(
    private readonly indexers: ReadonlyMap<string, Indexer>,
    private readonly onUnheld: (() => void) | undefined,
  ) {}

  named(key: ObjectKey): Dependency {
    const id = keyText(key)
    return ensure(this.names, id, () => this.dependency(() => this.names.delete(id)))
  }

  queried(query: LocalQuery): Dependency {
    const bucket = bucketOf(query)
    const id = `${query.namespace ?? ''}\n${selectionText(query.selection)}`
    const queries = ensure(this.buckets, bucket, () => new Map<string, HeldQuery>())
    return ensure(queries, id, () => ({
      query,
      dependency: this.dependency(() => removeFrom(this.buckets, bucket, id)),
    })).dependency
  }

  publish(change: Change): void {
    const { previous, current } = change
    const object = current ?? previous
    if (object && this.names.size) this.names.get(keyText(object.metadata))?.publish(change)
    if (!this.buckets.size) return
    const before = this.matching(previous)
    const after = this.matching(current)
    for (const dependency of after)
      dependency.publish(before.delete(dependency) ? change : { previous: undefined, current })
    for (const dependency of before) dependency.publish({ previous, current: undefined })
  }

  /** Tells the read of one key and the lists that reach its namespace, or else everybody, to look again. */
  invalidate(key?: ObjectKey, listsToo = true): void {
    if (key) this.names.get(keyText(key))?.publish()
    else for (const dependency of this.names.values()) dependency.publish()
    for (const queries of listsToo ? this.buckets.values() : []) {
      for (const { dependency, query } of queries.values())
        if (!key || (query.namespace ?? key.namespace) === key.namespace) dependency.publish()
    }
  }

  /** Tells the lists of these index entries, or of any, that reach an object's namespace to look again. */
  invalidateIndexed({ namespace }: ObjectKey, entries: readonly string[] | undefined): void {
    for (const queries of entries?.map((entry) => this.buckets.get(`index ${entry}`)) ?? this.buckets.values()) {
      for (const { dependency, query } of queries?.values() ?? [])
        if (query.index && (query.namespace ?? namespace) === namespace) dependency.publish()
    }
  }

  all(): Dependency[] {
    const lists = [...this.buckets.values()].flatMap((queries) => [...queries.values()])
    return [...this.names.values(), ...lists.map(({ dependency }) => dependency)]
  }

  private matching(object: KubeObject | undefined): Set<Dependency> {
    const dependencies = new Set<Dependency>()
    if (!object) return dependencies
    const visit = (bucket: string): void =>
      this.buckets
        .get(bucket)
        ?.forEach(({ dependency, query }) => matchesQuery(query, object) && dependencies.add(dependency))
    const { namespace, labels } = object.metadata
    visit('namespace ')
    if (namespace) visit(`namespace ${namespace}`)
    for (const key in labels) visit(`label ${key}=${labels[key]}`)
    for (const [name, valuesOf] of this.indexers) for (const value of valuesOf(object)) visit(`index ${name}=${value}`)
    return dependencies
  }

  private dependency(forget: () => void): Dependency {
    return new Dependency(() => {
      forget()
      if (this.names.size === 0 && this.buckets.size === 0) this.onUnheld?.()
    })
  }
}
