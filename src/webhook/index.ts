export { type AccountAccessOptions, requireAccountAccess } from './admission/account-access.js'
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
export { jsonPointer } from './admission/patch.js'
export { createAdmissionServer } from './admission/server.js'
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
} from './admission/types.js'
