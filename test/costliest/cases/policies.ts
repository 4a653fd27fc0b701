import type { Client, Kind } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { AnsibleJob } from '../../../src/services/policies/automation/api.js'
import { crds } from '../../../src/services/policies/crds.js'
import { buildCrd } from '../../../src/support/crd.js'
import { inParallel } from '../../../bench/harness/work.js'
import { Policy } from '../../../bench/propagator/hub.js'
import type { Case, Suite } from '../types.js'
import { objectCases } from './policy-objects.js'
import { bind, EAST, hub, outcomeOf, specOf, type Stage, times, WEST } from './policy-stage.js'

interface Input {
  /** The `data` of each definition, for the policy of that number. */
  readonly data: (policy: number) => object[]
  readonly policies?: number
  readonly tenants?: number
  readonly asAccount?: boolean
  readonly prepare?: (client: Client, namespace: string) => Promise<unknown>
}

const CLUSTER_GROUP = 'cluster.open-cluster-management.io'
const ManagedCluster: Kind = { apiVersion: `${CLUSTER_GROUP}/v1`, kind: 'ManagedCluster' }
const BYSTANDER = 'bystander'
const RENDERED = /^rendered$/

const one =
  (...actions: string[]): Input['data'] =>
  () => [{ value: hub(...actions) }]

function policyCase(name: string, expected: RegExp, input: Input): Case<Stage> {
  const { data, policies = 10, tenants = 1, asAccount, prepare } = input
  const names = times(policies, (index) => `p${index}`)
  async function runTenant({ cluster, program }: Stage, namespace: string): Promise<string[]> {
    const { client } = cluster
    const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] }]
    if (asAccount) await cluster.createAccount({ namespace, name: 'reader', rules })
    await prepare?.(client, namespace)
    for (const [index, name] of names.entries())
      await client.create(Policy, { metadata: { namespace, name }, spec: specOf(data(index), asAccount) })
    await bind(client, namespace, names)
    const outcomes: string[] = []
    for (const name of names) {
      await program.until(`${name} had a replica`, async () => {
        const replica = await client.get(Policy, { namespace: EAST, name: `${namespace}.${name}` })
        return replica !== undefined && outcomes.push(outcomeOf(replica)) > 0
      })
    }
    return outcomes
  }
  return {
    name,
    async run(stage) {
      const { cluster } = stage
      const namespaces = await Promise.all(times(tenants, () => cluster.createNamespace()))
      try {
        const outcomes = new Set((await Promise.all(namespaces.map((each) => runTenant(stage, each)))).flat())
        const wrong = [...outcomes].find((outcome) => !expected.test(outcome))
        if (wrong) throw new Error(`expected ${expected}, and got: ${wrong}`)
        return [...outcomes]
          .slice(0, 2)
          .map((outcome) => outcome.slice(0, 120))
          .join('; ')
      } finally {
        for (const namespace of namespaces)
          for (const name of names) await cluster.client.delete(Policy, { namespace, name })
      }
    },
  }
}

const largeMaps =
  (count: number): Input['prepare'] =>
  (client, namespace) =>
    inParallel(
      count,
      (index) =>
        client.create(ConfigMap, {
          metadata: { namespace, name: `m${index}` },
          data: { a: `${namespace}${index}`.padEnd(1e6, 'a') },
        }),
      2,
    )
const selectors = (count: number): Input['data'] =>
  one(`range until ${count}`, 'len (lookup "v1" "ConfigMap" "" "" (printf "a!=v%d" .)).items', 'end')
const hoard = (item: string): Input['data'] => one('$l := list', 'range 100000', `$l = list $l (${item})`, 'end')
const LIMIT = /exceeded maximum|exceeds/

const cases: Case<Stage>[] = [
  policyCase('an ordinary 900 KB policy', RENDERED, {
    policies: 3,
    data: () => [
      Object.fromEntries(times(3000, (index) => [`k${index}`, `${'a'.repeat(250)}-${hub('.ManagedClusterName')}`])),
    ],
  }),
  policyCase('an ordinary 900 KB of YAML through fromYaml', RENDERED, {
    policies: 3,
    prepare: (client, namespace) =>
      client.create(ConfigMap, {
        metadata: { namespace, name: 'm' },
        data: { a: times(25_000, (index) => `some-setting-${index}: a-usual-value-${index % 1000}\n`).join('') },
      }),
    data: one('fromConfigMap "" "m" "a" | fromYaml | len'),
  }),
  policyCase('lists of a million numbers', LIMIT, {
    tenants: 3,
    data: one('$l := list', 'range until 40', '$l = append $l (until 999999)', 'end'),
  }),
  policyCase('hoarded lists', LIMIT, { tenants: 3, policies: 4, data: hoard('until 300000') }),
  policyCase('hoarded maps', LIMIT, {
    tenants: 3,
    policies: 4,
    data: hoard('printf "[%s{}]" (repeat 50000 "{},") | fromJson'),
  }),
  policyCase('hoarded ends of long strings', LIMIT, { policies: 4, data: hoard('repeat 2000000 "a" | trunc 20') }),
  policyCase('hoarded parts of a split', LIMIT, { policies: 4, data: hoard('repeat 999999 "a" | split ""') }),
  policyCase('hoarded lookups', LIMIT, {
    policies: 2,
    prepare: (client, namespace) =>
      inParallel(2000, (index) => client.create(ConfigMap, { metadata: { namespace, name: `m${index}` } })),
    data: hoard('lookup "v1" "ConfigMap" "" ""'),
  }),
  policyCase('large regular expressions', RENDERED, {
    policies: 2,
    data: one('range 70', 'regexMatch (printf "%s%d" (repeat 6 "a{999}") .) "a"', 'end'),
  }),
  policyCase('a million matches', LIMIT, { policies: 2, data: one('regexFindAll "." (repeat 999999 "a") -1 | len') }),
  policyCase('dense YAML through fromYaml', LIMIT, {
    policies: 4,
    data: one('printf "[%s1]" (repeat 999999 "1,") | fromYaml | len'),
  }),
  policyCase('dense YAML as output', LIMIT, {
    policies: 2,
    data: () => [
      Object.fromEntries(times(10, (index) => [`k${index}`, hub('printf "[%s1]" (repeat 60000 "1, ") | toLiteral')])),
    ],
  }),
  policyCase('1,000 definitions of 2 MB each', LIMIT, {
    policies: 4,
    data: () => times(1000, () => ({ value: hub('repeat 2000000 "a"') })),
  }),
  policyCase('1,000 endless definitions', LIMIT, {
    policies: 2,
    data: () => times(1000, () => ({ value: hub('range 9000000000', 'end') })),
  }),
  policyCase('1 MB of actions in each policy', LIMIT, {
    policies: 20,
    data: () => times(10, () => ({ value: hub(`list ${'(list) '.repeat(12_000)}| len`) })),
  }),
  policyCase('40 endless policies in one namespace', LIMIT, { policies: 40, data: one('range 9000000000', 'end') }),
  policyCase('three 1 MB ConfigMaps under 100 selectors', RENDERED, {
    policies: 1,
    prepare: largeMaps(3),
    data: selectors(100),
  }),
  policyCase('three 1 MB ConfigMaps under 500 selectors', /./, {
    policies: 1,
    prepare: largeMaps(3),
    data: selectors(500),
  }),
  policyCase('a list of 300 MB', /would take more than the limit/, {
    policies: 2,
    prepare: largeMaps(300),
    data: selectors(1),
  }),
  policyCase('six accounts that list 50 MB each', /cache|would take more|^rendered$/, {
    policies: 1,
    tenants: 6,
    asAccount: true,
    prepare: largeMaps(50),
    data: one('len (lookup "v1" "ConfigMap" .PolicyMetadata.namespace "").items'),
  }),
  policyCase('absent names of 900 KB', /cache|would take more|exceeded/, {
    policies: 4,
    tenants: 6,
    asAccount: true,
    data: (policy) =>
      one(
        'range 1000',
        `$_ := lookup "v1" "ConfigMap" $.PolicyMetadata.namespace (printf "%s${policy}-%d" (repeat 900000 "a") .)`,
        'end',
      )(policy),
  }),
  policyCase('refused names of 900 KB', /^secrets "|cache|would take more|Name=/, {
    policies: 100,
    tenants: 3,
    asAccount: true,
    data: (policy) =>
      one(`lookup "v1" "Secret" .PolicyMetadata.namespace (printf "%s${policy}" (repeat 900000 "a"))`)(policy),
  }),
  policyCase('20,000 lists that do not fit in the cache', /cache|would take more|^rendered$/, {
    policies: 40,
    data: (policy) =>
      times(500, (index) => ({
        value: hub(
          `$_ := lookup "v1" "ConfigMap" "" "" (printf "a in (%s,p${policy}-${index})" (until 900 | join ","))`,
        ),
      })),
  }),
  policyCase('unknown kinds of 900 KB', /does not serve/, {
    policies: 300,
    data: (policy) => one(`lookup "v1" (printf "%s${policy}" (repeat 900000 "A")) "" "a"`)(policy),
  }),
  policyCase('a million absent names', /cache|would take more|exceeded/, {
    policies: 4,
    data: (policy) =>
      one('range 1000000', `$_ := lookup "v1" "ConfigMap" "" (printf "p${policy}-%d" .)`, 'end')(policy),
  }),
]

export const policies: Suite<Stage> = {
  memoryMiB: 512,
  async prepare(cluster) {
    const schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
    await cluster.install(
      ...crds,
      buildCrd({ ...AnsibleJob, names: { plural: 'ansiblejobs', singular: 'ansiblejob' }, schema }),
    )
    await Promise.all([EAST, WEST, BYSTANDER].map((name) => cluster.createNamespace(name)))
    await cluster.client.create(ManagedCluster, { metadata: { name: EAST } })
    await cluster.client.create(Policy, { metadata: { namespace: BYSTANDER, name: 'p' }, spec: specOf([{}]) })
    await bind(cluster.client, BYSTANDER, ['p'])
  },
  async open({ cluster, start }) {
    const flags = [
      '--enable-webhooks=false',
      '--leader-elect=false',
      '--metrics-bind-address=0',
      '--health-probe-bind-address=0',
    ]
    const stage = { cluster, program: start(['policies', `--kubeconfig=${cluster.kubeconfig}`, ...flags]) }
    await this.bystander(stage)
    return stage
  },
  async bystander({ cluster: { client }, program }) {
    const mark = crypto.randomUUID()
    await client.patch(
      Policy,
      { namespace: BYSTANDER, name: 'p' },
      { spec: specOf([{ value: hub(`"${mark}" | upper`) }]) },
    )
    const replica = { namespace: EAST, name: `${BYSTANDER}.p` }
    const shows = async (): Promise<boolean> =>
      JSON.stringify((await client.get(Policy, replica)) ?? '').includes(mark.toUpperCase())
    await program.until("another tenant's edit was propagated", shows)
  },
  cases: [...cases, ...objectCases],
}
