import type { Client } from '../../client/index.js'

/** How to reach another cluster. A kubeconfig is untrusted: exec plugins, file paths and proxies are refused. */
export type ClusterSource =
  | (ClusterLimits & {
      /** Read as the manager, and held. */
      readonly secret: { readonly namespace: string; readonly name: string }
      /** Default `kubeconfig`. */
      readonly key?: string | undefined
    })
  | (ClusterLimits & { readonly kubeconfig: string })
  | Client

/** What a controller can add to the manager's options. */
export type ClusterLimits = Omit<RemoteClusterOptions, 'allowAddresses'>

export interface RemoteClusterOptions {
  /**
   * Addresses or ranges that a kubeconfig may name although they are loopback, link-local or cloud metadata addresses.
   * Default: loopback if the manager's own server is on loopback, and otherwise none.
   */
  readonly allowAddresses?: readonly string[] | undefined
  /**
   * Called with each address before a kubeconfig's server is dialled; throw to refuse it. One given to `ctx.cluster`
   * applies as well as the manager's, and must be the same function in every run. Default: only the built-in rule.
   */
  readonly checkAddress?: ((ip: string) => void) | undefined
  /**
   * The most memory that one reply of a kubeconfig's server may take once parsed, as in `connect`. Of the manager's and
   * one given to `ctx.cluster`, the lower applies. Default: an eighth of the heap, and at most 128 MiB.
   */
  readonly maxReplyBytes?: number | undefined
}
