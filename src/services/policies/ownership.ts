// Which Policies are roots, and which are the service's to overwrite and delete.
import { isRecord, type KubeObject, type Proof } from '../../index.js'
import { CLUSTER_NAMESPACE_LABEL, ROOT_LABEL } from './api.js'

/** Writes the replicas, whatever the manager is called. */
export const FIELD_MANAGER = 'policy-propagator'

export const NOT_MARKED = 'it does not have the labels of the replica of that name'
export const NOT_A_REPLICA = 'it is in a cluster namespace, and is no replica'

/** Whether its labels name this very object as a replica. Those of a copy name the one that was copied. */
export function isMarked({ metadata: { name, namespace, labels = {} } }: KubeObject): boolean {
  return labels[ROOT_LABEL] === name && labels[CLUSTER_NAMESPACE_LABEL] === namespace
}

/** The server's record of writers. The original is `governance-policy-propagator` there. */
export function writtenByPropagator({ metadata: { managedFields = [] } }: KubeObject): Proof {
  const wroteSpec = managedFields.some(
    ({ manager, fieldsV1 }) => String(manager).includes('propagator') && isRecord(fieldsV1) && 'f:spec' in fieldsV1,
  )
  return wroteSpec || 'no propagator wrote it'
}

/** The proof for a labelled Policy of which nothing is known but what the server holds. */
export function isOwnReplica(policy: KubeObject): Proof {
  return isMarked(policy) ? writtenByPropagator(policy) : NOT_MARKED
}

/**
 * Whether an unlabelled Policy was a root before its namespace became that of `cluster`, and so stays one. Its age shows
 * that, and after a restore from a backup its replicas do. One in its own namespace is no evidence: an agent can write it.
 */
export function wasRoot({ metadata }: KubeObject, cluster: KubeObject, replicas: readonly KubeObject[]): boolean {
  const isOlder = (metadata.creationTimestamp ?? '') <= (cluster.metadata.creationTimestamp ?? '')
  return isOlder || replicas.some((replica) => replica.metadata.namespace !== metadata.namespace)
}
