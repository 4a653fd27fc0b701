export { type AccountAccessOptions, requireAccountAccess } from './account-access.js'
export type {
  CertificateFiles,
  CertificatePair,
  CertificateSource,
  SelfIssuedCertificate,
  WebhookDefinition,
  WebhookRegistration,
  WebhookRule,
} from './certificates/types.js'
export { jsonPointer } from './patch.js'
export { createAdmissionServer } from './server.js'
export type {
  AdmissionContext,
  AdmissionReply,
  AdmissionRequest,
  AdmissionRoute,
  AdmissionServer,
  AdmissionServerOptions,
  MutatingHandler,
  MutationContext,
  PatchOperation,
  Reviewed,
  ServedCertificate,
  UserInfo,
  ValidatingHandler,
} from './types.js'
