// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Condition, Kind, ObjectMeta } from '../core/object.js'
import type * as coreV1 from './core-v1.js'

export interface DeviceClass {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: DeviceClassSpec
}
export const DeviceClass: Kind<DeviceClass> = Object.freeze({ apiVersion: 'resource.k8s.io/v1', kind: 'DeviceClass' })

export interface ResourceClaim {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: ResourceClaimSpec
  readonly status?: ResourceClaimStatus
}
export const ResourceClaim: Kind<ResourceClaim> = Object.freeze({
  apiVersion: 'resource.k8s.io/v1',
  kind: 'ResourceClaim',
})

export interface ResourceClaimTemplate {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: ResourceClaimTemplateSpec
}
export const ResourceClaimTemplate: Kind<ResourceClaimTemplate> = Object.freeze({
  apiVersion: 'resource.k8s.io/v1',
  kind: 'ResourceClaimTemplate',
})

export interface ResourceSlice {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly spec: ResourceSliceSpec
}
export const ResourceSlice: Kind<ResourceSlice> = Object.freeze({
  apiVersion: 'resource.k8s.io/v1',
  kind: 'ResourceSlice',
})

export interface DeviceClassSpec {
  readonly config?: readonly DeviceClassConfiguration[]
  readonly extendedResourceName?: string
  readonly selectors?: readonly DeviceSelector[]
}

export interface ResourceClaimSpec {
  readonly devices?: DeviceClaim
}

export interface ResourceClaimStatus {
  readonly allocation?: AllocationResult
  readonly devices?: readonly AllocatedDeviceStatus[]
  readonly reservedFor?: readonly ResourceClaimConsumerReference[]
}

export interface ResourceClaimTemplateSpec {
  readonly metadata?: Partial<ObjectMeta>
  readonly spec: ResourceClaimSpec
}

export interface ResourceSliceSpec {
  readonly allNodes?: boolean
  readonly devices?: readonly Device[]
  readonly driver: string
  readonly nodeName?: string
  readonly nodeSelector?: coreV1.NodeSelector
  readonly perDeviceNodeSelection?: boolean
  readonly pool: ResourcePool
  readonly sharedCounters?: readonly CounterSet[]
}

export interface DeviceClassConfiguration {
  readonly opaque?: OpaqueDeviceConfiguration
}

export interface DeviceSelector {
  readonly cel?: CELDeviceSelector
}

export interface DeviceClaim {
  readonly config?: readonly DeviceClaimConfiguration[]
  readonly constraints?: readonly DeviceConstraint[]
  readonly requests?: readonly DeviceRequest[]
}

export interface AllocationResult {
  readonly allocationTimestamp?: string
  readonly devices?: DeviceAllocationResult
  readonly nodeSelector?: coreV1.NodeSelector
}

export interface AllocatedDeviceStatus {
  readonly conditions?: readonly Condition[]
  readonly data?: Readonly<Record<string, unknown>>
  readonly device: string
  readonly driver: string
  readonly networkData?: NetworkDeviceData
  readonly pool: string
  readonly shareID?: string
}

export interface ResourceClaimConsumerReference {
  readonly apiGroup?: string
  readonly name: string
  readonly resource: string
  readonly uid: string
}

export interface Device {
  readonly allNodes?: boolean
  readonly allowMultipleAllocations?: boolean
  readonly attributes?: Readonly<Record<string, DeviceAttribute>>
  readonly bindingConditions?: readonly string[]
  readonly bindingFailureConditions?: readonly string[]
  readonly bindsToNode?: boolean
  readonly capacity?: Readonly<Record<string, DeviceCapacity>>
  readonly consumesCounters?: readonly DeviceCounterConsumption[]
  readonly name: string
  readonly nodeName?: string
  readonly nodeSelector?: coreV1.NodeSelector
  readonly taints?: readonly DeviceTaint[]
}

export interface ResourcePool {
  readonly generation: number
  readonly name: string
  readonly resourceSliceCount: number
}

export interface CounterSet {
  readonly counters: Readonly<Record<string, Counter>>
  readonly name: string
}

export interface OpaqueDeviceConfiguration {
  readonly driver: string
  readonly parameters: Readonly<Record<string, unknown>>
}

export interface CELDeviceSelector {
  readonly expression: string
}

export interface DeviceClaimConfiguration {
  readonly opaque?: OpaqueDeviceConfiguration
  readonly requests?: readonly string[]
}

export interface DeviceConstraint {
  readonly distinctAttribute?: string
  readonly matchAttribute?: string
  readonly requests?: readonly string[]
}

export interface DeviceRequest {
  readonly exactly?: ExactDeviceRequest
  readonly firstAvailable?: readonly DeviceSubRequest[]
  readonly name: string
}

export interface DeviceAllocationResult {
  readonly config?: readonly DeviceAllocationConfiguration[]
  readonly results?: readonly DeviceRequestAllocationResult[]
}

export interface NetworkDeviceData {
  readonly hardwareAddress?: string
  readonly interfaceName?: string
  readonly ips?: readonly string[]
}

export interface DeviceAttribute {
  readonly bool?: boolean
  readonly int?: number
  readonly string?: string
  readonly version?: string
}

export interface DeviceCapacity {
  readonly requestPolicy?: CapacityRequestPolicy
  readonly value: string | number
}

export interface DeviceCounterConsumption {
  readonly counterSet: string
  readonly counters: Readonly<Record<string, Counter>>
}

export interface DeviceTaint {
  readonly effect: 'NoExecute' | 'NoSchedule'
  readonly key: string
  readonly timeAdded?: string
  readonly value?: string
}

export interface Counter {
  readonly value: string | number
}

export interface ExactDeviceRequest {
  readonly adminAccess?: boolean
  readonly allocationMode?: string
  readonly capacity?: CapacityRequirements
  readonly count?: number
  readonly deviceClassName: string
  readonly selectors?: readonly DeviceSelector[]
  readonly tolerations?: readonly DeviceToleration[]
}

export interface DeviceSubRequest {
  readonly allocationMode?: string
  readonly capacity?: CapacityRequirements
  readonly count?: number
  readonly deviceClassName: string
  readonly name: string
  readonly selectors?: readonly DeviceSelector[]
  readonly tolerations?: readonly DeviceToleration[]
}

export interface DeviceAllocationConfiguration {
  readonly opaque?: OpaqueDeviceConfiguration
  readonly requests?: readonly string[]
  readonly source: string
}

export interface DeviceRequestAllocationResult {
  readonly adminAccess?: boolean
  readonly bindingConditions?: readonly string[]
  readonly bindingFailureConditions?: readonly string[]
  readonly consumedCapacity?: Readonly<Record<string, string | number>>
  readonly device: string
  readonly driver: string
  readonly pool: string
  readonly request: string
  readonly shareID?: string
  readonly tolerations?: readonly DeviceToleration[]
}

export interface CapacityRequestPolicy {
  readonly default?: string | number
  readonly validRange?: CapacityRequestPolicyRange
  readonly validValues?: readonly (string | number)[]
}

export interface CapacityRequirements {
  readonly requests?: Readonly<Record<string, string | number>>
}

export interface DeviceToleration {
  readonly effect?: 'NoExecute' | 'NoSchedule'
  readonly key?: string
  readonly operator?: 'Equal' | 'Exists'
  readonly tolerationSeconds?: number
  readonly value?: string
}

export interface CapacityRequestPolicyRange {
  readonly max?: string | number
  readonly min: string | number
  readonly step?: string | number
}
