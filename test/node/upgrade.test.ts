// From the previous release's chart and images to these, by the changelog's steps.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ConfigMap, MutatingWebhookConfiguration, Secret } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { parse } from 'yaml'
import { Policy } from '../../src/services/policies/api.js'
import { CHART } from '../chart/helm.js'
import { client, cluster, deputy, kubectl, run, scratch, setSchedulable, useEmptyCluster } from './support/cluster.js'
import * as examples from './support/examples.js'
import { PREVIOUS_COMMIT, PREVIOUS_REPOSITORY, REPOSITORY, VERSION } from './support/images.js'
import { IS_SLOW, SLOW_PROBES } from './support/pace.js'
import { outputOf, podOf } from './support/pods.js'
import {
  expectNoRestarts,
  leaderOf,
  NAMESPACE,
  podsOf,
  release,
  runHelm,
  SLOW_WEBHOOKS,
  startReplicas,
} from './support/release.js'

const SERVICES = ['podIdentity', 'appLabels', 'policies', 'packages']
const UPGRADE = ['upgrade', 'deputy', CHART]
const newValues = { image: { repository: REPOSITORY }, defaults: IS_SLOW ? { probes: SLOW_PROBES } : {} }
let before

/** What an upgrade must leave as it is. */
async function stored() {
  const versions = (objects) => objects.map(({ metadata, data, spec }) => ({ uid: metadata.uid, data, spec }))
  const certificates = await client.list(Secret, { namespace: NAMESPACE, labels: 'app.kubernetes.io/name=kube-deputy' })
  return {
    // By their digests, so that a failure prints no key.
    certificates: await run('sha256sum', [], { input: JSON.stringify(versions(certificates)) }),
    deployed: versions([
      await client.get(ConfigMap, examples.SHOP),
      await client.get(ConfigMap, { ...examples.SHOP, name: 'shop-banner' }),
    ]),
    replicas: versions([
      await client.get(Policy, examples.replicaKey('chicago')),
      await client.get(Policy, examples.replicaKey('lisbon')),
    ]),
  }
}

async function previousChart() {
  await run('git', ['archive', '--output', join(scratch, 'chart.tar'), PREVIOUS_COMMIT, 'charts'])
  await run('tar', ['-xf', 'chart.tar'], { cwd: scratch })
  const chart = join(scratch, 'charts/kube-deputy')
  if (IS_SLOW) {
    // It has no values for its probes.
    const file = join(chart, 'templates/deployments.yaml')
    const text = readFileSync(file, 'utf8')
    writeFileSync(
      file,
      text
        .replaceAll(/periodSeconds: [25]$/gm, 'periodSeconds: 15')
        .replaceAll(/timeoutSeconds: [25]$/gm, 'timeoutSeconds: 120'),
    )
  }
  return chart
}

useEmptyCluster()
beforeAll(async () => {
  const chart = await previousChart()
  const image = `${PREVIOUS_REPOSITORY}:${parse(readFileSync(join(chart, 'Chart.yaml'), 'utf8')).appVersion}`
  await cluster.createNamespace(NAMESPACE)
  for (const name of ['policies', 'packages'])
    await kubectl(
      ['create', '-f', '-'],
      await outputOf(podOf({ namespace: NAMESPACE, name }, { image, args: ['crds', name] })),
    )
  const enabled = Object.fromEntries(SERVICES.map((key) => [key, { enabled: true }]))
  await setSchedulable(false)
  await release(
    { image: { repository: PREVIOUS_REPOSITORY }, defaults: { replicas: 1 }, ...SLOW_WEBHOOKS, ...enabled },
    chart,
  )
  await startReplicas()
})

test('the previous release is at work on the examples', async () => {
  await examples.applyAccounts()
  await examples.applyPolicies()
  await examples.changeVlan(311)
  await examples.applyPackages()
  await eventually(examples.expectEveryWebhookToAnswer)
  before = await stored()
})

test('the steps before the upgrade find no replica that would change, and apply the new CRDs', async () => {
  await deputy('render', '--diff')
  await kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], await deputy('crds', 'packages'))
  await kubectl(['apply', '--server-side', '-f', '-'], await deputy('crds', 'policies'))
})

test("an upgrade that would keep the previous chart's defaults is refused", async () => {
  await expect(runHelm([...UPGRADE, '--reuse-values'], newValues)).rejects.toThrow('--reset-then-reuse-values')
})

test('the upgrade misses no admission', async () => {
  await examples.withoutMissedAdmissions(async () => {
    await setSchedulable(false)
    await runHelm([...UPGRADE, '--reset-then-reuse-values'], newValues)
    await startReplicas()
    await eventually(async () => {
      const versions = (await podsOf()).map(({ metadata }) => metadata.labels['app.kubernetes.io/version'])
      expect(versions).toEqual(SERVICES.map(() => VERSION))
    })
  })
})

test('the new leaders take over what was stored, and change none of it', async () => {
  for (const component of ['policies', 'packages']) {
    const [{ metadata }] = await podsOf(component)
    await eventually(async () => expect((await leaderOf(component)).name).toBe(metadata.name))
  }
  // A change there and back shows that the new policies service has been at these replicas.
  await examples.changeVlan(312)
  await examples.changeVlan(311)
  await client.patch(ConfigMap, examples.SHOP, { data: { release: 'edited' } })
  await examples.shopRuns('1.0.0')
  expect(await stored()).toEqual(before)
})

test('it prunes what the previous release deployed', examples.upgradeShop)

test('the webhooks now fail closed, and no container has restarted', async () => {
  const webhooks = (await client.list(MutatingWebhookConfiguration)).flatMap((each) => each.webhooks)
  const forTenants = webhooks.filter(({ name }) => !name.startsWith('system.'))
  expect(forTenants.map(({ failurePolicy }) => failurePolicy)).toEqual(['Fail', 'Fail'])
  await expectNoRestarts()
})
