// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'
import type * as metaV1 from './meta-v1.js'

export interface ClusterRole {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly aggregationRule?: AggregationRule
  readonly rules?: readonly PolicyRule[]
}
export const ClusterRole: Kind<ClusterRole> = Object.freeze({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
})

export interface ClusterRoleBinding {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly roleRef: RoleRef
  readonly subjects?: readonly Subject[]
}
export const ClusterRoleBinding: Kind<ClusterRoleBinding> = Object.freeze({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRoleBinding',
})

export interface Role {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly rules?: readonly PolicyRule[]
}
export const Role: Kind<Role> = Object.freeze({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' })

export interface RoleBinding {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly roleRef: RoleRef
  readonly subjects?: readonly Subject[]
}
export const RoleBinding: Kind<RoleBinding> = Object.freeze({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'RoleBinding',
})

export interface AggregationRule {
  readonly clusterRoleSelectors?: readonly metaV1.LabelSelector[]
}

export interface PolicyRule {
  readonly apiGroups?: readonly string[]
  readonly nonResourceURLs?: readonly string[]
  readonly resourceNames?: readonly string[]
  readonly resources?: readonly string[]
  readonly verbs: readonly string[]
}

export interface RoleRef {
  readonly apiGroup: string
  readonly kind: string
  readonly name: string
}

export interface Subject {
  readonly apiGroup?: string
  readonly kind: string
  readonly name: string
  readonly namespace?: string
}
