import { connect, createManager } from '../../index.js'
import { createLogger } from '../../support/logger.js'
import type { Manifest } from '../../support/manifests/index.js'
import { offlineSource } from './offline.js'
import type { Backend } from './preview.js'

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

export function hubLookups({ kubeconfig, context, namespace, impersonate }: HubOptions): Lookups {
  const client = connect({ kubeconfig, context })
  const accounts = { mode: impersonate ? 'impersonate' : 'token', tokenLifetimeMs: 600_000 } as const
  // Never started: it only lends accounts, whose reads then need the same rights as under the service.
  const manager = createManager({ name: 'deputy-render', client, accounts, logger: createLogger('error') })
  const backend: Backend = {
    own: client,
    offline: false,
    async as(account) {
      const handle = manager.as(account)
      await handle.ready()
      return handle
    },
  }
  return {
    namespace: namespace ?? client.namespace,
    backendFor: () => backend,
    close: () => manager.stop().finally(() => client.close()),
  }
}
