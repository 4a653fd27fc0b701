import { CacheLimitError } from '../../index.js'
import {
  Policy,
  PolicySet,
  replicaName,
  type Dependency,
  type PolicyKey,
  type PolicySpec,
  type PolicyTemplate,
} from './api.js'

export type GetSet = (key: PolicyKey) => Promise<PolicySet | undefined>

/** With each set replaced by its members. A replica with more could hardly be stored. */
const MOST_DEPENDENCIES = 10_000

/** Names a dependency as the managed cluster knows it: by its replica's name, and a set by its members. */
async function canonical(dependency: Dependency, home: string, getSet: GetSet): Promise<Dependency[]> {
  const { namespace: given, ...rest } = dependency
  const { apiVersion, kind, name } = rest
  const namespace = given || home
  if (apiVersion === Policy.apiVersion && kind === Policy.kind) {
    return [{ ...rest, name: !given && name.includes('.') ? name : replicaName({ namespace, name }) }]
  }
  if (apiVersion !== PolicySet.apiVersion || kind !== PolicySet.kind) return [given ? dependency : rest]
  const couldExist = [namespace, name].every((part) => /^[a-z\d][-a-z\d.]*$/.test(part))
  const set = couldExist ? await getSet({ namespace, name }) : undefined
  if (!set) return [{ ...dependency, namespace }]
  return (set.spec.policies ?? []).map((member) => ({
    ...rest,
    apiVersion: Policy.apiVersion,
    kind: Policy.kind,
    name: replicaName({ namespace, name: member }),
  }))
}

/**
 * The spec as replicas carry it: both kinds of dependency list in canonical form, and without the empty values that
 * the original leaves out, so that taking over from it rewrites nothing.
 */
export async function canonicalSpec(spec: PolicySpec, home: string, getSet: GetSet): Promise<PolicySpec> {
  let count = 0
  async function expand(list: readonly Dependency[] = []): Promise<Dependency[]> {
    const parts: Dependency[][] = []
    for (const dependency of list) {
      const part = await canonical(dependency, home, getSet)
      if ((count += Math.max(part.length, 1)) > MOST_DEPENDENCIES)
        throw new CacheLimitError(
          `the policy has more than ${MOST_DEPENDENCIES} dependencies, counting each member of a set`,
        )
      parts.push(part)
    }
    return parts.flat()
  }

  const { dependencies: given, 'policy-templates': templates = [], ...rest } = spec
  const dependencies = await expand(given)
  const expanded: PolicyTemplate[] = []
  for (const { extraDependencies: extra, ignorePending, ...template } of templates) {
    const extraDependencies = await expand(extra)
    expanded.push({
      ...template,
      ...(ignorePending && { ignorePending }),
      ...(extraDependencies.length > 0 && { extraDependencies }),
    })
  }
  return {
    ...rest,
    ...(rest.hubTemplateOptions?.serviceAccountName === '' && { hubTemplateOptions: {} }),
    ...(dependencies.length > 0 && { dependencies }),
    'policy-templates': expanded,
  }
}
