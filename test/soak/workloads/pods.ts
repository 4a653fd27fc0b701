import type { Draft } from 'kube-deputy'
import { Pod, ServiceAccount } from 'kube-deputy/kinds'
import { createMarker, type Tenant, TENANTS } from '../tenants.js'
import { Admissions, expecting, refusals } from './admissions.js'
import type { Workload, WorkloadContext } from './workload.js'

interface Account {
  readonly tenant: Tenant
  name: string
  /** Empty for none. */
  role: string
}

const roleOf = ({ spec }: Pod): string =>
  spec.containers[0]?.env?.find(({ name }) => name === 'AWS_ROLE_ARN')?.value ?? ''

function podOf({ tenant: namespace, name, role }: Account): Draft<Pod> {
  const metadata = { namespace, generateName: `${name}-`, ...expecting(role) }
  return { metadata, spec: { serviceAccountName: name, containers: [{ name: 'app', image: 'example.com/app' }] } }
}

/** Changes an account and creates its pods at once, which is when a cache would be behind. */
export function podWorkload(context: WorkloadContext): Workload {
  const { admin, journal, random } = context
  const admissions = new Admissions(context, { kind: Pod, plural: 'pods', what: 'pod role', read: roleOf })
  const mark = createMarker('role')
  const accounts: Account[] = TENANTS.flatMap((tenant) => ['web', 'batch'].map((name) => ({ tenant, name, role: '' })))
  let names = 0

  async function setRole(account: Account, hasRole = true): Promise<void> {
    const { tenant: namespace, name } = account
    account.role = hasRole ? `arn:aws:iam::111122223333:role/${mark(namespace)}` : ''
    const annotations = hasRole ? { 'eks.amazonaws.com/role-arn': account.role } : {}
    await admin.put(ServiceAccount, { metadata: { namespace, name, annotations } })
    journal.note(`pods: ${namespace}/${name} has the role "${account.role}"`)
  }

  async function replace(account: Account, name: string): Promise<void> {
    await admin.remove(ServiceAccount, { namespace: account.tenant, name: account.name })
    account.name = name
    await setRole(account, random.chance(0.8))
  }

  const createPod = (account: Account): Promise<Pod | Error> =>
    admissions.attempt((client) => client.create(Pod, podOf(account)))

  async function setEveryRole(): Promise<void> {
    for (const account of accounts) await setRole(account)
  }

  return {
    pauseMs: 700,
    accounts: [],
    async setUp() {
      await setEveryRole()
      const pod = podOf(random.pick(accounts))
      await admissions.awaitWebhook((client) => client.create(Pod, pod, { dryRun: true }))
    },
    async step() {
      const account = random.pick(accounts)
      await random.weighted<() => unknown>([
        [4, () => setRole(account)],
        [1, () => setRole(account, false)],
        [2, () => replace(account, account.name)],
        [1, () => replace(account, `job-${++names}`)],
        [2, () => {}],
      ])()
      await Promise.all(Array.from({ length: random.between(1, 3) }, () => createPod(account)))
    },
    touch: setEveryRole,
    standardise: () => admissions.sweep(),
    differences: async () => refusals(await Promise.all(accounts.map(createPod))),
    tearDown: () => admissions.sweep(),
  }
}
