// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'
import type * as coreV1 from './core-v1.js'

export interface EndpointSlice {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly addressType: 'FQDN' | 'IPv4' | 'IPv6'
  readonly endpoints: readonly Endpoint[]
  readonly ports?: readonly EndpointPort[]
}
export const EndpointSlice: Kind<EndpointSlice> = Object.freeze({
  apiVersion: 'discovery.k8s.io/v1',
  kind: 'EndpointSlice',
})

export interface Endpoint {
  readonly addresses: readonly string[]
  readonly conditions?: EndpointConditions
  readonly deprecatedTopology?: Readonly<Record<string, string>>
  readonly hints?: EndpointHints
  readonly hostname?: string
  readonly nodeName?: string
  readonly targetRef?: coreV1.ObjectReference
  readonly zone?: string
}

export interface EndpointPort {
  readonly appProtocol?: string
  readonly name?: string
  readonly port?: number
  readonly protocol?: 'SCTP' | 'TCP' | 'UDP'
}

export interface EndpointConditions {
  readonly ready?: boolean
  readonly serving?: boolean
  readonly terminating?: boolean
}

export interface EndpointHints {
  readonly forNodes?: readonly ForNode[]
  readonly forZones?: readonly ForZone[]
}

export interface ForNode {
  readonly name: string
}

export interface ForZone {
  readonly name: string
}
