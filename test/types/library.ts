// Compiled, never run: the public API's types, as a user meets them.
import {
  type AccountHandle,
  type Informer,
  type KubeObject,
  type Reader,
  type UntypedObject,
  type Writer,
  connect,
  createCache,
  createManager,
  defineResource,
} from 'kube-deputy'
import { ConfigMap, Deployment, Pod } from 'kube-deputy/kinds'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

const key = { namespace: 'a', name: 'b' }
const client = connect()
const cache = createCache({ client })
const manager = createManager({ name: 'types', client })

expectTypeOf(await client.get(ConfigMap, key)).toEqualTypeOf<ConfigMap | undefined>()
expectTypeOf(await cache.list(Pod)).toEqualTypeOf<Pod[]>()
expectTypeOf(await client.list({ apiVersion: 'example.com/v1', kind: 'Any' })).toEqualTypeOf<UntypedObject[]>()
expectTypeOf(client).toExtend<Reader & Writer>()
expectTypeOf(cache).toExtend<Reader>()
expectTypeOf(cache).not.toExtend<Writer>()
expectTypeOf<AccountHandle>().toExtend<Reader & Writer & Disposable>()

// @ts-expect-error -- the data of a ConfigMap is text
await client.apply(ConfigMap, { metadata: key, data: { a: 1 } })
// @ts-expect-error -- a misspelt field
await client.create(ConfigMap, { metadata: key, date: {} })

for (const pod of await cache.list(Pod)) {
  // @ts-expect-error -- cached objects are deeply readonly
  pod.spec.containers[0]!.image = 'other'
}

expectTypeOf(cache.informer(Pod)).toExtend<Informer<Pod>>()
const slim = cache.informer(Pod, {
  transform: (pod) => ({ node: pod.spec.nodeName }),
  indexes: { node: ({ node }) => node },
})
for (const pod of await cache.list(slim, { index: { node: 'a' } })) {
  expectTypeOf(pod.node).toEqualTypeOf<string | undefined>()
  expectTypeOf(pod.metadata.uid).toEqualTypeOf<string>()
  // @ts-expect-error -- the transform dropped it
  console.log(pod.spec)
}

const Widget = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({ size: z.int() }),
  status: z.object({ ready: z.boolean() }),
})
const part = manager.task('part', (input: { size: number }) => ({ requeueAfterMs: input.size }))

manager.controller(
  Widget,
  async (widget, ctx) => {
    expectTypeOf(widget.spec.size).toEqualTypeOf<number>()
    expectTypeOf(ctx).toExtend<Reader & Writer>()
    expectTypeOf(await ctx.as('account').get(Pod, key, { rerunIf: (a, b) => a.spec !== b.spec })).toEqualTypeOf<
      Pod | undefined
    >()
    await ctx.applyStatus({ ready: true })
    // @ts-expect-error -- not a field of the status
    await ctx.applyStatus({ size: 1 })
    ctx.keep(part, 'key', widget.spec)
    // @ts-expect-error -- not the task's input
    ctx.keep(part, 'key', { size: 'large' })
  },
  { rerunIf: (previous, current) => previous.spec.size !== current.spec.size },
)

// @ts-expect-error -- a ConfigMap has no status
manager.controller(ConfigMap, (_, ctx) => ctx.applyStatus({}))

await client.patch(Deployment, key, { spec: { replicas: 3, paused: null }, metadata: { labels: { a: null } } })
const operations = [{ op: 'remove', path: '/spec/replicas' }]
await client.patch(Deployment, key, operations)
await client.patch(Widget, key, { spec: { replicas: 3 } }, { subresource: 'scale' })
await client.patch({ apiVersion: 'example.com/v1', kind: 'Any' }, key, { spec: { any: 1 } })
await client.patch(
  Pod,
  key,
  { spec: { '$setElementOrder/containers': [{ name: 'a' }], containers: [{ name: 'b', $patch: 'delete' }] } },
  { type: 'strategic' },
)
// @ts-expect-error -- a misspelt field
await client.patch(Deployment, key, { spec: { replicaz: 3 } })
// @ts-expect-error -- a value of the wrong type
await client.patch(Deployment, key, { spec: { replicas: 'three' } })
// @ts-expect-error -- only the subresource has that field
await client.patch(Widget, key, { spec: { replicas: 3 } })
// @ts-expect-error -- an operation needs a path
await client.patch(Deployment, key, [{ op: 'remove' }])
// @ts-expect-error -- nothing names the object
await client.apply(ConfigMap, { data: {} })
// @ts-expect-error -- nor here
await client.update(ConfigMap, { data: {} })

slim.peekAll({ node: 'a' })
expectTypeOf(slim).toExtend<Informer<KubeObject>>()
// @ts-expect-error -- no such index
slim.peekAll({ nodes: 'a' })
// @ts-expect-error -- no such index
await cache.list(slim, { index: { nodes: 'a' } })
// @ts-expect-error -- a kind has no indexes
await cache.list(Pod, { index: { node: 'a' } })
// @ts-expect-error -- nor has this informer
await cache.list(cache.informer(Pod), { index: { node: 'a' } })

const ready = { type: 'Ready', status: 'True', reason: 'Done' } as const
manager.controller(Deployment, (_, ctx) => ctx.setCondition(ready), { reportErrors: 'Ready' })
manager.controller({ apiVersion: 'example.com/v1', kind: 'Any' }, (_, ctx) => ctx.setCondition(ready))
// @ts-expect-error -- this status has no conditions
manager.controller(Widget, (_, ctx) => ctx.removeCondition('Ready'))
// @ts-expect-error -- a ConfigMap has none either
manager.controller(ConfigMap, () => {}, { reportErrors: 'Ready' })
manager.controller(ConfigMap, async (_, ctx) => {
  ctx.log.info('text')
  ctx.log.child({ a: 1 }).warn({ b: 2 }, 'text')
  await ctx.list(slim, { index: { node: 'a' } })
  // @ts-expect-error -- no such index
  await ctx.list(slim, { index: { nodes: 'a' } })
  // @ts-expect-error -- no conditions
  ctx.setCondition(ready)
})

export async function waits(client: import('kube-deputy').Client): Promise<void> {
  const { eventually } = await import('kube-deputy/testing')
  const find = (): Promise<object | undefined> => client.get({ apiVersion: 'v1', kind: 'Namespace' }, { name: 'a' })
  await eventually(async () => (await find()) !== undefined)
  await eventually(async () => {
    await find()
  })
  // @ts-expect-error It would pass at once.
  await eventually(find)
}
