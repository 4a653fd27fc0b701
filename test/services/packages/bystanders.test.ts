// Several Apps deploy, prune and are deleted among objects that belong to nobody, while the server misbehaves.
// BYSTANDER_SEEDS=4,5,6 runs other seeds.
import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Namespace, PersistentVolumeClaim } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { Random } from '../../soak/random.js'
import { App } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, rule, startService } from './harness.js'
import { annotated, claimSpec, definitionOf, object } from './kapp.js'

const SEEDS = (process.env.BYSTANDER_SEEDS ?? '1,2,3').split(',').map(Number)
const ROUNDS = 3
const APPS = ['red', 'green', 'blue']

let cluster: TestCluster
let controller: TestAccount

beforeAll(async () => {
  const controllerManager = ['garbagecollector', 'namespace', 'serviceaccount', 'root-ca-cert-publisher']
  cluster = await startCluster({
    controllerManager: [...controllerManager, 'persistentvolumeclaim-protection-controller'],
  })
  controller = await installService(cluster)
})
afterAll(() => cluster?.stop())

const isContainer = ({ kind }) => kind === Namespace.kind || kind === CustomResourceDefinition.kind
const nameOf = ({ kind, metadata }) => `${kind} ${metadata.namespace ?? ''}/${metadata.name}`
const read = (manifest) => cluster.client.get(manifest, manifest.metadata).catch(() => undefined) as Promise<any>
const isAlive = (found) => found !== undefined && found.metadata.deletionTimestamp === undefined

test.concurrent.for(SEEDS)(
  "nothing goes that is not an App's own (seed %i)",
  { timeout: 300_000 },
  async (seed, context) => {
    const random = new Random(seed, 'bystanders')
    const t = await createTenant(cluster, [], [rule('*', ['*'], ['*'])])
    const proxy = await cluster.startProxy()
    const start = () => {
      const client = connect({ kubeconfig: proxy.kubeconfigFor(controller.kubeconfig) })
      return startService({ ...controller, client }, { namespaces: [t.namespace] })
    }
    let service = await start()
    context.onTestFinished(() => service.manager.stop())

    /** What each App renders. One without an entry does not exist. */
    const renders = new Map<string, any[]>()
    /** What must stay as it is now, by name. */
    const safe = new Map<string, { manifest: any; uid: string }>()
    let mustGo: any[] = []
    const containers: any[] = []
    const group = `${t.namespace}.example.com`
    let serial = 0

    const kindOf = ({ spec }) => ({ apiVersion: `${group}/v1`, kind: spec.names.kind })
    function invent(places: any[], by: string) {
      const spaces = places.filter(({ kind }) => kind === Namespace.kind).map(({ metadata }) => metadata.name)
      const kinds = places.filter(({ kind }) => kind !== Namespace.kind).map(kindOf)
      const kind = random.pick([ConfigMap, PersistentVolumeClaim, ...kinds.slice(-2)])
      const fields = kind === PersistentVolumeClaim ? { spec: claimSpec } : { data: { by } }
      return object(kind, `o${++serial}`, fields, { namespace: random.pick([t.namespace, ...spaces.slice(-3)]) })
    }
    function inventContainer() {
      const kind = `Kind${++serial}x`
      if (random.chance(0.5)) return object(Namespace, `${t.namespace}-${serial}`)
      return definitionOf({ apiVersion: `${group}/v1`, kind }, random.chance(0.5) ? {} : { plural: `odd${serial}` })
    }

    const write = (name: string) => t.app({ fetch: inline(...renders.get(name)), syncPeriod: '100h' }, name)
    async function addStranger(places: any[]) {
      const manifest = invent(places, 'nobody')
      // Half of them are saved copies of an App's object.
      const model = random.chance(0.5) && (await read(random.pick([manifest, ...[...renders.values()].flat()])))
      const { labels, annotations } = (model && !isContainer(model) && model.metadata) || {}
      const made = await cluster.client.create(manifest, {
        ...manifest,
        metadata: { ...manifest.metadata, labels, annotations },
      })
      safe.set(nameOf(manifest), { manifest, uid: made.metadata.uid })
      return manifest
    }

    function drop(manifests: any[], isDeletion: boolean) {
      for (const manifest of manifests) {
        const stays = manifest.metadata.annotations || (manifest.kind === PersistentVolumeClaim.kind && !isDeletion)
        if (!stays) safe.delete(nameOf(manifest))
        if (!stays && !isContainer(manifest)) mustGo.push(manifest)
      }
    }

    const FAULTS = [
      () => proxy.partialDiscovery(),
      () => proxy.delay(300, { stage: 'events' }),
      () => proxy.reset({ stage: 'response', match: { verb: random.pick(['patch', 'delete']) }, times: 2 }),
      () => proxy.fail(503, { match: { verb: random.pick(['get', 'list', 'delete']) }, times: 3 }),
    ]

    /** Makes the changes together and under faults, and then lets the Apps finish. */
    async function during(changes: (() => Promise<unknown>)[]) {
      const restarts = random.chance(0.5)
      if (restarts) {
        await service.manager.stop()
        proxy.partialDiscovery({ groups: [group] })
        proxy.fail(404, { match: { path: `/apis/${group}/v1` } })
        service = await start()
      }
      for (const fault of random.subset(FAULTS)) fault()
      for (const change of changes) await change()
      await sleep(1500)
      proxy.clear()
      await eventually(
        async () => {
          await assertSafe()
          const apps = await cluster.client.list(App, { namespace: t.namespace })
          const states = apps.map(({ metadata, status }) => {
            const isCurrent = status?.observedGeneration === metadata.generation
            return `${metadata.name} ${isCurrent && (status.usefulErrorMessage ?? status.conditions[0].type)}`
          })
          const isSettled = states.every((state) => state.endsWith(' ReconcileSucceeded'))
          if (apps.some(({ status }) => status?.usefulErrorMessage)) service.clock.skip(8000)
          expect(losses.length > 0 || isSettled, states.join('\n')).toBe(true)
        },
        { timeoutMs: 90_000, intervalMs: 300 },
      )
      await assertSafe()
      expect(losses).toEqual([])
      const left = await Promise.all(mustGo.map(read))
      expect(left.filter(isAlive).map(nameOf), 'left behind').toEqual([])
      mustGo = []
      for (const manifest of [...renders.values()].flat()) {
        safe.set(nameOf(manifest), { manifest, uid: (await read(manifest)).metadata.uid })
      }
    }

    let losses: string[] = []
    /** An object in a container that is being deleted is as good as lost. */
    async function assertSafe() {
      const found = await Promise.all(containers.map(read))
      const ending = containers.filter((_, at) => found[at]?.metadata.deletionTimestamp)
      const lost = await Promise.all(
        [...safe].map(async ([name, { manifest, uid }]) => {
          const now = await read(manifest)
          const isInside = ending.some(
            (each) => each.metadata.name === manifest.metadata.namespace || each.spec?.names.kind === manifest.kind,
          )
          return isAlive(now) && now.metadata.uid === uid && now.data?.by === manifest.data?.by && !isInside ? [] : name
        }),
      )
      losses = [...new Set([...losses, ...lost.flat()])]
    }

    // Nobody can keep an object from arriving between the last look into a container and its deletion. So objects arrive
    // in containers while none is on its way out, and the other way round.
    for (let round = 0; round < ROUNDS; round++) {
      const found = await Promise.all(containers.map(read))
      const places = containers.filter((_, at) => isAlive(found[at]))
      const growth = APPS.map((name) => async () => {
        const own = random.chance(0.7) ? [inventContainer()] : []
        containers.push(...own)
        const objects = [0, 1, 2].map(() => invent([...places, ...own], name))
        if (random.chance(0.4)) Object.assign(objects[0].metadata, annotated({ 'delete-strategy': 'orphan' }))
        renders.set(name, [...(renders.get(name) ?? []), ...own, ...objects])
        await write(name)
      })
      await during([...growth, () => addStranger(places)])

      const standing = [...places, ...[...renders.values()].flat().filter(isContainer)]
      const strangers = [await addStranger(standing), await addStranger(standing)]
      const shrinkage = APPS.map((name) => async () => {
        const before = renders.get(name)
        const after = round < ROUNDS - 1 && random.chance(0.7) ? random.subset(before) : []
        drop(
          before.filter((each) => !after.includes(each)),
          after.length === 0,
        )
        if (after.length > 0) return (renders.set(name, after), write(name))
        renders.delete(name)
        return cluster.client.delete(App, t.key(name))
      })
      // This one renders a name that is taken, and is deleted when it has had its try.
      const squat = async () => {
        const wanted = random.pick(strangers)
        await t.app({ fetch: inline({ ...wanted, ...(wanted.data && { data: { by: 'squatter' } }) }) }, 'squatter')
        await sleep(700)
        await cluster.client.delete(App, t.key('squatter'))
      }
      await during([...shrinkage, () => addStranger([]), squat])
    }
    expect(await cluster.client.list(App, { namespace: t.namespace })).toEqual([])
  },
)
