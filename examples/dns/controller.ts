import { type Manager, type ReconcileContext, RetryError, type RunResult, keyText, secretText } from 'kube-deputy'
import { Secret } from 'kube-deputy/kinds'
import { CREDENTIALS, keepCredentials } from './credentials.js'
import { type ProviderClient, type RemoteRecord, connectProvider } from './provider-client.js'
import { DnsRecord } from './record.js'

type Context = ReconcileContext<DnsRecord>

interface Login {
  readonly provider: ProviderClient
  readonly isLeaving: boolean
}

/** The provider tells nobody of a change made there, so each record is compared this often. */
export const DRIFT_MS = 300_000
const BUSY = { waitingFor: 'the provider to finish a change', requeueAfterMs: 2000 }

/** Only a Secret that is held by its finalizer is used, so that whatever is made with it can be deleted with it. */
async function logIn(url: string, { metadata, spec }: DnsRecord, ctx: Context): Promise<Login | undefined> {
  const secret = await ctx.get(Secret, { namespace: metadata.namespace, name: spec.secretName })
  const token = secretText(secret, 'token')?.trim()
  if (!token || !secret?.metadata.finalizers?.includes(CREDENTIALS)) return undefined
  return { provider: connectProvider(url, token, ctx.signal), isLeaving: !!secret.metadata.deletionTimestamp }
}

function awaitingLogin({ spec }: DnsRecord): RunResult {
  return { waitingFor: `the Secret ${spec.secretName}, with the label ${CREDENTIALS} and a token` }
}

/** By name, and not by the ID in the status: a crash can come between a create and the status that records it. */
async function find({ spec }: DnsRecord, provider: ProviderClient): Promise<RemoteRecord[]> {
  return (await provider.list(spec.name)).filter(({ type }) => type === spec.type)
}

export async function reconcile(url: string, record: DnsRecord, ctx: Context): Promise<RunResult> {
  const login = await logIn(url, record, ctx)
  if (!login) return awaitingLogin(record)
  const { name, type, value } = record.spec
  const wanted = { name, type, value, owner: keyText(record.metadata) }
  const found = await find(record, login.provider)
  let remote = found.find(({ owner }) => owner === wanted.owner)
  if (!remote) {
    if (found.length > 0) throw new RetryError(`somebody else has the ${type} record of ${name}`, { afterMs: DRIFT_MS })
    if (login.isLeaving) return { waitingFor: 'a Secret that is not being deleted' }
    remote = await login.provider.create(wanted)
  } else if (remote.state === 'active' && remote.value !== value) {
    remote = await login.provider.update(remote.id, wanted)
  }
  await ctx.patchStatus({ id: remote.id })
  return remote.state === 'active' ? { ready: true, requeueAfterMs: DRIFT_MS } : BUSY
}

/** The finalizer goes only when this returns nothing, which is once the provider no longer lists the record. */
export async function cleanUp(url: string, record: DnsRecord, ctx: Context): Promise<RunResult> {
  if (record.spec.deletionPolicy === 'Retain') return
  const login = await logIn(url, record, ctx)
  if (!login) return record.status?.id ? awaitingLogin(record) : undefined
  const remote = (await find(record, login.provider)).find(({ owner }) => owner === keyText(record.metadata))
  if (remote?.state === 'active') await login.provider.remove(remote.id)
  return remote && BUSY
}

export function addDns(manager: Manager, url: string): void {
  keepCredentials(manager)
  manager.controller(DnsRecord, (record, ctx) => reconcile(url, record, ctx), {
    concurrency: 4,
    // Below the provider's own limit, also while it is down and every record retries.
    rateLimit: { perSecond: 4, burst: 8 },
    reportErrors: 'Ready',
    paused: ({ spec }) => spec.paused,
    finalizer: { name: 'example.com/dns-record', cleanup: (record, ctx) => cleanUp(url, record, ctx) },
  })
}
