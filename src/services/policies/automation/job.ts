import { hash } from 'node:crypto'
import type { Draft, KubeObject, OwnerReference } from '../../../index.js'
import { type Policy, POLICY_GROUP, type Strings } from '../api.js'
import type { AnsibleJob, PolicyAutomation } from './api.js'
import type { Launch } from './launch.js'

const NAME_LABEL = `${POLICY_GROUP}/policyautomation-name`
const GENERATION_ANNOTATION = `${POLICY_GROUP}/policyautomation-generation`
const VERSION_ANNOTATION = `${POLICY_GROUP}/policyautomation-resource-version`

const DEFAULT_TTL_SECONDS = 86_400
/** Of a label's value, which the job's name becomes when it is run. */
const LONGEST_NAME = 63
const LONGEST_PREFIX = 253
const SUFFIX_LENGTH = 10

export interface JobContext {
  readonly hubCluster: string
  readonly violations: Readonly<Record<string, unknown>> | null
}

function controllerReference({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true, blockOwnerDeletion: true }
}

/** The automation's owners with this policy in place of any earlier one. Other people's owners stay. */
export function ownersWith({ metadata }: PolicyAutomation, policy: Policy): OwnerReference[] {
  const isPolicy = ({ apiVersion, kind }: OwnerReference): boolean =>
    kind === policy.kind && apiVersion.startsWith(`${POLICY_GROUP}/`)
  const others = (metadata.ownerReferences ?? []).filter((owner) => !(isPolicy(owner) && owner.controller))
  const { controller, ...reference } = controllerReference(policy)
  // An object can have only one controller.
  return [...others, others.some((owner) => owner.controller) ? reference : { ...reference, controller }]
}

export function isOwnedBy({ metadata }: KubeObject, uid: string): boolean {
  return metadata.ownerReferences?.some((owner) => owner.uid === uid) ?? false
}

export function jobLabels({ metadata }: PolicyAutomation): Strings {
  return { [NAME_LABEL]: metadata.name.slice(0, LONGEST_NAME).replace(/[-.]+$/, '') }
}

function prefixOf({ metadata }: PolicyAutomation, { trigger }: Launch): string {
  return `${metadata.name.replace(/[^a-z\d]/g, '-')}-${trigger.toLowerCase()}-`
}

/** Whether the original propagator made this job for the same trigger, and stopped before it could note that. */
export function isEarlierJob(job: KubeObject, automation: PolicyAutomation, launch: Launch): boolean {
  const { annotations = {}, generateName } = job.metadata
  if (!isOwnedBy(job, launch.uid) || generateName !== prefixOf(automation, launch)) return false
  return launch.trigger === 'once'
    ? annotations[GENERATION_ANNOTATION] === String(launch.generation)
    : annotations[VERSION_ANNOTATION] === launch.resourceVersion
}

/** What a job is told of one replica. Playbooks expect every field, with `null` for an empty list. */
export function violationOf({ status }: Policy): object {
  const details = (status?.details ?? []).map(({ compliant = '', history = [] }) => ({
    compliant,
    history:
      history.length > 0 ? history.map(({ lastTimestamp = null, message }) => ({ lastTimestamp, message })) : null,
  }))
  return {
    compliant: status?.compliant ?? '',
    violation_message: details[0]?.history?.[0]?.message ?? '',
    details: details.length > 0 ? details : null,
  }
}

/** The same launch always gives the same name. */
export function buildJob(
  automation: PolicyAutomation,
  policy: Policy,
  launch: Launch,
  { hubCluster, violations }: JobContext,
): Draft<AnsibleJob> {
  const { name, secret, jobTtl = DEFAULT_TTL_SECONDS, extra_vars } = automation.spec.automationDef
  const prefix = prefixOf(automation, launch)
  const suffix = hash('sha256', `${launch.uid}/${launch.resourceVersion}`).slice(0, SUFFIX_LENGTH)
  return {
    metadata: {
      namespace: automation.metadata.namespace,
      name: prefix.slice(0, LONGEST_NAME - SUFFIX_LENGTH) + suffix,
      generateName: prefix.slice(0, LONGEST_PREFIX),
      labels: jobLabels(automation),
      annotations: { [GENERATION_ANNOTATION]: String(launch.generation), [VERSION_ANNOTATION]: launch.resourceVersion },
      ownerReferences: [controllerReference(automation)],
    },
    spec: {
      job_template_name: name,
      tower_auth_secret: secret,
      job_ttl: jobTtl,
      extra_vars: {
        ...extra_vars,
        target_clusters: launch.targets,
        policy_name: policy.metadata.name,
        policy_namespace: policy.metadata.namespace,
        hub_cluster: hubCluster,
        policy_sets: (policy.status?.placement ?? []).flatMap(({ policySet }) => policySet || []),
        policy_violations: violations,
      },
    },
  }
}
