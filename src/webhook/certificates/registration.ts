import { isIPv6 } from 'node:net'
import type { Kind, KubeObject } from '../../core/object.js'
import { CRD_KIND, NO_CONVERTER } from '../../support/crd.js'
import type { SelfIssuedCertificate, WebhookDefinition, WebhookRegistration } from './types.js'

interface Webhook {
  readonly name: string
  readonly clientConfig: {
    readonly url?: string
    readonly service?: { readonly namespace: string; readonly name: string }
    readonly caBundle?: string
  }
}

export interface Configuration extends KubeObject {
  readonly webhooks?: readonly Webhook[]
  readonly spec?: { readonly conversion?: { readonly webhook?: Partial<Pick<Webhook, 'clientConfig'>> } }
}

export function kindOf({ type }: WebhookRegistration): Kind<Configuration> {
  if (type === 'conversion') return CRD_KIND
  const kind = type === 'mutating' ? 'MutatingWebhookConfiguration' : 'ValidatingWebhookConfiguration'
  return { apiVersion: 'admissionregistration.k8s.io/v1', kind }
}

/** Every name that the certificate carries, starting with the one that the API server calls. */
export function servedHosts({ service, hosts = [] }: SelfIssuedCertificate): string[] {
  if (!service) return [...hosts]
  const qualified = `${service.name}.${service.namespace}`
  return [`${qualified}.svc`, service.name, qualified, `${qualified}.svc.cluster.local`, ...hosts]
}

function calledHost({ clientConfig: { service, url = '' } }: Webhook): string {
  if (service) return `${service.name}.${service.namespace}.svc`
  return URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, '') : ''
}

/** A CRD has at most one, which has no name. */
function webhooksOf(found: Configuration | undefined): readonly Webhook[] {
  const clientConfig = found?.spec?.conversion?.webhook?.clientConfig
  return clientConfig ? [{ name: '', clientConfig }] : (found?.webhooks ?? [])
}

/** The host to which a CRD sends its conversions, if it has been given one. */
export function converterOf(crd: Configuration): string | undefined {
  const [webhook] = webhooksOf(crd)
  return webhook && webhook.clientConfig.service?.name !== NO_CONVERTER.name ? calledHost(webhook) : undefined
}

/** The webhooks that call one of these hosts, but trust something other than the bundle. */
export function outdatedWebhooks(
  found: Configuration | undefined,
  hosts: readonly string[],
  caBundle: string,
): Webhook[] {
  return webhooksOf(found).filter(
    (webhook) => hosts.includes(calledHost(webhook)) && webhook.clientConfig.caBundle !== caBundle,
  )
}

type Address = Pick<SelfIssuedCertificate, 'service' | 'hosts'>

/** How the API server reaches one of this server's paths. */
export function clientConfigOf(
  path: string,
  { service, hosts: [host = ''] = [] }: Address,
  port: number,
  caBundle: string,
): Webhook['clientConfig'] {
  const target = service
    ? { service: { ...service, path } }
    : { url: `https://${isIPv6(host) ? `[${host}]` : host}:${port}${path}` }
  return { ...target, ...(caBundle ? { caBundle } : {}) }
}

export function completeWebhook(
  { path, ...definition }: WebhookDefinition,
  source: Address,
  port: number,
  caBundle: string,
): Webhook {
  const defaults = { sideEffects: 'None', admissionReviewVersions: ['v1'] }
  return { ...defaults, ...definition, clientConfig: clientConfigOf(path, source, port, caBundle) }
}
