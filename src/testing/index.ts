/**
 * `kube-deputy/testing`: a real control plane, a fault proxy and a manual clock. All of this file is public.
 *
 * - Everything listens on loopback, and no existing cluster or kubeconfig is ever used.
 * - No process outlives the one that started it, however that one ends.
 * - A download is installed only if it matches its published checksum, and an installation appears whole or not at all.
 * - A helper resolves once the server honours what it made, so a test needs no pause after it.
 */
export type { AccountOptions, TestAccount } from './accounts.js'
export type { AuditEntry } from './audit.js'
export { ensureHelm } from './binaries/ensure.js'
export {
  type CheckFailure,
  type CheckOptions,
  type CheckProgress,
  type CheckReport,
  checkController,
} from './checker/index.js'
export { startCluster, type TestCluster } from './cluster.js'
export { checkConversion, type ConversionCheckOptions } from './conversion/check.js'
export type { SecondApiServer } from './control-plane/control-plane.js'
export type { ClusterOptions } from './control-plane/flags.js'
export { install, type Installable } from '../resource/install.js'
export { eventually, type EventuallyOptions } from '../support/eventually.js'
export { createManualClock, type ManualClock } from './manual-clock.js'
export type { ProxyRequest, RequestMatcher } from './proxy/request.js'
export type { Fault, FaultProxy } from './proxy/types.js'
export { review, type ReviewInput, type ReviewResult } from './review.js'
export type { RightsOptions } from './rights.js'
export { runOnce } from './run-once/index.js'
export type {
  GivenObject,
  RecordedEvent,
  RecordedWrite,
  RunOnceOptions,
  RunOnceResult,
  RunRequest,
} from './run-once/index.js'
export { until } from './until.js'
export { settled, type SettledOptions } from './settled.js'
