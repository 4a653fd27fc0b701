import { accountAccessPolicy, defineResource } from 'kube-deputy'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { z } from 'zod'
import { hasAdmissionPolicies, rule, useCluster } from '../support/cluster.js'

const reference = z.object({ name: z.string(), namespace: z.string().optional() })
const Backup = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Backup',
  spec: z.object({
    account: z.string().optional(),
    targets: z.array(z.object({ logins: z.array(z.string()).optional(), key: reference.optional() })).optional(),
  }),
})

test.each(['spec.a[0]', "spec.a']", ''])('refuses the path %j', (path) => {
  expect(() => accountAccessPolicy(Backup, { secrets: [path] })).toThrow('is not a path')
})

describe.runIf(hasAdmissionPolicies)('on the server', () => {
  const world = useCluster()
  const secrets = ['spec.targets[].logins[]', 'spec.targets[].key']
  beforeAll(() =>
    world.cluster.install(Backup, ...accountAccessPolicy(Backup, { accounts: ['spec.account'], secrets })),
  )

  async function authorWith(...rules: object[]) {
    const namespace = await world.cluster.createNamespace()
    const own = [rule(['backups'], ['create', 'patch'], 'example.com'), ...rules] as never
    const { client } = await world.cluster.createAccount({ namespace, name: 'author', rules: own })
    const metadata = { namespace, name: 'a' }
    const tries = (spec: object) =>
      client.create(Backup, { metadata, spec }, { dryRun: true }).then(
        () => 'admitted',
        (error: Error) => error.message,
      )
    await eventually(
      async () => (await tries({ targets: [{ key: { namespace: 'default', name: 'a' } }] })) !== 'admitted',
    )
    return { namespace, client, metadata, tries }
  }
  const only = (resource: string, verb: string, ...resourceNames: string[]) => ({
    ...rule([resource], [verb]),
    resourceNames,
  })

  test('rights to single names admit just those', async () => {
    const names = Array.from({ length: 11 }, (_, at) => `s${at}`)
    const { namespace, tries } = await authorWith(
      only('serviceaccounts', 'impersonate', 'a'),
      only('serviceaccounts/token', 'create', 'b'),
      only('secrets', 'get', ...names),
    )
    const logins = (count: number) => [{ logins: names.slice(0, 1) }, {}, { logins: names.slice(1, count) }]
    for (const spec of [
      {},
      { account: 'a' },
      { account: 'b', targets: logins(9) },
      { targets: [{ key: { name: 's0' } }] },
    ])
      expect(await tries(spec)).toBe('admitted')
    expect(await tries({ account: 'c' })).toContain(`may not use the service account ${namespace}/c`)
    expect(await tries({ targets: [...logins(9), { logins: ['x'] }] })).toContain(
      `may not name the Secret ${namespace}/x`,
    )
    expect(await tries({ targets: [{ key: { namespace: 'default', name: 's0' } }] })).toContain('Secret default/s0')
    expect(await tries({ targets: logins(11) })).toContain('names over 10')
    for (const account of ['a,x', 'a/x', ',']) expect(await tries({ account })).not.toBe('admitted')
  })

  test("rights to a whole namespace admit any number there, and nothing in another's", async () => {
    const { tries } = await authorWith(rule(['secrets'], ['get']), rule(['serviceaccounts'], ['impersonate']))
    const logins = Array.from({ length: 300 }, (_, at) => `s${at}`)
    expect(await tries({ account: 'any', targets: [{ logins }] })).toBe('admitted')
    const key = { namespace: 'default', name: 'a' }
    expect(await tries({ targets: [{ key }] })).toContain('Secret default/a')
    expect(await tries({ targets: [{ logins, key }] })).toContain('names over 10')
  })

  test('an update is checked unless it changes only finalizers or owners', async () => {
    const { client, metadata } = await authorWith()
    await world.admin.create(Backup, {
      metadata: { ...metadata, finalizers: ['example.com/a'] },
      spec: { account: 'a' },
    })
    for (const change of [{ spec: { targets: [] } }, { metadata: { annotations: { a: 'b' } } }])
      await expect(client.patch(Backup, metadata, change)).rejects.toMatchObject({ code: 403 })
    expect(
      (await client.patch(Backup, metadata, { metadata: { finalizers: null } })).metadata.finalizers,
    ).toBeUndefined()
  })
})
