import { createDecipheriv } from 'node:crypto'
import type { Kind, KubeObject } from 'kube-deputy'
import { dataNamespace, fromBase64, neighbourOf, type Tenant } from '../tenants.js'

export const POLICY_GROUP = 'policy.open-cluster-management.io'
export const CLUSTER_GROUP = 'cluster.open-cluster-management.io'
export const ROOT_LABEL = `${POLICY_GROUP}/root-policy`
export const READER = 'reader'
/** The name of the ConfigMap and of the Secret that templates read, in every namespace. */
export const SOURCE = 'site'

interface Definition {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: { readonly name: string; readonly annotations?: Readonly<Record<string, string>> }
  readonly spec: Readonly<Record<string, string>>
}

export interface Policy extends KubeObject {
  readonly spec: {
    readonly disabled: boolean
    readonly remediationAction: string
    readonly hubTemplateOptions?: { readonly serviceAccountName: string }
    readonly 'policy-templates': readonly { readonly objectDefinition: Definition }[]
  }
  readonly status?: {
    readonly compliant?: string
    readonly status?: readonly { readonly clustername: string; readonly compliant?: string }[]
  }
}

export const Policy: Kind<Policy> = { apiVersion: `${POLICY_GROUP}/v1`, kind: 'Policy' }

export interface Root {
  readonly tenant: Tenant
  readonly name: string
  revision: string
  disabled: boolean
  /** Whether templates read the data namespace as the tenant's account, or the root's own as the controller. */
  asAccount: boolean
  /** Whether one template reads what only the neighbour may. */
  trespasses: boolean
  clusters: readonly string[]
}

/** What the templates can see. A source that is deleted has no entry. */
export interface Inputs {
  readonly regions: Map<string, string>
  /** By namespace. */
  readonly settings: Map<string, string>
  readonly passwords: Map<string, string>
}

const FAILED = 'a template error'

const sourceNamespace = ({ tenant, asAccount }: Root): string => (asAccount ? dataNamespace(tenant) : tenant)

export const placedOn = (root: Root): readonly string[] => (root.disabled ? [] : root.clusters)

export function specOf(root: Root): Policy['spec'] {
  const read = (from: string, namespace: string): string => `{{hub ${from} "${namespace}" "${SOURCE}" "value" hub}}`
  const definitions = {
    settings: {
      revision: root.revision,
      cluster: '{{hub .ManagedClusterName hub}}',
      region: '{{hub .ManagedClusterLabels.region hub}}',
      value: read('fromConfigMap', sourceNamespace(root)),
    },
    password: { value: read('fromSecret', sourceNamespace(root)) },
    ...(root.trespasses && { trespass: { value: read('fromConfigMap', dataNamespace(neighbourOf(root.tenant))) } }),
  }
  return {
    disabled: root.disabled,
    remediationAction: 'inform',
    ...(root.asAccount && { hubTemplateOptions: { serviceAccountName: READER } }),
    'policy-templates': Object.entries(definitions).map(([name, spec]) => ({
      objectDefinition: { apiVersion: Policy.apiVersion, kind: 'ConfigurationPolicy', metadata: { name }, spec },
    })),
  }
}

export function expectedReplica(root: Root, cluster: string, inputs: Inputs, isCutOff: boolean): object {
  const visible = (values: Map<string, string>): string | undefined =>
    root.asAccount && isCutOff ? undefined : values.get(sourceNamespace(root))
  const [value, password] = [visible(inputs.settings), visible(inputs.passwords)]
  return {
    remediationAction: 'inform',
    settings: value ? { revision: root.revision, cluster, region: inputs.regions.get(cluster), value } : FAILED,
    password: password ? { value: password } : FAILED,
    ...(root.trespasses && { trespass: FAILED }),
  }
}

/** As a cluster's agent does it. */
function decrypt(text = '', key = '', iv = ''): string {
  const [, ciphertext] = text.split('$ocm_encrypted:')
  if (!ciphertext) return `not encrypted: ${text}`
  try {
    const cipher = createDecipheriv('aes-256-cbc', Buffer.from(key, 'base64'), Buffer.from(iv, 'base64'))
    return fromBase64(Buffer.concat([cipher.update(ciphertext, 'base64'), cipher.final()]).toString())
  } catch {
    return "not encrypted with the cluster's key"
  }
}

/** A stored replica in the terms of `expectedReplica`. */
export function observedReplica({ spec }: Policy, key: string | undefined): object {
  const definitions = spec['policy-templates'].map(({ objectDefinition: { metadata, spec } }): [string, unknown] => {
    const { name, annotations = {} } = metadata
    if (annotations[`${POLICY_GROUP}/hub-templates-error`]) return [name, FAILED]
    const iv = annotations[`${POLICY_GROUP}/encryption-iv`]
    return [name, name === 'password' ? { value: decrypt(spec.value, key, iv) } : spec]
  })
  return { remediationAction: spec.remediationAction, ...Object.fromEntries(definitions) }
}

/** `reportOf` gives what a cluster's agent has written on its replica. */
export function expectedStatus(root: Root, reportOf: (cluster: string) => string | undefined): object {
  const reports = placedOn(root).map(reportOf)
  const worst = ['NonCompliant', 'Pending', undefined, 'Compliant'].find((state) => reports.includes(state))
  return { compliant: worst, clusters: placedOn(root).map((cluster) => [cluster, reportOf(cluster)]) }
}

export function observedStatus({ status = {} }: Policy): object {
  const clusters = (status.status ?? []).map(({ clustername, compliant }) => [clustername, compliant])
  return { compliant: status.compliant, clusters }
}
