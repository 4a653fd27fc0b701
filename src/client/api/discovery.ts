import { ApiError, ConnectionError, UnknownKindError, hasCode } from '../../core/errors.js'
import { createLimiter } from '../../core/limiter.js'
import { heapBytes, mebibytes } from '../../core/memory.js'
import type { Kind, KubeObject } from '../../core/object.js'
import { groupPath } from './paths.js'
import type { Reply } from '../transport/requester.js'
import type { ApiResource, RawRequest } from '../types.js'

interface AggregatedVersion {
  readonly version: string
  readonly freshness?: string
  readonly resources?: { resource: string; responseKind?: { kind: string }; scope: string; verbs: string[] | null }[]
}

interface Index {
  readonly kind?: string
  readonly items?: { metadata: { name?: string }; versions?: AggregatedVersion[] }[]
  readonly versions?: string[]
  readonly groups?: { versions: { groupVersion: string }[] }[]
}

/** Resources by API version. `undefined` marks a version whose own server did not answer. */
type Versions = Map<string, ApiResource[] | undefined>

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json'
const REFRESH_INTERVAL_MS = 250
const API_VERSION = /^([a-z0-9][a-z0-9.-]{0,252}\/)?[a-z][a-z0-9-]{0,62}$/
/** Bounds what a tenant can have asked and remembered, by naming versions that do not exist. */
const MAX_VERSIONS = 2000
const VERSIONS_AT_ONCE = 32

function fromAggregated({ items = [] }: Index): Versions {
  const found: Versions = new Map()
  for (const { metadata, versions = [] } of items) {
    for (const { version, freshness, resources = [] } of versions) {
      const apiVersion = metadata.name ? `${metadata.name}/${version}` : version
      const served = resources.flatMap(({ resource: plural, responseKind, scope, verbs }) =>
        responseKind?.kind
          ? { apiVersion, kind: responseKind.kind, plural, namespaced: scope === 'Namespaced', verbs: verbs ?? [] }
          : [],
      )
      found.set(apiVersion, freshness === 'Stale' ? undefined : served)
    }
  }
  return found
}

const rootOf = (apiVersion: string | undefined): string => (apiVersion?.includes('/') ? '/apis' : '/api')

function notReady(): ApiError {
  const message = 'the API server is not ready, so it may not list all of its kinds yet'
  return new ApiError({ code: 503, reason: 'ServiceUnavailable', message })
}

/**
 * Maps kinds to resources. It asks again on a miss, at a limited rate, so absence is never remembered.
 *
 * A server that is starting answers `/apis` with 200 and without its custom groups. So a kind counts as absent only if
 * the server was ready before it answered, and a version that the index lacks is also asked for at its own path.
 */
export class Discovery {
  private readonly roots = new Map<string, { etag: string | undefined; versions: Versions }>()
  private readonly listeners = new Set<() => void>()
  private next: Promise<void> | undefined
  private last: Promise<unknown> = Promise.resolve()
  private lastStart = -Infinity
  private wasReady = false

  constructor(
    private readonly send: (request: RawRequest) => Promise<Reply>,
    private readonly maxBytes = Infinity,
  ) {}

  /** Is told what the kinds are about to take of memory, and may throw to refuse them. */
  charge: (bytes: number) => void = () => {}

  known({ apiVersion, kind }: Kind<KubeObject>): ApiResource | undefined {
    return this.versionsOf(apiVersion)
      ?.get(apiVersion)
      ?.find((resource) => resource.kind === kind)
  }

  /** Calls back whenever the server's answer has changed. Returns the function that stops that. */
  onChange(listener: () => void): () => void {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }

  /** Asks the server, even about a kind that is known. */
  async discover(kind: Kind<KubeObject>): Promise<ApiResource> {
    const { apiVersion } = kind
    if (typeof apiVersion !== 'string') throw new UnknownKindError(kind)
    await this.refresh()
    const versions = this.versionsOf(apiVersion)
    const isUnlisted = versions && !versions.has(apiVersion) && versions.size < MAX_VERSIONS
    // An aggregated server that is down must give its own error, not "unknown kind".
    if (isUnlisted ? API_VERSION.test(apiVersion) : versions?.has(apiVersion) && !versions.get(apiVersion)) {
      const resources = await this.readVersion(apiVersion)
      if (versions && (resources.length > 0 || this.wasReady)) {
        this.weigh(rootOf(apiVersion), versions, heapBytes(resources))
        versions.set(apiVersion, resources)
      }
    }
    const resource = this.known(kind)
    if (!resource) throw this.wasReady ? new UnknownKindError(kind) : notReady()
    return resource
  }

  async all(): Promise<ApiResource[]> {
    await this.refresh()
    if (!this.wasReady) throw notReady()
    return ['/api', '/apis'].flatMap((root) =>
      [...(this.roots.get(root)?.versions.values() ?? [])].flatMap((list) => list ?? []),
    )
  }

  private versionsOf(apiVersion: string | undefined): Versions | undefined {
    return this.roots.get(rootOf(apiVersion))?.versions
  }

  private check(bytes: number): void {
    if (bytes <= this.maxBytes) return
    throw new ConnectionError(
      `the server's kinds would take more than the limit of ${mebibytes(this.maxBytes)} of memory`,
    )
  }

  /** Throws unless these versions, and `more` bytes, fit beside those of the other root. */
  private weigh(path: string, versions: Versions, more = 0): void {
    if (this.maxBytes === Infinity) return
    const other = this.roots.get(path === '/api' ? '/apis' : '/api')?.versions ?? []
    const bytes = more + heapBytes([...versions, ...other])
    this.check(bytes)
    this.charge(bytes)
  }

  /** A few at a time, and only while they fit. `undefined` is for a version that gave no answer. */
  private async readVersions(names: readonly string[]): Promise<Versions> {
    if (names.length > MAX_VERSIONS)
      throw new ConnectionError(`the server lists more than the limit of ${MAX_VERSIONS} API versions`)
    const inTurn = createLimiter(VERSIONS_AT_ONCE)
    let bytes = 0
    const read = async (name: string): Promise<[string, ApiResource[] | undefined]> => {
      this.check(bytes)
      const resources = await this.readVersion(name).catch(() => undefined)
      bytes += heapBytes(resources)
      return [name, resources]
    }
    return new Map(await Promise.all(names.map((name) => inTurn(() => read(name)))))
  }

  /** Callers share the next refresh, since one already under way may predate what they look for. */
  private refresh(): Promise<void> {
    if (this.next) return this.next
    this.next = this.last.then(async () => {
      const waitMs = this.lastStart + REFRESH_INTERVAL_MS - performance.now()
      if (waitMs > 0) await new Promise((resolve) => setTimeout(resolve, waitMs))
      this.next = undefined
      this.lastStart = performance.now()
      const isReady = await this.isReady()
      this.wasReady &&= isReady
      await Promise.all([this.readRoot('/api', isReady), this.readRoot('/apis', isReady)])
      this.wasReady = isReady
    })
    this.last = this.next.catch(() => {})
    return this.next
  }

  /** A gateway may refuse or lack this path, which says nothing against the server. */
  private async isReady(): Promise<boolean> {
    try {
      await this.send({ path: '/readyz', query: { exclude: 'shutdown' } })
      return true
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === 401) throw error
      return error.code < 500
    }
  }

  private async readRoot(path: string, isReady: boolean): Promise<void> {
    const held = this.roots.get(path)?.etag
    const { status, etag, body } = await this.send({
      path,
      headers: { accept: AGGREGATED, ...(held && { 'if-none-match': held }) },
    })
    if (status === 304) return
    const index = body as Index
    if (!index.kind)
      throw new ConnectionError(`the reply to ${path} is not from a Kubernetes API server: check the address`)
    if (index.kind === 'APIGroupDiscoveryList') return this.store(path, etag, fromAggregated(index), isReady)
    // Servers before 1.30 list only the versions.
    const names =
      index.versions ?? index.groups?.flatMap(({ versions }) => versions.map((each) => each.groupVersion)) ?? []
    await this.store(path, undefined, await this.readVersions(names), isReady)
  }

  private async store(path: string, etag: string | undefined, versions: Versions, isReady: boolean): Promise<void> {
    const known = [...(this.roots.get(path)?.versions ?? [])].filter(([, resources]) => resources?.length)
    let isSettled = isReady
    const unlisted = await this.readVersions(isReady ? known.flatMap(([name]) => (versions.has(name) ? [] : name)) : [])
    for (const [apiVersion, before = []] of known) {
      if (!isReady) {
        const listed = versions.get(apiVersion) ?? []
        const kinds = new Set(listed.map(({ kind }) => kind))
        versions.set(apiVersion, [...listed, ...before.filter(({ kind }) => !kinds.has(kind))])
      } else if (unlisted.has(apiVersion)) {
        isSettled &&= unlisted.get(apiVersion) !== undefined
        versions.set(apiVersion, unlisted.get(apiVersion) ?? before)
      }
    }
    this.weigh(path, versions)
    // Without its tag the index is read again, and what was carried over in doubt is looked at again.
    this.roots.set(path, { etag: isSettled ? etag : undefined, versions })
    for (const listener of this.listeners) listener()
  }

  private async readVersion(apiVersion: string): Promise<ApiResource[]> {
    try {
      const { body } = await this.send({ path: groupPath(apiVersion) })
      const { resources = [] } = body as { resources?: ({ name: string } & Omit<ApiResource, 'plural'>)[] }
      return resources
        .filter(({ name }) => !name.includes('/'))
        .map(({ name, kind, namespaced, verbs }) => ({ apiVersion, kind, plural: name, namespaced, verbs }))
    } catch (error) {
      if (hasCode(error, 404)) return []
      throw error
    }
  }
}
