// The manager hears of changes from one API server, while the account's requests go to another that hears of them late.
import { AccountNotFoundError } from 'kube-deputy'
import { ConfigMap, SelfSubjectReview } from 'kube-deputy/kinds'
import { type SecondApiServer, eventually } from 'kube-deputy/testing'
import { afterEach, beforeAll, expect, test } from 'vitest'
import { pause, rule } from '../../support/cluster.js'
import { useTenants } from './support.js'

const { world, setUp } = useTenants()
const READ_DATA = [rule(['configmaps'], ['list', 'watch'])]
const LAG_MS = 5000
let second: SecondApiServer

beforeAll(async () => {
  second = await world.cluster.addApiServer()
})
afterEach(() => second.lag(0))

async function reading(lagging: 'the account' | 'the manager', granted = true) {
  const t = await setUp()
  const tenant = `system:serviceaccount:${t.namespace}:tenant`
  t.proxy.divert(second, { match: ({ user }) => (user === tenant) === (lagging === 'the account') })
  await t.create()
  const revoke = granted ? await world.grant(t.account(), t.namespace, READ_DATA) : undefined
  await t.reading('r')
  await t.startReader()
  const shows = (value: unknown, timeoutMs?: number) =>
    eventually(() => expect(t.seen.get('r')).toBe(value), { timeoutMs })
  await shows(granted ? '1' : 403)
  return { ...t, revoke, shows }
}

test('a revocation ends access within 45 s, whichever of the two hears of it late', async () => {
  const [account, manager] = await Promise.all([reading('the account'), reading('the manager')])
  second.lag(LAG_MS)
  await Promise.all([account.revoke!(), manager.revoke!()])
  const ended = Promise.all([account.shows(403, 45_000), manager.shows(403, 45_000)])
  // The late server has let in every watch that the change itself restarted.
  await pause(LAG_MS - 1500)
  await world.put(account.namespace, 'data', { v: 'still read' })
  await account.shows('still read')
  await ended
  await world.put(account.namespace, 'data', { v: 'secret' })
  await pause(300)
  expect(account.seen.get('r')).toBe(403)
})

test('a grant is seen, though the late server refuses the first tries', async () => {
  const t = await reading('the account', false)
  second.lag(LAG_MS)
  await world.grant(t.account(), t.namespace, READ_DATA)
  await t.shows('1', 45_000)
  expect(t.mints()).toBe(1)
})

test('a deleted account loses its data, and its namesake never acts with its token, on a server that still knows the old one', async () => {
  const t = await reading('the account')
  using tenant = t.manager.as(t.account())
  const uid = async () => (await tenant.create(SelfSubjectReview, {})).status?.userInfo?.uid
  const first = await uid()
  second.lag(2000)
  await t.remove()
  await t.shows('AccountNotFoundError')
  await expect(tenant.get(ConfigMap, t.data)).rejects.toThrow(AccountNotFoundError)
  const { metadata } = await t.create()
  const seen = await eventually(uid)
  expect([seen, seen === first]).toEqual([metadata.uid, false])
  await t.shows('1', 45_000)
})
