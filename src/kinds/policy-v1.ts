// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Condition, Kind, ObjectMeta } from '../core/object.js'
import type * as metaV1 from './meta-v1.js'

export interface Eviction {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly deleteOptions?: metaV1.DeleteOptions
}
export const Eviction: Kind<Eviction> = Object.freeze({ apiVersion: 'policy/v1', kind: 'Eviction' })

export interface PodDisruptionBudget {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: PodDisruptionBudgetSpec
  readonly status?: PodDisruptionBudgetStatus
}
export const PodDisruptionBudget: Kind<PodDisruptionBudget> = Object.freeze({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
})

export interface PodDisruptionBudgetSpec {
  readonly maxUnavailable?: number | string
  readonly minAvailable?: number | string
  readonly selector?: metaV1.LabelSelector
  readonly unhealthyPodEvictionPolicy?: 'AlwaysAllow' | 'IfHealthyBudget'
}

export interface PodDisruptionBudgetStatus {
  readonly conditions?: readonly Condition[]
  readonly currentHealthy: number
  readonly desiredHealthy: number
  readonly disruptedPods?: Readonly<Record<string, string>>
  readonly disruptionsAllowed: number
  readonly expectedPods: number
  readonly observedGeneration?: number
}
