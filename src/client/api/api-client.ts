import { ApiError, type ApiStatus, ConnectionError, hasCode } from '../../core/errors.js'
import {
  type Draft,
  type Kind,
  type KubeObject,
  type ObjectKey,
  isBuiltIn,
  isFullyDeleted,
  splitApiVersion,
} from '../../core/object.js'
import { withOwner, withoutBlocking } from '../../core/owner.js'
import { extended } from '../../core/json.js'
import { heapBytes } from '../../core/memory.js'
import { pulled } from '../../core/pulled.js'
import { abortable, withEither } from '../../core/signals.js'
import type { Discovery } from './discovery.js'
import { Apply, type ApplySettings } from '../apply/apply.js'
import type { Body } from '../apply/draft.js'
import { type ApplyRequests, applyRequests } from '../apply/requests.js'
import { collectionPath, objectPath } from './paths.js'
import {
  type ListReply,
  ONE_METADATA,
  type ParseOptions,
  pageRequest,
  pageTurner,
  parserFor,
  stamp,
  watchRequest,
} from './list-requests.js'
import { PodClient } from '../pods/pod-client.js'
import { ReplyTooLarge } from '../transport/reply-limit.js'
import type { Outgoing, Requester, RequesterOptions } from '../transport/requester.js'
import type { Visit } from '../transport/responses.js'
import type * as Api from '../types.js'

export interface ClientParts {
  readonly requester: Requester
  readonly discovery: Discovery
  readonly namespace: string
  readonly fieldManager: string
  readonly onClose?: () => void
}

/** What a delete left behind: the object while finalizers or a grace period hold it, else only its UID. */
export type Deletion =
  { readonly remaining: KubeObject } | { readonly remaining?: never; readonly uid: string | undefined }

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
}
const MAX_LIST_RESTARTS = 3
// The server's clock may run a little faster than ours.
const FULL_TERM = 0.999
// An end that is heard of later than this may be old news, as after a pause of the process.
const OVERDUE_MS = 2000

/** A 404 about an object, rather than about its kind or subresource. */
function isMissingObject(error: unknown): boolean {
  return hasCode(error, 404) && error.reason === 'NotFound' && !error.message.startsWith('the server could not find')
}

/** The Kubernetes verbs, over a requester and discovery. */
export class ApiClient extends PodClient implements Api.Client {
  // Private at run time too, so that logging a client cannot reveal its credentials.
  readonly #parts: ClientParts
  readonly server: string
  readonly namespace: string

  constructor(parts: ClientParts) {
    super(parts.requester)
    this.#parts = parts
    const { origin, pathname } = parts.requester.options.transport.endpoint.url
    this.server = origin + pathname.replace(/\/$/, '')
    this.namespace = parts.namespace
  }

  get parts(): ClientParts {
    return this.#parts
  }

  /** Shared by every identity on this server. */
  get discovery(): Discovery {
    return this.#parts.discovery
  }

  /** They hear of every request, from this client and from the accounts' clients that are derived from it. */
  get observers(): RequesterOptions['observers'] {
    return this.#parts.requester.options.observers
  }

  /** What discovery has said of a kind so far, without a request. */
  knownResource(kind: Kind<KubeObject>): Api.ApiResource | undefined {
    return this.#parts.discovery.known(kind)
  }

  /** Has discovery look again, in the background, at a kind that may have been redefined. */
  doubt(kind: Kind<KubeObject>): void {
    if (!isBuiltIn(kind)) this.#parts.discovery.discover(kind).catch(() => {})
  }

  async get<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    options: Api.ClientGetOptions = {},
  ): Promise<T | undefined> {
    const { subresource, metadataOnly, signal } = options
    const path = objectPath(await this.resource(kind, options), key, subresource)
    try {
      const headers = metadataOnly ? ONE_METADATA : undefined
      const object = await this.send(kind, { path, signal, headers })
      return metadataOnly ? stamp(kind, object) : (object as T)
    } catch (error) {
      if (isMissingObject(error)) return undefined
      throw error
    }
  }

  async list<T extends KubeObject>(kind: Kind<T>, options: Api.ClientListOptions = {}): Promise<T[]> {
    for (let restarts = 0; ; restarts++) {
      try {
        return await this.gather(kind, options)
      } catch (error) {
        // The replacement token in that error would give an inconsistent list.
        if (!hasCode(error, 410) || restarts >= MAX_LIST_RESTARTS) throw error
      }
    }
  }

  /** The pages of a list count as one reply. */
  private async gather<T extends KubeObject>(kind: Kind<T>, options: Api.ClientListOptions): Promise<T[]> {
    const crowded = new AbortController()
    const meter = this.#parts.requester.options.replyLimit.meter('body', (reason) => crowded.abort(reason))
    const pages: T[][] = []
    try {
      await withEither(crowded.signal, options.signal, async (signal) => {
        for await (const { items } of this.pages(kind, { ...options, signal })) {
          if (meter.weighs) meter.set(meter.bytes + heapBytes(items))
          pages.push(items)
        }
      })
      return pages.flat()
    } catch (error) {
      throw error instanceof ReplyTooLarge ? new ConnectionError(`cannot list ${kind.kind}: ${error.message}`) : error
    } finally {
      meter.end()
    }
  }

  async *pages<T extends KubeObject>(kind: Kind<T>, options: Api.ClientListOptions = {}): AsyncGenerator<Api.Page<T>> {
    const resource = await this.resource(kind, options)
    const next = pageTurner(resource, options, this.#parts.requester.options.replyLimit.isUntrusted)
    let token: string | undefined
    do {
      const { items, metadata } = (await this.send(kind, pageRequest(resource, options, token))) as ListReply<T>
      items?.forEach((item) => stamp(kind, item))
      token = next(metadata)
      yield { items: items ?? [], resourceVersion: metadata.resourceVersion ?? '' }
    } while (token)
  }

  /** Lists for a cache: each object is parsed and passed on as it arrives. Resolves to the list's version. */
  async scan(
    kind: Kind,
    options: Api.ClientListOptions & ParseOptions,
    visit: (object: KubeObject) => void,
  ): Promise<string> {
    const resource = await this.resource(kind, options)
    const parse = parserFor(options, false)
    const next = pageTurner(resource, options, this.#parts.requester.options.replyLimit.isUntrusted)
    for (let token: string | undefined; ;) {
      const { metadata } = (await this.#parts.requester
        .list(pageRequest(resource, options, token), { parse, visit: (item) => visit(stamp(kind, item)) })
        .catch((error: unknown) => this.rethrow(kind, error))) as ListReply<never>
      if (!(token = next(metadata))) return metadata.resourceVersion ?? ''
    }
  }

  watch<T extends KubeObject>(kind: Kind<T>, options: Api.WatchOptions = {}): AsyncGenerator<Api.WatchEvent<T>> {
    return pulled(options.signal, (push, signal) => this.follow(kind, { ...options, signal }, push))
  }

  /** Watches for a cache: each event is passed on as it arrives. Resolves to whether it ended when it was due. */
  async follow<T extends KubeObject>(
    kind: Kind<T>,
    options: Api.WatchOptions & ParseOptions,
    visit: Visit<Api.WatchEvent<T>>,
  ): Promise<boolean> {
    const { metadataOnly, onOpen } = options
    const resource = await this.resource(kind, options)
    const { requester } = this.#parts
    const { canPing, liveness } = requester.options.transport
    // HTTP/1.1 has no ping, so a short watch that fails to end is the only sign of a lost server.
    const timeoutMs = canPing
      ? options.timeoutMs
      : options.timeoutMs && Math.min(options.timeoutMs, liveness.pingAfterMs)
    const timeoutSeconds = timeoutMs && Math.ceil(timeoutMs / 1000)
    const parse = parserFor(options, true)
    const visitLine: Visit<string> = (line) => {
      const event = parse(line) as Api.WatchEvent<T> | { type: 'ERROR'; object: ApiStatus }
      if (event.type === 'ERROR') throw new ApiError(event.object)
      if (metadataOnly) stamp(kind, event.object)
      return visit(event)
    }
    const deadlineMs = timeoutSeconds && timeoutSeconds * 1000 + liveness.pingTimeoutMs
    const startedAt = performance.now()
    await requester
      .stream(watchRequest(resource, options, timeoutSeconds), { deadlineMs, onOpen, visit: visitLine })
      .catch((error: unknown) => this.rethrow(kind, error))
    const lastedMs = performance.now() - startedAt
    return lastedMs >= (timeoutMs ?? Infinity) * FULL_TERM && lastedMs <= (timeoutSeconds ?? 0) * 1000 + OVERDUE_MS
  }

  async create<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    const { resource, key, body } = await this.prepare(kind, object, options)
    const path = options.subresource
      ? objectPath(resource, key, options.subresource)
      : collectionPath(resource, key.namespace ?? '')
    return this.writeOwned(kind, { method: 'POST', path, body }, options)
  }

  async update<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.WriteOptions = {}): Promise<T> {
    const { resource, key, body } = await this.prepare(kind, object, options)
    return this.writeOwned(kind, { method: 'PUT', path: objectPath(resource, key, options.subresource), body }, options)
  }

  apply<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options: Api.ApplyOptions = {}): Promise<T> {
    const fieldManager = options.fieldManager ?? this.#parts.fieldManager
    return this.applyWith(
      kind,
      object as Draft<KubeObject>,
      extended(options, { fieldManager }),
      (requests) => requests,
    ) as Promise<T>
  }

  /** Applies for a cache, which says what it knows of the object and may stand in for each request. */
  async applyWith(
    kind: Kind<KubeObject>,
    object: Draft<KubeObject>,
    settings: ApplySettings,
    adapt: (requests: ApplyRequests) => ApplyRequests,
  ): Promise<KubeObject> {
    const { resource, key, body } = await this.prepare(kind, object, settings)
    return new Apply(body, settings, adapt(applyRequests(this, resource, key as ObjectKey, settings))).run()
  }

  async patch<T extends KubeObject>(
    kind: Kind<T>,
    key: ObjectKey,
    patch: object,
    options: Api.PatchOptions = {},
  ): Promise<T> {
    const path = objectPath(await this.resource(kind, options), key, options.subresource)
    const headers = { 'content-type': PATCH_TYPES[options.type ?? (Array.isArray(patch) ? 'json' : 'merge')] }
    return this.write(kind, { method: 'PATCH', path, headers, body: patch }, options)
  }

  async delete(kind: Kind<KubeObject>, key: ObjectKey, options?: Api.DeleteOptions): Promise<boolean> {
    return (await this.remove(kind, key, options)) !== undefined
  }

  /** Deletes, and tells a cache what became of the object. */
  async remove(kind: Kind<KubeObject>, key: ObjectKey, options: Api.DeleteOptions = {}): Promise<Deletion | undefined> {
    const { uid, resourceVersion, propagationPolicy, gracePeriodSeconds, dryRun, signal } = options
    const path = objectPath(await this.resource(kind, options), key)
    const body = {
      preconditions: { uid, resourceVersion },
      propagationPolicy,
      gracePeriodSeconds,
      dryRun: dryRun ? ['All'] : undefined,
    }
    try {
      const reply = (await this.send(kind, { method: 'DELETE', path, body, signal })) as KubeObject & {
        details?: { uid?: string }
      }
      if (reply.metadata?.deletionTimestamp && !isFullyDeleted(reply)) return { remaining: reply }
      return { uid: reply.metadata?.uid ?? reply.details?.uid }
    } catch (error) {
      if (isMissingObject(error)) return undefined
      throw error
    }
  }

  async createSubresource<T extends KubeObject>(
    kind: Kind<KubeObject>,
    key: ObjectKey,
    subresource: string,
    body: Kind<T> & Draft<T>,
    options: Api.WriteOptions = {},
  ): Promise<T> {
    const path = objectPath(await this.resource(kind, options), key, subresource)
    return (await this.write(kind, { method: 'POST', path, body }, options)) as T
  }

  async resource(kind: Kind<KubeObject>, { signal }: Api.Abortable = {}): Promise<Api.ApiResource> {
    const { discovery } = this.#parts
    return discovery.known(kind) ?? abortable(discovery.discover(kind), signal)
  }

  resources({ signal }: Api.Abortable = {}): Promise<Api.ApiResource[]> {
    return abortable(this.#parts.discovery.all(), signal)
  }

  async can({ kind, verb, namespace, name, subresource, signal }: Api.AccessQuery): Promise<boolean> {
    const { plural, namespaced } = await this.resource(kind, { signal })
    const target = {
      ...splitApiVersion(kind.apiVersion),
      resource: plural,
      namespace: namespaced ? namespace : undefined,
    }
    const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews'
    const body = { spec: { resourceAttributes: { ...target, verb, name, subresource } } }
    return ((await this.request({ method: 'POST', path, body, signal })) as { status: { allowed: boolean } }).status
      .allowed
  }

  async request(request: Api.RawRequest): Promise<unknown> {
    return (await this.#parts.requester.json(request)).body
  }

  close(): void {
    this.#parts.requester.close()
    this.#parts.onClose?.()
  }

  private async prepare(
    kind: Kind<KubeObject>,
    object: Draft<KubeObject>,
    { owner, signal, subresource }: Api.WriteOptions,
  ): Promise<{ resource: Api.ApiResource; key: Partial<ObjectKey>; body: Body }> {
    const resource = await this.resource(kind, { signal })
    const key = object.metadata ?? {}
    const draft = owner ? withOwner(object, resource.namespaced ? key.namespace : undefined, owner) : object
    // A subresource such as `scale` takes a kind of its own.
    const { apiVersion = kind.apiVersion, kind: name = kind.kind } = subresource && object.kind ? object : kind
    return { resource, key, body: extended(draft, { apiVersion, kind: name }) }
  }

  private writeOwned<T extends KubeObject>(
    kind: Kind<T>,
    request: Api.RawRequest,
    options: Api.WriteOptions,
  ): Promise<T> {
    return this.write(kind, request, options).catch((error: unknown) => {
      const body = withoutBlocking(request.body as Body, options.owner, error)
      return body ? this.write(kind, { ...request, body }, options) : Promise.reject(error)
    })
  }

  /** Sends one request that writes, as it is. */
  write<T extends KubeObject>(kind: Kind<T>, request: Api.RawRequest, options: Api.WriteOptions): Promise<T> {
    const { fieldManager = this.#parts.fieldManager, fieldValidation = 'Strict', dryRun, signal } = options
    const query = { fieldManager, fieldValidation, dryRun: dryRun ? 'All' : undefined, ...request.query }
    return this.send(kind, extended(request, { query, signal })) as Promise<T>
  }

  private send(kind: Kind<KubeObject>, request: Outgoing): Promise<unknown> {
    return this.#parts.requester.json(request).then(
      ({ body }) => body,
      (error: unknown) => this.rethrow(kind, error),
    )
  }

  /** A 404 for the path itself may mean that the kind has gone since it was discovered. */
  private async rethrow(kind: Kind<KubeObject>, error: unknown): Promise<never> {
    if (hasCode(error, 404) && !isMissingObject(error)) await this.#parts.discovery.discover(kind)
    throw error
  }
}
