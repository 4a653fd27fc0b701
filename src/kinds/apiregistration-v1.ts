// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'

export interface APIService {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: APIServiceSpec
  readonly status?: APIServiceStatus
}
export const APIService: Kind<APIService> = Object.freeze({
  apiVersion: 'apiregistration.k8s.io/v1',
  kind: 'APIService',
})

export interface APIServiceSpec {
  readonly caBundle?: string
  readonly group?: string
  readonly groupPriorityMinimum: number
  readonly insecureSkipTLSVerify?: boolean
  readonly service?: ServiceReference
  readonly version?: string
  readonly versionPriority: number
}

export interface APIServiceStatus {
  readonly conditions?: readonly APIServiceCondition[]
}

export interface ServiceReference {
  readonly name?: string
  readonly namespace?: string
  readonly port?: number
}

export interface APIServiceCondition {
  readonly lastTransitionTime?: string
  readonly message?: string
  readonly reason?: string
  readonly status: string
  readonly type: string
}
