import type { Client } from '../../client/index.js'

/** PEM files, as cert-manager mounts them. New handshakes use a changed pair; a bad one keeps the old. */
export interface CertificateFiles {
  readonly certFile: string
  readonly keyFile: string
  /** How often the files are compared with what is served. Default 1,000. */
  readonly pollIntervalMs?: number | undefined
}

export interface CertificatePair {
  readonly cert: string
  readonly key: string
}

export interface WebhookRule {
  readonly operations: readonly ('CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT' | '*')[]
  readonly apiGroups: readonly string[]
  readonly apiVersions: readonly string[]
  readonly resources: readonly string[]
  readonly scope?: 'Cluster' | 'Namespaced' | '*'
}

/** One entry of a webhook configuration. Fields left out take Kubernetes' defaults; `sideEffects` takes `None`. */
export interface WebhookDefinition {
  /** A name with at least two dots, such as `defaults.example.com`. A route's default is made from its path. */
  readonly name: string
  /** The handler's path, from which `clientConfig` is made. */
  readonly path: string
  readonly rules: readonly WebhookRule[]
  readonly failurePolicy?: 'Fail' | 'Ignore'
  readonly matchPolicy?: 'Exact' | 'Equivalent'
  readonly reinvocationPolicy?: 'Never' | 'IfNeeded'
  readonly sideEffects?: 'None' | 'NoneOnDryRun'
  readonly timeoutSeconds?: number
  readonly namespaceSelector?: object
  readonly objectSelector?: object
  readonly matchConditions?: readonly { readonly name: string; readonly expression: string }[]
}

/** A webhook configuration, or a CRD's conversion webhook, that is kept current. Stopping never deletes it. */
export interface WebhookRegistration {
  readonly type: 'mutating' | 'validating' | 'conversion'
  /** Of the configuration or the CRD. */
  readonly name: string
  /**
   * Creates the configuration too, with these webhooks or with those of the server's routes. Default: someone else does,
   * and only `caBundle` is set where it points here.
   */
  readonly webhooks?: readonly WebhookDefinition[] | 'routes' | undefined
}

/** A CA and a serving certificate, kept in a Secret that all replicas share, and renewed without a failed call. */
export interface SelfIssuedCertificate {
  readonly client: Client
  readonly secret: { readonly namespace: string; readonly name: string }
  /** The Service in front of the server, whose four DNS names the certificate carries. Its port defaults to 443. */
  readonly service?: { readonly namespace: string; readonly name: string; readonly port?: number } | undefined
  /** More names or IP addresses. Without a `service`, registrations call the first of them on the server's port. */
  readonly hosts?: readonly string[] | undefined
  /** Default: none, and you copy the Secret's `ca.crt` to wherever it is needed. */
  readonly registrations?: readonly WebhookRegistration[] | undefined
  /** Of a serving certificate; its CA lasts ten times as long. Both are renewed at two thirds. Default 365 days. */
  readonly lifetimeMs?: number | undefined
}

export type CertificateSource = CertificateFiles | CertificatePair | SelfIssuedCertificate
