import { ConfigError, type Kind } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Deployment, Secret, Service, StatefulSet } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { parseManifests } from '../../../src/support/manifests/index.js'
import { rule, settled, useCluster } from '../../support/cluster.js'
import { RULES, Site, WRITE, group, setUp, workload } from './support.js'

const world = useCluster()
const Blob: Kind<any> = { apiVersion: `${group}/v1`, kind: 'Blob' }
const blobs = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Blob, plural: blobs}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            limit: {type: integer, format: int64, maximum: 9223372036854775000}
`
beforeAll(() => world.cluster.install(Site, parseManifests(blobs, 'blobs.yaml')[0]!.object))

const managersOf = (object: any) =>
  object.metadata.managedFields.map((entry: any) => `${entry.manager} ${entry.operation}`).sort()
const containerOf = (object: any) => object.spec.template.spec.containers[0]
const env = (...pairs: string[]) => pairs.map((pair) => ({ name: pair.split('=')[0], value: pair.split('=')[1] }))

describe.each(['ctx', 'client'])('what a create accepts, apply reaches: %s', (through) => {
  async function prepare() {
    const scene = await setUp(world)
    const actor: any = through === 'ctx' ? (await scene.context()).ctx : scene.client
    const metadata = scene.key('a')
    const apply = (kind: Kind<any>, draft: object, options = {}) =>
      actor.apply(kind, draft, { force: true, fieldManager: 'test', ...options })
    const read = (kind: Kind<any>) => world.admin.get(kind, metadata)
    return { ...scene, metadata, apply, read }
  }

  test("repeated variables and ports are kept in order, in one rollout each, beside another manager's", async () => {
    const { metadata, apply, read } = await prepare()
    const ports = ['http', 'metrics'].map((name) => ({ name, containerPort: 80 }))
    const first = env('MODE=a', 'X=$(MODE)', 'MODE=b')
    for (const _ of [1, 2]) await apply(Deployment, workload(metadata, { env: first, ports }))
    expect(containerOf(await read(Deployment))).toMatchObject({ env: first, ports })
    expect((await read(Deployment)).metadata.generation).toBe(1)

    const theirs = { metadata, spec: { template: { spec: { containers: [{ name: 'main', env: env('THEIRS=1') }] } } } }
    await world.admin.patch(Deployment, metadata, theirs, { type: 'strategic', fieldManager: 'other' })
    const ours = async () => containerOf(await read(Deployment)).env.filter(({ name }: any) => name !== 'THEIRS')
    for (const next of [env('MODE=c', 'MODE=d', 'Y=1'), env('MODE=e'), env('MODE=f', 'MODE=g'), env('Y=1')]) {
      const before = (await read(Deployment)).metadata.generation
      await apply(Deployment, workload(metadata, { env: next }))
      const stored = await read(Deployment)
      expect([await ours(), stored.metadata.generation]).toEqual([next, before + 1])
      expect(containerOf(stored).env).toContainEqual(env('THEIRS=1')[0])
      expect(containerOf(stored).ports).toBeUndefined()
      expect(managersOf(stored)).toEqual(['other Update', 'test Apply'])
    }
  })

  test("the server's own defaults give way, but not what another manager has set", async () => {
    const { metadata, apply, read } = await prepare()
    const { uid } = (await apply(Deployment, workload(metadata, {}, {}, { volumes: [{ name: 'v' }] }))).metadata
    const volumes = [{ name: 'v', configMap: { name: 'c' } }]
    await apply(Deployment, workload(metadata, {}, { strategy: { type: 'Recreate' } }, { volumes }))
    expect(await read(Deployment)).toMatchObject({ metadata: { uid }, spec: { template: { spec: { volumes } } } })
    expect((await read(Deployment)).spec.strategy).toEqual({ type: 'Recreate' })
    await apply(StatefulSet, workload(metadata))
    await apply(StatefulSet, workload(metadata, {}, { updateStrategy: { type: 'OnDelete' } }))
    expect((await read(StatefulSet)).spec.updateStrategy).toEqual({ type: 'OnDelete' })

    await apply(Deployment, workload(metadata))
    await world.admin.patch(
      Deployment,
      metadata,
      { spec: { strategy: { rollingUpdate: { maxSurge: 7 } } } },
      { fieldManager: 'other' },
    )
    await expect(apply(Deployment, workload(metadata, {}, { strategy: { type: 'Recreate' } }))).rejects.toThrow(
      'rollingUpdate: Forbidden',
    )
    expect((await read(Deployment)).spec.strategy.rollingUpdate.maxSurge).toBe(7)
  })

  test('a pod template that stops naming an account stops running as it', async () => {
    const { metadata, apply, read } = await prepare()
    await apply(Deployment, workload(metadata, {}, {}, { serviceAccountName: 'powerful' }))
    await apply(Deployment, workload(metadata))
    expect((await read(Deployment)).spec.template.spec.serviceAccountName).toBeUndefined()
  })

  test('a map of a custom kind can be emptied, and a null is dropped', async () => {
    const { metadata, apply, read } = await prepare()
    await apply(Site, { metadata, spec: { settings: { a: '1' }, size: null } })
    await apply(Site, { metadata, spec: { settings: {} } })
    expect((await read(Site)).spec).toEqual({ settings: {} })
  })

  test("a key that leaves a Secret's stringData leaves the Secret", async () => {
    const { metadata, apply, read } = await prepare()
    await apply(Secret, { metadata, stringData: { leaver: 'é' } })
    await apply(Secret, { metadata, stringData: { joiner: 'é' } })
    expect((await read(Secret)).data).toEqual({ joiner: 'w6k=' })
  })

  test('an unknown field is an error, unless onUnknownField drops it', async () => {
    const { metadata, apply, read } = await prepare()
    const draft = workload(metadata, { 'not.here': 1 }, { extra: true })
    await expect(apply(Deployment, draft)).rejects.toThrow('field not declared in schema')
    for (const _ of [1, 2]) {
      const dropped: string[] = []
      await apply(Deployment, draft, { onUnknownField: (path: string) => dropped.push(path) })
      expect(dropped.sort()).toEqual(['spec.extra', 'spec.template.spec.containers[name="main"].not.here'])
    }
    expect(containerOf(await read(Deployment)).image).toBe('image:1')
  })

  test('createOnly fields are set once, and then left to others', async () => {
    const { metadata, apply, read } = await prepare()
    const createOnly = [
      '/spec/replicas',
      '/spec/template/spec/containers/0/image',
      '/spec/template/spec/containers/0/args/1',
    ]
    const draft = (version: string) =>
      workload(metadata, { image: `image:${version}`, args: [version, version] }, { replicas: 3 })
    await apply(Deployment, draft('1'), { createOnly })
    await apply(Deployment, draft('2'), { createOnly })
    expect((await read(Deployment)).spec.replicas).toBe(3)
    // Without force, so nobody may own the field.
    await world.admin.apply(Deployment, { metadata, spec: { replicas: 9 } }, { fieldManager: 'autoscaler' })
    await apply(Deployment, draft('3'), { createOnly })
    const stored = await read(Deployment)
    expect([stored.spec.replicas, containerOf(stored)]).toMatchObject([9, { image: 'image:1', args: ['3', '1'] }])

    for (const password of ['first', 'second'])
      await apply(Secret, { metadata, stringData: { password } }, { createOnly: ['/stringData/password'] })
    expect((await read(Secret)).data).toEqual({ password: btoa('first') })
    await expect(apply(Secret, { metadata }, { createOnly: ['data.x'] })).rejects.toThrow(ConfigError)
  })

  test('a createOnly field stays when the last of its neighbours leaves the draft', async () => {
    const { metadata, apply, read } = await prepare()
    for (const data of [{ once: '1', other: '' }, { once: '2' }, { once: '3' }]) {
      await apply(ConfigMap, { metadata, data }, { createOnly: ['/data/once'] })
      expect((await read(ConfigMap)).data).toEqual({ ...data, once: '1' })
    }
  })

  test("takeOver drops an earlier manager's fields, but not its finalizers or anyone else's", async () => {
    const { metadata, apply, read } = await prepare()
    const old = { ...metadata, labels: { old: '' }, finalizers: ['example.com/keep'] }
    const before = await world.admin.create(
      Service,
      { metadata: old, spec: { ports: [{ port: 80 }] } },
      { fieldManager: 'kubectl' },
    )
    await world.admin.patch(Service, metadata, { metadata: { labels: { theirs: '' } } }, { fieldManager: 'other' })
    const draft = { metadata, spec: { ports: [{ name: 'http', port: 8080 }] } }
    await expect(apply(Service, draft)).rejects.toMatchObject({ code: 422 })
    const untouched = await read(Service)
    const foreseen = await apply(Service, draft, { takeOver: ['kubectl'], dryRun: true })
    expect(await read(Service)).toEqual(untouched)
    await apply(Service, draft, { takeOver: ['kubectl'] })
    const { metadata: after, spec } = await read(Service)
    expect([foreseen.metadata.labels, foreseen.spec]).toEqual([after.labels, spec])
    expect([after.uid, after.labels, after.finalizers]).toEqual([before.metadata.uid, { theirs: '' }, old.finalizers])
    expect(spec).toMatchObject({ clusterIP: before.spec?.clusterIP, ports: [{ port: 8080 }] })
  })

  test.each(['http', undefined])('force replaces a port named %s whose number another has changed', async (name) => {
    const { metadata, apply, read } = await prepare()
    const draft = { metadata, spec: { ports: [{ name, port: 80 }] } }
    const theirs = name ? [{ name: 'theirs', port: 90 }] : []
    const numbers = ({ spec }: any) => spec.ports.map(({ port }: any) => port).sort()
    await apply(Service, draft)
    await world.admin.patch(
      Service,
      metadata,
      { spec: { ports: [{ name, port: 81 }, ...theirs] } },
      { fieldManager: 'other' },
    )
    const invalid = { metadata, spec: { ports: [80, 82].map((port) => ({ name, port })) } }
    await expect(apply(Service, invalid)).rejects.toMatchObject({ code: 422 })
    await expect(apply(Service, draft, { force: false })).rejects.toMatchObject({ code: 422 })
    const wanted = name ? [80, 90] : [80]
    expect(numbers(await apply(Service, draft, { dryRun: true }))).toEqual(wanted)
    expect(numbers(await read(Service))).toContain(81)
    expect(numbers(await apply(Service, draft))).toEqual(wanted)
  })

  test('recreate replaces an object only when it must, and never with one that cannot be created', async () => {
    const { metadata, apply } = await prepare()
    const uidAfter = async (data: object, recreate: string, more = { immutable: true }) =>
      (await apply(ConfigMap, { metadata, data, ...more }, { recreate })).metadata.uid
    const first = await uidAfter({ v: '1' }, 'if-immutable')
    expect(await uidAfter({ v: '1' }, 'if-changed')).toBe(first)
    await expect(uidAfter({ 'bad key': '' }, 'if-immutable')).rejects.toMatchObject({ code: 422 })
    expect((await world.admin.get(ConfigMap, metadata))?.metadata.uid).toBe(first)
    const second = await uidAfter({ v: '2' }, 'if-immutable', { immutable: false })
    const third = await uidAfter({ v: '3' }, 'if-immutable', { immutable: false })
    expect([second === first, third === second]).toEqual([false, true])
    expect(await uidAfter({ v: '4' }, 'if-changed', { immutable: false })).not.toBe(third)
  })
})

test('keys that the first release applied as stringData go when they are dropped', async () => {
  const { namespace, key, context } = await setUp(world)
  await world.admin.request({
    method: 'PATCH',
    path: `/api/v1/namespaces/${namespace}/secrets/a`,
    query: { fieldManager: 'test' },
    headers: { 'content-type': 'application/apply-patch+yaml' },
    body: { ...Secret, metadata: key('a'), stringData: { leaver: 'x', stayer: 'x' } },
  })
  await (await context()).ctx.apply(Secret, { metadata: key('a'), stringData: { stayer: 'x' } })
  expect((await world.admin.get(Secret, key('a')))?.data).toEqual({ stayer: 'eA==' })
})

describe('a write that would change nothing', () => {
  async function controller(scene: Awaited<ReturnType<typeof setUp>>, resources = {}) {
    const manager = scene.manager()
    const state = { runs: 0, data: { a: '1', b: '2' } as object }
    const { trigger } = manager.controller(Site, async (owner, ctx) => {
      const metadata = scene.key('child')
      await ctx.apply(ConfigMap, { metadata, data: state.data as never }, { owner })
      await ctx.apply(Secret, { metadata, stringData: { a: '1' } }, { owner })
      await ctx.apply(
        Deployment,
        workload(metadata, { env: env('B=1', 'A=2'), ports: [{ containerPort: 80 }], ...resources }),
        { owner },
      )
      await ctx.applyStatus({ id: 'x', conditions: [ctx.condition({ type: 'Ready', status: 'True', reason: 'Done' })] })
      state.runs++
    })
    await manager.start()
    const again = async () => {
      const before = await settled(() => state.runs + 1, 150)
      trigger()
      await eventually(() => state.runs >= before)
    }
    await eventually(() => state.runs > 0)
    return { manager, state, again }
  }

  test('is not sent, even after a restart, while drift and removals are', async () => {
    const scene = await setUp(world)
    await scene.site('owner')
    const first = await controller(scene)
    for (let run = 0; run < 5; run++) await first.again()
    await first.manager.stop()
    const { state, again } = await controller(scene)
    expect(scene.writes()).toHaveLength(4)

    const data = async () => (await world.admin.get(ConfigMap, scene.key('child')))?.data
    await world.admin.patch(ConfigMap, scene.key('child'), { data: { a: 'drift', theirs: '' } })
    await eventually(async () => expect(await data()).toEqual({ a: '1', b: '2', theirs: '' }))
    state.data = { a: '1' }
    await again()
    expect(await data()).toEqual({ a: '1', theirs: '' })
    expect(scene.writes()).toHaveLength(6)
  })

  test('is not sent again when the server has normalised a value', async () => {
    const scene = await setUp(world)
    await scene.site('owner')
    // The server rounds the one, and fills in the other.
    const { again } = await controller(scene, { resources: { limits: { cpu: '0.0005' } }, imagePullPolicy: '' })
    for (let replicas = 0; replicas < 3; replicas++) {
      await again()
      await world.admin.patch(Deployment, scene.key('child'), { status: { replicas } }, { subresource: 'status' })
    }
    await again()
    expect(scene.writes()).toHaveLength(4)
  })

  test("is not sent after a restart for the server's usual defaults and spellings, unless a value changes", async () => {
    const scene = await setUp(world)
    await scene.site('owner')
    const usual = (cpu: unknown, privileged?: boolean) => ({
      resources: { limits: { cpu, memory: '1024Mi' } },
      env: [...env('A='), { name: 'B', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
      tty: false,
      securityContext: { privileged },
    })
    const writesFor = async (container: object) => {
      await (await controller(scene, container)).manager.stop()
      return scene.writes().length
    }
    expect([await writesFor(usual(0.5)), await writesFor(usual('0.5'))]).toEqual([4, 4])
    expect([await writesFor(usual(0.6)), await writesFor(usual(0.6, false))]).toEqual([5, 6])
  })

  test('is sent where only polling could tell', async () => {
    const scene = await setUp(world, [RULES[0]!, rule(['configmaps'], ['list', 'create', 'patch'])])
    const { ctx } = await scene.context()
    const apply = () => ctx.apply(ConfigMap, { metadata: scene.key('a'), data: { a: '1' } })
    await apply()
    await eventually(() =>
      scene.proxy.requests.some(({ verb, code, query }) => verb === 'watch' && code === 403 && query.resourceVersion),
    )
    await settled(() => scene.proxy.requests.length, 100)
    await world.admin.patch(ConfigMap, scene.key('a'), { data: { a: 'drift' } })
    expect((await apply()).data).toEqual({ a: '1' })
  })
})

describe('integers past 2^53', () => {
  const [A, B, MAX] = ['1234567890123456789', '1234567890123456790', '9223372036854775807']

  async function prepare(spec: string) {
    const scene = await setUp(world, [...RULES, rule(['blobs'], [...WRITE, 'get', 'update'], group)])
    const put = (name: string, yaml: string) => {
      const text = `{apiVersion: example.com/v1, kind: Blob, metadata: ${JSON.stringify(scene.key(name))}, spec: ${yaml}}`
      return world.admin.apply(Blob, parseManifests(text, 'blob.yaml')[0]!.object)
    }
    // As YAML, which no JSON parser here has touched.
    const digits = async (name: string) => {
      const path = `/apis/example.com/v1/namespaces/${scene.namespace}/blobs/${name}`
      const text = await world.admin.request({ path, headers: { accept: 'application/yaml' } })
      return (text as string).split('\nspec:')[1]!.match(/-?\d{16,}/g)
    }
    await put('a', spec)
    return { ...scene, put, digits }
  }

  test('stay exact when deployed, read and written back', async () => {
    const { client, key, digits } = await prepare(`{a: ${A}, b: ${B}, list: [${MAX}, -${A}], text: "${A}"}`)
    const wanted = [A, B, MAX, `-${A}`, A]
    expect(await digits('a')).toEqual(wanted)
    const read = await client.get(Blob, key('a'))
    expect(read.spec.a).toBe(BigInt(A))
    const updated = await client.update(Blob, { ...read, spec: { ...read.spec, more: 1 } })
    await client.update(Blob, { ...structuredClone(updated), limit: 1 })
    expect(await digits('a')).toEqual(wanted)
    const crd: any = await world.admin.get(CustomResourceDefinition, { name: 'blobs.example.com' })
    expect(crd.spec.versions[0].schema.openAPIV3Schema.properties.limit.maximum).toBe(9223372036854775000)
  })

  test('stay exact when copied, and a change of the last digit is a change', async () => {
    const { key, put, digits, context } = await prepare(`{id: ${A}}`)
    const { ctx } = await context()
    const copy = async () => {
      const source = await ctx.get(Blob, key('a'))
      await ctx.apply(Blob, { metadata: key('whole'), spec: source.spec })
    }
    await ctx.apply(Blob, { metadata: key('field'), spec: { renamed: (await ctx.get(Blob, key('a'))).spec.id } })
    await copy()
    expect([await digits('field'), await digits('whole')]).toEqual([[A], [A]])
    await put('a', `{id: ${B}}`)
    await eventually(async () => expect(await copy().then(() => digits('whole'))).toEqual([B]))
  })

  test("keep their own digits when copied alone, and never lend them to another's number", async () => {
    const { client, key, digits } = await prepare(`{a: ${A}, b: ${B}, near: 1798761600000000077}`)
    const { spec } = await client.get(Blob, key('a'))
    const copies = { a: spec.b, b: spec.a, c: 1798761600000000000, d: 1e18, e: 9007199254740995n }
    await client.create(Blob, { metadata: key('b'), spec: copies })
    expect(await digits('b')).toEqual([B, A, '1798761600000000000', '1000000000000000000', '9007199254740995'])
  })
})
