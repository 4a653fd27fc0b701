import { buildCrd, type Crd, type CrdParts, type Kind, type KubeObject, pluralOf } from '../../index.js'
import type { JSONSchemaProps } from '../../kinds/index.js'
import {
  APPS_GROUP,
  CLUSTER_GROUP,
  ClusterClaim,
  ManagedCluster,
  Placement,
  PlacementBinding,
  PlacementDecision,
  PlacementRule,
  Policy,
  POLICY_GROUP,
  PolicySet,
} from './api.js'
import { PolicyAutomation } from './automation/api.js'

// These schemas must accept and keep what the original's do, so they are OpenAPI, not derived from zod.

type Schema = JSONSchemaProps
type Fields = Readonly<Record<string, Schema>>

const text: Schema = { type: 'string' }
const name: Schema = { type: 'string', minLength: 1 }
const count: Schema = { type: 'integer', minimum: 0 }
const flag: Schema = { type: 'boolean' }
const oneOf = (...values: string[]): Schema => ({ type: 'string', enum: values })
const listOf = (items: Schema, minItems?: number): Schema => ({ type: 'array', items, ...(minItems && { minItems }) })
const object = (properties: Fields, ...required: string[]): Schema => ({
  type: 'object',
  properties,
  ...(required.length > 0 && { required }),
})
const about = (description: string, schema: Schema): Schema => ({ description, ...schema })
/** Keeps the fields that other controllers own. */
const open = (properties?: Fields): Schema => ({
  type: 'object',
  'x-kubernetes-preserve-unknown-fields': true,
  ...(properties && { properties }),
})

const compliance = oneOf('Compliant', 'Pending', 'NonCompliant')
const bindingStatus = { placementBinding: text, placement: text, placementRule: text }
const decisions = open({ decisions: listOf(open({ clusterName: text })) })

const dependencies = listOf({
  ...object(
    { apiVersion: text, kind: text, name: text, namespace: text, compliance },
    'apiVersion',
    'kind',
    'name',
    'compliance',
  ),
  // These two kinds always live in the cluster's own namespace.
  not: {
    required: ['namespace'],
    properties: { kind: { enum: ['ConfigurationPolicy', 'CertificatePolicy'] }, namespace: { minLength: 1 } },
  },
})

const policyTemplate = object(
  {
    objectDefinition: about('An object for the managed cluster. It may hold {{hub ... hub}} templates.', open()),
    extraDependencies: about('States that this template alone waits for.', dependencies),
    ignorePending: about('Counts this template as compliant while it waits.', flag),
  },
  'objectDefinition',
)

const policy: Fields = {
  spec: object(
    {
      disabled: about('Withdraws the policy from every cluster.', flag),
      remediationAction: about("Replaces the templates' own.", oneOf('inform', 'Inform', 'enforce', 'Enforce')),
      copyPolicyMetadata: about("If false, replicas get only this API group's labels and annotations.", flag),
      dependencies: about('States that the policy waits for on each cluster.', dependencies),
      hubTemplateOptions: object({
        serviceAccountName: about('The account, in this namespace, as which hub templates read.', text),
      }),
      'policy-templates': listOf(policyTemplate),
    },
    'disabled',
    'policy-templates',
  ),
  status: object({
    compliant: compliance,
    placement: about(
      'On a root: the bindings that cover it.',
      listOf(object({ ...bindingStatus, policySet: text, exclusions: listOf(object({ clusterName: text })) })),
    ),
    status: about(
      'On a root: the state of each cluster.',
      listOf(
        object({
          clustername: text,
          clusternamespace: text,
          compliant: compliance,
          remainingBindings: listOf(object({ placementBinding: text })),
        }),
      ),
    ),
    details: about("On a replica: the agent's report on each template.", listOf(open())),
  }),
}

const groupAndKind = (group: string, kind: string): Schema => ({
  properties: { apiGroup: { enum: [group] }, kind: { enum: [kind] } },
})
const reference = (groups: string[], kinds: string[]): Schema =>
  object({ apiGroup: oneOf(...groups), kind: oneOf(...kinds), name }, 'apiGroup', 'kind', 'name')

const binding: Fields = {
  placementRef: about('Selects the clusters.', {
    ...reference([CLUSTER_GROUP, APPS_GROUP], ['Placement', 'PlacementRule']),
    anyOf: [groupAndKind(CLUSTER_GROUP, 'Placement'), groupAndKind(APPS_GROUP, 'PlacementRule')],
  }),
  subjects: about('What goes to them.', listOf(reference([POLICY_GROUP], ['Policy', 'PolicySet']), 1)),
  bindingOverrides: object({ remediationAction: about('Enforces on these clusters.', oneOf('enforce', 'Enforce')) }),
  subFilter: about('Applies only where another binding already places the policy.', oneOf('restricted')),
  status: { type: 'object' },
}

const policySet: Fields = {
  spec: object(
    {
      description: text,
      policies: about('Names of policies in this namespace.', listOf(name)),
      exclusions: about(
        'Clusters that a member does not reach through this set.',
        listOf(object({ policyName: name, clusterNames: listOf(name, 1), reason: text }, 'policyName', 'clusterNames')),
      ),
    },
    'policies',
  ),
  status: object({
    compliant: compliance,
    placement: listOf(object(bindingStatus)),
    exclusions: listOf(object({ policyName: name, clusters: listOf(name) })),
    statusMessage: text,
  }),
}

const automation: Fields = {
  spec: object(
    {
      policyRef: about('The name of a root policy in this namespace.', name),
      mode: about(
        'When to launch a job. After its job, once becomes disabled.',
        oneOf('once', 'everyEvent', 'disabled'),
      ),
      delayAfterRunSeconds: about('With everyEvent, the least time between two jobs for one cluster.', count),
      automationDef: object(
        {
          name: about('The Ansible job template.', name),
          secret: about('The Secret, in this namespace, with the address and token of Ansible.', name),
          extra_vars: about('Variables for the job, beside those that describe the violation.', open()),
          jobTtl: about('Seconds for which a finished job is kept. Default 86400.', count),
          policyViolationsLimit: about('The most clusters whose details a job gets. Default 1000; 0 means all.', count),
          type: about('Has no effect.', text),
        },
        'name',
        'secret',
      ),
      eventHook: about('Has no effect.', { ...oneOf('noncompliant'), default: 'noncompliant' }),
      rescanAfter: about('Has no effect.', text),
    },
    'automationDef',
    'mode',
    'policyRef',
  ),
  status: object({
    clustersWithEvent: about('With everyEvent, the clusters that have had a job and are not yet due for another.', {
      type: 'object',
      additionalProperties: object({ automationStartTime: text, eventTime: text }, 'automationStartTime', 'eventTime'),
    }),
  }),
}

interface Settings extends Pick<CrdParts, 'scope' | 'columns'> {
  readonly shortNames?: readonly string[]
  readonly required?: readonly string[]
}

function define(kind: Kind<KubeObject>, fields: Fields, { shortNames, required = [], ...rest }: Settings = {}): Crd {
  const names = { plural: pluralOf(kind.kind), singular: kind.kind.toLowerCase(), shortNames }
  return buildCrd({
    ...kind,
    ...rest,
    names,
    schema: object({ apiVersion: text, kind: text, metadata: { type: 'object' }, ...fields }, ...required),
  })
}

const stateColumn = { name: 'Compliance state', type: 'string', jsonPath: '.status.compliant' }
const actionColumn = { name: 'Remediation action', type: 'string', jsonPath: '.spec.remediationAction' }
const ageColumn = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }

/** The kinds that the service needs; those that it only reads accept any field. AnsibleJob comes with its operator. */
export const crds: readonly Crd[] = [
  define(Policy, policy, {
    shortNames: ['plc'],
    required: ['spec'],
    columns: [actionColumn, stateColumn, ageColumn],
  }),
  define(PlacementBinding, binding, { shortNames: ['pb'], required: ['placementRef', 'subjects'] }),
  define(PolicySet, policySet, { shortNames: ['plcset'], required: ['spec'], columns: [stateColumn, ageColumn] }),
  define(PolicyAutomation, automation, { shortNames: ['plca'], required: ['spec'] }),
  define(Placement, { spec: open(), status: open() }),
  define(PlacementDecision, { status: decisions }),
  define(PlacementRule, { spec: open(), status: decisions }, { shortNames: ['plr'] }),
  define(ManagedCluster, { spec: open(), status: open() }, { scope: 'Cluster', shortNames: ['mcl', 'mcls'] }),
  define(ClusterClaim, { spec: open({ value: text }) }, { scope: 'Cluster' }),
]
