import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Secret } from 'kube-deputy/kinds'
import { until } from 'kube-deputy/testing'
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest'
import { main } from '../../../src/cli/commands/render.js'
import { Policy } from '../../../src/services/policies/api.js'
import { definition, hub as action, marked, propagationRules, settles, startHub, type Hub, type Team } from './hub.js'
import { runCommand } from './run-command.js'

const directory = mkdtempSync(join(tmpdir(), 'deputy-diff-'))
const READ = ['get', 'list', 'watch']
const readRules = propagationRules
  .filter(({ verbs }) => verbs.includes('get'))
  .map((rule) => ({ ...rule, verbs: READ }))
let hub: Hub
let t: Team
let reader

beforeAll(async () => {
  hub = await startHub()
  reader = await hub.cluster.createAccount({ namespace: 'hub', name: 'reader', clusterRules: readRules })
})
beforeEach(async () => void (t = await hub.team()))
afterAll(async () => {
  rmSync(directory, { recursive: true })
  await hub?.cluster.stop()
})

const diffAs = (kubeconfig, ...flags) => runCommand(main, '--diff', '--kubeconfig', kubeconfig, ...flags)
const diff = (...flags) => diffAs(reader.kubeconfig, '-n', t.namespace, ...flags)
const DATA = 'spec.policy-templates[0].objectDefinition.data'

/** Has the service write the replicas of the policy `p`, and then stops it. */
async function propagate(data: object, clusters = ['east'], alsoAwaited = 'p') {
  await t.templated('p', [data])
  await t.select('p', clusters)
  const service = await hub.serve({ namespaces: [t.namespace] })
  try {
    await settles(() => t.placedOn('p'), clusters)
    await until(() => t.replica(alsoAwaited))
  } finally {
    await service.stop()
  }
}

const tamper = (data: object) =>
  hub.client.patch(Policy, t.replicaKey('p', 'east'), [
    { op: 'add', path: '/spec/policy-templates/0/objectDefinition/data', value: data },
  ])

function draft(data: object) {
  const spec = {
    disabled: false,
    remediationAction: 'inform',
    'policy-templates': [{ objectDefinition: definition(data) }],
  }
  writeFileSync(join(directory, 'p.json'), JSON.stringify({ ...Policy, metadata: { name: 'p' }, spec }))
  return directory
}

test("finds no difference in the service's own replicas, encrypted and failed ones included", async () => {
  await t.configMap('in', { k: 'v' })
  await t.templated('broken', [{ k: action('nope') }])
  await propagate(
    { k: action('lookup "v1" "ConfigMap" "" "in" | toJson'), sealed: action('protect "x"') },
    ['east', 'west'],
    'broken',
  )
  const { code, stdout, stderr } = await diffAs(reader.kubeconfig)
  expect([code, stderr]).toEqual([0, 'Replicas: 3 would stay the same.\n'])
  expect(stdout).toMatch(
    /^east\/.*broken would stay the same\n {2}policy-templates\[0\] fails: .*"nope" not defined\n$/,
  )
})

test('lists what would be changed, created and deleted, and exits 1', async () => {
  await propagate({ k: action('.ManagedClusterName'), text: 'a\nb\nc\n', n: 1 }, ['east', 'west'])
  await tamper({ k: "it''s", text: 'a\nb \nc\n', gone: null, n: '1' })
  await t.select('p', ['east', 'north'])
  const orphan = marked(t.replicaKey('orphan', 'west'))
  const spec = { disabled: false, 'policy-templates': [] }
  await hub.client.create(Policy, { metadata: orphan, spec }, { fieldManager: 'governance-policy-propagator' })
  await hub.client.create(Policy, { metadata: { ...orphan, name: `${orphan.name}-copy` }, spec })
  const name = `${t.namespace}.p`
  expect(await diff()).toEqual({
    code: 1,
    stderr: 'Replicas: 1 would stay the same, 1 would change, 1 would be created, 2 would be deleted.\n',
    stdout: `east/${name} would change
  ${DATA}.gone
    - null
  ${DATA}.k
    - "it''s"
    + "east"
  ${DATA}.n
    - "1"
    + 1
  ${DATA}.text, line 2
    - "b "
    + "b"
north/${name} would be created
west/${name} would be deleted
  the policy is not placed there
west/${orphan.name} would be deleted
  it has no root policy
west/${orphan.name}-copy would stay the same
  it has no root policy, but is kept, because it does not have the labels of the replica of that name
`,
  })
  const narrow = await diff('--policy', 'p', '--cluster', 'north', '-o', 'json')
  expect(JSON.parse(narrow.stdout)).toEqual({ replica: `north/${name}`, action: 'create', changes: [], notes: [] })
})

test('masks Secrets on both sides, old values included, unless asked', async () => {
  await hub.client.create(Secret, { metadata: { namespace: t.namespace, name: 's' }, stringData: { k: 'hunter2' } })
  await propagate({
    sealed: action('fromSecret "" "s" "k" | b64dec'),
    clear: action('(lookup "v1" "Secret" "" "s").data.k | b64dec'),
    literal: { kind: 'Secret', stringData: { k: 'hunter2' } },
    plain: 'new',
  })
  await tamper({
    sealed: 'hunter1',
    clear: 'hunter1',
    literal: { kind: 'Secret', stringData: { k: 'hunter1' } },
    hunter1: 1,
  })
  const { stdout } = await diff()
  expect(stdout).not.toContain('hunter')
  expect(stdout).toContain(`${DATA}.sealed\n    - "<masked>"\n    + "$ocm_encrypted:<masked>"\n`)
  expect(stdout).toContain(`${DATA}.plain\n    + "new"\n`)
  expect(stdout).toContain(`${DATA}.clear\n    - "<masked>"\n    + "$ocm_encrypted:<masked>"\n`)
  expect((await diff('--plain-secret-lookups')).stdout).not.toContain('hunter')
  expect((await diff('--show-secrets', '--plain-secret-lookups')).stdout).toContain(
    `${DATA}.clear\n    - "hunter1"\n    + "hunter2"\n`,
  )
  // A draft that reads no Secret is still compared with replicas that did.
  await tamper({ clear: 'hunter1' })
  expect(await diff(draft({ clear: 'none' }))).toMatchObject({ code: 1, stdout: expect.not.stringContaining('hunter') })
})

test('lists the replicas that hold a missing value, and names its key', async () => {
  await t.configMap('in', { replicas: '3' })
  await t.templated('p', [{ n: action('fromConfigMap "" "in" "replicsa" | toInt') }])
  const service = await hub.serve({ namespaces: [t.namespace], allowMissingValues: true })
  await settles(() => t.data('p'), { n: 0 }).finally(service.stop)
  expect(await diff()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/would change\n {2}policy-templates\[0\] fails: .*has no key "replicsa"/),
  })
  expect((await diff('--allow-missing-values')).code).toBe(0)
})

test('compares a policy from a directory that holds other files too', async () => {
  await propagate({ k: 'old' })
  writeFileSync(join(directory, 'renovate.json'), '{"extends": []}')
  expect((await diff(draft({ k: 'old' }))).code).toBe(0)
  expect((await diff(draft({ k: 'new' }))).stdout).toContain('- "old"\n    + "new"')
})

test('says so when it may not read the key, and never passes what it could not compare', async () => {
  await propagate({ k: action('protect "x"') })
  const clusterRules = readRules.filter(({ resources }) => !resources.includes('secrets'))
  const { kubeconfig } = await hub.cluster.createAccount({ namespace: t.namespace, name: 'keyless', clusterRules })
  const { code, stdout } = await diffAs(kubeconfig, '-n', t.namespace)
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/could not be compared\n.*policy-encryption-key.*forbidden/),
  ])
  await expect(diff('--policy', 'absent')).rejects.toThrow('the hub has no root policy absent')
  await expect(diff('--cluster', 'absent')).rejects.toThrow('the hub has no ManagedCluster absent')
  await expect(runCommand(main, '--diff', '--offline')).rejects.toThrow('--diff reads a hub')
})
