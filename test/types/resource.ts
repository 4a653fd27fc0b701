import { type Client, type Condition, defineResource, type Kind } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Pod } from 'kube-deputy/kinds'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

const names = { group: 'example.com', version: 'v1', kind: 'Mirror' }
const Mirror = defineResource({
  ...names,
  spec: z.object({
    from: z.object({ name: z.string() }),
    copies: z.int().default(1),
    tags: z.array(z.string()).optional(),
  }),
  status: z.object({ keys: z.int() }),
  conditions: true,
})
type Mirror = ReturnType<typeof Mirror.parse>

expectTypeOf(Mirror).toExtend<Kind<Mirror>>()
expectTypeOf<Mirror['spec']>().toEqualTypeOf<{
  readonly from: { readonly name: string }
  readonly copies: number
  readonly tags?: readonly string[] | undefined
}>()
expectTypeOf<Mirror['status']>().toEqualTypeOf<
  { readonly keys: number; readonly conditions?: readonly Condition[] } | undefined
>()
expectTypeOf<Mirror['metadata']['namespace']>().toEqualTypeOf<string>()

const Zone = defineResource({ ...names, scope: 'Cluster', spec: z.object({}), status: z.object({ up: z.boolean() }) })
type Zone = ReturnType<typeof Zone.parse>
expectTypeOf<Zone['metadata']['namespace']>().toEqualTypeOf<string | undefined>()
expectTypeOf<Zone['status']>().toEqualTypeOf<{ readonly up: boolean } | undefined>()

export async function usage(client: Client): Promise<void> {
  await client.apply(CustomResourceDefinition, Mirror.crd)
  expectTypeOf(await client.get(Mirror, { name: 'a' })).toEqualTypeOf<Mirror | undefined>()
  await client.create(Mirror, { metadata: { name: 'a' }, spec: { from: { name: 'b' } } })
  // @ts-expect-error: copies is a number
  await client.create(Mirror, { spec: { copies: 'two' } })
  // @ts-expect-error: a spec is a schema
  defineResource({ ...names, spec: { from: z.string() } })

  expectTypeOf((await client.list(Pod)).map((pod) => pod.spec.containers.length)).toEqualTypeOf<number[]>()
  expectTypeOf((await client.get(ConfigMap, { name: 'a' }))?.data).toEqualTypeOf<
    Readonly<Record<string, string>> | undefined
  >()
}

const Database = defineResource({
  ...names,
  spec: z.object({ replicas: z.int(), tier: z.string().default('small') }),
  status: z.object({ ready: z.int() }),
  conditions: true,
  olderVersions: {
    v1alpha1: {
      spec: z.object({ size: z.int() }),
      up: (old) => {
        expectTypeOf(old.spec).toEqualTypeOf<{ readonly size: number }>()
        expectTypeOf(old.status?.ready).toEqualTypeOf<number | undefined>()
        return { spec: { replicas: old.spec.size } }
      },
      down: (db) => ({ spec: { size: db.spec.replicas } }),
    },
    v1beta1: {
      spec: z.object({ count: z.string() }),
      status: z.object({ up: z.boolean() }),
      up: ({ spec, status }) => ({ spec: { replicas: Number(spec.count) }, status: { ready: status?.up ? 1 : 0 } }),
      down: ({ spec, status }) => ({ spec: { count: spec.tier }, status: status && { up: status.ready > 0 } }),
    },
  },
})
expectTypeOf<ReturnType<typeof Database.parse>['spec']['tier']>().toEqualTypeOf<string>()

defineResource({
  ...names,
  spec: z.object({ replicas: z.int() }),
  olderVersions: {
    v1alpha1: {
      spec: z.object({ size: z.int() }),
      // @ts-expect-error: the stored version needs replicas
      up: (old) => ({ spec: { size: old.spec.size } }),
      // @ts-expect-error: size is a number
      down: (db) => ({ spec: { size: String(db.spec.replicas) } }),
    },
  },
})
