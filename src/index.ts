/**
 * The main entry point, `kube-deputy`.
 *
 * - What the manual shows keeps working. `test/surface` shows every change to what is exported here.
 * - Importing it opens no port, installs no signal handler and loads nothing heavy. Libraries load on first use.
 * - Waits take an `AbortSignal`, and durations are milliseconds, named `...Ms`.
 */
export { accountAccessPolicy, createAdmissionServer, jsonPointer, requireAccountAccess } from './webhook/index.js'
export type {
  AccessPolicy,
  AccessPolicyOptions,
  AccountAccessOptions,
  AdmissionContext,
  AdmissionReply,
  AdmissionRequest,
  AdmissionRoute,
  AdmissionServer,
  AdmissionServerOptions,
  CertificateFiles,
  CertificatePair,
  CertificateSource,
  ConfigurationOptions,
  DenyOptions,
  MutatingHandler,
  MutationContext,
  NamedAt,
  PatchOperation,
  Reviewed,
  SelfIssuedCertificate,
  ServedCertificate,
  Unvalidated,
  UserInfo,
  ValidatingHandler,
  WebhookConfiguration,
  WebhookDefinition,
  WebhookRegistration,
  WebhookRule,
} from './webhook/index.js'
export { createCache } from './cache/index.js'
export type * from './cache/types.js'
export { connect } from './client/connect.js'
export type * from './client/types.js'
export { type Clock, systemClock } from './core/clock.js'
export { retryOnConflict } from './core/conflicts.js'
export type { RateLimit } from './core/rate-limit.js'
export { shareReads } from './core/shared-reads.js'
export { type MetricsServer, type ServeMetricsOptions, serveMetrics } from './support/serve-metrics.js'
export { parseDuration } from './core/duration.js'
export {
  AccountNotFoundError,
  AlreadyOwnedError,
  ApiError,
  CacheLimitError,
  ConfigError,
  ConnectionError,
  CredentialsError,
  DeputyError,
  ExecError,
  InterruptedError,
  InvalidObjectError,
  KeptError,
  NamespaceNotWatchedError,
  OwnerDeletedError,
  RefusedObjectError,
  RetryError,
  type RetryOptions,
  type StatusCause,
  TerminalError,
  TimeoutError,
  UnknownKindError,
  hasCode,
  isRefusal,
  isUnknownField,
  toError,
} from './core/errors.js'
export { heapLimitBytes } from './core/heap-limit.js'
export { heapBytes } from './core/memory.js'
export type { Log, Logger } from './core/logger.js'
export type {
  AccountKey,
  Condition,
  DeepPartial,
  DeepReadonly,
  Draft,
  Kind,
  KubeObject,
  Mutable,
  ObjectKey,
  ObjectMeta,
  OwnerReference,
  UntypedObject,
} from './core/object.js'
export type { Patch } from './core/patch.js'
export { accountOf, keyText } from './core/object.js'
export { type FieldSelector, type LabelSelector, matchesLabels } from './core/selectors.js'
export type * from './controller/api/index.js'
export { createManager } from './controller/index.js'
export { type Resource, type ResourceObject, type ResourceOptions, defineResource } from './resource/define-resource.js'
export { migrateStorage } from './resource/versions/migrate.js'
export type { AccountOptions } from './identity/accounts/accounts.js'
export { type TokenManager, type TokenManagerOptions, createTokenManager } from './identity/tokens/token-manager.js'
export type { AccountToken, TokenOptions } from './identity/tokens/token-request.js'
export * from './identity/directory/directory.js'
export { backoffMs } from './core/backoff.js'
export { DELETE_CONTENTS, isAloneOrConsents } from './core/consent.js'
export type { Evidence, Preconditions, Proof, Verdict } from './core/deletion.js'
export { decideDeletion, isAloneByKind } from './core/deletion.js'
export { createLimiter } from './core/limiter.js'
export { ensure as getOrInsert } from './core/maps.js'
export { isBuiltIn } from './core/object.js'
export { type Edit, type Steps, differences, valueAt, withValueAt, withValuesAt } from './core/pointer.js'
export { parseQuantity } from './core/quantity.js'
export { type Excess as QuotaExcess, exceededQuota } from './core/quota.js'
export { secretText, withSecretData } from './core/secret-data.js'
export { timestamp } from './core/text.js'
export * as outbound from './support/outbound.js'
export { decodeText, plainLines } from './support/text.js'
export type { Budget as YamlBudget, YamlFile } from './support/yaml/index.js'
export { KUBECTL, hasComment, parseYamlAsync, parseYamlValues } from './support/yaml/index.js'
export { fromBigInts, parseExactly, stringifyExactly, withBigInts } from './core/exact-numbers.js'
export { isRecord, jsonEqual } from './core/json.js'
export { withoutUnset } from './core/unset.js'
export { type Crd, type CrdParts, buildCrd, pluralOf } from './support/crd.js'
export { YAML_V3, YamlError, parseYaml } from './support/yaml/index.js'
