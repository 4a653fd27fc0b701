// The hub's own objects, where policies.ts has what templates do.
import type { Client, Draft, Kind, KubeObject } from 'kube-deputy'
import { Event, Role, RoleBinding, Secret } from 'kube-deputy/kinds'
import {
  APPS_GROUP,
  PlacementBinding,
  PlacementRule,
  Policy,
  POLICY_GROUP,
  PolicySet,
} from '../../../src/services/policies/api.js'
import { AnsibleJob, PolicyAutomation } from '../../../src/services/policies/automation/api.js'
import { KEY_SECRET } from '../../../src/services/policies/encryption.js'
import { refusalOf } from '../../../src/services/policies/status/root.js'
import { inParallel } from '../../../bench/harness/work.js'
import type { Case } from '../types.js'
import { bind, EAST, hub, outcomeOf, specOf, type Stage, times, WEST } from './policy-stage.js'

interface Tenant extends Stage {
  readonly client: Client
  readonly namespace: string
}

const KINDS: readonly Kind<KubeObject>[] = [
  PolicyAutomation,
  AnsibleJob,
  Policy,
  PlacementBinding,
  PolicySet,
  PlacementRule,
]
const FULL = /would take more than the limit/
const names = (length: number, prefix = 'p'): string[] => times(length, (index) => `${prefix}${index}`)
const emptyObjects = (length: number): object[] => times(length, () => ({}))
/** Leaves out the name of the object and the advice. */
const gist = (message: string): string => message.split(': ').at(-1)?.split(';')[0] ?? ''

/** Each pattern must be among the outcomes, and each outcome must match one. */
function objectCase(
  name: string,
  expected: RegExp[],
  run: (tenant: Tenant) => Promise<string[]>,
  tenants = 1,
): Case<Stage> {
  return {
    name,
    async run(stage) {
      const { client } = stage.cluster
      const namespaces = await Promise.all(times(tenants, () => stage.cluster.createNamespace()))
      try {
        const outcomes = (await Promise.all(namespaces.map((namespace) => run({ ...stage, client, namespace })))).flat()
        const distinct = [...new Set(outcomes)]
        const tally = distinct
          .map((each) => `${outcomes.filter((other) => other === each).length} × ${each}`)
          .join('; ')
        const isRight =
          distinct.every((each) => expected.some((pattern) => pattern.test(each))) &&
          expected.every((pattern) => distinct.some((each) => pattern.test(each)))
        if (!isRight) throw new Error(`expected ${expected.join(' and ')}, and got: ${tally}`)
        return tally
      } finally {
        for (const namespace of namespaces)
          for (const kind of KINDS)
            for (const { metadata } of await client.list(kind, { namespace, metadataOnly: true }))
              await client.delete(kind, metadata)
      }
    },
  }
}

function createPolicies({ client, namespace }: Tenant, all: string[], spec: (name: string) => object): Promise<void> {
  const create = (name = ''): Promise<unknown> =>
    client.create(Policy, { metadata: { namespace, name }, spec: spec(name) })
  return inParallel(all.length, (index) => create(all[index]), 2)
}

/** For each root, why it is refused, or else how its replica in `east` came out. */
async function outcomesOf({ client, namespace, program }: Tenant, all: string[]): Promise<string[]> {
  const outcomes: string[] = []
  for (const name of all) {
    await program.until(`${name} had a replica or a refusal`, async () => {
      const replica = await client.get(Policy, { namespace: EAST, name: `${namespace}.${name}` })
      const outcome = replica ? outcomeOf(replica) : refusalOf((await client.get(Policy, { namespace, name }))?.status)
      return outcome !== undefined && outcomes.push(gist(outcome)) > 0
    })
  }
  return outcomes
}

const manyPolicies =
  (count: number, data: (name: string) => object) =>
  async (tenant: Tenant): Promise<string[]> => {
    await bind(tenant.client, tenant.namespace, names(count))
    await createPolicies(tenant, names(count), (name) => specOf([data(name)]))
    return outcomesOf(tenant, names(count))
  }

function createBindings(
  { client, namespace }: Tenant,
  count: number,
  kind: string,
  subjects: (index: number) => string[],
): Promise<void> {
  const placementRef = { apiGroup: APPS_GROUP, kind: 'PlacementRule', name: EAST }
  const create = (index: number): Promise<unknown> =>
    client.create(PlacementBinding, {
      metadata: { namespace, name: `b${index}` },
      placementRef,
      subjects: subjects(index).map((name) => ({ apiGroup: POLICY_GROUP, kind, name })),
    })
  return inParallel(count, create, 2)
}

function createSets(
  { client, namespace }: Tenant,
  count: number,
  policies: (index: number) => string[],
): Promise<void> {
  const create = (index: number): Promise<unknown> =>
    client.create(PolicySet, { metadata: { namespace, name: `s${index}` }, spec: { policies: policies(index) } })
  return inParallel(count, create, 2)
}

/** One violated policy with a long report, and automations that each launch a job for it. */
const automations =
  (count: number, vars: () => object) =>
  async (tenant: Tenant): Promise<string[]> => {
    const { client, namespace, program } = tenant
    await manyPolicies(1, () => ({}))(tenant)
    const status = {
      compliant: 'NonCompliant' as const,
      details: [{ history: times(1000, () => ({ message: 'a'.repeat(200) })) }],
    }
    await client.patch(Policy, { namespace: EAST, name: `${namespace}.p0` }, { status }, { subresource: 'status' })
    for (const name of names(count, 'a')) {
      const automationDef = { name: 'job', secret: 'tower', extra_vars: { [name]: vars() } }
      await client.create(PolicyAutomation, {
        metadata: { namespace, name },
        spec: { policyRef: 'p0', mode: 'once', automationDef },
      })
    }
    const outcomes = new Map<string | undefined, string>()
    await program.until('each automation had a job or a refusal', async () => {
      for (const { involvedObject, message = '' } of await client.list(Event, { namespace }))
        if (message.includes('is refused')) outcomes.set(involvedObject.name, gist(message))
      for (const { metadata } of await client.list(AnsibleJob, { namespace, metadataOnly: true }))
        outcomes.set(metadata.ownerReferences?.[0]?.name, 'launched')
      return outcomes.size === count
    })
    return [...outcomes.values()]
  }

/** Fills a namespace with RBAC objects, which the service follows as soon as a policy names an account. */
const amidRbac =
  <T extends KubeObject>(
    kind: Kind<T>,
    count: number,
    draft: (namespace: string, index: number) => NoInfer<Draft<T>>,
  ) =>
  async (tenant: Tenant): Promise<string[]> => {
    const { cluster, client, namespace, program } = tenant
    const create = (index: number): Promise<unknown> => client.create(kind, draft(namespace, index))
    await inParallel(count, create, 2)
    const rules = [{ apiGroups: [RBAC_GROUP], resources: ['roles'], verbs: ['list', 'watch'] }]
    const { roleName: name } = await cluster.createAccount({ namespace, name: 'reader', rules })
    const value = hub('range 30', `$_ := lookup "${Role.apiVersion}" "Role" "${namespace}" (printf "r%d" .)`, 'end')
    await bind(client, namespace, ['p'])
    await createPolicies(tenant, ['p'], () => specOf([{ value }], true))
    const outcomes = await outcomesOf(tenant, ['p'])
    await client.delete(RoleBinding, { namespace, name })
    await program.until('it saw the revocation', async () => !RENDERED.test((await outcomesOf(tenant, ['p'])).join()))
    return outcomes
  }

const RBAC_GROUP = 'rbac.authorization.k8s.io'
const RENDERED = /^rendered$/

export const objectCases: Case<Stage>[] = [
  objectCase(
    'six policies of 1 MB of empty objects',
    [/^it would take/],
    manyPolicies(6, (name) => ({ [name]: emptyObjects(333_000) })),
  ),
  objectCase(
    '130 ordinary policies of 900 KB',
    [RENDERED, FULL],
    manyPolicies(130, (name) => ({ text: name.padEnd(900_000, 'a') })),
  ),
  objectCase(
    'the densest policies that are admitted, with the heaviest templates',
    [/exceeded maximum/, FULL],
    manyPolicies(20, (name) => ({
      [name]: emptyObjects(50_000),
      value: hub('$l := list', 'range 100000', '$l = list $l (until 300000)', 'end'),
    })),
    2,
  ),
  objectCase(
    'the densest policies that are admitted, in three namespaces',
    [RENDERED, FULL],
    manyPolicies(15, (name) => ({ [name]: emptyObjects(50_000) })),
    3,
  ),
  objectCase(
    'policies of 1 MB of empty objects when memory is full',
    [RENDERED, FULL, /^it would take/],
    manyPolicies(20, (name) => ({ [name]: emptyObjects(['p18', 'p19'].includes(name) ? 333_000 : 50_000) })),
    2,
  ),
  objectCase('placement on the most clusters', [RENDERED, FULL], async (tenant) => {
    const { client, namespace } = tenant
    await bind(client, namespace, names(6), [EAST, ...names(7200, 'far-'), WEST])
    await createPolicies(tenant, names(6), () => specOf([{}]))
    const outcomes = await outcomesOf(tenant, names(6))
    // Clusters are tried in the order of their names, and those between these two have no namespace.
    for (const name of names(6).filter((_, index) => RENDERED.test(outcomes[index] ?? ''))) {
      const last = { namespace: WEST, name: `${namespace}.${name}` }
      await tenant.program.until('every cluster was tried', async () => (await client.get(Policy, last)) !== undefined)
    }
    return outcomes
  }),
  objectCase('placement by 200 bindings of 200 sets of 50 policies', [/bound more than 1000 times/], async (tenant) => {
    await createSets(tenant, 200, () => names(50))
    await createBindings(tenant, 200, 'PolicySet', () => names(200, 's'))
    await createPolicies(tenant, names(50), () => specOf([{}]))
    return outcomesOf(tenant, names(50))
  }),
  objectCase('placement by 30 bindings of 1 MB', [FULL], async (tenant) => {
    await createBindings(tenant, 30, 'Policy', (index) => names(12_000, `p${index}-`))
    await createPolicies(tenant, ['p'], () => specOf([{}]))
    return outcomesOf(tenant, ['p'])
  }),
  objectCase('placement by 70 sets of 2,000 absent policies', [FULL], async (tenant) => {
    await createSets(tenant, 70, (index) => names(2000, `p${index}-`))
    await createPolicies(tenant, ['p'], () => specOf([{}]))
    return outcomesOf(tenant, ['p'])
  }),
  objectCase('5,000 dependencies on a set of 2,000', [/more than 10000 dependencies/], async (tenant) => {
    await createSets(tenant, 1, () => names(2000))
    await bind(tenant.client, tenant.namespace, names(5))
    const dependencies = times(5000, () => ({ ...PolicySet, name: 's0', compliance: 'Compliant' }))
    await createPolicies(tenant, names(5), () => ({ ...specOf([{}]), dependencies }))
    return outcomesOf(tenant, names(5))
  }),
  objectCase(
    'the densest automations that are admitted',
    [/^launched$/, FULL],
    automations(32, () => emptyObjects(50_000)),
  ),
  objectCase(
    'automations of 1 MB of empty objects',
    [/^it would take/],
    automations(4, () => emptyObjects(333_000)),
  ),
  objectCase('key Secrets of 1 MB in 400 namespaces', [/^rotated$/], async ({ cluster, client, program }) => {
    // Without this label a key counts as made by hand, and is left alone.
    const labels = { 'cluster.open-cluster-management.io/backup': 'policy' }
    const create = (namespace: string): Promise<Secret> =>
      client.create(Secret, {
        metadata: { namespace, name: KEY_SECRET, labels },
        stringData: { key: namespace.padEnd(1e6) },
      })
    try {
      await inParallel(400, async () => create(await cluster.createNamespace()), 2)
      // The service hears of this one after all the others.
      const { metadata } = await create(EAST)
      const isRotated = async (): Promise<boolean> => (await client.get(Secret, metadata))?.data?.key?.length === 44
      await program.until("the cluster's key was rotated", isRotated)
      return ['rotated']
    } finally {
      const all = await client.list(Secret, { fields: { 'metadata.name': KEY_SECRET }, metadataOnly: true })
      for (const { metadata } of all) await client.delete(Secret, metadata)
    }
  }),
  // These come last, since their objects stay.
  objectCase(
    '300 RoleBindings of 1 MB',
    [RENDERED],
    amidRbac(RoleBinding, 300, (namespace, index) => ({
      metadata: { namespace, name: `b${index}` },
      roleRef: { apiGroup: RBAC_GROUP, kind: 'Role', name: `${index}`.padEnd(index % 2 ? 1e6 : 1, 'a') },
      subjects: times(index % 2 ? 1 : 4000, (at) => ({
        kind: 'ServiceAccount',
        name: `${index}-${at}`.padEnd(250, 'a'),
      })),
    })),
  ),
  objectCase(
    '700 Roles with names of 400 KB',
    [RENDERED],
    amidRbac(Role, 700, (namespace, index) => ({ metadata: { namespace, name: `${index}`.padEnd(400_000, 'a') } })),
  ),
]
