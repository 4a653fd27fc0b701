// The examples of the manual, and the questions that show whether each service is at work on them.
import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigMap, Pod, ServiceAccount, TokenRequest, TokenReview } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { PackageInstall } from '../../../src/services/packages/kinds.js'
import { PLACEMENT_LABEL, PlacementDecision, Policy } from '../../../src/services/policies/api.js'
import { client, clientWith, kubectl } from './cluster.js'
import { IS_SLOW } from './pace.js'
import { podOf } from './pods.js'

export const UPLOADER_ROLE = 'arn:aws:iam::111122223333:role/uploader'
export const SHOP = { namespace: 'retail', name: 'shop' }
export const replicaKey = (cluster) => ({ namespace: cluster, name: 'platform.site-settings' })
let operator

/** The accounts that the two mutating webhooks are asked about. */
export async function applyAccounts() {
  await kubectl(['apply', '-f', 'examples/pod-identity/accounts.yaml', '-f', 'examples/app-labels'])
  const key = { namespace: 'blog', name: 'wordpress-operator' }
  const request = { ...TokenRequest, spec: { expirationSeconds: 86_400 } }
  operator = clientWith((await client.createSubresource(ServiceAccount, key, 'token', request)).status.token)
}

export async function applyPolicies() {
  await eventually(() => kubectl(['apply', '-f', 'examples/policies']))
  // What a hub's placement controller would write.
  const metadata = { namespace: 'platform', name: 'all-sites', labels: { [PLACEMENT_LABEL]: 'all-sites' } }
  await client.create(PlacementDecision, { metadata })
  const decisions = ['chicago', 'lisbon'].map((clusterName) => ({ clusterName, reason: '' }))
  await client.patch(PlacementDecision, metadata, { status: { decisions } }, { subresource: 'status' })
  await eventually(async () => expect(await vlanOf('chicago')).toBe(120))
}

async function vlanOf(cluster) {
  const { spec } = await client.get(Policy, replicaKey(cluster))
  return spec['policy-templates'][0].objectDefinition.spec['object-templates'][0].objectDefinition.spec.vlan
}

export async function changeVlan(vlan) {
  await client.patch(ConfigMap, { namespace: 'inventory', name: 'sites' }, { data: { 'lisbon-vlan': String(vlan) } })
  await eventually(async () => expect(await vlanOf('lisbon')).toBe(vlan))
}

export const shopRuns = (release) =>
  eventually(async () => {
    expect((await client.get(ConfigMap, SHOP)).data).toEqual({ release })
    const { status } = await client.get(PackageInstall, SHOP)
    expect(status).toMatchObject({ version: release, conditions: [{ type: 'ReconcileSucceeded' }] })
  })

export async function applyPackages() {
  await kubectl(['apply', '-f', 'examples/packages'])
  await shopRuns('1.0.0')
}

export async function upgradeShop() {
  await client.patch(PackageInstall, SHOP, { spec: { packageRef: { versionSelection: { constraints: '1.x' } } } })
  await shopRuns('1.1.0')
  await eventually(async () => expect(await client.get(ConfigMap, { ...SHOP, name: 'shop-banner' })).toBeUndefined())
}

export async function admittedRole() {
  const pod = podOf({ namespace: 'shop', generateName: 'probe-' }, {}, { serviceAccountName: 'uploader' })
  const { spec } = await client.create(Pod, pod, { dryRun: true })
  return spec.containers[0].env?.find(({ name }) => name === 'AWS_ROLE_ARN')?.value
}

export async function admittedLabel() {
  const made = await operator.create(ConfigMap, { metadata: { namespace: 'blog', name: 'probe' } }, { dryRun: true })
  return made.metadata.labels?.['app.kubernetes.io/created-by']
}

export function admitPolicy(name) {
  const policy = { metadata: { namespace: 'default', name }, spec: { disabled: false, 'policy-templates': [] } }
  return client.create(Policy, policy, { dryRun: true })
}

export async function expectEveryWebhookToAnswer() {
  expect(await admittedRole()).toBe(UPLOADER_ROLE)
  expect(await admittedLabel()).toBe('wordpress')
  await expect(admitPolicy('x'.repeat(60))).rejects.toThrow('denied the request')
}

/** Asks again and again while `change` runs, and fails if a single answer is missed. */
export async function withoutMissedAdmissions(change, ask = expectEveryWebhookToAnswer) {
  const misses = []
  let [rounds, isChanging] = [0, true]
  const asking = (async () => {
    for (; isChanging; rounds++, await sleep(IS_SLOW ? 3000 : 100))
      await ask().catch((error) => misses.push(`${new Date().toISOString()} ${error.message}`))
  })()
  try {
    await change()
  } finally {
    isChanging = false
    await asking
  }
  console.log(`${misses.length} of ${rounds} rounds of admissions had a miss.`)
  expect(misses).toEqual([])
}

/** Resolves to whom the API server takes the token for, if anybody. */
export async function ownerOf(token, audience?) {
  const { status } = await client.create(TokenReview, { spec: { token, audiences: audience && [audience] } })
  return status.user?.username
}
