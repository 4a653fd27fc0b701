import { createDecipheriv } from 'node:crypto'
import { defineResource } from 'kube-deputy'
import { ConfigMap, Role, RoleBinding, Secret, ServiceAccount } from 'kube-deputy/kinds'
import { eventually, type FaultProxy } from 'kube-deputy/testing'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest'
import { z } from 'zod'
import { CLUSTER_GROUP, IV_ANNOTATION, ManagedCluster, Policy } from '../../../src/services/policies/api.js'
import { parseManifests } from '../../../src/support/manifests/index.js'
import { definition, hub as action, P, samples, settles, startHub, type Hub, type Team } from './hub.js'

let hub: Hub
let proxy: FaultProxy
let service: Awaited<ReturnType<Hub['serve']>>
let t: Team

beforeAll(async () => {
  hub = await startHub()
  proxy = await hub.cluster.startProxy()
  service = await hub.serve({ deniedFunctions: ['upper'] }, proxy.kubeconfigFor(hub.account.kubeconfig))
})
beforeEach(async () => void (t = await hub.team()))
afterEach(async () => {
  proxy.clear()
  for (const { metadata } of await hub.client.list(Policy, { namespace: t.namespace }))
    await hub.client.delete(Policy, metadata)
  // Every test also shows that nothing outlives its replicas.
  await settles(async () => [await watches(), service.manager.stats().accounts], [[0], 0])
})
afterAll(async () => {
  await service?.stop()
  await hub?.cluster.stop()
})

const watches = () => samples(service.manager, 'hub_templates_active_watches')
const has = (text: string) => expect.stringContaining(text)
const reading = (...resources: string[]) => [{ apiGroups: [''], resources, verbs: ['list', 'watch'] }]

describe('the default identity', () => {
  test('renders again when anything that it read appears, changes or goes', async () => {
    await t.templated('p', [
      { site: action('fromConfigMap "" "sites" .ManagedClusterName') },
      {
        names:
          action('range (lookup "v1" "ConfigMap" "" "" "use=yes").items') + action('.metadata.name') + action('end'),
      },
      { region: action('.ManagedClusterLabels.region') },
    ])
    await settles(
      () => t.error('p'),
      has(`error calling fromConfigMap: failed getting the ConfigMap sites from ${t.namespace}`),
    )
    expect([await t.data('p', 'east', 1), await t.data('p', 'east', 2)]).toEqual([{ names: '' }, { region: 'east-1' }])
    await settles(watches, [3])

    await t.configMap('sites', { east: "O'Hare: gate #1" })
    await settles(() => t.rendered('p'), definition({ site: "O'Hare: gate #1" }))
    await t.configMap('z', {}, { use: 'yes' })
    await t.configMap('a', {}, { use: 'yes' })
    await settles(() => t.data('p', 'east', 1), { names: 'az' })
    await hub.client.patch(ManagedCluster, { name: 'east' }, { metadata: { labels: { region: 'moved' } } })
    await settles(() => t.data('p', 'east', 2), { region: 'moved' })
    await hub.client.delete(ConfigMap, { namespace: t.namespace, name: 'sites' })
    await settles(() => t.error('p'), has('configmaps "sites" not found'))

    await t.templated('p', [{ region: action('.ManagedClusterLabels.region') }])
    await settles(watches, [1])
  })

  test("is confined to the policy's namespace and its own cluster", async () => {
    const cluster = (name: string) =>
      action(`(lookup "${CLUSTER_GROUP}/v1" "ManagedCluster" "" "${name}").metadata.name`)
    await t.templated('p', [
      { x: action('fromConfigMap "kube-system" "anything" "key"') },
      { x: cluster('west') },
      { x: action('lookup "v1" "Namespace" "" ""') },
      { x: action('upper "denied"') },
      { x: action('lookup "v1" "Pod" "" "refused"') },
      { x: cluster('east'), policy: action(`(lookup "${P}/v1" "Policy" "" "p").spec.remediationAction`) },
    ])
    await settles(
      () => Promise.all([0, 1, 2, 3, 4].map((index) => t.error('p', index))),
      [
        has(`the namespace argument is restricted to ${t.namespace}`),
        has("lookup of cluster-scoped resource 'ManagedCluster/west' is not allowed"),
        has("lookup of cluster-scoped resource 'Namespace/' is not allowed"),
        has("function 'upper' is not allowed"),
        has('ensure the client has the list and watch permissions'),
      ],
    )
    expect(await t.data('p', 'east', 5)).toEqual({ x: 'east', policy: 'inform' })
    const message = has('Failed to resolve templates for cluster east: failed to resolve the template {')
    await settles(t.events, expect.arrayContaining([expect.objectContaining({ type: 'Warning', message })]))
  })

  test('an unknown kind fails its own definition, until its CRD comes', async () => {
    const Widget = defineResource({ group: 'example.com', version: 'v1', kind: 'Widget', spec: z.object({}) })
    const rules = [{ apiGroups: ['example.com'], resources: ['widgets'], verbs: ['list', 'watch'] }]
    await hub.cluster.createAccount({ namespace: t.namespace, name: 'reader', rules })
    const count = action(`len (lookup "example.com/v1" "Widget" "${t.namespace}" "").items`)
    await t.templated('p', [{ count }, { ok: action('1') }], 'reader')
    await settles(() => t.error('p'), has('not installed on the API server'))
    expect(await t.data('p', 'east', 1)).toEqual({ ok: '1' })
    await hub.cluster.install(Widget)
    await settles(() => t.data('p'), { count: '0' })
  })

  test('a missing ManagedCluster is an error until it exists', async () => {
    const name = await hub.cluster.createNamespace()
    await t.policy('p', {}, {}, [definition({ region: action('.ManagedClusterLabels.region') })])
    await t.bind('b', 'Policy/p', [name])
    await settles(
      async () => JSON.stringify(await t.rendered('p', name)),
      has(`the ManagedCluster ${name} does not exist`),
    )
    await hub.client.create(ManagedCluster, { metadata: { name, labels: { region: 'new' } } })
    await settles(() => t.data('p', name), { region: 'new' })
  })

  test('a passing fault leaves the replica as it is, and is retried', async () => {
    await Promise.all([t.configMap('old', { k: 'old' }), t.configMap('new', { k: 'new' })])
    await t.templated('p', [{ k: action('fromConfigMap "" "old" "k"') }])
    await settles(() => t.data('p'), { k: 'old' })
    const fault = proxy.fail(503, { match: { resource: 'configmaps', namespace: t.namespace } })
    await t.templated('p', [{ k: action('fromConfigMap "" "new" "k"') }])
    await settles(t.events, expect.arrayContaining([expect.objectContaining({ type: 'Warning' })]))
    expect(await t.rendered('p')).toEqual(definition({ k: 'old' }))
    fault.undo()
    await settles(() => t.data('p'), { k: 'new' })
    expect(await t.writes('p')).toEqual(['create east', 'patch east'])
  })

  test('a status that cannot be written is counted, and stops no replica', async () => {
    const fault = proxy.fail(500, { match: { subresource: 'status', namespace: t.namespace } })
    await t.templated('p', [{ k: action('1') }])
    await settles(() => t.data('p'), { k: '1' })
    const failures = () => samples(service.manager, 'policy_propagation_failure_total', 'name="p"', t.namespace)
    await eventually(async () => expect((await failures())[0]).toBeGreaterThan(0))
    fault.undo()
    await settles(async () => (await t.status('p'))?.status?.length, 1)
  })

  test('a policy whose lookups hang on many clusters delays no other', async () => {
    const stuck = proxy.hold({ match: { resource: 'configmaps', namespace: t.namespace } })
    await t.policy('stuck', {}, {}, [definition({ k: action('fromConfigMap "" "slow" "k"') })])
    await t.bind(
      'stuck',
      'Policy/stuck',
      Array.from({ length: 30 }, (_, i) => `absent-${i}`),
    )
    await eventually(() => stuck.hits > 0)
    await t.templated('p', [{ k: action('.ManagedClusterName') }])
    await settles(() => t.data('p'), { k: 'east' })
  })
})

describe('a service account', () => {
  const tokenRequests = async () =>
    (await hub.cluster.auditLog()).filter(
      ({ subresource, namespace, user }) =>
        subresource === 'token' && namespace === t.namespace && user === hub.account.username,
    ).length

  test('reads by its own rights, with one token for all its replicas', async () => {
    const other = await hub.team()
    await other.configMap('shared', { k: 'theirs' })
    await t.configMap('own', { k: 'ours' })
    const account = await hub.cluster.createAccount({
      namespace: t.namespace,
      name: 'reader',
      namespaces: [other.namespace],
      rules: reading('configmaps'),
      clusterRules: reading('namespaces'),
    })
    await t.templated(
      'p',
      [
        {
          k: action(`fromConfigMap "${other.namespace}" "shared" "k"`),
          namespace: action('(lookup "v1" "Namespace" "" "hub").metadata.name'),
        },
        { k: action(`fromConfigMap "${t.namespace}" "own" "k"`) },
        { k: action('fromConfigMap "" "own" "k"') },
        { k: action('.ManagedClusterLabels.region') },
      ],
      'reader',
    )
    // What the default identity has cached must not reach the account.
    await t.templated('default', [{ k: action('fromConfigMap "" "own" "k"') }])
    await t.select('p', ['east', 'west', 'north'])
    await settles(() => t.data('default'), { k: 'ours' })
    await settles(() => t.data('p', 'north'), { k: 'theirs', namespace: 'hub' })
    await settles(
      () => t.error('p', 1),
      has(
        `User "${account.username}" cannot list resource "configmaps" in API group "" in the namespace "${t.namespace}": ` +
          'ensure the client has the list and watch permissions for the query: ' +
          `GroupVersion=v1, Kind=ConfigMap, Namespace=${t.namespace}, Name=own`,
      ),
    )
    expect(await t.error('p', 2)).toMatch('namespace, name, and key must be specified')
    expect(await t.error('p', 3)).toMatch('cannot list resource "managedclusters"')
    expect(await tokenRequests()).toBe(1)
  })

  test('creation, a late grant, a revocation and recreation each show in the replica', async () => {
    const metadata = { namespace: t.namespace, name: 'reader' }
    const grant = () =>
      hub.client.create(RoleBinding, {
        metadata,
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' },
        subjects: [{ kind: 'ServiceAccount', ...metadata }],
      })
    const missing = `the service account in hubTemplateOptions.serviceAccountName (${t.namespace}/reader) does not exist`
    await t.configMap('in', { k: '1' })
    await hub.client.create(Role, { metadata, rules: reading('configmaps') })
    await t.templated(
      'p',
      [{ k: action(`fromConfigMap "${t.namespace}" "in" "k"`) }, { plain: 'x' }, { k: action('2') }],
      'reader',
    )
    await settles(() => Promise.all([0, 1, 2].map((index) => t.error('p', index))), [missing, undefined, missing])

    await hub.client.create(ServiceAccount, { metadata })
    await settles(() => t.error('p'), has('cannot list resource "configmaps"'))
    await grant()
    await settles(() => t.rendered('p'), definition({ k: '1' }))
    await hub.client.delete(RoleBinding, metadata)
    await settles(() => t.error('p'), has('is forbidden'))
    await grant()
    await settles(() => t.rendered('p'), definition({ k: '1' }))

    await hub.client.delete(ServiceAccount, metadata)
    await settles(() => t.error('p'), missing)
    await t.configMap('in', { k: '2' })
    await hub.client.create(ServiceAccount, { metadata })
    await settles(() => t.rendered('p'), definition({ k: '2' }))
  })

  test('a failed token request is shown and retried', async () => {
    await hub.client.create(ServiceAccount, { metadata: { namespace: t.namespace, name: 'reader' } })
    const fault = proxy.fail(500, { match: { subresource: 'token' } })
    await t.templated('p', [{ k: action('1') }], 'reader')
    const account = `the service account in hubTemplateOptions.serviceAccountName (${t.namespace}/reader)`
    await settles(() => t.error('p'), has(`failed to set up the template resolver for ${account}: `))
    fault.undo()
    await settles(() => t.rendered('p'), definition({ k: '1' }))
  })

  test('gets no token when there is nothing to render', async () => {
    await hub.client.create(ServiceAccount, { metadata: { namespace: t.namespace, name: 'reader' } })
    const spec = { hubTemplateOptions: { serviceAccountName: 'reader' } }
    const annotations = { [`${P}/disable-templates`]: 'true', [`${P}/trigger-update`]: '1' }
    await t.policy('p', spec, { annotations }, [definition({ k: action('1') })])
    await t.bind('b', 'Policy/p', ['east'])
    await settles(() => t.rendered('p'), definition({ k: action('1') }))
    expect((await t.replica('p'))?.metadata.annotations).not.toHaveProperty([`${P}/trigger-update`])
    expect(await tokenRequests()).toBe(0)
  })
})

describe('encryption', () => {
  const keyOf = (namespace: string) => ({ namespace, name: 'policy-encryption-key' })
  const secretOf = async (cluster: string) => (await hub.client.get(Secret, keyOf(cluster)))!

  /** As an agent does it. */
  async function decrypted(cluster: string, index = 0) {
    const { data, metadata } = await t.rendered('p', cluster, index)
    const [key, iv] = [(await secretOf(cluster)).data!.key!, metadata.annotations[IV_ANNOTATION]]
    const decipher = createDecipheriv('aes-256-cbc', Buffer.from(key, 'base64'), Buffer.from(iv, 'base64'))
    expect(data.k).toMatch(/^\$ocm_encrypted:/)
    return decipher.update(data.k.slice('$ocm_encrypted:'.length), 'base64', 'utf8') + decipher.final('utf8')
  }

  async function protectOn(cluster: string) {
    await hub.addCluster(cluster)
    await t.policy('p', {}, {}, [definition({ k: action('"hush" | protect') })])
    await t.bind('b', 'Policy/p', [cluster])
    await settles(() => decrypted(cluster), 'hush')
  }

  test('covers every way of reading a Secret, with a key for each cluster', async () => {
    await hub.client.create(Secret, { metadata: { namespace: t.namespace, name: 's' }, stringData: { k: 'hunter2' } })
    const read = 'fromSecret "" "s" "k"'
    await t.templated('p', [
      { k: action(read) },
      { k: action(`$x := ${read}`) + action('$x') },
      { k: action(`(${read})`) },
      { k: action('1') },
      { k: action(`printf "app:%s@db" (${read} | base64dec) | base64enc`) },
      { k: action('(lookup "v1" "Secret" "" "s").data.k | b64dec') },
      { k: action('fail (lookup "v1" "Secret" "" "" | toJson)') },
    ])
    await t.select('p', ['east', 'west'])
    await settles(
      () => Promise.all([decrypted('east'), decrypted('east', 1), decrypted('east', 2), decrypted('west')]),
      Array(4).fill(btoa('hunter2')),
    )
    expect(await t.rendered('p', 'east', 3)).toEqual(definition({ k: '1' }))
    expect(await decrypted('east', 4)).toBe(btoa('app:hunter2@db'))
    expect(await decrypted('east', 5)).toBe('hunter2')
    await settles(
      t.events,
      expect.arrayContaining([expect.objectContaining({ message: has('the cause is withheld') })]),
    )
    expect(JSON.stringify([await t.events(), await t.replica('p')])).not.toMatch(/hunter2|aHVudGVyMg/)
    const secret = await secretOf('east')
    expect(secret.metadata.labels).toEqual({ [`${CLUSTER_GROUP}/backup`]: 'policy' })
    expect(secret.data?.key).not.toBe((await secretOf('west')).data?.key)

    const annotations = { [IV_ANNOTATION]: Buffer.alloc(16, 1).toString('base64') }
    await hub.client.patch(Policy, t.replicaKey('p', 'east'), { metadata: { annotations } })
    await settles(async () => (await t.rendered('p')).metadata.annotations, annotations)
    expect(await decrypted('east')).toBe(btoa('hunter2'))
  })

  test('an old key is rotated, the rest of its Secret stays, and the replicas follow', async () => {
    await protectOn('rotating')
    const before = await secretOf('rotating')
    const iv = (await t.replica('p', 'rotating'))?.metadata.annotations?.[IV_ANNOTATION]
    const annotations = { [`${P}/last-rotated`]: '2020-01-01T00:00:00Z', note: 'theirs' }
    const data = { other: btoa('x'.repeat(1000)) }
    await hub.client.patch(Secret, keyOf('rotating'), { metadata: { annotations }, data })
    await settles(async () => (await secretOf('rotating')).data?.previousKey, before.data?.key)
    expect(await secretOf('rotating')).toMatchObject({
      metadata: { labels: before.metadata.labels, annotations: { note: 'theirs' } },
      data,
    })
    await settles(() => decrypted('rotating'), 'hush')
    expect((await t.replica('p', 'rotating'))?.metadata.annotations?.[IV_ANNOTATION]).toBe(iv)
    const stamp = (await secretOf('rotating')).metadata.annotations?.[`${P}/last-rotated`]
    await settles(
      async () => (await hub.client.get(Policy, { namespace: t.namespace, name: 'p' }))?.metadata.annotations,
      { [`${P}/trigger-update`]: `rotate-key-rotating-${stamp}` },
    )
  })

  test('a key that someone else manages is used, and left alone', async () => {
    await protectOn('manual')
    const annotations = { [`${P}/disable-rotation`]: 'TRUE', [`${P}/last-rotated`]: 'never' }
    const data = { key: Buffer.alloc(32, 7).toString('base64'), previousKey: btoa('short') }
    await hub.client.patch(Secret, keyOf('manual'), { metadata: { annotations }, data })
    await settles(() => decrypted('manual'), 'hush')
    await settles(
      async () => (await hub.client.get(Policy, { namespace: t.namespace, name: 'p' }))?.metadata.annotations,
      { [`${P}/trigger-update`]: 'rotate-key-manual-never' },
    )
    expect((await secretOf('manual')).data).toEqual(data)
  })

  test('a deleted key is replaced', async () => {
    await protectOn('keyless')
    await hub.client.delete(Secret, keyOf('keyless'))
    await settles(() => decrypted('keyless'), 'hush')
  })
})

test('integers past 2^53 reach a replica exactly, whether written, computed or looked up', async () => {
  const [A, B, C] = ['1234567890123456789', '1234567890123456788', '9007199254740993']
  const path = (key: { namespace?: string; name: string }) =>
    `/apis/${Policy.apiVersion}/namespaces/${key.namespace}/policies/${key.name}`
  const put = (name: string, ...data: string[]) => {
    const definitions = data.map((each) => `{objectDefinition: {kind: Blob, data: ${each}}}`)
    const text = `{apiVersion: ${Policy.apiVersion}, kind: Policy, metadata: {namespace: ${t.namespace}, name: ${name}},
      spec: {disabled: false, policy-templates: [${definitions.join()}]}}`
    return hub.client.apply<any>(Policy, parseManifests(text, 'policy.yaml')[0]!.object)
  }
  // As YAML, which no JSON parser here has touched.
  const digits = async () => {
    const headers = { accept: 'application/yaml' }
    const text = await hub.client.request({ path: path(t.replicaKey('p', 'east')), headers })
    return (text as string).split('\nspec:')[1]!.match(/(?<= )\d{16,}$/gm)
  }
  const looked = `(index (lookup "${Policy.apiVersion}" "Policy" "" "source").spec "policy-templates" 0).objectDefinition.data.id`
  const spilling = JSON.stringify(`x\n${action('"\\n"')}`)
  await put('source', `{id: ${B}}`)
  await put(
    'p',
    `{id: ${A}}`,
    `{a: ${A}, b: '${action(`${looked} | toInt`)}', c: '${action(`"${C}" | toInt`)}'}`,
    `{a: ${B}, b: ${spilling}}`,
  )
  await t.bind('p', 'Policy/p', ['east'])
  await settles(digits, [A, A, B, C, B])
  await put('p', `{id: ${A}}`)
  await settles(digits, [A])
  await put('p', `{id: ${B}}`)
  await settles(digits, [B])
})
