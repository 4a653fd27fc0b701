import { type Manager, defineResource } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { z } from 'zod'

export const Mirror = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Mirror',
  spec: z.object({ serviceAccountName: z.string(), from: z.object({ namespace: z.string(), name: z.string() }) }),
  status: z.object({ keys: z.int() }),
})

/** Copies a ConfigMap next to each Mirror, with the rights of the account that the Mirror names. */
export function addMirrorController(manager: Manager): void {
  manager.controller(Mirror, async (mirror, ctx) => {
    const tenant = ctx.as(mirror.spec.serviceAccountName)
    const source = await tenant.get(ConfigMap, mirror.spec.from)
    if (!source) return
    const { name, namespace } = mirror.metadata
    await tenant.apply(ConfigMap, { metadata: { name, namespace }, data: source.data }, { owner: mirror })
    await ctx.patchStatus({ keys: Object.keys(source.data ?? {}).length })
  })
}
