import { isRecord } from '../../core/json.js'
import type { Reviewed } from '../../index.js'
import { ROOT_LABEL, type Policy, type PolicySetSpec } from './api.js'

/** `<namespace>.<name>` becomes a label value, which holds 63 characters. */
const LONGEST_NAMES = 62

export function policyProblem(
  { metadata, spec }: Reviewed<Policy>,
  namespace: string,
  isNew: boolean,
): string | undefined {
  const isRoot = metadata.labels?.[ROOT_LABEL] === undefined
  if (isNew && isRoot && namespace.length + (metadata.name ?? '').length > LONGEST_NAMES) {
    return `the combined length of the policy namespace and name cannot exceed ${LONGEST_NAMES} characters`
  }
  const lacksAction = spec['policy-templates']?.some(
    ({ objectDefinition: { kind, spec: inner } }) =>
      kind === 'ConfigurationPolicy' && !(isRecord(inner) && inner.remediationAction),
  )
  if (lacksAction && !spec.remediationAction) {
    return 'RemediationAction field of the policy and policy template cannot both be unset'
  }
  return undefined
}

export function policySetProblem({ policies = [], exclusions = [] }: PolicySetSpec): string | undefined {
  const names = exclusions.map(({ policyName }) => policyName)
  const problem = (text: string, found: string[]): string[] =>
    found.length > 0 ? [`policy in spec.exclusions ${text}: ${[...new Set(found)].join(', ')}`] : []
  const repeated = names.filter((name, i) => names.indexOf(name) < i)
  const unlisted = names.filter((name) => !policies.includes(name))
  const problems = [
    ...problem('has a duplicate entry', repeated),
    ...problem('is not listed in spec.policies', unlisted),
  ]
  return problems.join('\n') || undefined
}
