import { setImmediate } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { getOrInsert, type KubeObject, stringifyExactly } from '../../../../index.js'
import { about, PackageError } from '../../errors.js'
import type { ClusterObjects, Query, ServedKind } from '../../facts.js'
import { LIMITS, sizeText } from '../../limits.js'
import { sha256 } from '../../source/download.js'
import { type Room, roomFor } from '../../step.js'
import { isSecret } from '../../secrets/values.js'

/** One lookup, with a digest of each object in its answer that is not the App's own, by UID. */
export interface Answered extends Query {
  readonly digests: Readonly<Record<string, string>>
}

/** What a render asked of the cluster. It holds no object's contents. */
export interface Asked {
  readonly answers: readonly Answered[]
  /** The API versions that lacked a kind which was looked up, with the kinds that they had. */
  readonly lacking: readonly (readonly [apiVersion: string, kinds: readonly string[]])[]
}

function digestOf({ metadata, ...fields }: KubeObject): string {
  return sha256(stringifyExactly([{ ...metadata, resourceVersion: null, managedFields: null }, fields]))
}

function textOf({ kind, namespace, name }: Query): string {
  if (name) return `${kind} ${namespace ? `${namespace}/` : ''}${name}`
  return `every ${kind}${namespace ? ` in ${namespace}` : ''}`
}

/** The lookups of one step. Each is sent once, so that Helm sees the same cluster however often it runs. */
export class Lookups {
  readonly #objects: ClusterObjects | undefined
  readonly #room: Room
  readonly #kinds = new Map<string, Promise<readonly ServedKind[]>>()
  readonly #found = new Map<string, Promise<readonly KubeObject[]>>()
  readonly #answers = new Map<string, Answered>()
  readonly #lacking = new Map<string, readonly string[]>()
  #bytes = 0
  /** The App's own objects among the answers. */
  readonly own = new Map<string, KubeObject>()
  readonly secrets: KubeObject[] = []

  /** Without `objects`, the cluster is empty. */
  constructor(objects: ClusterObjects | undefined, room: Room) {
    this.#objects = objects
    this.#room = room
  }

  get asked(): Asked {
    return { answers: [...this.#answers.values()], lacking: [...this.#lacking] }
  }

  kindsIn(apiVersion: string): Promise<readonly ServedKind[]> {
    return getOrInsert(this.#kinds, apiVersion, () =>
      about(`the chart's lookup in ${apiVersion}`, () => {
        this.#count()
        return this.#objects?.kindsIn(apiVersion) ?? []
      }),
    )
  }

  /** Notes that a lookup was for a kind that this version does not have. */
  async missKind(apiVersion: string): Promise<void> {
    this.#lacking.set(apiVersion, await this.#kindNames(apiVersion))
  }

  async find(query: Query): Promise<readonly KubeObject[]> {
    const found = await this.#read(query)
    const foreign = found.filter((object) => !this.own.has(object.metadata.uid))
    const digests = Object.fromEntries(foreign.map((object) => [object.metadata.uid, digestOf(object)]))
    this.#answers.set(idOf(query), { ...query, digests })
    return found
  }

  /**
   * Whether the cluster would answer as it did. The App's own objects do not count: they follow from the render, so
   * deploying it, or drift, is no reason for another.
   */
  async stillGive({ answers, lacking }: Asked): Promise<boolean> {
    for (const [apiVersion, kinds] of lacking) {
      if (!isDeepStrictEqual(await this.#kindNames(apiVersion), kinds)) return false
    }
    for (const { digests, ...query } of answers) {
      if (!(await this.#kindNames(query.apiVersion)).includes(query.kind)) return false
      const now = (await this.#read(query)).map((object) => [object.metadata.uid, digestOf(object)] as const)
      const foreign = (entries: readonly (readonly [string, string])[]): object =>
        Object.fromEntries(entries.filter(([uid]) => !this.own.has(uid)))
      if (!isDeepStrictEqual(foreign(now), foreign(Object.entries(digests)))) return false
      await setImmediate(undefined, { signal: this.#room.signal })
    }
    return true
  }

  async #kindNames(apiVersion: string): Promise<string[]> {
    return (await this.kindsIn(apiVersion)).map(({ kind }) => kind).sort()
  }

  #count(): void {
    if (this.#kinds.size + this.#found.size >= LIMITS.lookups) {
      throw new PackageError(`there are more than the limit of ${LIMITS.lookups} lookups`)
    }
  }

  #read(query: Query): Promise<readonly KubeObject[]> {
    return getOrInsert(this.#found, idOf(query), () =>
      about(`the chart's lookup of ${textOf(query)}`, async () => {
        this.#count()
        const found: KubeObject[] = []
        await this.#objects?.find(query, (object) => {
          if ((this.#bytes += stringifyExactly(object).length) > LIMITS.lookupBytes) {
            throw new PackageError(`the answers are larger than the limit of ${sizeText(LIMITS.lookupBytes)}`)
          }
          found.push(object)
          if (isSecret(query)) this.secrets.push(object)
          if (this.#objects?.isOwn(object)) this.own.set(object.metadata.uid, object)
        })
        await roomFor(this.#room, 'outputBytes', this.#bytes)
        return found
      }),
    )
  }
}

function idOf({ apiVersion, kind, namespace, name }: Query): string {
  return stringifyExactly([apiVersion, kind, namespace, name])
}
