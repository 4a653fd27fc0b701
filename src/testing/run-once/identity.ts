// What stands below the real verbs of `ctx`: in place of a cache it reads plain objects, and in place of a client it
// records. It applies no defaults, validation or field ownership, so that no test comes to rely on an imitation.
import type { Child, ScopedCache } from '../../cache/index.js'
import type { ApiClient, WriteOptions } from '../../client/index.js'
import { ApiError, ConfigError } from '../../core/errors.js'
import { type AccountKey, type Draft, type Kind, type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { controllerOf, ownershipError, withOwner } from '../../core/owner.js'
import { childOf } from '../../core/pointer.js'
import { type PlainObjects, merged } from './objects.js'
import type { GivenObject, RecordedWrite, RunRequest } from './types.js'

type AnyKind = Kind<KubeObject>

export interface Recording {
  readonly objects: PlainObjects
  readonly fieldManager: string
  /** Throws if the request is refused. */
  readonly check: (request: RunRequest) => void
  readonly record: (write: Omit<RecordedWrite, 'object'> & { readonly object: object }) => void
}

/** The same members, without their type parameters. */
type StandIn<Real> = {
  [Name in keyof Real]?: Real[Name] extends (...args: infer Args) => unknown ? (...args: Args) => unknown : Real[Name]
}

function needsServer(what: string): () => never {
  return () => {
    throw new ConfigError(`runOnce cannot answer ${what}; test that with startCluster()`)
  }
}

function cacheOf({ objects, check, fieldManager }: Recording, account: AccountKey | undefined): StandIn<ScopedCache> {
  const list = (kind: AnyKind, query: Parameters<PlainObjects['list']>[1]): KubeObject[] => {
    check({ verb: 'list', kind: kind.kind, namespace: query.namespace, account })
    return objects.list(kind, query)
  }
  return {
    async get(kind, key) {
      check({ verb: 'get', kind: kind.kind, namespace: key.namespace, name: key.name, account })
      return objects.get(kind, key)
    },
    list: async (kind, query) => (query.index ? needsServer("a list by an informer's index")() : list(kind, query)),
    children: async (kind, { metadata: { namespace, uid } }) =>
      list(kind, { namespace }).flatMap((child): Child[] => {
        const deleting = child.metadata.deletionTimestamp !== undefined
        return controllerOf(child)?.uid === uid ? [{ ...child, appliers: [fieldManager], deleting }] : []
      }),
    stored: async () => ({ type: 'unknown' }),
    catchUp: async ({ kind, key }) => objects.get(kind, key),
    resource: async (kind) => objects.resource(kind),
    write: async (_kind, _key, send, onOutcome) => {
      const outcome = await send()
      onOutcome(outcome)
      return outcome
    },
    mayContain: () => false,
  }
}

function clientOf(recording: Recording, account: AccountKey | undefined, server: string): StandIn<ApiClient> {
  const { objects, check, record } = recording
  const ask = (verb: string, kind: AnyKind, key: Partial<ObjectKey>, subresource?: string): void =>
    check({ verb, kind: kind.kind, namespace: key.namespace, name: key.name, subresource, account })

  /** `resultOf` gives what later reads see, from what was sent and what there was. */
  function write(
    verb: 'create' | 'update' | 'apply',
    kind: AnyKind,
    draft: object,
    { owner, subresource, dryRun }: WriteOptions,
    resultOf: (sent: GivenObject, before: KubeObject | undefined) => unknown,
  ): KubeObject {
    const given = { ...draft, apiVersion: kind.apiVersion, kind: kind.kind } as Draft<KubeObject>
    const {
      namespace,
      generateName,
      name = generateName && `${generateName}${objects.newSuffix()}`,
    } = given.metadata ?? {}
    if (!name) throw new ConfigError(`a ${kind.kind} to ${verb} needs a name`)
    const sent = merged({}, owner ? withOwner(given, namespace, owner) : given) as GivenObject
    ask(verb, kind, { namespace, name }, subresource)
    const result = merged(resultOf(sent, objects.get(kind, { namespace, name })), { metadata: { name } }) as GivenObject
    if (dryRun) return result as KubeObject
    record({ verb, object: sent, account, ...(subresource && { subresource }) })
    return objects.put(result)
  }

  return {
    server,
    resource: async (kind) => objects.resource(kind),
    resources: async () => objects.resources(),
    get: async (kind, key) => objects.get(kind, key),
    async scan(kind, options, visit) {
      ask('list', kind, options)
      for (const object of objects.list(kind, options)) visit(object)
    },
    can: async ({ verb, kind, subresource, ...key }) => {
      try {
        ask(verb, kind, key, subresource)
        return true
      } catch {
        return false
      }
    },
    create: async (kind, draft, options = {}) =>
      write('create', kind, draft, options, (sent, before) => {
        if (!before) return sent
        const message = `the ${kind.kind} ${keyText(before.metadata)} already exists`
        throw new ApiError({ code: 409, reason: 'AlreadyExists', message })
      }),
    update: async (kind, draft, options = {}) =>
      write('update', kind, draft, options, (sent) =>
        merged(sent, { metadata: { uid: objects.existing(kind, sent.metadata).metadata.uid } }),
      ),
    applyWith: async (kind, draft, settings) =>
      write('apply', kind, draft, settings, (sent, before) => {
        if (settings.subresource) return { ...before, status: childOf(sent, 'status') }
        const refusal = before && ownershipError(before, controllerOf(sent), settings.adopt !== false)
        if (refusal) throw refusal
        return { ...sent, metadata: merged(before?.metadata, sent.metadata), status: childOf(before, 'status') }
      }),
    async patch(kind, key, patch, { subresource, dryRun } = {}) {
      ask('patch', kind, key, subresource)
      const object = await patched(objects.existing(kind, key), patch)
      if (dryRun) return object
      record({ verb: 'patch', object, patch, account, ...(subresource && { subresource }) })
      return objects.put(object)
    },
    async remove(kind, key, { dryRun } = {}) {
      ask('delete', kind, key)
      const before = objects.get(kind, key)
      const named = {
        apiVersion: kind.apiVersion,
        kind: kind.kind,
        metadata: { namespace: key.namespace, name: key.name },
      }
      if (!dryRun) record({ verb: 'delete', object: before ?? named, account })
      if (before && !dryRun) objects.remove(before)
      return before && { uid: before.metadata.uid }
    },
    async createSubresource(kind, key, subresource, body) {
      ask('create', kind, key, subresource)
      record({ verb: 'create', object: merged({ metadata: key }, body) as object, account, subresource })
      return body
    },
    request: needsServer('a raw request'),
    exec: needsServer('exec'),
    logs: needsServer('logs'),
    followLogs: needsServer('followLogs'),
    portForward: needsServer('portForward'),
  }
}

/** Nobody else writes here, so a `test` has nothing to guard against. */
async function patched(object: KubeObject, patch: object): Promise<KubeObject> {
  if (!Array.isArray(patch)) return merged(object, patch) as KubeObject
  const { default: jsonPatch } = await import('fast-json-patch')
  const operations = structuredClone(patch.filter(({ op }) => op !== 'test'))
  return jsonPatch.applyPatch(structuredClone(object), operations).newDocument
}

export function identityOf(
  recording: Recording,
  account: AccountKey | undefined,
  server: string,
): { client: ApiClient; cache: ScopedCache } {
  return {
    client: clientOf(recording, account, server) as ApiClient,
    cache: cacheOf(recording, account) as ScopedCache,
  }
}
