import { ensure, removeFrom } from '../core/maps.js'
import { type KubeObject, type ObjectKey, keyText } from '../core/object.js'
import { type Change, Topic } from '../tracking/dependencies.js'
import { type Selection, selectionText, selects } from './selection.js'
import type { Indexer } from './store.js'

/** A list, as a feed answers it. */
export interface LocalQuery {
  readonly namespace: string | undefined
  readonly selection: Selection
  readonly index?: readonly [name: string, value: string] | undefined
}

interface QueryInterest {
  readonly topic: Topic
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

/** The held reads of one feed, and which of them a change concerns. */
export class Interests {
  private readonly names = new Map<string, Topic>()
  private readonly buckets = new Map<string, Map<string, QueryInterest>>()

  constructor(
    private readonly indexers: ReadonlyMap<string, Indexer>,
    private readonly onUnheld: (() => void) | undefined,
  ) {}

  named(key: ObjectKey): Topic {
    const id = keyText(key)
    return ensure(this.names, id, () => this.topic(() => this.names.delete(id)))
  }

  queried(query: LocalQuery): Topic {
    const bucket = bucketOf(query)
    const id = `${query.namespace ?? ''}\n${selectionText(query.selection)}`
    const interests = ensure(this.buckets, bucket, () => new Map<string, QueryInterest>())
    return ensure(interests, id, () => ({ query, topic: this.topic(() => removeFrom(this.buckets, bucket, id)) })).topic
  }

  publish(change: Change): void {
    const { previous, current } = change
    const object = current ?? previous
    if (object && this.names.size) this.names.get(keyText(object.metadata))?.publish(change)
    if (!this.buckets.size) return
    const before = this.matching(previous)
    const after = this.matching(current)
    for (const topic of after) topic.publish(before.delete(topic) ? change : { previous: undefined, current })
    for (const topic of before) topic.publish({ previous, current: undefined })
  }

  publishAll(): void {
    for (const topic of this.names.values()) topic.publish()
    for (const interests of this.buckets.values()) for (const { topic } of interests.values()) topic.publish()
  }

  private matching(object: KubeObject | undefined): Set<Topic> {
    const topics = new Set<Topic>()
    if (!object) return topics
    const visit = (bucket: string): void =>
      this.buckets.get(bucket)?.forEach(({ topic, query }) => matchesQuery(query, object) && topics.add(topic))
    const { namespace, labels } = object.metadata
    visit('namespace ')
    if (namespace) visit(`namespace ${namespace}`)
    for (const key in labels) visit(`label ${key}=${labels[key]}`)
    for (const [name, valuesOf] of this.indexers) for (const value of valuesOf(object)) visit(`index ${name}=${value}`)
    return topics
  }

  private topic(forget: () => void): Topic {
    return new Topic(() => {
      forget()
      if (this.names.size === 0 && this.buckets.size === 0) this.onUnheld?.()
    })
  }
}
