import { KeptError, type Kind } from 'kube-deputy'
import { ConfigMap, Job, PersistentVolumeClaim, Pod, ResourceQuota, Service, StatefulSet } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { rule, useCluster } from '../../support/cluster.js'
import { RULES, Site, WRITE, setUp, workload } from './support.js'

const world = useCluster({ controllerManager: ['resourcequota'] })
beforeAll(() => world.cluster.install(Site))

const DIGEST = 'kube-deputy.dev/draft-digest'
const podSpec = (container: object = {}) => ({
  restartPolicy: 'Never',
  containers: [{ name: 'main', image: 'image:1', ...container }],
})

async function prepare() {
  const scene = await setUp(world, [
    ...RULES,
    rule(['jobs'], WRITE, 'batch'),
    rule(['pods', 'persistentvolumeclaims'], WRITE),
  ])
  const { ctx } = await scene.context()
  const metadata = scene.key('a')
  const apply = async (kind: Kind<any>, fields: any, recreate: any = 'if-changed', more = {}): Promise<string> =>
    (await ctx.apply(kind, { metadata, ...fields }, { recreate, ...more })).metadata.uid
  const uidOf = async (kind: Kind<any>) => (await world.admin.get(kind, metadata))?.metadata.uid
  return { ...scene, ctx, metadata, apply, uidOf }
}

test('a draft that has not changed never costs the object, whatever others do to it', async () => {
  const { metadata, apply, proxy } = await prepare()
  const job = { spec: { suspend: true, template: { spec: podSpec({ resources: { limits: { cpu: '0.5' } } }) } } }
  const uid = await apply(Job, job)
  proxy.delay(50, { stage: 'events' })
  for (const change of [
    { metadata: { annotations: { a: '1' } } },
    { spec: { suspend: false } },
    { metadata: { labels: null } },
  ]) {
    await world.admin.patch(Job, metadata, change)
    expect(await apply(Job, job)).toBe(uid)
  }
  await eventually(async () => {
    expect(await apply(Job, job)).toBe(uid)
    expect((await world.admin.get(Job, metadata))?.spec?.suspend).toBe(true)
  })
  // Another way to write the same object is no change either.
  job.spec.template.spec = podSpec({ resources: { limits: { cpu: '500m' } } })
  expect(await apply(Job, job)).toBe(uid)
  expect(await apply(Job, { spec: { ...job.spec, backoffLimit: 1 } })).not.toBe(uid)
})

test('drift that cannot be repaired in place is an error, and no reason to delete', async () => {
  const { metadata, apply, uidOf } = await prepare()
  const uid = await apply(ConfigMap, { data: { v: '1' } })
  await world.admin.patch(ConfigMap, metadata, { data: { v: 'edited' }, immutable: true })
  for (const mode of ['if-changed', 'if-immutable'])
    await eventually(() => expect(apply(ConfigMap, { data: { v: '1' } }, mode)).rejects.toThrow('has not changed'))
  expect(await uidOf(ConfigMap)).toBe(uid)
})

test('the digest is stored in a fixed form, and an object that lacks it is judged by the fields that are ours', async () => {
  const { metadata, key, ctx, apply } = await prepare()
  const { uid } = (await ctx.apply(ConfigMap, { metadata, data: { a: '1', b: '1' } })).metadata
  await world.admin.patch(ConfigMap, metadata, { data: { b: 'edited' } })
  expect(await apply(ConfigMap, { data: { b: '1', a: '1' } })).toBe(uid)
  expect(await world.admin.get(ConfigMap, metadata)).toMatchObject({
    metadata: { annotations: { [DIGEST]: '6bd5774b03b6265bb047da0f93206c88' } },
    data: { b: '1' },
  })
  const other = await ctx.apply(ConfigMap, { metadata: key('b'), data: { a: '1' } })
  expect(await apply(ConfigMap, { metadata: key('b'), data: { a: '2' } })).not.toBe(other.metadata.uid)
})

test("somebody else's object is replaced only with adopt: true", async () => {
  const { metadata, apply, uidOf } = await prepare()
  const theirs = await world.admin.create(ConfigMap, { metadata, data: { v: 'theirs' }, immutable: true })
  await expect(apply(ConfigMap, { data: { v: 'ours' } })).rejects.toThrow(/is kept.*adopt: true/)
  expect(await uidOf(ConfigMap)).toBe(theirs.metadata.uid)
  expect(await apply(ConfigMap, { data: { v: 'ours' } }, 'if-immutable', { adopt: true })).not.toBe(theirs.metadata.uid)
})

test('what would take data with it is kept, unless it consents', async () => {
  const { metadata, apply, uidOf } = await prepare()
  const claim = (storage: string) => ({
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } },
  })
  const set = (serviceName: string) =>
    workload(metadata, {}, { serviceName, persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } })
  const uids = [await apply(PersistentVolumeClaim, claim('2Gi')), await apply(StatefulSet, set('a'))]
  await expect(apply(PersistentVolumeClaim, claim('1Gi'), 'if-immutable')).rejects.toThrow(KeptError)
  await expect(apply(StatefulSet, set('b'), 'if-immutable')).rejects.toThrow('its claims would be deleted')
  expect([await uidOf(PersistentVolumeClaim), await uidOf(StatefulSet)]).toEqual(uids)
  await world.admin.patch(StatefulSet, metadata, {
    metadata: { annotations: { 'kube-deputy.dev/delete-contents': 'true' } },
  })
  expect(await apply(StatefulSet, set('b'), 'if-immutable')).not.toBe(uids[1])
})

test("a Service is recreated with its own address and ports or free ones, and never with another's", async () => {
  const { key, apply, uidOf } = await prepare()
  const service = (clusterIP: string, nodePort: number, port = 80) => ({
    spec: { type: 'NodePort', clusterIP, ports: [{ port, nodePort }] },
  })
  await world.admin.create(Service, { metadata: key('other'), ...service('10.0.0.20', 30020) })
  const first = await apply(Service, service('10.0.0.10', 30010))
  for (const wrong of [service('10.0.0.20', 30010), service('10.0.0.11', 30020), service('10.0.0.10', 30020)]) {
    for (const mode of ['if-changed', 'if-immutable'])
      await expect(apply(Service, wrong, mode)).rejects.toThrow('already allocated')
  }
  await expect(apply(Service, service('192.0.2.1', 30010))).rejects.toMatchObject({ code: 422 })
  expect(await uidOf(Service)).toBe(first)
  const second = await apply(Service, service('10.0.0.10', 30010, 81))
  const third = await apply(Service, service('10.0.0.11', 30010, 81), 'if-immutable')
  expect(new Set([first, second, third]).size).toBe(3)
})

test('an object that fills its own quota is recreated, unless the new one may not fit', async () => {
  const { key, apply, uidOf } = await prepare()
  const pod = (cpu: string, command: string) => ({
    spec: podSpec({ command: [command], resources: { requests: { cpu } } }),
  })
  const counts = (used: object) =>
    eventually(async () => expect((await world.admin.get(ResourceQuota, key('q')))?.status?.used).toMatchObject(used))
  await world.admin.create(ResourceQuota, { metadata: key('q'), spec: { hard: { pods: '1', 'requests.cpu': '500m' } } })
  await counts({ pods: '0' })
  const first = await apply(Pod, pod('0.5', 'one'))
  await counts({ pods: '1' })
  await expect(apply(Pod, pod('600m', 'two'), 'if-immutable')).rejects.toThrow('exceeded quota')
  expect(await uidOf(Pod)).toBe(first)
  const second = await apply(Pod, pod('0.5', 'two'), 'if-immutable')
  expect([second === first, await uidOf(Pod)]).toEqual([false, second])
})
