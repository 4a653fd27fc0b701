// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Condition, Kind, ObjectMeta } from '../core/object.js'
import type * as coreV1 from './core-v1.js'
import type * as metaV1 from './meta-v1.js'

export interface IPAddress {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: IPAddressSpec
}
export const IPAddress: Kind<IPAddress> = Object.freeze({ apiVersion: 'networking.k8s.io/v1', kind: 'IPAddress' })

export interface Ingress {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: IngressSpec
  readonly status?: IngressStatus
}
export const Ingress: Kind<Ingress> = Object.freeze({ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' })

export interface IngressClass {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: IngressClassSpec
}
export const IngressClass: Kind<IngressClass> = Object.freeze({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'IngressClass',
})

export interface NetworkPolicy {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: NetworkPolicySpec
}
export const NetworkPolicy: Kind<NetworkPolicy> = Object.freeze({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
})

export interface ServiceCIDR {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: ServiceCIDRSpec
  readonly status?: ServiceCIDRStatus
}
export const ServiceCIDR: Kind<ServiceCIDR> = Object.freeze({ apiVersion: 'networking.k8s.io/v1', kind: 'ServiceCIDR' })

export interface IPAddressSpec {
  readonly parentRef: ParentReference
}

export interface IngressSpec {
  readonly defaultBackend?: IngressBackend
  readonly ingressClassName?: string
  readonly rules?: readonly IngressRule[]
  readonly tls?: readonly IngressTLS[]
}

export interface IngressStatus {
  readonly loadBalancer?: IngressLoadBalancerStatus
}

export interface IngressClassSpec {
  readonly controller?: string
  readonly parameters?: IngressClassParametersReference
}

export interface NetworkPolicySpec {
  readonly egress?: readonly NetworkPolicyEgressRule[]
  readonly ingress?: readonly NetworkPolicyIngressRule[]
  readonly podSelector?: metaV1.LabelSelector
  readonly policyTypes?: readonly ('Egress' | 'Ingress')[]
}

export interface ServiceCIDRSpec {
  readonly cidrs?: readonly string[]
}

export interface ServiceCIDRStatus {
  readonly conditions?: readonly Condition[]
}

export interface ParentReference {
  readonly group?: string
  readonly name: string
  readonly namespace?: string
  readonly resource: string
}

export interface IngressBackend {
  readonly resource?: coreV1.TypedLocalObjectReference
  readonly service?: IngressServiceBackend
}

export interface IngressRule {
  readonly host?: string
  readonly http?: HTTPIngressRuleValue
}

export interface IngressTLS {
  readonly hosts?: readonly string[]
  readonly secretName?: string
}

export interface IngressLoadBalancerStatus {
  readonly ingress?: readonly IngressLoadBalancerIngress[]
}

export interface IngressClassParametersReference {
  readonly apiGroup?: string
  readonly kind: string
  readonly name: string
  readonly namespace?: string
  readonly scope?: string
}

export interface NetworkPolicyEgressRule {
  readonly ports?: readonly NetworkPolicyPort[]
  readonly to?: readonly NetworkPolicyPeer[]
}

export interface NetworkPolicyIngressRule {
  readonly from?: readonly NetworkPolicyPeer[]
  readonly ports?: readonly NetworkPolicyPort[]
}

export interface IngressServiceBackend {
  readonly name: string
  readonly port?: ServiceBackendPort
}

export interface HTTPIngressRuleValue {
  readonly paths: readonly HTTPIngressPath[]
}

export interface IngressLoadBalancerIngress {
  readonly hostname?: string
  readonly ip?: string
  readonly ports?: readonly IngressPortStatus[]
}

export interface NetworkPolicyPort {
  readonly endPort?: number
  readonly port?: number | string
  readonly protocol?: 'SCTP' | 'TCP' | 'UDP'
}

export interface NetworkPolicyPeer {
  readonly ipBlock?: IPBlock
  readonly namespaceSelector?: metaV1.LabelSelector
  readonly podSelector?: metaV1.LabelSelector
}

export interface ServiceBackendPort {
  readonly name?: string
  readonly number?: number
}

export interface HTTPIngressPath {
  readonly backend: IngressBackend
  readonly path?: string
  readonly pathType: 'Exact' | 'ImplementationSpecific' | 'Prefix'
}

export interface IngressPortStatus {
  readonly error?: string
  readonly port: number
  readonly protocol: 'SCTP' | 'TCP' | 'UDP'
}

export interface IPBlock {
  readonly cidr: string
  readonly except?: readonly string[]
}
