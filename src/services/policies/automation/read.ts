// What a launch needs and no cache keeps. It is read from the server, and only when a job is due.
import { type Client, hasCode, isRefusal, type RunContext, UnknownKindError, stringifyExactly } from '../../../index.js'
import { keyOf, Policy, replicaName } from '../api.js'
import { AnsibleJob, Dns, type PolicyAutomation } from './api.js'
import { isEarlierJob, jobLabels, violationOf, type JobContext } from './job.js'
import type { Launch } from './launch.js'

const DEFAULT_VIOLATIONS_LIMIT = 1000
/** etcd stores 1.5 MiB by default, and a job that is too large could never be launched. */
const VIOLATION_BYTES = 2 ** 20
const READS_AT_ONCE = 10

async function readViolations(
  client: Client,
  { signal, log }: RunContext,
  name: string,
  targets: readonly string[],
  limit: number,
): Promise<JobContext['violations']> {
  const found: [string, object][] = []
  let bytes = 0
  for (let next = 0; next < targets.length && found.length < limit;) {
    const batch = targets.slice(next, (next += Math.min(READS_AT_ONCE, limit - found.length)))
    for (const replica of await Promise.all(
      batch.map((namespace) => client.get(Policy, { namespace, name }, { signal })),
    )) {
      if (!replica) continue
      const entry: [string, object] = [keyOf(replica).namespace, violationOf(replica)]
      if ((bytes += Buffer.byteLength(stringifyExactly(entry))) > VIOLATION_BYTES) {
        log.warn({ included: found.length }, 'policy_violations is cut short, so that the AnsibleJob can be stored')
        return Object.fromEntries(found)
      }
      found.push(entry)
    }
  }
  return found.length > 0 ? Object.fromEntries(found) : null
}

/** Only OpenShift has the kind. Discovery may leave it out even there, so then the object's own path is asked. */
async function readDns(client: Client, { signal }: RunContext): Promise<Dns | undefined> {
  try {
    return await client.get(Dns, { name: 'cluster' }, { signal })
  } catch (error) {
    if (!(error instanceof UnknownKindError)) throw error
  }
  try {
    return (await client.request({ path: `/apis/${Dns.apiVersion}/dnses/cluster`, signal })) as Dns
  } catch (error) {
    if (hasCode(error, 404) || isRefusal(error)) return undefined
    throw error
  }
}

export async function readJobContext(
  client: Client,
  ctx: RunContext,
  automation: PolicyAutomation,
  policy: Policy,
  { targets }: Launch,
): Promise<JobContext> {
  const limit = (automation.spec.automationDef.policyViolationsLimit ?? DEFAULT_VIOLATIONS_LIMIT) || Infinity
  const dns = await readDns(client, ctx)
  const violations = await readViolations(client, ctx, replicaName(keyOf(policy)), targets, limit)
  return { hubCluster: dns?.spec?.baseDomain ?? '', violations }
}

export async function hasEarlierJob(
  client: Client,
  { signal }: RunContext,
  automation: PolicyAutomation,
  launch: Launch,
): Promise<boolean> {
  const query = { namespace: automation.metadata.namespace, labels: jobLabels(automation), metadataOnly: true, signal }
  for await (const { items } of client.pages(AnsibleJob, query)) {
    if (items.some((job) => isEarlierJob(job, automation, launch))) return true
  }
  return false
}
