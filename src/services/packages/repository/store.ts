import type { Informer, Kind, RunContext } from '../../../index.js'
import { forEachObject } from '../deploy/objects.js'
import { Package, PackageMetadata } from '../kinds.js'
import { nameOf, type RepositoryPlan, type Stored } from './plan.js'

// A repository acts as the controller, so the kind and the namespace of a write are never taken from its contents.

const kindFor = ({ kind }: { readonly kind: string }): Kind<Stored> => ({
  apiVersion: Package.apiVersion,
  kind: kind === Package.kind ? Package.kind : PackageMetadata.kind,
})

export async function readStored(namespace: string, packages: Informer<Package>, ctx: RunContext): Promise<Stored[]> {
  return [...(await ctx.list(packages, { namespace })), ...(await ctx.list(kindFor(PackageMetadata), { namespace }))]
}

/** Each write names the version that the plan was made from, so two repositories cannot both take one object. */
export async function carryOut(
  { writes, removals }: Pick<RepositoryPlan, 'writes' | 'removals'>,
  namespace: string,
  ctx: RunContext,
  onChange: (line: string) => void,
): Promise<void> {
  const refOf = (object: Parameters<typeof nameOf>[0]): Kind<Stored> & { namespace: string; name: string } => ({
    ...kindFor(object),
    namespace,
    name: object.metadata.name,
  })
  const writing = writes.map((write) => ({ ...write, ref: refOf(write.entry) }))
  await forEachObject(writing, ctx.signal, async ({ entry, current }) => {
    const { name, labels, annotations } = entry.metadata
    const draft = { metadata: { ...current?.metadata, namespace, name, labels, annotations }, spec: entry.spec }
    const written = await (current ? ctx.update(kindFor(entry), draft) : ctx.create(kindFor(entry), draft))
    if (written.metadata.resourceVersion === current?.metadata.resourceVersion) return
    onChange(`${current ? 'updated' : 'created'} ${nameOf(entry)}`)
  })
  const removing = removals.map((object) => ({ object, ref: refOf(object) }))
  await forEachObject(removing, ctx.signal, async ({ object }) => {
    const { name, uid, resourceVersion, deletionTimestamp } = object.metadata
    if (deletionTimestamp) return
    await ctx.delete(kindFor(object), { namespace, name }, { uid, resourceVersion })
    onChange(`deleted ${nameOf(object)}`)
  })
}
