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
  if (apiVersion !== PolicySet.apiVersion || kind !== PolicySet.kind) return [dependency]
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

/** The spec with both kinds of dependency list in canonical form. Empty lists are left out. */
export async function withCanonicalDependencies(spec: PolicySpec, home: string, getSet: GetSet): Promise<PolicySpec> {
  const expand = async (list: readonly Dependency[] = []): Promise<Dependency[]> =>
    (await Promise.all(list.map((dependency) => canonical(dependency, home, getSet)))).flat()

  const { dependencies: given, 'policy-templates': templates = [], ...rest } = spec
  const dependencies = await expand(given)
  const expanded = templates.map(async ({ extraDependencies: extra, ...template }) => {
    const extraDependencies = await expand(extra)
    return { ...template, ...(extraDependencies.length > 0 && { extraDependencies }) }
  })
  return { ...rest, ...(dependencies.length > 0 && { dependencies }), 'policy-templates': await Promise.all(expanded) }
}
