import type { Kind, KubeObject } from '../../../index.js'
import { POLICY_GROUP } from '../api.js'

export const RERUN_ANNOTATION = `${POLICY_GROUP}/rerun`

export interface ClusterEvent {
  readonly automationStartTime: string
  readonly eventTime: string
}

/** By cluster name. */
export type ClusterEvents = Readonly<Record<string, ClusterEvent>>

export interface PolicyAutomation extends KubeObject {
  readonly spec: {
    readonly policyRef: string
    readonly mode: 'once' | 'everyEvent' | 'disabled'
    readonly delayAfterRunSeconds?: number
    readonly automationDef: {
      readonly name: string
      readonly secret: string
      readonly extra_vars?: Readonly<Record<string, unknown>>
      readonly jobTtl?: number
      readonly policyViolationsLimit?: number
    }
  }
  readonly status?: { readonly clustersWithEvent?: ClusterEvents }
}

export interface AnsibleJob extends KubeObject {
  readonly spec: {
    readonly job_template_name: string
    readonly tower_auth_secret: string
    readonly job_ttl: number
    readonly extra_vars: Readonly<Record<string, unknown>>
  }
}

export interface Dns extends KubeObject {
  readonly spec?: { readonly baseDomain?: string }
}

export const PolicyAutomation: Kind<PolicyAutomation> = {
  apiVersion: `${POLICY_GROUP}/v1beta1`,
  kind: 'PolicyAutomation',
}
export const AnsibleJob: Kind<AnsibleJob> = { apiVersion: 'tower.ansible.com/v1alpha1', kind: 'AnsibleJob' }
export const Dns: Kind<Dns> = { apiVersion: 'config.openshift.io/v1', kind: 'DNS' }
