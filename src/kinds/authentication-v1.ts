// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'

export interface TokenRequest {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: TokenRequestSpec
  readonly status?: TokenRequestStatus
}
export const TokenRequest: Kind<TokenRequest> = Object.freeze({
  apiVersion: 'authentication.k8s.io/v1',
  kind: 'TokenRequest',
})

export interface SelfSubjectReview {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly status?: SelfSubjectReviewStatus
}
export const SelfSubjectReview: Kind<SelfSubjectReview> = Object.freeze({
  apiVersion: 'authentication.k8s.io/v1',
  kind: 'SelfSubjectReview',
})

export interface TokenReview {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: TokenReviewSpec
  readonly status?: TokenReviewStatus
}
export const TokenReview: Kind<TokenReview> = Object.freeze({
  apiVersion: 'authentication.k8s.io/v1',
  kind: 'TokenReview',
})

export interface TokenRequestSpec {
  readonly audiences: readonly string[]
  readonly boundObjectRef?: BoundObjectReference
  readonly expirationSeconds?: number
}

export interface TokenRequestStatus {
  readonly expirationTimestamp: string
  readonly token: string
}

export interface SelfSubjectReviewStatus {
  readonly userInfo?: UserInfo
}

export interface TokenReviewSpec {
  readonly audiences?: readonly string[]
  readonly token?: string
}

export interface TokenReviewStatus {
  readonly audiences?: readonly string[]
  readonly authenticated?: boolean
  readonly error?: string
  readonly user?: UserInfo
}

export interface BoundObjectReference {
  readonly apiVersion?: string
  readonly kind?: string
  readonly name?: string
  readonly uid?: string
}

export interface UserInfo {
  readonly extra?: Readonly<Record<string, readonly string[]>>
  readonly groups?: readonly string[]
  readonly uid?: string
  readonly username?: string
}
