import type { Client } from '../../../client/index.js'

/** How to reach another cluster. A kubeconfig is untrusted: exec plugins, file paths and proxies are refused. */
export type ClusterSource =
  | {
      /** Read as the manager, and held. */
      readonly secret: { readonly namespace: string; readonly name: string }
      /** Default `kubeconfig`. */
      readonly key?: string | undefined
    }
  | { readonly kubeconfig: string }
  | Client

export interface RemoteClusterOptions {
  /** Called with each address before a kubeconfig's server is dialled; throw to refuse it. Default: any address. */
  readonly checkAddress?: ((ip: string) => void) | undefined
}
