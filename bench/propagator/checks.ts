import assert from 'node:assert/strict'
import type { Client } from 'kube-deputy'
import { POLICIES, POLICY_GROUP, Policy, ROOT_NAMESPACE, clusterName, policyTemplates } from './hub.js'

export interface Writes {
  /** Creates and updates of Policies that the server accepted. Only replicas get any. */
  readonly replicas: number
  /** Writes of a Policy's status, accepted or not. */
  readonly statuses: number
}

/** From the API server's own counters, so that no proxy need stand in the way. */
export async function countWrites(client: Client): Promise<Writes> {
  const metrics = (await client.request({ path: '/metrics', headers: { accept: 'text/plain' } })) as string
  let [replicas, statuses] = [0, 0]
  for (const [, labels = '', count] of metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
    if (!labels.includes('resource="policies"') || !/verb="(POST|PUT|PATCH|APPLY)"/.test(labels)) continue
    if (labels.includes('subresource="status"')) statuses += Number(count)
    else if (labels.includes('code="2')) replicas += Number(count)
  }
  return { replicas, statuses }
}

/** Whether each root lists every cluster, with the state that its replica has reported. */
export async function rootsShow(
  client: Client,
  clusters: number,
  stateOf: (policy: number, cluster: number) => string | undefined,
): Promise<boolean> {
  for (const [policy, { name }] of POLICIES.entries()) {
    const root = await client.get(Policy, { namespace: ROOT_NAMESPACE, name })
    const status = root?.status as { status?: { clustername: string; compliant?: string }[] } | undefined
    const states = new Map(status?.status?.map((entry) => [entry.clustername, entry.compliant]))
    if (states.size !== clusters) return false
    for (let index = 0; index < clusters; index++) {
      if (states.get(clusterName(index)) !== stateOf(policy, index)) return false
    }
  }
  return true
}

export async function checkReplicas(client: Client, clusters: number, changed: string): Promise<void> {
  const replicas = await client.list(Policy, { labels: `${POLICY_GROUP}/root-policy` })
  const specs = new Map(replicas.map(({ metadata, spec }) => [`${metadata.namespace}/${metadata.name}`, spec]))
  assert.equal(specs.size, clusters * POLICIES.length)
  for (const { name, rendered } of POLICIES) {
    for (let index = 0; index < clusters; index++) {
      const spec = specs.get(`${clusterName(index)}/${ROOT_NAMESPACE}.${name}`) as Record<string, unknown> | undefined
      const data = { shared: name === changed ? 'second' : 'first', own: rendered(index) }
      assert.deepEqual(spec?.['policy-templates'], policyTemplates(name, data))
    }
  }
}
