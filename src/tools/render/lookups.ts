import { ensure } from '../../core/maps.js'
import { type AccountKey, type Client, type KubeObject, connect, createManager, keyText } from '../../index.js'
import type { Source } from '../../services/policies/index.js'
import { createLogger } from '../../support/logger.js'
import type { Manifest } from '../../support/manifests/index.js'
import { offlineSource } from './offline.js'
import type { Backend } from './renderer.js'

export interface HubOptions {
  readonly kubeconfig?: string | undefined
  readonly context?: string | undefined
  /** For objects that name none. */
  readonly namespace?: string | undefined
  /** Impersonate a policy's account instead of asking for its token. */
  readonly impersonate?: boolean | undefined
}

/** Where templates look objects up. */
export interface Lookups {
  /** For a policy whose file names none. */
  readonly namespace: string
  backendFor(namespace: string): Backend
  close(): Promise<void>
}

export function fileLookups(manifests: readonly Manifest[], { namespace }: HubOptions): Lookups {
  return {
    namespace: namespace ?? 'default',
    backendFor(home) {
      const own = offlineSource(manifests, namespace ?? home)
      return { own, as: async () => own, offline: true }
    },
    close: async () => {},
  }
}

/** The service's cache drops this field, so its templates never see it. */
function asCached<T extends KubeObject>(object: T): T {
  const { managedFields: _dropped, ...metadata } = object.metadata
  return { ...object, metadata }
}

/** Asks each question once, however many policies and clusters have it. */
function remembering(client: Client): Source {
  const answers = new Map<string, Promise<unknown>>()
  const once = <T>(question: unknown[], ask: () => Promise<T>): Promise<T> =>
    ensure(answers, JSON.stringify(question), ask) as Promise<T>
  return {
    resource: (kind) => client.resource(kind),
    request: (request) => once(['request', request], () => client.request(request)),
    get: (kind, key) => once(['get', kind, key], () => client.get(kind, key).then((found) => found && asCached(found))),
    list: (kind, query) =>
      once(['list', kind, query], () => client.list(kind, query).then((found) => found.map(asCached))),
  }
}

export function hubLookups({
  kubeconfig,
  context,
  namespace,
  impersonate,
}: HubOptions): Lookups & { readonly client: Client } {
  const client = connect({ kubeconfig, context })
  const accounts = { mode: impersonate ? 'impersonate' : 'token', tokenLifetimeMs: 600_000 } as const
  // Never started: it only lends accounts, whose reads then need the same rights as under the service.
  const manager = createManager({ name: 'deputy-render', client, accounts, logger: createLogger('error') })
  const handles = new Map<string, Promise<Source>>()
  async function borrow(account: AccountKey): Promise<Source> {
    const handle = manager.as(account)
    await handle.ready()
    return handle
  }
  const backend: Backend = {
    own: remembering(client),
    offline: false,
    as: (account) => ensure(handles, keyText(account), () => borrow(account)),
  }
  return {
    client,
    namespace: namespace ?? client.namespace,
    backendFor: () => backend,
    close: () => manager.stop().finally(() => client.close()),
  }
}
