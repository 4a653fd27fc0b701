import { type Client, type Kind, secretText } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { inParallel } from '../../../bench/harness/work.js'
import * as kinds from '../../../src/services/secrets/index.js'
import type { Case, Suite } from '../types.js'
import { type Stage, times } from './policy-stage.js'

const BYSTANDER = 'bystander'
const LOGIN_TYPE = 'kubernetes.io/dockerconfigjson'
const SUCCEEDED = /^Reconcile succeeded$/
const FULL = 'x'.repeat(2 ** 20 - 100)

interface Input {
  readonly kind: Kind<kinds.Reconciled>
  readonly count: number
  readonly spec: (index: number, namespace: string) => object
  readonly prepare?: (client: Client, namespace: string) => Promise<unknown>
}

const input = (name: string, kind = 'Secret'): object => ({ name: 'a', ref: { apiVersion: 'v1', kind, name } })

function put(client: Client, namespace: string, name: string, value: string): Promise<Secret> {
  return client.apply(Secret, { metadata: { namespace, name }, stringData: { value } })
}

async function putLogin(client: Client, namespace: string, name: string, auths: object, more = {}): Promise<void> {
  const stringData = { '.dockerconfigjson': JSON.stringify({ auths }) }
  await client.create(Secret, { metadata: { namespace, name, ...more }, type: LOGIN_TYPE, stringData })
}

const placeholder = { annotations: { 'secretgen.carvel.dev/image-pull-secret': '' } }

function objectCase(name: string, expected: RegExp, { kind, count, spec, prepare }: Input): Case<Stage> {
  return {
    name,
    async run({ cluster, program }) {
      const { client } = cluster
      const namespace = await cluster.createNamespace()
      await cluster.createAccount({
        namespace,
        name: 'reader',
        rules: [{ apiGroups: [''], resources: ['*'], verbs: ['list', 'watch'] }],
      })
      await prepare?.(client, namespace)
      const keyOf = (index: number): { namespace: string; name: string } => ({ namespace, name: `o${index}` })
      await inParallel(
        count,
        (index) => client.create(kind, { metadata: keyOf(index), spec: spec(index, namespace) }),
        4,
      )
      const outcomes = new Set<string>()
      for (let index = 0; index < count; index++) {
        await program.until(`o${index} had a status`, async () => {
          const { status } = (await client.get(kind, keyOf(index))) ?? {}
          const outcome = status?.conditions?.[0]?.message ?? status?.friendlyDescription
          return outcome !== undefined && outcomes.add(outcome.replaceAll(/\d+/g, 'N')).size > 0
        })
      }
      const wrong = [...outcomes].find((outcome) => !expected.test(outcome))
      if (wrong) throw new Error(`expected ${expected}, and got: ${wrong}`)
      return [...outcomes].map((outcome) => outcome.slice(0, 120)).join('; ')
    },
  }
}

/** Templates of one text each, over a ConfigMap of 50,000 keys. */
function pathCase(name: string, expected: RegExp, value: string): Case<Stage> {
  const data = Object.fromEntries(times(50_000, (index) => [`k${index}`, 'v']))
  return objectCase(name, expected, {
    kind: kinds.SecretTemplate,
    count: 20,
    prepare: (client, namespace) => client.create(ConfigMap, { metadata: { namespace, name: 'wide' }, data }),
    spec: () => ({
      serviceAccountName: 'reader',
      inputResources: [input('wide', 'ConfigMap')],
      template: { stringData: { value } },
    }),
  })
}

const cases = [
  pathCase('an ordinary template over 50,000 keys', SUCCEEDED, '$(.a.data)$(.a..k7)'),
  pathCase('paths that descend again and again', /steps/, '$(.a..k1)'.repeat(20_000)),
  pathCase('a large object, printed again and again', /over N MiB/, '$(.a)'.repeat(20_000)),
  pathCase('ranges within ranges', /steps/, `$(range .a.data.*)$(range @)${'$("")'.repeat(999)}`),
  pathCase('a megabyte of paths that never close', /steps/, `$('"`.repeat(200_000)),
  pathCase('a megabyte of braces that never close', SUCCEEDED, `{"{.{ ${' '.repeat(500_000)}{.${'a'.repeat(500_000)}`),
  objectCase('200 templates that each copy their own full Secret', /^Reconcile succeeded$|memory/, {
    kind: kinds.SecretTemplate,
    count: 200,
    prepare: (client, namespace) => inParallel(200, (index) => put(client, namespace, `in${index}`, FULL + index), 4),
    spec: (index) => ({ inputResources: [input(`in${index}`)], template: { data: { value: '$(.a.data.value)' } } }),
  }),
  objectCase('one template with 200 full inputs', /memory/, {
    kind: kinds.SecretTemplate,
    count: 1,
    prepare: (client, namespace) => inParallel(200, (index) => put(client, namespace, `in${index}`, FULL + index), 4),
    spec: () => ({
      inputResources: times(200, (index) => ({ ...input(`in${index}`), name: `a${index}` })),
      template: {},
    }),
  }),
  objectCase('200 templates of a megabyte each', /not found|memory/, {
    kind: kinds.SecretTemplate,
    count: 200,
    spec: (index) => ({ inputResources: [input('absent')], template: { stringData: { value: FULL + index } } }),
  }),
  objectCase('200 passwords of the greatest length', SUCCEEDED, {
    kind: kinds.Password,
    count: 200,
    spec: () => ({ length: 65_536, symbols: 30_000, symbolCharSet: '€'.repeat(30_000) }),
  }),
  objectCase('a megabyte of variables that never close', SUCCEEDED, {
    kind: kinds.Password,
    count: 20,
    spec: () => ({ secretTemplate: { stringData: { password: '$('.repeat(500_000) } } }),
  }),
  objectCase('30 certificates with 1,000 names', SUCCEEDED, {
    kind: kinds.Certificate,
    count: 30,
    async prepare(client, namespace) {
      await client.create(kinds.Certificate, { metadata: { namespace, name: 'ca' }, spec: { isCA: true } })
      while (!(await client.get(Secret, { namespace, name: 'ca' }))) await new Promise((done) => setTimeout(done, 200))
    },
    spec: () => ({ caRef: { name: 'ca' }, alternativeNames: times(1000, (index) => `${'a.'.repeat(110)}n${index}`) }),
  }),
  objectCase("600 logins with costly selectors, aimed at another tenant's placeholder", /--login-namespaces lacks/, {
    kind: kinds.SecretExport,
    count: 600,
    prepare: (client, namespace) =>
      inParallel(600, (index) => {
        const auths = Object.fromEntries(times(20, (server) => [`r${index}-${server}`, { auth: 'x'.repeat(2000) }]))
        return putLogin(client, namespace, `o${index}`, auths)
      }),
    spec: () => ({
      toNamespace: BYSTANDER,
      dangerousToNamespacesSelector: times(32, () => ({ key: `a${'.a'.repeat(15)}`, operator: 'DoesNotExist' })),
    }),
  }),
]

export const secrets: Suite<Stage> = {
  memoryMiB: 512,
  async prepare(cluster) {
    const { client } = cluster
    await cluster.install(...kinds.crds)
    await cluster.createNamespace(BYSTANDER)
    const metadata = { namespace: BYSTANDER, name: 'login' }
    const stringData = { '.dockerconfigjson': '{"auths": {"mine": {"auth": "$(.a.data.value)"}}}' }
    const spec = { inputResources: [input('input')], template: { type: LOGIN_TYPE, stringData } }
    await client.create<kinds.Reconciled>(kinds.SecretTemplate, { metadata, spec })
    await client.create(kinds.SecretExport, { metadata, spec: { toNamespace: BYSTANDER } })
    await putLogin(client, BYSTANDER, 'pull', {}, placeholder)
  },
  async open({ cluster, start }) {
    const flags = ['--leader-elect=false', '--metrics-bind-address=0', '--health-probe-bind-address=0']
    const stage = { cluster, program: start(['secrets', `--kubeconfig=${cluster.kubeconfig}`, ...flags]) }
    await this.bystander(stage)
    return stage
  },
  async bystander({ cluster: { client }, program }) {
    const { data } = await put(client, BYSTANDER, 'input', crypto.randomUUID())
    await program.until("another tenant's login had passed through its template into its placeholder", async () => {
      const pull = await client.get(Secret, { namespace: BYSTANDER, name: 'pull' })
      return secretText(pull, '.dockerconfigjson')?.includes(data?.value ?? '') ?? false
    })
  },
  cases,
}
