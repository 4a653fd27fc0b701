// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'
import type * as coreV1 from './core-v1.js'

export interface RuntimeClass {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly handler: string
  readonly overhead?: Overhead
  readonly scheduling?: Scheduling
}
export const RuntimeClass: Kind<RuntimeClass> = Object.freeze({ apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass' })

export interface Overhead {
  readonly podFixed?: Readonly<Record<string, string | number>>
}

export interface Scheduling {
  readonly nodeSelector?: Readonly<Record<string, string>>
  readonly tolerations?: readonly coreV1.Toleration[]
}
