// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'
import type * as coreV1 from './core-v1.js'
import type * as metaV1 from './meta-v1.js'

export interface CSIDriver {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: CSIDriverSpec
}
export const CSIDriver: Kind<CSIDriver> = Object.freeze({ apiVersion: 'storage.k8s.io/v1', kind: 'CSIDriver' })

export interface CSINode {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: CSINodeSpec
}
export const CSINode: Kind<CSINode> = Object.freeze({ apiVersion: 'storage.k8s.io/v1', kind: 'CSINode' })

export interface CSIStorageCapacity {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly capacity?: string | number
  readonly maximumVolumeSize?: string | number
  readonly nodeTopology?: metaV1.LabelSelector
  readonly storageClassName: string
}
export const CSIStorageCapacity: Kind<CSIStorageCapacity> = Object.freeze({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'CSIStorageCapacity',
})

export interface StorageClass {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly allowVolumeExpansion?: boolean
  readonly allowedTopologies?: readonly coreV1.TopologySelectorTerm[]
  readonly mountOptions?: readonly string[]
  readonly parameters?: Readonly<Record<string, string>>
  readonly provisioner: string
  readonly reclaimPolicy?: 'Delete' | 'Recycle' | 'Retain'
  readonly volumeBindingMode?: 'Immediate' | 'WaitForFirstConsumer'
}
export const StorageClass: Kind<StorageClass> = Object.freeze({ apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' })

export interface VolumeAttachment {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: VolumeAttachmentSpec
  readonly status?: VolumeAttachmentStatus
}
export const VolumeAttachment: Kind<VolumeAttachment> = Object.freeze({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttachment',
})

export interface VolumeAttributesClass {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly driverName: string
  readonly parameters?: Readonly<Record<string, string>>
}
export const VolumeAttributesClass: Kind<VolumeAttributesClass> = Object.freeze({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttributesClass',
})

export interface CSIDriverSpec {
  readonly attachRequired?: boolean
  readonly fsGroupPolicy?: string
  readonly nodeAllocatableUpdatePeriodSeconds?: number
  readonly podInfoOnMount?: boolean
  readonly requiresRepublish?: boolean
  readonly seLinuxMount?: boolean
  readonly storageCapacity?: boolean
  readonly tokenRequests?: readonly TokenRequest[]
  readonly volumeLifecycleModes?: readonly string[]
}

export interface CSINodeSpec {
  readonly drivers: readonly CSINodeDriver[]
}

export interface VolumeAttachmentSpec {
  readonly attacher: string
  readonly nodeName: string
  readonly source: VolumeAttachmentSource
}

export interface VolumeAttachmentStatus {
  readonly attachError?: VolumeError
  readonly attached: boolean
  readonly attachmentMetadata?: Readonly<Record<string, string>>
  readonly detachError?: VolumeError
}

export interface TokenRequest {
  readonly audience: string
  readonly expirationSeconds?: number
}

export interface CSINodeDriver {
  readonly allocatable?: VolumeNodeResources
  readonly name: string
  readonly nodeID: string
  readonly topologyKeys?: readonly string[]
}

export interface VolumeAttachmentSource {
  readonly inlineVolumeSpec?: coreV1.PersistentVolumeSpec
  readonly persistentVolumeName?: string
}

export interface VolumeError {
  readonly errorCode?: number
  readonly message?: string
  readonly time?: string
}

export interface VolumeNodeResources {
  readonly count?: number
}
