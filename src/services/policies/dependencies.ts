import { Policy, PolicySet, replicaName, type Dependency, type PolicyKey, type PolicySpec } from './api.js'

export type GetSet = (key: PolicyKey) => Promise<PolicySet | undefined>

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
  const expand = async (list: readonly Dependency[] = []): Promise<Dependency[]> =>
    (await Promise.all(list.map((dependency) => canonical(dependency, home, getSet)))).flat()

  const { dependencies: given, 'policy-templates': templates = [], ...rest } = spec
  const dependencies = await expand(given)
  const expanded = templates.map(async ({ extraDependencies: extra, ignorePending, ...template }) => {
    const extraDependencies = await expand(extra)
    return {
      ...template,
      ...(ignorePending && { ignorePending }),
      ...(extraDependencies.length > 0 && { extraDependencies }),
    }
  })
  return {
    ...rest,
    ...(rest.hubTemplateOptions?.serviceAccountName === '' && { hubTemplateOptions: {} }),
    ...(dependencies.length > 0 && { dependencies }),
    'policy-templates': await Promise.all(expanded),
  }
}
