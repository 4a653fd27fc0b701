// Small controllers, each with one bug of a kind that Sieve (OSDI 2022) found in real ones, and its correction.
import { randomUUID } from 'node:crypto'
import { defineResource } from 'kube-deputy'
import { ConfigMap, PersistentVolumeClaim, Secret } from 'kube-deputy/kinds'
import type { CheckOptions } from 'kube-deputy/testing'
import { z } from 'zod'

export const Database = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Database',
  spec: z.object({ size: z.int().default(1), source: z.string().optional(), paused: z.boolean().optional() }),
  status: z.object({ id: z.string().optional(), size: z.int().optional(), phase: z.string().optional() }),
})

/** A provider outside the cluster, which gives each instance a random ID. */
export class Cloud {
  readonly instances = new Map<string, { namespace: string; tag: string; size?: number; password?: string }>()
  create(namespace: string, tag: string, fields = {}) {
    const id = `i-${randomUUID().slice(0, 8)}`
    this.instances.set(id, { namespace, tag, ...fields })
    return id
  }
  find = (namespace: string, tag: string) => [...this.of(namespace)].find(([, each]) => each.tag === tag)?.[0]
  ensure = (namespace: string, tag: string) => this.find(namespace, tag) ?? this.create(namespace, tag)
  set = (id: string, fields: object) => Object.assign(this.instances.get(id)!, fields)
  remove = (id?: string) => void this.instances.delete(id ?? '')
  of = (namespace: string) => new Map([...this.instances].filter(([, each]) => each.namespace === namespace))
}

type Scenario = Omit<CheckOptions, 'cluster'>

export interface Specimen {
  readonly bug: string
  /** A fault that shows it. */
  readonly fault: RegExp
  /** The schedule's name for `replay`. */
  readonly schedule: string
  build(fixed: boolean, cloud: Cloud): Scenario
}

const key = (namespace: string, name = 'a') => ({ namespace, name })
export const create =
  (spec = {}) =>
  (client, namespace) =>
    client.create(Database, { metadata: key(namespace), spec })
export const edit = (spec: object) => (client, namespace) => client.patch(Database, key(namespace), { spec })
export const remove = (client, namespace) => client.delete(Database, key(namespace))
const put =
  (name: string, data = {}) =>
  (client, namespace) =>
    client.apply(ConfigMap, { metadata: key(namespace, name), data })
const both =
  (...steps) =>
  async (client, namespace) => {
    for (const step of steps) await step(client, namespace)
  }
const child = ({ metadata }, suffix = '') => key(metadata.namespace, metadata.name + suffix)
const claim = (metadata) => ({
  metadata,
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
})
const run =
  (reconcile, options = {}) =>
  (manager) =>
    manager.controller(Database, reconcile, options)

export const SPECIMENS: Specimen[] = [
  {
    bug: 'one child stands for both, so a crash between them skips the second',
    fault: /^crash before write 2 \(patch Secret a\)/,
    schedule: 'crash-before patch Secret 1.1',
    build: (fixed) => ({
      setUp: run(async (db, ctx) => {
        if (!fixed && (await ctx.get(ConfigMap, child(db)))) return
        await ctx.apply(ConfigMap, { metadata: child(db) }, { owner: db })
        await ctx.apply(Secret, { metadata: child(db) }, { owner: db })
      }),
      steps: [create(), remove],
    }),
  },
  {
    bug: 'the status records a resize before it is done',
    fault: /^crash after write 2/,
    schedule: 'crash-after patch Database/status 2.1',
    build: (fixed, cloud) => ({
      setUp: run(async ({ metadata, spec: { size }, status }, ctx) => {
        if (status?.size === size) return
        if (!fixed) await ctx.patchStatus({ size })
        cloud.set(cloud.ensure(metadata.namespace, metadata.name), { size })
        if (fixed) await ctx.patchStatus({ size })
      }),
      steps: [create(), edit({ size: 2 })],
      snapshot: cloud.of,
    }),
  },
  {
    bug: 'the finalizer goes before the instance does',
    fault: /^crash after write 2/,
    schedule: 'crash-after patch Database 2.1',
    build: (fixed, cloud) => ({
      setUp: run(async ({ metadata: { namespace, name, deletionTimestamp } }, ctx) => {
        if (!deletionTimestamp) {
          await ctx.addFinalizer('example.com/instance')
          return void cloud.ensure(namespace, name)
        }
        if (!fixed) await ctx.removeFinalizer('example.com/instance')
        cloud.remove(cloud.find(namespace, name))
        if (fixed) await ctx.removeFinalizer('example.com/instance')
      }),
      steps: [create(), remove],
      snapshot: cloud.of,
    }),
  },
  {
    bug: 'a password is given to the cloud before it is stored, so a second try stores another',
    fault: /^crash before write 1 \(create Secret a\)/,
    schedule: 'crash-before create Secret 1.1',
    build: (fixed, cloud) => ({
      setUp: run(async (db, ctx) => {
        const { namespace, name } = db.metadata
        const provision = (password) => cloud.find(namespace, name) ?? cloud.create(namespace, name, { password })
        const password = randomUUID()
        if (!fixed) provision(password)
        const secret = await ctx.ensure(Secret, child(db), () => ({ stringData: { password } }), { owner: db })
        provision(atob(secret.data.password))
      }),
      steps: [create()],
      snapshot: cloud.of,
    }),
  },
  {
    bug: 'an instance is known only by the ID in the status',
    fault: /^crash before write 1 \(patch Database a\/status\)/,
    schedule: 'crash-before patch Database/status 1.1',
    build: (fixed, cloud) => ({
      setUp: run(async ({ metadata: { namespace, name }, status }, ctx) => {
        if (!status?.id)
          await ctx.patchStatus({ id: fixed ? cloud.ensure(namespace, name) : cloud.create(namespace, name) })
      }),
      steps: [create()],
      snapshot: cloud.of,
    }),
  },
  {
    bug: 'a child with a generated name is made again when the reply is lost',
    fault: /^lost reply to write 1 \(create ConfigMap backup-\*\)/,
    schedule: 'lost-reply create ConfigMap 1.1',
    build: (fixed) => ({
      setUp: run(async (db, ctx) => {
        if (db.status?.id) return
        const { namespace } = db.metadata
        const [found] = fixed ? await ctx.list(ConfigMap, { namespace, labels: 'backup', live: true }) : []
        const metadata = { namespace, generateName: 'backup-', labels: { backup: 'yes' } }
        await ctx.patchStatus({ id: (found ?? (await ctx.create(ConfigMap, { metadata }))).metadata.name })
      }),
      steps: [create()],
    }),
  },
  {
    bug: 'an instance is rolled back on an error, though the write that names it went through',
    fault: /^lost reply to write 1/,
    schedule: 'lost-reply patch Database/status 1.1',
    build: (fixed, cloud) => ({
      setUp: run(async ({ metadata: { namespace, name } }, ctx) => {
        if ((await ctx.get(Database, key(namespace), { live: true }))?.status?.id) return
        const id = cloud.ensure(namespace, name)
        try {
          await ctx.patchStatus({ id })
        } catch (error) {
          if (!fixed) cloud.remove(id)
          throw error
        }
      }),
      steps: [create()],
      snapshot: cloud.of,
    }),
  },
  {
    bug: 'a create that finds its own earlier object fails for ever',
    fault: /^lost reply to write 1/,
    schedule: 'lost-reply create ConfigMap 1.1',
    build: (fixed) => ({
      setUp: run(async (db, ctx) => {
        if (db.status?.phase) return
        await (fixed ? ctx.ensure(ConfigMap, child(db), () => ({})) : ctx.create(ConfigMap, { metadata: child(db) }))
        await ctx.patchStatus({ phase: 'Ready' })
      }),
      steps: [create()],
    }),
  },
  {
    bug: 'a volume is deleted because the cache has yet to show its new source',
    fault: /^watch of ConfigMap held back during step 2/,
    schedule: 'late-watch ConfigMap 2-2',
    build: (fixed) => ({
      setUp: run(async (db, ctx) => {
        const { namespace } = db.metadata
        const has = async (live) =>
          (await ctx.list(ConfigMap, { namespace, live })).some(({ metadata }) => metadata.name === db.spec.source)
        if ((await has(false)) || (fixed && (await has(true)))) await ctx.apply(PersistentVolumeClaim, claim(child(db)))
        else await ctx.delete(PersistentVolumeClaim, child(db))
      }),
      steps: [both(put('old'), create({ source: 'old' })), both(put('new'), edit({ source: 'new' }))],
    }),
  },
  {
    bug: 'a sweeper deletes a Secret whose Database it has not heard of yet',
    fault: /^watch of Database held back during step 1/,
    schedule: 'late-watch Database 1-1',
    build: (fixed) => ({
      setUp(manager) {
        const databases = manager.cache.informer(Database)
        manager.controller(Secret, async ({ metadata }, ctx) => {
          if (!(await ctx.get(databases, metadata)) && !(fixed && (await ctx.get(Database, metadata, { live: true }))))
            await ctx.delete(Secret, metadata)
        })
      },
      steps: [
        async (client, namespace) => {
          await create()(client, namespace)
          // Long enough for an ordinary test to pass.
          await new Promise((resolve) => setTimeout(resolve, 150))
          await client.create(Secret, { metadata: key(namespace) })
        },
      ],
    }),
  },
  {
    bug: 'an instance is deleted only if the controller sees the deletion',
    fault: /^controller down during step 2/,
    schedule: 'down 2-2',
    build: (fixed, cloud) => {
      const cleanup = ({ metadata }) => cloud.remove(cloud.find(metadata.namespace, metadata.name))
      const reconcile = ({ metadata }) => void cloud.ensure(metadata.namespace, metadata.name)
      return {
        setUp(manager) {
          if (!fixed) manager.cache.informer(Database).on(({ type, object }) => type === 'delete' && cleanup(object))
          run(reconcile, fixed ? { finalizer: { name: 'example.com/instance', cleanup } } : {})(manager)
        },
        steps: [create(), remove],
        snapshot: cloud.of,
      }
    },
  },
  {
    bug: 'a scale-down removes one member, so two that are seen as one leave a member behind',
    fault: /^steps 2 to 3 seen as one change/,
    schedule: 'unseen 2-3',
    build: (fixed) => ({
      setUp: run(async (db, ctx) => {
        const { size } = db.spec
        for (let at = 0; at < size; at++) await ctx.apply(ConfigMap, { metadata: child(db, `-${at}`) }, { owner: db })
        await (fixed ? ctx.prune(ConfigMap) : ctx.delete(ConfigMap, child(db, `-${size}`)))
      }),
      steps: [create({ size: 3 }), edit({ size: 2 }), edit({ size: 1 })],
    }),
  },
  {
    bug: 'a Database that was recreated unseen adopts the child of its namesake',
    fault: /^steps 2 to 3 seen as one change/,
    schedule: 'unseen 2-3',
    build: (fixed) => ({
      setUp: run(async (db, ctx) => {
        const existing = await ctx.get(ConfigMap, child(db))
        const data = { createdWith: String(db.spec.size) }
        const isOurs = existing?.metadata.ownerReferences?.[0].uid === db.metadata.uid
        if (existing && !isOurs && fixed) await ctx.delete(ConfigMap, child(db))
        const ownerReferences = [{ apiVersion: Database.apiVersion, kind: 'Database', name: 'a', uid: db.metadata.uid }]
        if (!existing || (fixed && !isOurs))
          await ctx.create(ConfigMap, { metadata: { ...child(db), ownerReferences }, data })
        else if (!isOurs) await ctx.patch(ConfigMap, child(db), { metadata: { ownerReferences } })
      }),
      steps: [create({ size: 1 }), remove, create({ size: 2 })],
    }),
  },
]
