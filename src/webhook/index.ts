/**
 * Serving the API server: admission reviews (`admission/`), conversion reviews (`conversion/`) and the certificates
 * for them (`certificates/`).
 *
 * - A handler that throws or runs out of time never admits anything. The registration's failure policy decides.
 * - A server stays unready until it has a certificate, and keeps its previous one if the next is unusable.
 * - In a rotation, a new authority is written to the registrations before a certificate from it is presented.
 * - Stopping lets the reviews in progress finish.
 *
 * Not all of this is public: src/index.ts names what is.
 */
export { type AccountAccessOptions, requireAccountAccess } from './admission/account-access.js'
export * from './admission/access-policy.js'
export { callInProcess } from './admission/in-process.js'
export { selfSignedPair } from './certificates/source.js'
export type {
  CertificateFiles,
  CertificatePair,
  CertificateSource,
  SelfIssuedCertificate,
  WebhookDefinition,
  WebhookRegistration,
  WebhookRule,
} from './certificates/types.js'
export { jsonPointer } from '../core/pointer.js'
export { createAdmissionServer } from './admission/server.js'
export type {
  AdmissionContext,
  AdmissionReply,
  AdmissionRequest,
  AdmissionRoute,
  AdmissionServer,
  AdmissionServerOptions,
  ConfigurationOptions,
  DenyOptions,
  MutatingHandler,
  MutationContext,
  PatchOperation,
  Reviewed,
  ServedCertificate,
  Unvalidated,
  UserInfo,
  ValidatingHandler,
  WebhookConfiguration,
} from './admission/types.js'
