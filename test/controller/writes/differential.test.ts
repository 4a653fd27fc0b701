// Seeded sequences of drafts, with another manager's edits between them. A plain create is the reference.
import fc from 'fast-check'
import { Deployment, Secret, Service, StatefulSet } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { minorVersion } from '../../../src/resource/install.js'
import { useCluster } from '../../support/cluster.js'
import { Site, setUp, workload } from './support.js'

const world = useCluster()
beforeAll(() => world.cluster.install(Site))
const SEED = Number(process.env.SEED ?? 1)
const SEQUENCES = Number(process.env.SEQUENCES ?? 4)
const STEPS = 8

const one = fc.constantFrom
/** Charts render a field without a value at any depth. */
const orNull = (field: fc.Arbitrary<unknown>) =>
  fc.oneof({ arbitrary: field, weight: 5 }, { arbitrary: one(null), weight: 1 })
const some = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, orNull(field)])), {
    requiredKeys: [],
    noNullPrototype: true,
  })
const list = (item: fc.Arbitrary<unknown>) => fc.array(item, { maxLength: 3 })
const map = some({ a: one('1', '2'), 'b.c/d': one('1', '') })
const container = some({
  env: list(fc.record({ name: one('A', 'B', 'C'), value: one('1', '2') })),
  ports: one(
    [],
    [{ containerPort: 80 }],
    [{ containerPort: 81 }, { containerPort: 80 }],
    [{ containerPort: 80, protocol: null }],
    [{ containerPort: 80, protocol: '', name: null }],
    [
      { containerPort: 80, name: 'a' },
      { containerPort: 80, name: 'b' },
    ],
  ),
  args: list(one('x', 'y')),
  resources: one({}, { limits: { cpu: '0.5' } }, { limits: { cpu: '1', memory: '1Gi' } }),
  readinessProbe: one({ httpGet: { port: 80 } }, { tcpSocket: { port: 80 } }),
})
const pod = some({
  serviceAccountName: one('x', 'y'),
  volumes: one([], [{ name: 'v', emptyDir: {} }], [{ name: 'v', configMap: { name: 'c' } }]),
  hostAliases: one(
    [{ ip: '10.0.0.1', hostnames: ['a'] }],
    ['a', 'b'].map((host) => ({ ip: '10.0.0.1', hostnames: [host] })),
  ),
  nodeSelector: map,
  imagePullSecrets: one([{ name: 'a' }], [{ name: '' }], [{ name: null }, { name: 'a' }]),
})
const workloads = (spec: fc.Arbitrary<object>) => fc.tuple(container, spec, pod).map((parts) => workload({}, ...parts))
const sidecar = { spec: { template: { spec: { containers: [{ name: 'theirs', image: 'theirs' }] } } } }

const KINDS: [any, fc.Arbitrary<any>, object][] = [
  [
    Deployment,
    workloads(
      some({
        replicas: one(0, 2),
        strategy: one({ type: 'Recreate' }, { type: 'RollingUpdate' }, { rollingUpdate: { maxSurge: 2 } }),
      }),
    ),
    sidecar,
  ],
  [
    StatefulSet,
    workloads(
      some({ replicas: one(0, 2), updateStrategy: one({ type: 'OnDelete' }, { rollingUpdate: { partition: 1 } }) }),
    ),
    sidecar,
  ],
  [
    Service,
    fc
      .tuple(
        one(
          [{ port: 80 }],
          [{ port: 8080, targetPort: 80 }],
          [{ port: 80, protocol: null, targetPort: null }],
          [{ port: 80, protocol: '' }],
          [
            { name: 'b', port: 53, protocol: 'UDP' },
            { name: 'a', port: 53 },
          ],
        ),
        one({}, { type: 'NodePort' }, { type: 'LoadBalancer', externalTrafficPolicy: 'Local' }, { type: 'ClusterIP' }),
        some({ selector: map, sessionAffinity: one('ClientIP', 'None') }),
      )
      .map(([ports, type, rest]) => ({ spec: { ports, ...type, ...rest } })),
    { spec: { publishNotReadyAddresses: true } },
  ],
  [
    Secret,
    some({ stringData: some({ a: one('1', '2'), b: one('1') }), data: some({ b: one('eA=='), c: one('eA==') }) }),
    { data: { theirs: 'eA==' } },
  ],
  [
    Site,
    fc.record({
      spec: some({ pages: list(one('a', 'b')), settings: map, routes: list(fc.record({ path: one('/a', '/b') })) }),
    }),
    { spec: { size: 7 } },
  ],
]

/** What is left of an object without what the server allocates, what the other manager set, and empty maps. */
function content(object: any) {
  const ALLOCATED = /^(clusterIPs?|nodePort|healthCheckNodePort|theirs|size|publishNotReadyAddresses)$/
  const clean = (value: any): any => {
    if (typeof value !== 'object' || value === null) return value
    if (Array.isArray(value)) return value.filter((item) => item.name !== 'theirs').map(clean)
    const fields = Object.entries(value).filter(([key]) => !ALLOCATED.test(key))
    const kept = fields.map(([key, child]) => [key, clean(child)]).filter(([, child]) => child !== undefined)
    return kept.length ? Object.fromEntries(kept) : undefined
  }
  return clean({ labels: object.metadata.labels, spec: object.spec, data: object.data })
}

/**
 * Where the server defaults a part of the draft, such as a field inside an atomic list, 1.29 stores the time of an
 * apply that changes nothing else. That raises the version if a second has begun since the last one.
 */
function withoutApplyTime({ metadata, ...fields }: any) {
  const managedFields = metadata.managedFields.map((entry: any) => ({ ...entry, time: undefined }))
  return { ...fields, metadata: { ...metadata, managedFields, resourceVersion: undefined } }
}

test.each(KINDS)(
  '%o',
  async (kind, drafts, theirFields) => {
    const { key, context, client, writes } = await setUp(world)
    const { ctx } = await context()
    const step = fc.tuple(
      drafts,
      some({ labels: map }),
      one('none', 'none', 'theirs', 'drift'),
      one(false, false, true),
    )
    const sequences = fc.sample(fc.array(step, { minLength: STEPS, maxLength: STEPS }), {
      seed: SEED,
      numRuns: SEQUENCES,
    })
    const storesEveryTime = (await minorVersion(world.admin)) < 34
    const comparable = (object: unknown) => (storesEveryTime ? withoutApplyTime(object) : object)
    let skipped = 0
    for (const [at, sequence] of sequences.entries()) {
      const metadata = key(`object-${at}`)
      const theirs = { ...theirFields, metadata: { ...metadata, labels: { theirs: '' } } }
      const history: unknown[] = []
      let [draft, uid, theyWrote]: any[] = []
      for (const [fields, meta, edit, repeat] of sequence) {
        if (!draft || !repeat) draft = { ...fields, metadata: { ...metadata, ...meta } }
        const story = `seed ${SEED}: ${JSON.stringify(history.concat([[edit, draft]]))}`
        history.push([edit, draft])
        const reference = await world.admin.create(
          kind,
          { ...draft, metadata: { ...draft.metadata, name: 'reference' } },
          { dryRun: true },
        )
        if (uid && edit !== 'none') {
          const ours = draft.metadata.labels?.a && (await world.admin.get(kind, metadata))!.metadata.labels?.a
          const edited = await (edit === 'theirs'
            ? world.admin.patch(kind, metadata, theirs, {
                type: kind === Site ? 'merge' : 'strategic',
                fieldManager: 'other',
              })
            : world.admin.patch(
                kind,
                metadata,
                { metadata: { labels: ours ? { a: 'drift' } : {} } },
                { fieldManager: 'drift' },
              ))
          theyWrote ||= edit === 'theirs'
          await eventually(
            async () => (await ctx.get(kind, metadata))?.metadata.resourceVersion === edited.metadata.resourceVersion,
            { intervalMs: 5 },
          )
        }

        const sent = writes().length
        await ctx.apply(kind, draft).catch((error: Error) => expect.fail(`${error.message}\n${story}`))
        const stored: any = await world.admin.get(kind, metadata)
        expect(stored.metadata.uid, story).toBe((uid ??= stored.metadata.uid))
        expect(content(stored), story).toEqual(content(reference))
        if (theyWrote) {
          const owned = stored.metadata.managedFields.find(({ manager }: any) => manager === 'other')?.fieldsV1
          expect(Object.keys(owned), story).toEqual(
            Object.keys(theirs)
              .map((name) => `f:${name}`)
              .sort(),
          )
          expect(stored.metadata.labels.theirs, story).toBe('')
          if (theirFields === sidecar)
            expect(stored.spec.template.spec.containers, story).toContainEqual(
              expect.objectContaining({ name: 'theirs' }),
            )
          else expect(stored, story).toMatchObject(theirFields)
        }
        if (writes().length > sent) continue
        skipped++
        // A plain client has no cache, and so always sends.
        const unskipped: any = await client.apply(kind, draft, { fieldManager: 'test', force: true })
        expect(comparable(unskipped), story).toEqual(comparable(stored))
      }
    }
    expect(skipped).toBeGreaterThan(0)
  },
  600_000,
)
