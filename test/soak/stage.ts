import { execFile } from 'node:child_process'
import { delimiter, dirname } from 'node:path'
import { promisify } from 'node:util'
import { ensureHelm, startCluster } from 'kube-deputy/testing'
import { parseAllDocuments } from 'yaml'
import { Admin } from './admin.js'
import type { Replica } from './fleet/replica.js'
import { Service } from './fleet/service.js'
import type { ServiceName } from './fleet/services.js'
import { watchIsolation } from './isolation.js'
import type { Journal } from './journal.js'
import { Random } from './random.js'
import { dataNamespace, SYSTEM_NAMESPACE, TENANTS } from './tenants.js'
import { labelWorkload } from './workloads/labels.js'
import { OwnerWorkload } from './workloads/owners.js'
import { PackageWorkload } from './workloads/packages.js'
import { podWorkload } from './workloads/pods.js'
import { PolicyWorkload } from './workloads/policies.js'
import { SecretWorkload } from './workloads/secrets.js'
import { startSources } from './workloads/sources.js'
import type { Workload, WorkloadContext } from './workloads/workload.js'

/** A cluster with the five services and one more controller at work in it. */
export interface Stage {
  readonly admin: Admin
  readonly journal: Journal
  readonly services: Readonly<Record<ServiceName, Service>>
  readonly workloads: Readonly<Record<ServiceName, Workload>>
  readonly replicas: readonly Replica[]
}

export interface StageOptions {
  readonly seed: number
  readonly command: string
  readonly journal: Journal
  /** Receives the steps that end what has been started. They are to be taken in reverse. */
  readonly defer: (step: () => unknown) => void
}

async function definitions(command: string): Promise<{ apiVersion: string; kind: string }[]> {
  const { stdout } = await promisify(execFile)(process.execPath, [command, 'crds'], { maxBuffer: 2 ** 26 })
  return parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS())
}

export async function setStage({ seed, command, journal, defer }: StageOptions): Promise<Stage> {
  const [crds, cluster] = await Promise.all([definitions(command), startCluster()])
  defer(() => cluster.stop())
  const sources = await startSources()
  defer(() => sources.stop())
  const path = [dirname(await ensureHelm()), process.env.PATH].join(delimiter)
  const namespaces = [SYSTEM_NAMESPACE, ...TENANTS, ...TENANTS.map(dataNamespace)]
  await Promise.all([cluster.install(...crds), ...namespaces.map((name) => cluster.createNamespace(name))])

  const admin = new Admin(cluster)
  const deploy = (name: ServiceName): Promise<Service> =>
    Service.create({ cluster, admin, journal, command, path }, name)
  const [identity, labels, policies, packages, secrets, owners] = await Promise.all([
    deploy('pod-identity'),
    deploy('app-labels'),
    deploy('policies'),
    deploy('packages'),
    deploy('secrets'),
    deploy('owners'),
  ])
  const services = { 'pod-identity': identity, 'app-labels': labels, policies, packages, secrets, owners }
  const replicas = Object.values(services).flatMap((service) => service.replicas)
  const context = (name: string): WorkloadContext => ({ admin, journal, random: new Random(seed, name) })
  const workloads: Stage['workloads'] = {
    'pod-identity': podWorkload(context('pods')),
    'app-labels': labelWorkload(context('labels')),
    policies: new PolicyWorkload(context('policies')),
    packages: new PackageWorkload(context('packages'), sources),
    secrets: new SecretWorkload(context('secrets')),
    owners: new OwnerWorkload(context('owners')),
  }

  const over = new AbortController()
  const crashed = new AbortController()
  const watching = watchIsolation(admin, journal, over.signal)
  const timer = setInterval(() => {
    for (const replica of replicas) replica.readRequests()
    if (journal.violations.length > 0) crashed.abort(new Error('a service did not start'))
  }, 200)
  defer(async () => {
    clearInterval(timer)
    over.abort()
    await Promise.all([watching, ...replicas.map((replica) => replica.end('SIGKILL'))])
  })

  await Promise.all([
    ...Object.values(services).map((service) => service.start(crashed.signal)),
    ...Object.values(workloads).map(async (workload) => {
      for (const account of workload.accounts) await account.regainAll()
      await workload.setUp()
    }),
  ])
  return { admin, journal, services, workloads, replicas }
}
