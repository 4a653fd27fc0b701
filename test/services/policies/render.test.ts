import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { parse, parseAllDocuments } from 'yaml'
import { main as crds } from '../../../src/cli/commands/crds.js'
import { main } from '../../../src/cli/commands/render.js'
import { deputy } from '../../webhook/support.js'
import { runCommand } from './run-command.js'

const directory = mkdtempSync(join(tmpdir(), 'deputy-render-'))
afterAll(() => rmSync(directory, { recursive: true }))

function file(text: string, name = 'policy.yaml') {
  writeFileSync(join(directory, name), text)
  return join(directory, name)
}

/** The lines of `data` start at line 13. */
const policy = (...data: string[]) => `apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: p
  namespace: team
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        kind: ConfigMap
        data:
${data.map((line) => `          ${line}\n`).join('')}`

const OBJECTS = file(
  `apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: ConfigMap, metadata: { name: in }, data: { k: 'yes' } }
  - { apiVersion: v1, kind: Secret, metadata: { name: s }, stringData: { password: hunter2, json: '{"pin":"1234"}' } }
`,
  'objects.yaml',
)
const render = (text: string, ...flags: string[]) =>
  runCommand(main, file(text), '--cluster', 'east', '--objects', OBJECTS, ...flags)
const dataIn = (stdout: string) => parse(stdout).spec['policy-templates'][0].objectDefinition.data
const SIMPLE = policy(
  `k: '{{hub fromConfigMap "" "in" "k" hub}}'`,
  'text: |',
  '  a',
  '  {{hub .ManagedClusterName hub}}',
)

test('prints the replica, and what was read', async () => {
  const { stdout, stderr, code } = await runCommand(main, 'examples/policies', '--offline', '--cluster=chicago')
  expect([code, stderr]).toEqual([0, ''])
  expect(stdout.split('\n').slice(0, 3)).toEqual([
    '# Policy platform/site-settings for cluster chicago',
    '# Read as the service account platform/site-reader, from files and without RBAC:',
    '#   ConfigMap inventory/sites (v1): found',
  ])
  const { metadata, spec } = parse(stdout)
  expect(metadata).toMatchObject({ namespace: 'chicago', name: 'platform.site-settings' })
  const [site] = spec['policy-templates'][0].objectDefinition.spec['object-templates']
  expect(site.objectDefinition.spec).toEqual({ location: "O'Hare: gate #1", vlan: 120 })
})

test.each([
  ['CRLF and a byte order mark', `\uFEFF${SIMPLE.replaceAll('\n', '\r\n')}`],
  ['JSON', JSON.stringify(parse(SIMPLE))],
  ['a list', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [parse(SIMPLE)] })],
  ['other documents', `---\n---\napiVersion: v1\nkind: Namespace\nmetadata: {name: team}\n---\n${SIMPLE}...\n`],
  ['a kustomization', `apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n---\n${SIMPLE}`],
  ['empty fields and a status', `${SIMPLE}  dependencies:\nstatus:\n  anything: 1\n`],
])('takes %s', async (_name, text) => {
  expect(dataIn((await render(text)).stdout)).toEqual({ k: 'yes', text: 'a\neast\n' })
})

test('prefers the policy in hand to its copy among the objects', async () => {
  const { stdout } = await render(SIMPLE, file(policy('k: old'), 'dump.yaml'))
  expect(dataIn(stdout).k).toBe('yes')
})

test('takes standard input, and exits 1 on a failed template', async () => {
  const run = deputy(['render', '-', '--cluster', 'east', '--offline', '-o', 'json'])
  run.child.stdin.end(SIMPLE)
  expect(await run.exited).toBe(1)
  expect(JSON.parse(run.output.stdout).kind).toBe('Policy')
  expect(run.output.stderr).toContain('ConfigMap team/in (v1): not found')
  expect(run.output.stderr).toContain('<stdin>:13: policy-templates[0].data.k: ')
})

test('renders every policy, or the one named, with the overrides of bindings in the files', async () => {
  const placement = `apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: { name: b }
placementRef: { apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: r }
subjects: [{ apiGroup: policy.open-cluster-management.io, kind: Policy, name: q }]
bindingOverrides: { remediationAction: enforce }
---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: { name: r }
status: { decisions: [{ clusterName: east }] }
`
  const text = [SIMPLE, SIMPLE.replace('name: p', 'name: q'), placement].join('---\n')
  const actions = async (...flags: string[]) =>
    parseAllDocuments((await render(text, ...flags)).stdout).map((document) => document.toJS().spec.remediationAction)
  expect(await actions()).toEqual(['inform', 'enforce'])
  expect(await actions('--policy', 'q')).toEqual(['enforce'])
})

describe('an error names its line', () => {
  test.each([
    [
      'in a literal block',
      16,
      ['a: |', `  {{hub "1" | toInt hub}}`, '  text', '  x: {{hub 1 hub}} {{hub fail "no" hub}}'],
    ],
    ['within an action', 15, ['a: |', '  {{hub print', '    (fail "no") hub}}']],
    ['in a folded block', 16, ['a: >', '  {{hub 1 hub}}', '  text', '  {{hub nope hub}}']],
    [
      'after rewritten actions',
      17,
      ['a: |', `  k: {{hub "x" | autoindent hub}}`, `  n: '{{hub 1 | toInt hub}}'`, '  z', '  {{hub .Nope hub}}'],
    ],
    ['out of execution order', 13, [`z: '{{hub nope hub}}'`, `a: '{{hub 1 hub}}'`]],
    ['in a key', 14, ['a: 1', `'{{hub nope hub}}':`, '  - x']],
    ['of conversion', 14, ['a: 1', `b: '{{hub "[" | toLiteral hub}}'`]],
  ])('%s', async (_name, line, data) => {
    const { stderr, code } = await render(policy(...data))
    expect([code, stderr]).toEqual([1, expect.stringContaining(`policy.yaml:${line}: policy-templates[0].data.`)])
  })

  test.each([
    [SIMPLE.replace('policy-templates', 'policy-template'), 'spec.policy-template is not a known field'],
    [SIMPLE.replace('team', '" Team"'), ':5: metadata.namespace is " Team"; use up to 63'],
    [SIMPLE.replace('kind: Policy', 'kind: policy'), ':1: found kind "policy" and apiVersion'],
    [SIMPLE.replace('inform', 'report'), ':8: spec.remediationAction must be one of inform'],
    [SIMPLE.replace('name: p', 'name: p\n  labels: { tier: 1 }'), ':5: metadata.labels.tier must be text; quote it'],
    [
      policy('k: {{hub .ManagedClusterName hub}}'),
      ':13: a key is not a string; fill in an unrendered template, or quote a value that starts with {{',
    ],
    [`${SIMPLE}---\napiVersion: v1\nkind: ConfigMap\nmetadata: { name: in }\n`, 'ConfigMap team/in (v1) is also at'],
    ['apiVersion: v1\nkind: Namespace\nmetadata: { name: a }\n', 'found no Policy'],
  ])('of a bad file: %#', (text, message) => expect(render(text)).rejects.toThrow(message))
})

describe('Secrets', () => {
  const secret = '(lookup "v1" "Secret" "" "s").data'
  const text = policy(
    `sealed: '{{hub fromSecret "" "s" "password" hub}}'`,
    `shouted: '{{hub ${secret}.password | b64dec | upper hub}}'`,
    `named: { '{{hub ${secret}.password | b64dec hub}}': x }`,
    `indirect: '{{hub lookup "v1" "ConfigMap" "" (b64dec ${secret}.password) hub}}'`,
    'file: |',
    '  user={{hub .ManagedClusterName hub}}',
    `  password={{hub ${secret}.password | b64dec hub}}`,
  )

  const asOriginal = ['--plain-secret-lookups', '--allow-missing-values']

  test('that are looked up are encrypted, and kept out of errors even when asked for', async () => {
    const { stdout } = await render(policy(`a: '{{hub ${secret}.password | b64dec hub}}'`))
    expect(dataIn(stdout)).toEqual({ a: '$ocm_encrypted:<masked>' })
    const failing = await render(policy(`a: '{{hub fail (b64dec ${secret}.password) hub}}'`), '--show-secrets')
    expect(failing.stderr).toContain('the cause is withheld')
    expect(failing.stdout + failing.stderr).not.toContain('hunter2')
  })

  test('are masked however they are used', async () => {
    const { stdout } = await render(text, ...asOriginal)
    expect(dataIn(stdout)).toEqual({
      sealed: '$ocm_encrypted:<masked>',
      shouted: '<masked>',
      named: { '<masked>': '<masked>' },
      indirect: 'map[]',
      file: 'user=east\npassword=<masked>\n',
    })
    expect(stdout).not.toMatch(/hunter2/i)
  })

  test('are masked in errors, and where a decoy cannot stand in', async () => {
    const failing = await render(policy(`a: '{{hub fail (b64dec ${secret}.password) hub}}'`), ...asOriginal)
    expect(failing.stderr).toContain('error calling fail: <masked>')
    expect(failing.stdout + failing.stderr).not.toContain('hunter2')
    const parsed = await render(policy(`a: '{{hub (b64dec ${secret}.json | mustFromJson).pin hub}}'`), ...asOriginal)
    expect([parsed.code, dataIn(parsed.stdout)]).toEqual([0, { a: '<masked>' }])
  })

  test('are shown when asked for', async () => {
    const { stdout } = await render(text, '--show-secrets', ...asOriginal)
    expect(dataIn(stdout)).toMatchObject({ shouted: 'HUNTER2', file: 'user=east\npassword=hunter2\n' })
    expect(stdout).toContain('throwaway key')
  })
})

test('deputy crds prints those of one service, or of all', async () => {
  const kinds = async (...argv: string[]) =>
    parseAllDocuments((await runCommand(crds, ...argv)).stdout).map((document) => document.toJS().spec.names.kind)
  const policies = await kinds('policies')
  expect(policies.join(' ')).toBe(
    'Policy PlacementBinding PolicySet PolicyAutomation Placement PlacementDecision PlacementRule ManagedCluster ClusterClaim',
  )
  expect(await kinds()).toEqual([...policies, ...(await kinds('packages')), ...(await kinds('secrets'))])
  await expect(kinds('policy')).rejects.toThrow('Allowed choices are policies, packages')
})
