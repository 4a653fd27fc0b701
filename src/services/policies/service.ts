import { type Clock, type Manager, systemClock } from '../../index.js'
import { addAutomation } from './automation/controller.js'
import { addOrphanCleanup, removalTask } from './controllers/cleanup.js'
import { declareHub, type HubOptions } from './controllers/hub.js'
import { addKeyRotation, keySource } from './controllers/keys.js'
import { OwnReplicas } from './controllers/own-replicas.js'
import { addPropagation } from './controllers/propagate.js'
import { replicaTask } from './controllers/replicate.js'
import { rootStates } from './controllers/root-state.js'
import { addRootStatus } from './controllers/root-status.js'
import { addSetStatus } from './controllers/set-status.js'
import { noticeTask } from './controllers/shared.js'
import { Withdrawals } from './controllers/withdrawals.js'
import { addComplianceMetric, addWatchMetric, rootMetrics } from './metrics.js'
import { cacheIsCurrent } from './placement/lag.js'
import { createCompiler } from './templates/compiler.js'
import type { Dialect } from './templates/definition.js'

export const DAY_MS = 24 * 60 * 60 * 1000
export const DEFAULT_ROTATION_DAYS = 30
export const DEFAULT_WITHDRAWAL_DELAY_MS = 10_000
export const DEFAULT_CONCURRENCY = { roots: 2, replicas: 10, status: 5, keys: 10 }

/** The manager settings that the service is meant to run with. */
export const MANAGER_SETTINGS = {
  name: 'policy-propagator',
  accounts: { tokenLifetimeMs: 7_200_000 },
}

export interface PolicyOptions extends HubOptions, Dialect {
  /** How long a replica must have been unplaced before it is deleted. Default 10,000. */
  readonly withdrawalDelayMs?: number | undefined
  /** Deletes other people's Policies from cluster namespaces, except those that were roots. Default false. */
  readonly deleteStrayPolicies?: boolean | undefined
  /** The age at which a cluster's encryption key is replaced. Default 30 days. */
  readonly keyRotationMs?: number | undefined
  /** Whether to serve `policy_governance_info`, which has a series for each replica. Default true. */
  readonly complianceMetric?: boolean | undefined
  readonly concurrency?: typeof DEFAULT_CONCURRENCY | undefined
  readonly clock?: Clock | undefined
}

/** Adds the policy propagator to a manager that has not started yet. */
export async function addPolicies(manager: Manager, options: PolicyOptions = {}): Promise<void> {
  const { concurrency = DEFAULT_CONCURRENCY, clock = systemClock } = options
  const { withdrawalDelayMs = DEFAULT_WITHDRAWAL_DELAY_MS, deleteStrayPolicies = false } = options
  const periodMs = options.keyRotationMs ?? DEFAULT_ROTATION_DAYS * DAY_MS
  const hub = await declareHub(manager, options)
  const own = new OwnReplicas(manager.client, hub, deleteStrayPolicies)
  const withdrawals = new Withdrawals(withdrawalDelayMs, clock, (namespace, signal) =>
    cacheIsCurrent(manager, hub.placement, namespace, signal),
  )
  const stateOf = rootStates()
  const compile = createCompiler(options)
  const metrics = rootMetrics(manager, hub)
  const notice = noticeTask(manager)
  const keyFor = keySource(hub, clock)
  const replicate = replicaTask(manager, hub, {
    compile,
    keyFor,
    own,
    withdrawalDelayMs,
    clock,
    concurrency: concurrency.replicas,
  })
  const cleanup = { own, concurrency: concurrency.replicas }
  const remove = removalTask(manager, hub, cleanup)

  const rootStatus = addRootStatus(manager, hub, {
    remove,
    notice,
    stateOf,
    withdrawals,
    metrics,
    concurrency: concurrency.status,
  })
  addPropagation(manager, hub, {
    replicate,
    notice,
    deleteStrayPolicies,
    stateOf,
    rootStatus,
    metrics,
    concurrency: concurrency.roots,
  })
  addOrphanCleanup(manager, hub, rootStatus, cleanup)
  addSetStatus(manager, hub, notice, concurrency.status)
  addKeyRotation(manager, hub, { periodMs, clock, concurrency: concurrency.keys })
  addWatchMetric(manager, hub, replicate)
  if (options.complianceMetric ?? true) addComplianceMetric(manager, hub)
  addAutomation(manager, hub, { namespaces: options.namespaces, clock })
}
