import { inspect } from 'node:util'
import { AccountNotFoundError, ConfigError } from 'kube-deputy'
import { ConfigMap, Role, RoleBinding, SelfSubjectReview } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { RBAC, rule, settled } from '../../support/cluster.js'
import { MINT, Reading, WATCH_ACCOUNTS, useTenants } from './support.js'

const { world, setUp } = useTenants()
const READ_DATA = [rule(['configmaps'], ['list', 'watch'])]

/** Time moves by at most one second, so no back-off, poll or watch time-out can be what passes the check. */
async function withinASecond(clock: ReturnType<typeof createManualClock>, check: () => unknown) {
  let spentMs = 0
  await eventually(async () => {
    await settled(() => 0, 30)
    if (spentMs < 750) await clock.advance(25).then(() => (spentMs += 25))
    return check()
  })
}

test("one account's whole life: missing, created, refused, granted, recreated, revoked, released", async () => {
  const clock = createManualClock()
  const t = await setUp({ clock })
  const shows = (value: unknown) => () => expect(t.seen.get('r')).toBe(value)
  await t.startReader()
  await settled(() => t.proxy.requests.length)
  expect(t.proxy.requests.filter(({ resource, uri }) => resource && /rbac|accessreviews/.test(uri))).toEqual([])

  await t.reading('r')
  await eventually(shows('AccountNotFoundError'))
  await settled(() => t.proxy.requests.length)
  await clock.advance(5000)
  const requests = await settled(() => t.proxy.requests.length)
  const failures = t.manager.lines.length
  await clock.advance(120_000)
  expect([await settled(() => t.proxy.requests.length), t.manager.lines.length]).toEqual([requests, failures])

  await t.create()
  await eventually(shows(403))

  const revoke = await world.grant(t.account(), t.namespace, READ_DATA)
  await withinASecond(clock, shows('1'))
  expect(t.mints()).toBe(1)

  await t.remove()
  await eventually(shows('AccountNotFoundError'))
  await t.create()
  await eventually(shows('1'))
  expect(t.mints()).toBe(2)

  await clock.advance(5000)
  await settled(() => t.proxy.requests.length)
  await revoke()
  await withinASecond(clock, shows(403))
  expect(await t.manager.registry.metrics()).toMatch(/deputy_token_requests_total 2\n[^]*deputy_accounts 1\n/)
  expect(await t.manager.registry.metrics()).toMatch(/deputy_refused_reconciles_total\{controller="reading"\} [1-9]/)

  await world.admin.delete(Reading, { namespace: t.namespace, name: 'r' })
  await eventually(() => expect([t.manager.stats().accounts, t.proxy.openWatches, clock.pending]).toEqual([0, 1, 0]))
  expect(await world.refusalsOf(t.controller.username)).toEqual([])
  expect(inspect([t.manager.lines, t.manager.debugLines], { maxArrayLength: null, depth: 9 })).not.toMatch(/eyJ/)
})

test('a recreated account acts as itself at once, while the server still honours the old token', async () => {
  const t = await setUp()
  await t.create()
  using tenant = t.manager.as(t.account())
  const uid = async () => (await tenant.create(SelfSubjectReview, {})).status?.userInfo?.uid
  const first = await uid()
  await t.remove()
  const { metadata } = await t.create()
  // A cache keyed by name would answer with the old UID for ten seconds, and then mint only because of a 401.
  await eventually(async () => expect(await uid()).toBe(metadata.uid))
  expect(first).not.toBe(metadata.uid)
  expect(
    (await world.cluster.auditLog()).filter(({ code, resource }) => code === 401 && resource === 'selfsubjectreviews'),
  ).toEqual([])
  expect(t.proxy.requests.filter(({ verb, resource }) => verb === 'get' && resource === 'serviceaccounts')).toEqual([])
})

test('1,000 objects that share an account cause one token request and one watch', async () => {
  const t = await setUp()
  await t.create()
  await world.grant(t.account(), t.namespace, READ_DATA)
  for (let batch = 0; batch < 20; batch++)
    await Promise.all(Array.from({ length: 50 }, (_, at) => t.reading(`r${batch}-${at}`)))
  await t.startReader()
  await eventually(() => expect([...t.seen.values()].filter((value) => value === '1')).toHaveLength(1000))
  expect(t.mints()).toBe(1)
  // Readings, the account, the ConfigMap and the four RBAC kinds.
  await eventually(() => expect(t.proxy.openWatches).toBe(7))
})

test('of two tenants that read one object, the one without rights never sees it', async () => {
  const t = await setUp({ rules: [WATCH_ACCOUNTS, MINT, rule(['configmaps'])] })
  const informer = t.manager.cache.informer(ConfigMap)
  await Promise.all([t.create('allowed'), t.create('denied')])
  await world.grant(t.account('allowed'), t.namespace, READ_DATA)
  using allowed = t.manager.as(t.account('allowed'))
  using denied = t.manager.as(t.account('denied'))
  for (const v of ['2', '3']) {
    await world.put(t.namespace, 'data', { v })
    await eventually(async () => expect((await allowed.get(ConfigMap, t.data))?.data).toEqual({ v }))
    await expect(denied.get(ConfigMap, t.data)).rejects.toMatchObject({ code: 403 })
    await expect(denied.list(ConfigMap, { namespace: t.namespace })).rejects.toMatchObject({ code: 403 })
    await expect(denied.get(informer, t.data)).rejects.toThrow(ConfigError)
    await expect(denied.get(informer, t.data, { live: true })).rejects.toMatchObject({ code: 403 })
  }
})

test('500 accounts held and released leave no watch or timer', async () => {
  const clock = createManualClock()
  // The server ends watches by the real clock, and they could not be counted while they reconnect.
  const t = await setUp({ clock, accounts: { recheckMs: 600_000 } })
  const names = Array.from({ length: 500 }, (_, at) => `tenant-${at}`)
  await Promise.all(names.map((name) => t.create(name)))
  const metadata = { namespace: t.namespace, name: 'all' }
  await world.admin.create(Role, { metadata, rules: READ_DATA })
  const subjects = [{ kind: 'Group', name: `system:serviceaccounts:${t.namespace}` }]
  await world.admin.create(
    { apiVersion: Role.apiVersion, kind: 'RoleBinding' },
    { metadata, subjects, roleRef: { kind: 'Role', name: 'all' } },
  )
  const handles = names.map((name) => t.manager.as(t.account(name)))
  for (let at = 0; at < 500; at += 50) {
    const read = await Promise.all(handles.slice(at, at + 50).map((handle) => handle.get(ConfigMap, t.data)))
    expect(read.map((configMap) => configMap?.data?.v)).toEqual(Array(50).fill('1'))
  }
  await eventually(() => expect([t.manager.stats().accounts, t.proxy.openWatches]).toEqual([500, 505]))
  expect(t.proxy.openConnections).toBeLessThan(12)
  for (const handle of handles) handle.release()
  expect([t.manager.stats().accounts, t.manager.stats().watches]).toEqual([0, 0])
  await eventually(() => expect([t.proxy.openWatches, clock.pending]).toEqual([0, 0]))
  await expect(handles[0]!.get(ConfigMap, t.data)).rejects.toThrow('has been released')
})

test('a refused write runs again on a change to the role, even if the reconcile caught the error', async () => {
  const clock = createManualClock()
  const t = await setUp({ clock })
  await t.create()
  await world.grant(t.account(), t.namespace, READ_DATA)
  let outcome: unknown
  t.manager.controller(Reading, async (_, ctx) => {
    outcome = await ctx
      .as('tenant')
      .patch(ConfigMap, t.data, { data: { v: 'mine' } })
      .then(
        () => 'written',
        ({ code }) => code,
      )
  })
  await t.reading('r')
  await t.manager.start()
  await eventually(() => expect([outcome, t.proxy.openWatches]).toEqual([403, 6]))
  await clock.advance(20_000)
  await settled(() => t.proxy.requests.length)
  await world.grant(t.account(), t.namespace, [rule(['configmaps'], ['patch'])])
  await withinASecond(clock, () => expect(outcome).toBe('written'))
})

test('a right to mint that comes late heals too', async () => {
  const clock = createManualClock()
  const t = await setUp({ clock, rules: [WATCH_ACCOUNTS] })
  await t.create()
  await world.grant(t.account(), t.namespace, READ_DATA)
  await t.reading('r')
  await t.startReader()
  await eventually(() => expect([t.seen.get('r'), t.proxy.openWatches]).toEqual(['CredentialsError', 6]))
  await world.grant(t.controller, t.namespace, [MINT], 'mint')
  await withinASecond(clock, () => expect(t.seen.get('r')).toBe('1'))
})

test('rights are followed through a role with an overlong name and a binding with very many subjects', async () => {
  const clock = createManualClock()
  const t = await setUp({ clock })
  const metadata = { namespace: t.namespace, name: 'r'.repeat(5000) }
  const roleRef = { apiGroup: RBAC, kind: 'Role', name: metadata.name }
  const strangers = Array.from({ length: 500 }, (_, at) => ({ kind: 'ServiceAccount', name: `stranger-${at}` }))
  const bind = (subjects: typeof strangers) => world.admin.apply(RoleBinding, { metadata, roleRef, subjects })
  await t.create()
  await world.admin.apply(Role, { metadata, rules: READ_DATA })
  await bind(strangers)
  await t.reading('r')
  await t.startReader()
  await eventually(() => expect([t.seen.get('r'), t.proxy.openWatches]).toEqual([403, 6]))
  for (const [edit, outcome] of [
    [() => bind([...strangers, { kind: 'ServiceAccount', name: 'tenant' }]), '1'],
    [() => world.admin.apply(Role, { metadata, rules: [] }), 403],
    [() => world.admin.apply(Role, { metadata, rules: READ_DATA }), '1'],
    [() => bind(strangers), 403],
  ] as const) {
    await clock.advance(5000)
    await settled(() => t.proxy.requests.length)
    await edit()
    await withinASecond(clock, () => expect(t.seen.get('r')).toBe(outcome))
  }
})

test('a burst of unrelated RBAC changes causes no request', async () => {
  const clock = createManualClock()
  const t = await setUp({ clock })
  await t.create()
  await world.grant(t.account(), t.namespace, READ_DATA)
  await t.reading('r')
  await t.startReader()
  await eventually(() => expect([t.seen.get('r'), t.proxy.openWatches]).toEqual(['1', 7]))
  await settled(() => t.proxy.requests.length)
  await clock.advance(5000)
  const before = await settled(() => t.proxy.requests.length)
  await Promise.all(
    Array.from({ length: 50 }, (_, at) => world.grant(t.account(`stranger-${at}`), t.namespace, READ_DATA)),
  )
  await settled(() => 0)
  await clock.advance(5000)
  expect(await settled(() => t.proxy.requests.length)).toBe(before)
})

test('without RBAC or account watches, a grant is seen within 30 s, and watches are short enough to see a revocation', async () => {
  const clock = createManualClock()
  const t = await setUp({ clock, rules: [MINT], clusterRules: [] })
  const after30s = async (value: unknown) => {
    await settled(() => t.proxy.requests.length, 150)
    await clock.advance(30_000)
    await eventually(() => expect(t.seen.get('r')).toBe(value))
  }
  await t.reading('r')
  await t.startReader()
  await eventually(() => expect(t.seen.get('r')).toBe('AccountNotFoundError'))
  await t.create()
  await after30s(403)
  for (let round = 0; round < 8; round++) await after30s(403)
  const revoke = await world.grant(t.account(), t.namespace, READ_DATA)
  await after30s('1')

  const isData = ({ verb, resource }: any) => verb === 'watch' && resource === 'configmaps'
  await eventually(() => t.proxy.openWatches === 2)
  expect(Number(/timeoutSeconds=(\d+)/.exec(t.proxy.requests.findLast(isData)!.uri)?.[1])).toBeLessThanOrEqual(45)
  await revoke()
  await settled(() => 0, 200)
  await clock.advance(45_000)
  t.proxy.endWatches(isData)
  await eventually(() => expect(t.seen.get('r')).toBe(403))
  expect((await world.refusalsOf(t.controller.username)).filter(({ uri }) => uri.includes('rbac'))).toEqual([])
})

test('a manager that may not watch roles asks once for each scope', async () => {
  const t = await setUp({ clusterRules: [] })
  await world.cluster.createAccount({ ...t.account(), rules: READ_DATA })
  await t.reading('r')
  await t.startReader()
  await eventually(() => expect(t.seen.get('r')).toBe('1'))
  const reviews = () => t.proxy.requests.filter(({ resource }) => resource === 'selfsubjectaccessreviews').length
  // The cluster's own roles, those of all namespaces, and those of the account's.
  await eventually(() => reviews() >= 3)
  expect(await settled(reviews)).toBe(3)
})

test('roles are watched in just the namespaces where that is allowed', async () => {
  const clock = createManualClock()
  const t = await setUp({
    clock,
    rules: [MINT, WATCH_ACCOUNTS, rule(['roles', 'rolebindings'], ['list', 'watch'], Role.apiVersion.split('/')[0])],
    clusterRules: [],
  })
  await t.create()
  await t.reading('r')
  await t.startReader()
  await eventually(() => expect([t.seen.get('r'), t.proxy.openWatches]).toEqual([403, 4]))
  await world.grant(t.account(), t.namespace, READ_DATA)
  await withinASecond(clock, () => expect(t.seen.get('r')).toBe('1'))
  expect(await world.refusalsOf(t.controller.username)).toEqual([])

  const watches = t.manager.stats().watches
  const isRbac = ({ path }: { path: string }) => path.includes('rbac')
  t.proxy.fail(403, { match: isRbac })
  await clock.advance(2000)
  t.proxy.endWatches(isRbac)
  await eventually(() => expect(t.manager.stats().watches).toBe(watches - 2))
})

test('impersonation needs no token, and still refuses an account that does not exist', async () => {
  const t = await setUp({
    rules: [WATCH_ACCOUNTS, rule(['serviceaccounts'], ['impersonate'])],
    accounts: { mode: 'impersonate' },
  })
  await world.grant(t.account(), t.namespace, READ_DATA)
  using tenant = t.manager.as(t.account())
  await expect(tenant.get(ConfigMap, t.data)).rejects.toThrow(AccountNotFoundError)
  await t.create()
  await eventually(async () => expect((await tenant.get(ConfigMap, t.data))?.data).toEqual({ v: '1' }))
  await expect(tenant.delete(ConfigMap, t.data)).rejects.toThrow(`serviceaccount:${t.namespace}:tenant`)
  expect(t.mints()).toBe(0)
})

test("a write as an account is seen by the run's own reads, and runs it once more if it had read that before", async () => {
  const t = await setUp({ rules: [WATCH_ACCOUNTS, MINT, rule(['configmaps'])] })
  await t.create()
  await world.grant(t.account(), t.namespace, [rule(['configmaps'], ['patch'])])
  const seen: unknown[] = []
  t.manager.controller(Reading, async (_, ctx) => {
    await ctx.get(ConfigMap, t.data)
    const silence = t.proxy.hold({ stage: 'events', match: { resource: 'configmaps' } })
    await ctx.as('tenant').patch(ConfigMap, t.data, { data: { v: 'written' } })
    seen.push((await ctx.get(ConfigMap, t.data))?.data?.v)
    silence.undo()
  })
  await t.reading('r')
  await t.manager.start()
  await eventually(() => seen.length > 0)
  await settled(() => seen.length)
  expect(seen).toEqual(['written', 'written'])
})

test('an unset account name is an error, never the manager itself', async () => {
  const t = await setUp()
  await t.reading('r', '')
  await t.startReader()
  await eventually(() => expect(t.seen.get('r')).toBe('ConfigError'))
})

test('past 24 names among all accounts, one that reads four gets a metadata watch, and one that reads three does not', async () => {
  const t = await setUp()
  const counts = { small: 3, first: 12, second: 12, third: 4 }
  const watchesOf = (name: string) =>
    t.proxy.requests.filter(
      ({ verb, resource, user, query }) =>
        verb === 'watch' && resource === 'configmaps' && user?.endsWith(`:${name}`) && !query.fieldSelector,
    )
  t.manager.controller(Reading, async ({ spec: { account } }, ctx) => {
    const names = ['data', ...Array.from({ length: counts[account] - 1 }, (_, at) => `absent-${at}`)]
    const found = []
    for (const name of names) found.push(await ctx.as(account).get(ConfigMap, { namespace: t.namespace, name }))
    t.seen.set(account, found[0]?.data?.v)
  })
  await t.manager.start()
  for (const name of ['first', 'second', 'small', 'third']) {
    await t.create(name)
    await world.grant(t.account(name), t.namespace, READ_DATA)
    await t.reading(name, name)
    await eventually(() => t.seen.get(name) === '1')
  }
  await eventually(() => expect(Object.keys(counts).filter((name) => watchesOf(name).length > 0)).toEqual(['third']))
  await world.put(t.namespace, 'data', { v: '2' })
  await eventually(() => expect([...t.seen.values()]).toEqual(['2', '2', '2', '2']))
})
