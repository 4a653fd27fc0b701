import { heapBytes, isRecord, type Reviewed, stringifyExactly } from '../../index.js'
import { ROOT_LABEL, type Policy, type PolicySetSpec } from './api.js'

/** `<namespace>.<name>` becomes a label value, which holds 63 characters. */
const LONGEST_NAMES = 62
/** No ordinary policy that etcd can store takes more than both of these. */
const ALWAYS_ALLOWED = 4 * 2 ** 20
const MOST_GROWTH = 10
const MOST_MEMBERS = 2000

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

/** `[{},{},...]` takes far more memory than manifests do, and again for each copy that is being written. */
export function densityOf(spec: object): string | undefined {
  const bytes = heapBytes(spec)
  if (bytes <= ALWAYS_ALLOWED || bytes <= MOST_GROWTH * stringifyExactly(spec).length) return undefined
  return `its spec has too many values for its size: it would take ${Math.round(bytes / 2 ** 20)} MiB of memory; split it`
}

export function densityProblem({ spec }: Reviewed<Policy>): string | undefined {
  const problem = densityOf(spec)
  return problem && `the policy is refused: ${problem}`
}

export function setSizeProblem({ policies = [], exclusions = [] }: PolicySetSpec): string | undefined {
  const isLarge = Math.max(policies.length, exclusions.length) > MOST_MEMBERS
  return isLarge ? `it has more than ${MOST_MEMBERS} policies or exclusions; split it` : undefined
}

export function policySetProblem({ policies = [], exclusions = [] }: PolicySetSpec): string | undefined {
  const names = exclusions.map(({ policyName }) => policyName)
  const problem = (text: string, found: string[]): string[] =>
    found.length > 0 ? [`policy in spec.exclusions ${text}: ${[...new Set(found)].join(', ')}`] : []
  const [seen, listed] = [new Set<string>(), new Set(policies)]
  const repeated = names.filter((name) => seen.size === seen.add(name).size)
  const unlisted = names.filter((name) => !listed.has(name))
  const problems = [
    ...problem('has a duplicate entry', repeated),
    ...problem('is not listed in spec.policies', unlisted),
  ]
  return problems.join('\n') || undefined
}
