import { ConfigError } from '../../core/errors.js'
import { ensure, removeFrom } from '../../core/maps.js'
import type { KubeObject, ObjectKey } from '../../core/object.js'

export type Indexer = (object: KubeObject) => readonly string[]

interface Index {
  readonly valuesOf: Indexer
  /** A lone object is kept bare: most values of an index by UID or owner find just one. */
  readonly members: Map<string, KubeObject | Set<KubeObject>>
}

export function byNamespaceAndName({ metadata: left }: KubeObject, { metadata: right }: KubeObject): number {
  if (left.namespace !== right.namespace) return (left.namespace ?? '') < (right.namespace ?? '') ? -1 : 1
  return left.name < right.name ? -1 : 1
}

export interface ObjectStore {
  get(key: ObjectKey): KubeObject | undefined
  all(): KubeObject[]
  set(object: KubeObject): void
  delete(key: ObjectKey): void
  clear(): void
}

/** Room for the one object of a watch by name. */
export class Slot implements ObjectStore {
  private object: KubeObject | undefined

  get(): KubeObject | undefined {
    return this.object
  }

  all(): KubeObject[] {
    return this.object ? [this.object] : []
  }

  set(object: KubeObject): void {
    this.object = object
  }

  delete(): void {
    this.clear()
  }

  clear(): void {
    this.object = undefined
  }
}

/** Objects by namespace and name, with secondary indexes. */
export class Store implements ObjectStore {
  private readonly namespaces = new Map<string, Map<string, KubeObject>>()
  private readonly indexes = new Map<string, Index>()

  constructor(indexers: ReadonlyMap<string, Indexer> = new Map()) {
    for (const [name, valuesOf] of indexers) this.indexes.set(name, { valuesOf, members: new Map() })
  }

  get({ namespace = '', name }: ObjectKey): KubeObject | undefined {
    return this.namespaces.get(namespace)?.get(name)
  }

  all(namespace?: string): KubeObject[] {
    if (namespace !== undefined) return [...(this.namespaces.get(namespace)?.values() ?? [])]
    const objects: KubeObject[] = []
    for (const names of this.namespaces.values()) for (const object of names.values()) objects.push(object)
    return objects
  }

  indexed(name: string, value: string): KubeObject[] {
    const index = this.indexes.get(name)
    if (!index) throw new ConfigError(`there is no index "${name}": declare it in the informer's indexes`)
    const found = index.members.get(value)
    return found instanceof Set ? [...found] : found ? [found] : []
  }

  set(object: KubeObject): void {
    const { namespace = '', name } = object.metadata
    const names = ensure(this.namespaces, namespace, () => new Map<string, KubeObject>())
    this.unindex(names.get(name))
    names.set(name, object)
    for (const { valuesOf, members } of this.indexes.values()) {
      for (const value of valuesOf(object)) {
        const found = members.get(value)
        members.set(value, found instanceof Set ? found.add(object) : found ? new Set([found, object]) : object)
      }
    }
  }

  delete(key: ObjectKey): void {
    this.unindex(this.get(key))
    removeFrom(this.namespaces, key.namespace ?? '', key.name)
  }

  clear(): void {
    this.namespaces.clear()
    for (const { members } of this.indexes.values()) members.clear()
  }

  private unindex(object: KubeObject | undefined): void {
    if (!object) return
    for (const { valuesOf, members } of this.indexes.values()) {
      for (const value of valuesOf(object)) {
        const found = members.get(value)
        if (found instanceof Set) found.delete(object)
        if (found === object || (found instanceof Set && found.size === 0)) members.delete(value)
      }
    }
  }
}
