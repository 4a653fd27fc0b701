import { afterAll, expect, test } from 'vitest'
import { eventually } from 'kube-deputy/testing'
import { ManagedCluster, PlacementBinding, Policy, PolicySet } from '../../../src/services/policies/api.js'
import { createSkippingClock } from '../packages/harness.js'
import { definition, hub, P, settles, startHub, type Team } from './hub.js'

const world = await startHub()
const clock = createSkippingClock()
const service = await world.serve({}, undefined, { memory: { bytes: 16 * 2 ** 20 }, maxCachedBytes: 2 ** 20, clock })
afterAll(() => service.stop().finally(() => world.cluster.stop()))

const actions = (...pipelines: string[]) => ({ value: pipelines.map(hub).join('') })
const many = (length: number, data: object) => Array.from({ length }, () => data)

test.each([
  ['steps', actions('range 100000', 'end', '"done"'), 'done'],
  ['output', actions('repeat 300000 "a" | len | toString | quote'), '"300000"'],
  ['YAML', actions('printf "[%s1]" (repeat 9999 "1,") | fromYaml | len | printf "%d items"'), '10000 items'],
  ['parsed size', actions(`list ${'1 '.repeat(9000)}| len | printf "%d items"`), '9000 items'],
])('a policy that needs more %s than most is rendered all the same', async (_, data, value) => {
  const team = await world.team()
  await team.templated('p', [data])
  await settles(() => team.data('p'), { value })
})

test.each([
  ['exceeded maximum memory', [actions('$l := list', 'range until 40', '$l = append $l (until 999999)', 'end')]],
  ['the YAML exceeds 300000 tokens', [actions('printf "[%s1]" (repeat 500000 "1,") | fromYaml | len')]],
  ['exceeded maximum work for one policy', many(3, actions('range 200', '$_ := repeat 2000000 "a"', 'end'))],
  ['parsed templates have exceeded', many(3, actions(`list ${'1 '.repeat(20_000)}| len`))],
])('the policy is told: %s', async (message, data) => {
  const team = await world.team()
  await team.templated('p', data)
  await eventually(async () => expect(await team.error('p', data.length - 1)).toContain(message), { timeoutMs: 80_000 })
})

test('a replica that is too large to store is written with the error', async () => {
  const team = await world.team()
  await team.templated('p', [actions('"small"'), ...many(3, actions('repeat 700000 "a"'))])
  await eventually(async () => expect(await team.error('p', 3)).toContain('the rendered policy exceeds 1.5 MiB'))
  expect(await team.data('p')).toEqual({ value: 'small' })
})

test("a lookup that does not fit in the cache fails its own policy, and not another namespace's", async () => {
  const [greedy, modest] = await Promise.all([world.team(), world.team()])
  for (const name of ['a', 'b']) await greedy.configMap(name, { a: name.repeat(600_000) })
  await modest.configMap('a', { a: 'small' })
  await modest.templated('p', [actions('fromConfigMap "" "a" "a"')])
  await greedy.templated('p', [actions('len (lookup "v1" "ConfigMap" "" "").items')])
  await eventually(async () => expect(await greedy.error('p')).toContain('the cache is at its limit of 1 MiB'))
  await settles(() => modest.data('p'), { value: 'small' })
})

const refusal = (team: Team, name: string, text: string) =>
  eventually(async () => expect((await team.status(name))?.details?.[0]?.history?.[0]?.message).toContain(text))

async function placedTeam() {
  const team = await world.team()
  await team.templated('p', [{ value: 'first' }])
  await settles(() => team.data('p'), { value: 'first' })
  return team
}

const dense = (data = {}) => [definition({ ...data, list: many(60_000, {}) })]
const TOO_DENSE = 'is refused: its spec has too many values for its size'

/** Resolves once a later policy has been placed and withdrawn, which takes longer than any one change. */
async function afterOthers() {
  const other = await placedTeam()
  await other.select('p', [])
  await settles(() => other.placedOn('p'), [])
}

test('a policy that becomes too dense keeps its replica as it is, says why, and recovers', async () => {
  const team = await world.team()
  await team.configMap('m', { a: 'first' })
  await team.templated('p', [actions('fromConfigMap "" "m" "a"')])
  await team.set('s', { policies: ['p'] })
  await team.report('p', 'east', 'Compliant')
  await settles(async () => (await team.status('p'))?.compliant, 'Compliant')
  await team.policy('p', { disabled: true }, {}, dense())
  await refusal(team, 'p', TOO_DENSE)
  const message = `The policy is not propagated, and its replicas stay as they are: the Policy ${team.namespace}/p ${TOO_DENSE}`
  expect(await team.status('p')).toEqual({ details: [{ history: [{ message: expect.stringContaining(message) }] }] })
  await eventually(async () => expect((await team.setStatus('s'))?.statusMessage).toMatch(/awaiting policy status: p$/))

  await team.configMap('m', { a: 'changed' })
  await team.select('p', ['west'])
  await afterOthers()
  expect(await team.writes('p')).toEqual(['create east'])
  await team.select('p', ['east'])
  await team.policy('p', {}, {}, [definition({ value: 'second' })])
  await settles(() => team.data('p'), { value: 'second' })
  await settles(async () => (await team.status('p'))?.details, undefined)
})

test('a finalizer does not get a refused policy propagated, and its replica goes with it', async () => {
  const team = await placedTeam()
  const key = { namespace: team.namespace, name: 'p' }
  await team.policy('p', { disabled: true }, { finalizers: ['example.com/hold'] }, dense())
  await refusal(team, 'p', TOO_DENSE)
  await world.client.delete(Policy, key)
  await afterOthers()
  await world.client.patch(Policy, key, { spec: { disabled: false } })
  await afterOthers()
  expect(await team.writes('p')).toEqual(['create east'])
  await world.client.patch(Policy, key, { metadata: { finalizers: null } })
  await settles(() => team.placedOn('p'), [])
})

test('in a full namespace the newcomers are refused, and get in once there is room', async () => {
  const [team, other] = await Promise.all([placedTeam(), world.team()])
  const large = (name: string) => team.policy(name, {}, {}, [definition({ [name]: many(48_000, {}) })])
  for (const name of ['a', 'b', 'c', 'd']) await large(name)
  await refusal(team, 'd', `the namespace ${team.namespace} would take more than the limit of 12 MiB`)
  await other.templated('p', [{ value: 'other' }])
  await settles(() => other.data('p'), { value: 'other' })

  // A binding that is refused must not pass for one that has gone.
  const subjects = ['p', ...Array(12_000).keys()].map((name) => ({ apiGroup: P, kind: 'Policy', name: `${name}` }))
  await world.client.patch(PlacementBinding, { namespace: team.namespace, name: 'p' }, { subjects })
  await refusal(team, 'p', `the PlacementBinding ${team.namespace}/p is refused`)

  for (const name of ['a', 'b', 'c']) await world.client.delete(Policy, { namespace: team.namespace, name })
  await eventually(async () => {
    clock.skip(30_000)
    expect([(await team.status('d'))?.details, (await team.status('p'))?.status?.length]).toEqual([undefined, 1])
  })
  expect(await team.writes('p')).toEqual(['create east'])
  await world.client.delete(PlacementBinding, { namespace: team.namespace, name: 'p' })
  await world.client.delete(Policy, { namespace: team.namespace, name: 'd' })
})

test("a refused replica holds up no other namespace's status, and goes with its root", async () => {
  const [team, crowded] = await Promise.all([placedTeam(), world.team()])
  await crowded.policy('a', {}, {}, [definition({ a: many(48_000, {}) })])
  await crowded.policy('b', {}, {}, [definition({ b: many(48_000, {}) })])
  await crowded.policy('c', {}, {}, [definition({ c: many(48_000, {}) })])
  await crowded.policy('d')
  // What is admitted may grow past the share, which then has room for nothing new.
  await crowded.policy('d', {}, {}, [definition({ d: many(20_000, {}) })])
  await crowded.policy('e')
  await refusal(crowded, 'e', 'would take more than the limit')
  await world.client.create(ManagedCluster, { metadata: { name: crowded.namespace } })
  await team.select('p', ['east', crowded.namespace])
  const reasons = async () =>
    (await crowded.events()).filter(({ message }) => message.includes(`${team.namespace}.p is refused`))
  await eventually(async () => expect(await reasons()).toMatchObject([{ reason: 'OverLimit' }]))

  await team.report('p', 'east', 'NonCompliant')
  await settles(async () => (await team.status('p'))?.compliant, 'NonCompliant')
  await world.client.delete(Policy, { namespace: team.namespace, name: 'p' })
  await settles(() => team.placedOn('p'), [])
  for (const name of 'abcde') await world.client.delete(Policy, { namespace: crowded.namespace, name })
})

const names = (length: number) => Array.from({ length }, (_, index) => `n${index}`)

test.each<[string, (team: Team) => Promise<unknown>]>([
  ['its replicas do not fit: the namespace', (team) => team.select('p', names(4000))],
  [
    'more than 10000 dependencies',
    async (team) => {
      await team.set('s', { policies: names(500) })
      await team.policy('p', { dependencies: many(21, { ...PolicySet, name: 's', compliance: 'Compliant' }) })
    },
  ],
  [
    'is refused: it has more than 2000 policies',
    async (team) => {
      await team.set('s', { policies: names(2001) })
      await eventually(async () => expect((await team.setStatus('s'))?.statusMessage).toContain('more than 2000'))
    },
  ],
])('a policy keeps its replica and is told: %s', async (message, change) => {
  const team = await placedTeam()
  await change(team)
  await refusal(team, 'p', message)
  expect(await team.placedOn('p')).toEqual(['east'])
})
