import {
  type AdmissionServer,
  type Cache,
  type Client,
  createAccountDirectory,
  defineResource,
  type Manager,
  requireAccountAccess,
} from 'kube-deputy'
import { Pod } from 'kube-deputy/kinds'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

declare const server: AdmissionServer
declare const manager: Manager
declare const client: Client
declare const cache: Cache

manager.add(server)

server.mutate({ path: '/pods', kind: Pod }, ({ object, oldObject }, ctx) => {
  expectTypeOf(object?.metadata.name).toEqualTypeOf<string | undefined>()
  expectTypeOf(oldObject).toEqualTypeOf<Pod | undefined>()
  if (!object) return ctx.deny('no pod')
  // @ts-expect-error: only the copy can be changed
  object.spec.nodeName = 'a'
  const pod = ctx.edit()
  // @ts-expect-error: nothing has checked yet that it has containers
  pod.spec.containers.push({ name: 'sidecar' })
  pod.spec.containers?.push({ name: 'sidecar' })
  pod.metadata.labels = { ...pod.metadata.labels, seen: 'yes' }
  return [{ op: 'remove', path: '/spec/nodeName' }]
})

// @ts-expect-error: a handler returns operations, not the object
server.mutate({ path: '/object', kind: Pod }, (_request, ctx) => ctx.edit())

server.validate({ path: '/any' }, ({ object }, ctx) => {
  expectTypeOf(object?.spec).toBeUnknown()
  expectTypeOf(ctx).not.toHaveProperty('edit')
})

server.validate(
  { path: '/borrow', kind: Pod },
  requireAccountAccess({ client, accounts: (pod) => pod.spec.serviceAccountName }),
)

const teams = createAccountDirectory({ cache, derive: ({ labels }) => labels?.teams?.split('.') })
expectTypeOf(teams.peek({ namespace: 'a', name: 'b' })?.value).toEqualTypeOf<readonly string[] | undefined>()

const Widget = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({ size: z.int() }),
})
server.mutate({ path: '/widgets', kind: Widget }, ({ object }, ctx) => {
  expectTypeOf(object?.spec?.size).toEqualTypeOf<number | undefined>()
  // @ts-expect-error: it may have been sent without a spec
  ctx.edit().spec.size = 1
  ;(ctx.edit().spec ??= {}).size ??= 1
})
server.validate({ path: '/valid-widgets', kind: Widget }, ({ object }) => {
  if (object) expectTypeOf(object.spec.size).toEqualTypeOf<number>()
})
