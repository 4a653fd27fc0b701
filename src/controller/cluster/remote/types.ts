import type { Client } from '../../../client/index.js'

/** How to reach another cluster. A kubeconfig is untrusted: exec plugins, file paths and proxies are refused. */
export type ClusterSource =
  | (RemoteClusterOptions & {
      /** Read as the manager, and held. */
      readonly secret: { readonly namespace: string; readonly name: string }
      /** Default `kubeconfig`. */
      readonly key?: string | undefined
    })
  | (RemoteClusterOptions & { readonly kubeconfig: string })
  | Client

export interface RemoteClusterOptions {
  /**
   * Called with each address before a kubeconfig's server is dialled; throw to refuse it. One given to `ctx.cluster`
   * applies as well as the manager's, and must be the same function in every run. Default: any address.
   */
  readonly checkAddress?: ((ip: string) => void) | undefined
  /**
   * The most memory that one reply of a kubeconfig's server may take once parsed, as in `connect`. Of the manager's and
   * one given to `ctx.cluster`, the lower applies. Default: no limit.
   */
  readonly maxReplyBytes?: number | undefined
}
