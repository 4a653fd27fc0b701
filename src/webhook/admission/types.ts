import type { SecureVersion } from 'node:tls'
import type { Registry } from 'prom-client'
import type { Clock } from '../../core/clock.js'
import type { Log, Logger } from '../../core/logger.js'
import type { DeepPartial, Kind, KubeObject, Mutable, ObjectMeta, UntypedObject } from '../../core/object.js'
import type { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../../kinds/index.js'
import type { Resource } from '../../resource/types.js'
import type { CertificateSource, WebhookDefinition, WebhookRule } from '../certificates/types.js'

export interface UserInfo {
  readonly username?: string
  readonly uid?: string
  readonly groups?: readonly string[]
  readonly extra?: Readonly<Record<string, readonly string[]>>
}

/** An object under review. One that is being created may not have a name, a UID or a version yet. */
export type Reviewed<T extends KubeObject> = {
  readonly [K in keyof T]: K extends 'metadata' ? Partial<ObjectMeta> : T[K]
}

/**
 * An object before validation, in which any field may be missing. The server has decoded a built-in kind by then, so
 * its top-level fields, such as a Pod's `spec`, are there.
 */
export type Unvalidated<T extends KubeObject> = {
  readonly [K in keyof T]: K extends 'metadata' ? Partial<ObjectMeta> : unknown extends T[K] ? T[K] : DeepPartial<T[K]>
}

/** A custom object as it was sent may lack even its `spec`. */
type AsSent<T extends KubeObject> = Pick<T, keyof KubeObject> & Partial<Omit<T, keyof KubeObject>>

export interface AdmissionRequest<T extends KubeObject = UntypedObject, Object = Reviewed<T>> {
  readonly uid: string
  readonly operation: 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT'
  readonly kind: { readonly group: string; readonly version: string; readonly kind: string }
  readonly resource: { readonly group: string; readonly version: string; readonly resource: string }
  readonly subResource?: string
  /** Absent while the server has yet to generate it. */
  readonly name?: string
  /** Trust this rather than the object's own, which may be empty. */
  readonly namespace?: string
  readonly userInfo: UserInfo
  /** Absent on DELETE. */
  readonly object?: Object
  /** Present on UPDATE and DELETE. */
  readonly oldObject?: T
  /** Nothing will be stored, so the handler must have no side effects. */
  readonly dryRun?: boolean
}

export interface DenyOptions {
  /** The path of the field that is wrong, such as `spec.ports[0].name`. */
  readonly field?: string | undefined
  /** Default: 422 if every denial names a field, and otherwise 403. */
  readonly code?: number | undefined
  readonly reason?: string | undefined
}

export interface AdmissionContext {
  /** Aborts at the deadline, and when the API server hangs up. */
  readonly signal: AbortSignal
  /** Names the path and the review. */
  readonly log: Log
  /** Until the deadline, which lies a little before the API server's own `timeout`. */
  readonly timeLeftMs: () => number
  /**
   * Shows a line to the client, as kubectl's `Warning:`, whether or not the request is admitted.
   *
   * @example
   * ctx.warn('spec.size is deprecated')
   */
  readonly warn: (message: string) => void
  /**
   * Refuses the request, whatever the handler does afterwards. Several calls add up, and the client sees them all.
   *
   * @example
   * if (replicas > 50) ctx.deny('ask for at most 50', { field: 'spec.replicas' })
   */
  readonly deny: (message: string, options?: DenyOptions) => undefined
}

export interface MutationContext<T extends KubeObject = UntypedObject> extends AdmissionContext {
  /** A copy of the object to change in place, the same one on every call. The difference becomes the patch. */
  readonly edit: () => Mutable<Unvalidated<T>>
}

export type PatchOperation =
  | { readonly op: 'add' | 'replace' | 'test'; readonly path: string; readonly value: unknown }
  | { readonly op: 'remove'; readonly path: string }
  | { readonly op: 'move' | 'copy'; readonly path: string; readonly from: string }

type Mutation = readonly PatchOperation[] | undefined | void

/** Edits `ctx.edit()`, or returns operations, which saves the copy. With both, the operations apply last. */
export type MutatingHandler<T extends KubeObject = UntypedObject> = (
  request: AdmissionRequest<T, Unvalidated<T>>,
  ctx: MutationContext<T>,
) => Mutation | Promise<Mutation>

/** Admits the request unless it calls `ctx.deny`. */
export type ValidatingHandler<T extends KubeObject = UntypedObject> = (
  request: AdmissionRequest<T>,
  ctx: AdmissionContext,
) => void | Promise<void>

/** Besides the path and the kind, it takes the fields of a webhook's registration, which is made from it. */
export interface AdmissionRoute<T extends KubeObject = UntypedObject> extends Partial<WebhookDefinition> {
  readonly path: string
  /** Types the handler, refuses reviews of any other kind, and gives the default `rules`. Default: every kind, untyped. */
  readonly kind?: Kind<T> | undefined
  /** For the default `rules`. Default: `CREATE` and `UPDATE`. */
  readonly operations?: WebhookRule['operations'] | undefined
  /** For the default `rules`. Default: the plural of a built-in kind, or of one from `defineResource`. */
  readonly resources?: readonly string[] | undefined
}

export interface ConfigurationOptions {
  /** Of both configurations. */
  readonly name: string
  /** The Service that leads to the server. Its port defaults to 443. */
  readonly service: { readonly namespace: string; readonly name: string; readonly port?: number }
}

type Manifest<T extends KubeObject> = Omit<T, 'metadata'> & { readonly metadata: { readonly name: string } }

export type WebhookConfiguration = Manifest<MutatingWebhookConfiguration> | Manifest<ValidatingWebhookConfiguration>

/** One answered request to a handler's path. */
export interface AdmissionReply {
  readonly method: string
  readonly path: string
  /** The HTTP status, which is 200 for a denial too. */
  readonly code: number
  readonly allowed: boolean
  readonly durationMs: number
}

export interface ServedCertificate {
  readonly notBefore: Date
  readonly notAfter: Date
}

export interface AdmissionServerOptions {
  /** Files that are reloaded when they change, PEM text, or a certificate that the server issues for itself. */
  readonly certificate: CertificateSource
  /** Default 9443; 0 picks a free port. */
  readonly port?: number | undefined
  /** Default: all interfaces. */
  readonly host?: string | undefined
  /** Default: TLS 1.2 and later, with Node's ciphers. */
  readonly tls?: { readonly minVersion?: SecureVersion | undefined; readonly ciphers?: string | undefined } | undefined
  /** `/readyz` fails while this is false. Reviews are served regardless. Default: ready once started. */
  readonly ready?: (() => boolean) | undefined
  /** A larger body gets 413 and is not buffered. Default 16 MiB; a review holds two objects of up to 3 MiB. */
  readonly maxBodyBytes?: number | undefined
  /** How long `stop()` keeps serving while unready, so that endpoints can stop routing here. Default 0. */
  readonly shutdownDelayMs?: number | undefined
  /** How long `stop()` then lets reviews finish before it cuts them off. Default 10,000. */
  readonly drainTimeoutMs?: number | undefined
  /** The HTTP status that refuses an empty body or a review without a request. Default 400. */
  readonly emptyReviewCode?: 200 | 400 | undefined
  /** Receives `deputy_admission_*` metrics, such as `manager.registry`. Default: none are kept. */
  readonly registry?: Registry | undefined
  /** Hears of every reply, for metrics of your own. */
  readonly onReply?: ((reply: AdmissionReply) => void) | undefined
  /** Hears of the first certificate and of each that replaces it. */
  readonly onCertificate?: ((certificate: ServedCertificate) => void) | undefined
  /** Default: warnings and errors as JSON lines on standard error. */
  readonly logger?: Logger | undefined
  readonly clock?: Clock | undefined
}

/**
 * Serves admission webhooks, `/healthz` and `/readyz` over HTTPS. A handler that throws gives 500, and one that misses
 * its deadline 504, so that the webhook's `failurePolicy` decides.
 */
export interface AdmissionServer {
  /**
   * Serves a mutating webhook for a kind from `defineResource`. The object has not been validated yet.
   *
   * @example
   * server.mutate({ path: '/mutate', kind: Mirror }, ({ namespace }, ctx) => {
   *   const from = ctx.edit().spec?.from
   *   if (from) from.namespace ??= namespace
   * })
   */
  mutate<T extends KubeObject>(
    route: AdmissionRoute<T> & { readonly kind: Resource<T> },
    handler: MutatingHandler<NoInfer<AsSent<T>>>,
  ): void
  /**
   * Serves a mutating webhook. What the handler changes in `ctx.edit()` becomes the patch.
   *
   * @example
   * server.mutate({ path: '/mutate', kind: Deployment }, (request, ctx) => {
   *   const { metadata } = ctx.edit()
   *   metadata.labels = { team: 'none', ...metadata.labels }
   * })
   */
  mutate<T extends KubeObject = UntypedObject>(route: AdmissionRoute<T>, handler: MutatingHandler<NoInfer<T>>): void
  /**
   * Serves a validating webhook, which admits a request unless the handler calls `ctx.deny`.
   *
   * @example
   * server.validate({ path: '/validate', kind: Deployment }, ({ object }, ctx) => {
   *   if (!object?.metadata.labels?.team) ctx.deny('name a team')
   * })
   */
  validate<T extends KubeObject = UntypedObject>(route: AdmissionRoute<T>, handler: ValidatingHandler<NoInfer<T>>): void
  /**
   * Converts a kind between the versions of its `olderVersions`. A `conversion` registration points its CRD here.
   *
   * @example
   * server.convert({ path: '/convert', kind: Database })
   */
  convert<T extends KubeObject>(route: { readonly path: string; readonly kind: Resource<T> }): void
  /**
   * The webhook configurations that register the routes so far, for your manifests. They have no `caBundle`.
   *
   * @example
   * const manifests = server.configurations({ name: 'limits', service: { namespace: 'limits', name: 'webhook' } })
   */
  configurations(options: ConfigurationOptions): WebhookConfiguration[]
  /**
   * Whether `convert` has been called for that kind.
   *
   * @example
   * const isConverted = server.converts(Database)
   */
  converts(kind: Kind<KubeObject>): boolean
  /** The port in use, once started. */
  readonly port: number | undefined
  /** Resolves once it has a certificate, is listening, and has had a first try at its registrations. */
  start(): Promise<void>
  /** Goes unready, keeps serving for `shutdownDelayMs`, then drains and closes. */
  stop(): Promise<void>
}
