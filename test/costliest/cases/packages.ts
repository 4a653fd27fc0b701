import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { delimiter, dirname } from 'node:path'
import { ConfigMap } from 'kube-deputy/kinds'
import { ensureHelm, type TestCluster } from 'kube-deputy/testing'
import { crds } from '../../../src/services/packages/crds.js'
import { DROP_UNKNOWN_FIELDS } from '../../../src/services/packages/deploy/permits.js'
import { App } from '../../../src/services/packages/kinds.js'
import type { Program } from '../../../bench/harness/program.js'
import type { Case, Suite } from '../types.js'
import { type Input, INPUTS, MEMORY_MIB } from './package-inputs.js'

interface Stage {
  readonly cluster: TestCluster
  readonly program: Program
  /** Where the service can reach this process. Default: loopback. */
  readonly address?: string
}

const WORKERS = 4
const BYSTANDER = 'bystander'
const PLAIN = { serviceAccountName: 'installer', syncPeriod: '1h', template: [{ ytt: {} }], deploy: [{ kapp: {} }] }

async function createTenant(cluster: TestCluster, name?: string): Promise<string> {
  const namespace = await cluster.createNamespace(name)
  const rules = [{ apiGroups: ['', 'apps'], resources: ['configmaps', 'deployments'], verbs: ['*'] }]
  const clusterRules = [{ apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['*'] }]
  await cluster.createAccount({ namespace, name: 'installer', rules, clusterRules })
  return namespace
}

/** The memory of the programs that the service runs, which share its container. */
function childrenMiB(pid: number | undefined): number {
  const read = (path: string): string => {
    try {
      return readFileSync(`/proc/${path}`, 'utf8')
    } catch {
      return ''
    }
  }
  const children = read(`${pid}/task/${pid}/children`).split(' ').filter(Boolean)
  return (
    children.reduce((sum, child) => sum + Number(/^VmRSS:\s+(\d+)/m.exec(read(`${child}/status`))?.[1] ?? 0), 0) / 1024
  )
}

async function outcomeOf({ cluster, program }: Stage, namespace: string): Promise<string> {
  let outcome = ''
  await program.until('the App had an outcome', async () => {
    const { status } = (await cluster.client.get(App, { namespace, name: 'costly' })) ?? {}
    outcome = status?.usefulErrorMessage ?? status?.friendlyDescription ?? 'Reconciling'
    return outcome !== 'Reconciling'
  })
  // Or it would fail again and again, and hold up the rest of the case.
  if (!outcome.endsWith('succeeded'))
    await cluster.client.patch(App, { namespace, name: 'costly' }, { spec: { paused: true } })
  return outcome.split(': ').at(-1) ?? ''
}

function packageCase([name, { spec, prepare, dropsUnknownFields, expected = /succeeded/, apps = WORKERS }]: [
  string,
  Input,
]): Case<Stage> {
  return {
    name,
    async run(stage) {
      const { cluster, program, address = '127.0.0.1' } = stage
      const served = new Map<string, Buffer | string>()
      const server = createServer(({ url = '' }, response) =>
        response.writeHead(served.has(url) ? 200 : 404).end(served.get(url)),
      )
      await once(server.listen(0, address), 'listening')
      const given = spec((path, body) => {
        served.set(`/${path}`, body)
        return `http://${address}:${(server.address() as AddressInfo).port}/${path}`
      })
      const namespaces = await Promise.all(Array.from({ length: apps }, () => createTenant(cluster)))
      const cleanups = await Promise.all(namespaces.map(async (namespace) => prepare?.(cluster.client, namespace)))
      let programsMiB = 0
      const sampler = setInterval(() => (programsMiB = Math.max(programsMiB, childrenMiB(program.pid))), 20)
      try {
        for (const namespace of namespaces) {
          const annotations = dropsUnknownFields ? { [DROP_UNKNOWN_FIELDS]: 'true' } : {}
          await cluster.client.create(App, {
            metadata: { namespace, name: 'costly', annotations },
            spec: { ...PLAIN, ...given },
          })
        }
        const outcomes = new Set(await Promise.all(namespaces.map((namespace) => outcomeOf(stage, namespace))))
        const wrong = [...outcomes].find((outcome) => !expected.test(outcome))
        if (wrong) throw new Error(`expected ${expected}, and got: ${wrong}`)
        const together = Math.round(programsMiB + program.peakRssMiB())
        if (together > MEMORY_MIB) throw new Error(`with its programs it took ${together} MiB`)
        return [...outcomes, ...(programsMiB > 0 ? [`${together} MiB with its programs`] : [])].join('; ')
      } finally {
        clearInterval(sampler)
        server.close()
        for (const namespace of namespaces) {
          const key = { namespace, name: 'costly' }
          await cluster.client.patch(App, key, {
            metadata: { finalizers: null },
            spec: { paused: true, noopDelete: true },
          })
          await cluster.client.delete(App, key)
        }
        for (const cleanup of cleanups) await cleanup?.()
      }
    },
  }
}

export const packages: Suite<Stage> = {
  memoryMiB: MEMORY_MIB,
  async prepare(cluster) {
    await cluster.install(...crds)
    await createTenant(cluster, BYSTANDER)
  },
  async open({ cluster, start }) {
    const flags = [
      '--allow-addresses=127.0.0.1',
      // So that a slow machine reaches the peak of memory too.
      '--step-timeout=10m',
      '--leader-elect=false',
      '--metrics-bind-address=0',
      '--health-probe-bind-address=0',
    ]
    const env = { PATH: dirname(await ensureHelm()) + delimiter + process.env.PATH }
    const stage = { cluster, program: start(['packages', `--kubeconfig=${cluster.kubeconfig}`, ...flags], env) }
    await this.bystander(stage)
    return stage
  },
  async bystander({ cluster: { client }, program }) {
    const key = { namespace: BYSTANDER, name: 'small' }
    const mark = crypto.randomUUID()
    const paths = { 'a.yaml': JSON.stringify({ ...ConfigMap, metadata: key, data: { mark } }) }
    await client.apply(App, { metadata: key, spec: { ...PLAIN, fetch: [{ inline: { paths } }] } })
    await program.until(
      "another tenant's edit was deployed",
      async () => (await client.get(ConfigMap, key))?.data?.mark === mark,
    )
  },
  cases: Object.entries(INPUTS).map(packageCase),
}
