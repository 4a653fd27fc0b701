import type { Client, RawRequest } from 'kube-deputy'
import { ConfigMap, Role, RoleBinding, ServiceAccount } from 'kube-deputy/kinds'
import { binding, RBAC_GROUP, rule } from '../rbac.js'
import { createMarker, type Tenant, TENANTS } from '../tenants.js'
import { Admissions, expecting, refusals } from './admissions.js'
import type { Workload, WorkloadContext } from './workload.js'

/** Only the writes of accounts whose names start like this are sent to the webhook. */
export const APPLICATION_PREFIX = 'operator-'

const LABEL = 'app.kubernetes.io/created-by'

interface Account {
  readonly tenant: Tenant
  name: string
  uid: string
  /** Empty for none. */
  application: string
}

type Write = (client: Client) => Promise<ConfigMap>

/** Impersonation gives the webhook the name and UID that a token would. */
function writeAs({ tenant, name, uid }: Account, request: RawRequest): Write {
  const identity = { 'impersonate-user': `system:serviceaccount:${tenant}:${name}`, 'impersonate-uid': uid }
  const headers = { ...request.headers, ...identity }
  const path = `/api/v1/namespaces/${tenant}/configmaps${request.path}`
  return async (client) => (await client.request({ ...request, path, headers })) as ConfigMap
}

function creationBy(account: Account, dryRun?: 'All'): Write {
  const metadata = { generateName: `${account.name}-`, ...expecting(account.application) }
  return writeAs(account, { method: 'POST', path: '', query: { dryRun }, body: { ...ConfigMap, metadata } })
}

/** Changes an application's account and at once writes as it, or as the account that it has just replaced. */
export function labelWorkload(context: WorkloadContext): Workload {
  const { admin, journal, random } = context
  const admissions = new Admissions<ConfigMap>(context, {
    kind: ConfigMap,
    plural: 'configmaps',
    what: 'application label',
    read: ({ metadata }) => metadata.labels?.[LABEL] ?? '',
  })
  const mark = createMarker('app')
  const accounts: Account[] = TENANTS.flatMap((tenant) =>
    ['blog', 'shop'].map((name) => ({ tenant, name: APPLICATION_PREFIX + name, uid: '', application: '' })),
  )
  let names = 0

  async function setApplication(account: Account, hasOne = true): Promise<void> {
    const { tenant: namespace, name } = account
    account.application = hasOne ? mark(namespace) : ''
    const labels = hasOne ? { 'app.kubernetes.io/name': account.application } : {}
    account.uid = (await admin.put(ServiceAccount, { metadata: { namespace, name, labels } })).metadata.uid
    journal.note(`labels: ${namespace}/${name} (${account.uid}) is the application "${account.application}"`)
  }

  const create = (account: Account): Promise<ConfigMap | Error> => admissions.attempt(creationBy(account))

  async function replace(account: Account, name: string): Promise<void> {
    const former = { ...account, application: '' }
    await admin.remove(ServiceAccount, { namespace: account.tenant, name: account.name })
    account.name = name
    await setApplication(account)
    // A deleted account's token works for some seconds more, but it is no longer any application.
    await create(former)
  }

  /** An application that updates another's object must not become its creator. */
  async function claim({ metadata }: ConfigMap, author: Account): Promise<void> {
    const rival = accounts.find((other) => other.tenant === author.tenant && other !== author && other.application)
    if (!rival) return
    const headers = { 'content-type': 'application/merge-patch+json' }
    const body = { metadata: { labels: { [LABEL]: rival.application } } }
    await admissions.attempt(writeAs(rival, { method: 'PATCH', path: `/${metadata.name}`, headers, body }))
  }

  async function setEveryApplication(): Promise<void> {
    for (const account of accounts) await setApplication(account)
  }

  return {
    pauseMs: 900,
    accounts: [],
    async setUp() {
      for (const namespace of TENANTS) {
        const role = { namespace, name: 'operators' }
        const group = { apiGroup: RBAC_GROUP, kind: 'Group', name: `system:serviceaccounts:${namespace}` }
        await admin.put(Role, { metadata: role, rules: [rule('', 'configmaps', 'create patch')] })
        await admin.put(RoleBinding, binding(role, [group]))
      }
      await setEveryApplication()
      await admissions.awaitWebhook(creationBy(random.pick(accounts), 'All'))
    },
    async step() {
      const account = random.pick(accounts)
      await random.weighted<() => unknown>([
        [4, () => setApplication(account)],
        [1, () => setApplication(account, false)],
        [2, () => replace(account, account.name)],
        [1, () => replace(account, `${APPLICATION_PREFIX}${++names}`)],
        [2, () => {}],
      ])()
      const isClaimed = random.chance(0.3)
      const created = await create(account)
      if (isClaimed && !(created instanceof Error)) await claim(created, account)
    },
    touch: setEveryApplication,
    standardise: () => admissions.sweep(),
    differences: async () => refusals(await Promise.all(accounts.map(create))),
    tearDown: () => admissions.sweep(),
  }
}
