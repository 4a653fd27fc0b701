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
