// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'

export interface PriorityClass {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly description?: string
  readonly globalDefault?: boolean
  readonly preemptionPolicy?: 'Never' | 'PreemptLowerPriority'
  readonly value: number
}
export const PriorityClass: Kind<PriorityClass> = Object.freeze({
  apiVersion: 'scheduling.k8s.io/v1',
  kind: 'PriorityClass',
})
