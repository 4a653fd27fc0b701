import { isIPv6 } from 'node:net'
import type { Kind, KubeObject } from '../../core/object.js'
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
}

export function kindOf({ type }: WebhookRegistration): Kind<Configuration> {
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

/** The webhooks that call one of these hosts, but trust something other than the bundle. */
export function outdatedWebhooks(
  found: Configuration | undefined,
  hosts: readonly string[],
  caBundle: string,
): Webhook[] {
  return (found?.webhooks ?? []).filter(
    (webhook) => hosts.includes(calledHost(webhook)) && webhook.clientConfig.caBundle !== caBundle,
  )
}

export function completeWebhook(
  { path, ...definition }: WebhookDefinition,
  { service, hosts: [host = ''] = [] }: SelfIssuedCertificate,
  port: number,
  caBundle: string,
): Webhook {
  const target = service
    ? { service: { ...service, path } }
    : { url: `https://${isIPv6(host) ? `[${host}]` : host}:${port}${path}` }
  const defaults = { sideEffects: 'None', admissionReviewVersions: ['v1'] }
  return { ...defaults, ...definition, clientConfig: { ...target, ...(caBundle ? { caBundle } : {}) } }
}
