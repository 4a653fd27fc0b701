import { Counter, Gauge, Histogram } from 'prom-client'
import type { KubeObject, Manager, Task } from '../../index.js'
import { keyOf, replicaName, rootOf, type Compliance, type PolicyKey } from './api.js'
import type { Hub } from './controllers/hub.js'
import { wasRoot } from './ownership.js'

export interface Metrics {
  /** Counts it if the work fails. */
  countFailure<T>(policy: KubeObject, work: () => Promise<T>): Promise<T>
  /** The same, and times it. */
  measure<T>(policy: KubeObject, work: () => Promise<T>): Promise<T>
}

export function rootMetrics({ registry }: Manager, hub: Hub): Metrics {
  const failures = new Counter({
    name: 'policy_propagation_failure_total',
    help: 'Failed reconciles of a root policy.',
    labelNames: ['name', 'namespace'],
    registers: [registry],
  })
  const duration = new Histogram({
    name: 'ocm_handle_root_policy_duration_seconds_bucket',
    help: 'Time to work out where a root policy belongs.',
    registers: [registry],
  })
  const countFailure: Metrics['countFailure'] = (policy, work) =>
    work().catch((error: unknown) => {
      // A status write ends the run if the root has just been deleted.
      if (hub.roots.peek(policy.metadata)?.metadata.uid === policy.metadata.uid) failures.inc({ ...keyOf(policy) })
      throw error
    })
  return { countFailure, measure: (policy, work) => countFailure(policy, work).finally(duration.startTimer()) }
}

/** Read from the cache at each scrape, so it cannot go stale. Standbys report nothing, so sums stay right. */
export function addComplianceMetric(manager: Manager, hub: Hub): void {
  const gauge = new Gauge({
    name: 'policy_governance_info',
    help: 'A policy is compliant (0), non-compliant (1), or pending or unreported (-1).',
    labelNames: ['cluster_namespace', 'policy', 'policy_namespace', 'type'],
    registers: [],
    collect() {
      const set = (root: PolicyKey, cluster: string | undefined, state: Compliance | undefined): void => {
        const labels = {
          cluster_namespace: cluster ?? '<null>',
          policy: root.name,
          policy_namespace: root.namespace,
          type: cluster ? 'propagated' : 'root',
        }
        this.set(labels, state === 'Compliant' ? 0 : state === 'NonCompliant' ? 1 : -1)
      }
      const isCluster = (name = ''): boolean => hub.clusters.peek({ name }) !== undefined
      this.reset()
      // One replica reports for all shards, so that sums count each policy once.
      const { leading, shards } = manager.stats()
      if (!(shards?.includes(0) ?? leading)) return
      for (const root of hub.roots.peekAll()) {
        const cluster = hub.clusters.peek({ name: root.metadata.namespace ?? '' })
        if (cluster && !wasRoot(root, cluster, hub.replicas.peekAll({ name: replicaName(keyOf(root)) }))) continue
        if (!root.spec.disabled) set(keyOf(root), undefined, root.status?.compliant)
      }
      for (const {
        metadata: { namespace = '', name },
      } of hub.roots.refusals())
        if (!isCluster(namespace)) set({ namespace, name }, undefined, undefined)
      for (const { metadata, compliant, isMarked } of hub.replicas.peekAll()) {
        const root = rootOf(metadata.name)
        if (root && isMarked && hub.covers(root.namespace) && isCluster(metadata.namespace))
          set(root, metadata.namespace, compliant)
      }
    },
  })
  manager.registry.registerMetric(gauge)
}

export function addWatchMetric(manager: Manager, hub: Hub, replicate: Pick<Task<never>, 'reads'>): void {
  const gauge = new Gauge({
    name: 'hub_templates_active_watches',
    help: 'Distinct queries that hub templates depend on, summed over identities.',
    registers: [],
    collect() {
      const reads = replicate.reads().filter(({ kind }) => kind !== hub.replicas && kind !== hub.keys)
      // A cluster's labels and a lookup of that cluster are one query, though they are read from two caches.
      const queries = reads.map(({ kind, ...query }, i) =>
        query.name === undefined ? i : JSON.stringify([kind.apiVersion, kind.kind, query]),
      )
      this.set(new Set(queries).size)
    },
  })
  manager.registry.registerMetric(gauge)
}
