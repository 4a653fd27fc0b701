import { afterAll, expect, test } from 'vitest'
import { eventually } from 'kube-deputy/testing'
import { hub, settles, startHub } from './hub.js'

const world = await startHub()
const service = await world.serve({}, undefined, { maxCachedBytes: 2 ** 20 })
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
