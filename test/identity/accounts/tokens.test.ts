import { inspect } from 'node:util'
import { AccountNotFoundError, ConfigError, CredentialsError, createTokenManager } from 'kube-deputy'
import { ConfigMap, SelfSubjectReview, ServiceAccount, TokenReview } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { recordingLogger, rule, settled, useCluster } from '../../support/cluster.js'
import { MINT, WATCH_ACCOUNTS } from './support.js'

const world = useCluster({ apiServerFlags: ['--service-account-max-token-expiration=2h'] })
const MINUTE = 60_000

async function setUp(rules = [WATCH_ACCOUNTS, MINT]) {
  const namespace = await world.cluster.createNamespace()
  const minter = await world.cluster.createAccount({ namespace, name: 'minter', rules })
  const { client, proxy } = await world.proxied(minter.kubeconfig)
  const clock = createManualClock()
  const logger = recordingLogger()
  const tokens = createTokenManager({ client, clock, logger, idleMs: 600 * MINUTE })
  onTestFinished(() => tokens.stop())
  const key = { namespace, name: 'tenant' }
  const create = () => world.admin.create(ServiceAccount, { metadata: key })
  const mints = () => proxy.requests.filter(({ subresource }) => subresource === 'token').length
  return { namespace, minter, client, proxy, clock, logger, tokens, key, create, mints }
}

test('concurrent callers share a request, each audience has its own token, and no token shows when printed', async () => {
  const { tokens, key, create, mints } = await setUp()
  await expect(tokens.get(key)).rejects.toThrow(AccountNotFoundError)
  const { metadata } = await create()
  const all = await Promise.all(Array.from({ length: 50 }, () => tokens.get(key)))
  expect([new Set(all).size, all[0]?.uid, mints()]).toEqual([1, metadata.uid, 2])
  const foreign = await tokens.get(key, { audiences: ['vault'] })
  const { status } = await world.admin.create(TokenReview, { spec: { token: foreign.token, audiences: ['vault'] } })
  expect(status).toMatchObject({ authenticated: true, audiences: ['vault'] })
  expect(inspect(foreign) + JSON.stringify(foreign)).not.toContain(foreign.token)
  await expect(tokens.get(key, { lifetimeMs: 1000 })).rejects.toThrow(ConfigError)
})

test('it renews ahead of the expiry that the server granted, not the one asked for', async () => {
  const { tokens, key, create, mints, clock } = await setUp()
  await create()
  const options = { lifetimeMs: 24 * 60 * MINUTE }
  const first = await tokens.get(key, options)
  expect(first.expiresAt - clock.now()).toBeGreaterThan(119 * MINUTE)
  expect(first.expiresAt - clock.now()).toBeLessThanOrEqual(120 * MINUTE)
  await clock.advance(89 * MINUTE)
  expect(await settled(mints, 100)).toBe(1)
  await clock.advance(14 * MINUTE)
  await eventually(async () => expect(await tokens.get(key, options)).not.toBe(first))
  expect(mints()).toBe(2)
})

test('a valid token is kept while renewal fails, and never handed out once expired', async () => {
  const { tokens, key, create, clock, proxy, logger } = await setUp()
  await create()
  const first = await tokens.get(key)
  const outage = proxy.fail(500, { match: { subresource: 'token' } })
  await clock.advance(52 * MINUTE)
  await eventually(() => logger.lines.length === 1)
  await clock.advance(MINUTE)
  await eventually(() => logger.lines.length === 2)
  expect(await tokens.get(key)).toBe(first)
  await clock.advance(7 * MINUTE)
  await expect(tokens.get(key)).rejects.toThrow(CredentialsError)
  outage.undo()
  expect((await tokens.get(key)).expiresAt).toBeGreaterThan(clock.now())
  expect(inspect(logger.lines, { depth: 9 })).not.toContain(first.token)
})

test('a recreated account gets a new token, even one minted while it was being replaced', async () => {
  const { tokens, key, create, proxy, mints } = await setUp()
  await create()
  const slow = proxy.hold({ match: { subresource: 'token' } })
  const pending = tokens.get(key)
  await eventually(() => slow.hits === 1 && proxy.openWatches === 1)
  await settled(mints, 200)
  await world.admin.delete(ServiceAccount, key)
  const second = await create()
  await settled(mints)
  slow.undo()
  expect((await pending).uid).toBe(second.metadata.uid)
  await world.admin.delete(ServiceAccount, key)
  const third = await create()
  await eventually(async () => expect((await tokens.get(key)).uid).toBe(third.metadata.uid))
})

test('invalidate mints afresh once, and unused tokens are let go', async () => {
  const { tokens, key, create, mints, clock, proxy } = await setUp()
  await create()
  const first = await tokens.get(key)
  tokens.invalidate(first)
  const second = await tokens.get(key)
  tokens.invalidate(first)
  expect([await tokens.get(key), mints()]).toEqual([second, 2])
  await clock.advance(1201 * MINUTE)
  await eventually(() => expect([clock.pending, proxy.openWatches]).toEqual([0, 0]))
})

test("where accounts cannot be watched, a 401 mints afresh, and its GOAWAY fails no other account's request", async () => {
  const { namespace, minter, key, create } = await setUp([MINT])
  const neighbourKey = await world.cluster.createAccount({
    namespace,
    name: 'neighbour',
    rules: [rule(['configmaps'], ['*'])],
  })
  // Straight to the server, so that its own GOAWAY arrives.
  const clock = createManualClock()
  const manager = world.manager({ client: minter.client, clock })
  using neighbour = manager.as(neighbourKey)
  await neighbour.list(ConfigMap, { namespace })
  let created = 0
  let busy = true
  const writers = Array.from({ length: 8 }, async () => {
    while (busy) await neighbour.create(ConfigMap, { metadata: { namespace, name: `c${created++}` } })
  })
  for (let round = 0; round < 10; round++) {
    await create()
    using tenant = manager.as(key)
    await tenant.ready()
    // The server has never seen the second token, so it fails at once when its account is replaced.
    clock.setNow(clock.now() + 3_600_000)
    await tenant.ready()
    await world.admin.delete(ServiceAccount, key)
    const { metadata } = await create()
    await settled(() => 0, 50)
    expect((await tenant.create(SelfSubjectReview, {})).status?.userInfo?.uid).toBe(metadata.uid)
    await world.admin.delete(ServiceAccount, key)
  }
  busy = false
  await Promise.all(writers)
  expect(await world.admin.list(ConfigMap, { namespace })).toHaveLength(created)
  expect(await neighbour.list(ConfigMap, { namespace })).toHaveLength(created)
})
