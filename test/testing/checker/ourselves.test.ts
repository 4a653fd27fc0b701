import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ConfigMap, StatefulSet } from 'kube-deputy/kinds'
import { checkController } from 'kube-deputy/testing'
import { afterAll, describe, onTestFinished, test } from 'vitest'
import { Buckets } from '../../../examples/database/buckets.js'
import { addDatabaseController } from '../../../examples/database/controller.js'
import { Database } from '../../../examples/database/database.js'
import { Mirror, addMirrorController } from '../../../examples/mirror/mirror.js'
import { Package, PackageInstall } from '../../../src/services/packages/kinds.js'
import { addPackages } from '../../../src/services/packages/service.js'
import {
  CLUSTER_GROUP,
  PLACEMENT_LABEL,
  Placement,
  PlacementBinding,
  PlacementDecision,
  Policy,
} from '../../../src/services/policies/api.js'
import { AnsibleJob, PolicyAutomation } from '../../../src/services/policies/automation/api.js'
import { addPolicies } from '../../../src/services/policies/service.js'
import { buildCrd } from '../../../src/support/crd.js'
import { inline, installService, plain, rule } from '../../services/packages/harness.js'
import { PASS_WEBSOCKETS, placePod, startKubelet } from '../../client/pods/kubelet.js'
import { P, definition, hub, startHub } from '../../services/policies/hub.js'
import { bounded, expectNoFailure, timeout } from './support.js'

const world = await startHub({ audit: false, ...PASS_WEBSOCKETS })
const { cluster } = world
afterAll(() => cluster.stop())

const account = (name: string) => (_, namespace) =>
  cluster.createAccount({ namespace, name, rules: [rule('', ['configmaps'])] })
const put = (name: string, data: object) => (client, namespace) =>
  client.apply(ConfigMap, { metadata: { namespace, name }, data })

describe('the checker finds nothing in', { timeout }, () => {
  test('the mirror example', async () => {
    await cluster.install(Mirror)
    const spec = (namespace) => ({ serviceAccountName: 'copier', from: { namespace, name: 'source' } })
    const report = await checkController({
      cluster,
      prepare: account('copier'),
      setUp: addMirrorController,
      steps: [
        async (client, namespace) => {
          await put('source', { a: '1' })(client, namespace)
          await client.create(Mirror, { metadata: { namespace, name: 'copy' }, spec: spec(namespace) })
        },
        put('source', { b: '2', c: '3' }),
        (client, namespace) => client.delete(Mirror, { namespace, name: 'copy' }),
      ],
      ...bounded(6),
    })
    expectNoFailure(report)
  })

  // The second is the schedule that the guide to the checker describes.
  test.each([
    ['', bounded(3)],
    [' when it crashes after a backup', { replay: 'crash-before patch Database/status 2.2' }],
  ])('the database example%s', async (_, chosen) => {
    await cluster.install(Database)
    const root = mkdtempSync(join(tmpdir(), 'buckets-'))
    const kubelet = await startKubelet({ commandOf: () => ['echo', 'rows'] })
    onTestFinished(() => (kubelet.stop(), rmSync(root, { recursive: true })))
    const shop = (namespace) => ({ namespace, name: 'shop' })
    const spec = { storage: '1Gi', backup: { everyHours: 6 } }
    function backupsOf(namespace) {
      const home = join(root, namespace)
      const buckets = existsSync(home) ? readdirSync(home) : []
      return buckets.map((bucket) => ({
        backups: readdirSync(join(home, bucket)).filter((name) => name.endsWith('.sql')).length,
      }))
    }
    const report = await checkController({
      cluster,
      prepare: (client, namespace) => placePod(client, { namespace, name: 'shop-0' }, kubelet.port, ['db']),
      setUp: (manager, namespace) => addDatabaseController(manager, new Buckets(join(root, namespace))),
      steps: [
        (client, namespace) => client.create(Database, { metadata: shop(namespace), spec }),
        (_, namespace) => cluster.markReady(StatefulSet, shop(namespace)),
        (client, namespace) => client.delete(Database, shop(namespace)),
      ],
      snapshot: backupsOf,
      ...chosen,
    })
    expectNoFailure(report)
  })

  test.each(['once', 'everyEvent'])('deputy policies, with an automation that runs %s', async (mode) => {
    const schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
    await cluster.install(buildCrd({ ...AnsibleJob, names: { plural: 'ansiblejobs', singular: 'ansiblejob' }, schema }))
    const named = (namespace) => ({ namespace, name: 'p' })
    const place = (clusters: string[]) => (client, namespace) =>
      client.patch(
        PlacementDecision,
        named(namespace),
        { status: { decisions: clusters.map((clusterName) => ({ clusterName })) } },
        { subresource: 'status' },
      )
    const report = (compliant) => (client, namespace) =>
      client.patch(
        Policy,
        { namespace: 'east', name: `${namespace}.p` },
        { status: { compliant } },
        { subresource: 'status' },
      )
    const checked = await checkController({
      cluster,
      kubeconfig: world.account.kubeconfig,
      manager: { namespaces: undefined },
      setUp: (manager, namespace, clock) => addPolicies(manager, { namespaces: [namespace], clock }),
      async prepare(client, namespace) {
        const metadata = named(namespace)
        await put('settings', { size: '1' })(client, namespace)
        await client.create(Placement, { metadata })
        await client.create(PlacementDecision, { metadata: { ...metadata, labels: { [PLACEMENT_LABEL]: 'p' } } })
        await place(['east', 'west'])(client, namespace)
        const placementRef = { apiGroup: CLUSTER_GROUP, kind: 'Placement', name: 'p' }
        await client.create(PlacementBinding, {
          metadata,
          placementRef,
          subjects: [{ apiGroup: P, kind: 'Policy', name: 'p' }],
        })
      },
      steps: [
        async (client, namespace) => {
          const templates = [{ objectDefinition: definition({ size: hub('fromConfigMap "" "settings" "size"') }) }]
          await client.create(Policy, {
            metadata: named(namespace),
            spec: { disabled: false, 'policy-templates': templates },
          })
          const spec = { policyRef: 'p', mode, automationDef: { name: 'Page', secret: 'tower' } }
          await client.create(PolicyAutomation, { metadata: named(namespace), spec })
        },
        report('NonCompliant'),
        put('settings', { size: '2' }),
        place(['east']),
        (client, namespace) => client.delete(Policy, named(namespace)),
      ],
      ...bounded(4),
    })
    expectNoFailure(checked)
  })

  test('deputy packages, through install, upgrade and delete', async () => {
    const controller = await installService(cluster)
    const refName = 'shop.example.com'
    const configMap = (name, version) => ({ ...ConfigMap, metadata: { name }, data: { version } })
    const install = (constraints: string) => (client, namespace) =>
      client.apply(PackageInstall, {
        metadata: { namespace, name: 'shop' },
        spec: { serviceAccountName: 'installer', packageRef: { refName, versionSelection: { constraints } } },
      })
    const report = await checkController({
      cluster,
      kubeconfig: controller.kubeconfig,
      manager: { name: 'deputy-packages' },
      setUp: (manager, namespace, clock) =>
        addPackages(manager, { globalNamespace: '', systemNamespace: namespace, clock }),
      async prepare(client, namespace) {
        await account('installer')(client, namespace)
        for (const version of ['1.0.0', '2.0.0']) {
          const fetch = inline(configMap('shop', version), configMap(`only-${version}`, version))
          const spec = { refName, version, template: { spec: { ...plain, fetch } } }
          await client.create(Package, { metadata: { namespace, name: `${refName}.${version}` }, spec })
        }
      },
      steps: [
        install('1.0.0'),
        install('2.0.0'),
        (client, namespace) => client.delete(PackageInstall, { namespace, name: 'shop' }),
      ],
      // These two record history: every start of the service syncs again, and says what that sync changed.
      transform(object: any) {
        delete object.status?.consecutiveReconcileSuccesses
        delete object.status?.deploy?.stdout
        return object
      },
      ...bounded(4),
    })
    expectNoFailure(report)
  })
})
