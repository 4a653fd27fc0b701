import { defineResource, type Manager, type ReconcileContext, TerminalError } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { z } from 'zod'

export const Copy = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Copy',
  description: 'Keeps a ConfigMap of this namespace in another cluster.',
  spec: z.object({
    name: z.string().min(1).describe('Of the ConfigMap, here and there.'),
    spoke: z.string().min(1).describe('A Secret in this namespace, with a kubeconfig.'),
    targetNamespace: z.string().min(1),
  }),
  conditions: true,
  // A change would leave the earlier copy behind.
  validations: [{ rule: 'self.spec == oldSelf.spec', message: 'the spec cannot change' }],
})
type Copy = ReturnType<typeof Copy.parse>

/** An owner reference cannot cross clusters, so a label says whose copy it is. */
const OWNER = 'example.com/copy'

async function copy({ metadata: { namespace, uid }, spec }: Copy, ctx: ReconcileContext<Copy>): Promise<void> {
  const source = await ctx.get(ConfigMap, { namespace, name: spec.name })
  if (!source) throw new TerminalError(`the ConfigMap ${spec.name} does not exist`)
  const spoke = ctx.cluster({ secret: { namespace, name: spec.spoke } })
  const metadata = { namespace: spec.targetNamespace, name: spec.name, labels: { [OWNER]: uid } }
  const present = await spoke.ensure(ConfigMap, metadata, () => ({ metadata }))
  if (present.metadata.labels?.[OWNER] !== uid) throw new TerminalError(`${spec.spoke} has a ${spec.name} of its own`)
  await spoke.apply(ConfigMap, { metadata, data: source.data, binaryData: source.binaryData })
}

async function cleanup({ metadata: { namespace, uid }, spec }: Copy, ctx: ReconcileContext<Copy>): Promise<void> {
  const spoke = ctx.cluster({ secret: { namespace, name: spec.spoke } })
  const present = await spoke.get(ConfigMap, { namespace: spec.targetNamespace, name: spec.name }, { live: true })
  if (present?.metadata.labels?.[OWNER] !== uid) return
  await spoke.delete(ConfigMap, present.metadata, { uid: present.metadata.uid })
}

export function addCopyController(manager: Manager): void {
  manager.controller(Copy, copy, { reportErrors: 'Ready', finalizer: { name: OWNER, cleanup } })
}
