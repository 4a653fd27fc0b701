import { decideDeletion, isAloneByKind } from '../../../core/deletion.js'
import type { Informer, Kind, RunContext } from '../../../index.js'
import { isStub, whole } from '../../shared/tenant-objects.js'
import type { CachedPackage } from '../cached.js'
import { forEachObject } from '../deploy/objects.js'
import { Package, PackageMetadata } from '../kinds.js'
import type { Manifest } from '../render/manifests.js'
import { nameOf, REPOSITORY_REF, repositoryOf, type RepositoryPlan, type Stored } from './plan.js'

// A repository acts as the controller, so the kind and the namespace of a write are never taken from its contents.

const kindFor = ({ kind }: { readonly kind: string }): Kind<Stored> => ({
  apiVersion: Package.apiVersion,
  kind: kind === Package.kind ? Package.kind : PackageMetadata.kind,
})

/** Of a refused Package that is not among `entries`, only the owner matters, and so it can still be removed. */
export async function readPackages(
  namespace: string,
  packages: Informer<CachedPackage>,
  ctx: RunContext,
  entries: readonly Manifest[] = [],
): Promise<Stored[]> {
  const published = new Set(entries.map(nameOf))
  const stored: Stored[] = []
  for (const item of await ctx.list(packages, { namespace })) {
    if (!isStub(item) || published.has(nameOf(item))) {
      stored.push(await whole(item, ctx.signal))
    } else {
      const annotations = { [REPOSITORY_REF]: item.excerpt?.repository ?? '' }
      stored.push({ ...item, metadata: { ...item.metadata, annotations } })
    }
  }
  return stored
}

export async function readStored(
  namespace: string,
  packages: Informer<CachedPackage>,
  ctx: RunContext,
  entries?: readonly Manifest[],
): Promise<Stored[]> {
  return [
    ...(await readPackages(namespace, packages, ctx, entries)),
    ...(await ctx.list(kindFor(PackageMetadata), { namespace })),
  ]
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
    const { name, deletionTimestamp } = object.metadata
    const verdict = decideDeletion(object.metadata, {
      ours: repositoryOf(object) !== undefined || 'no repository stored it',
      unwanted: true,
      alone: isAloneByKind(object),
    })
    if (deletionTimestamp || verdict.type === 'keep') return
    await ctx.delete(kindFor(object), { namespace, name }, verdict.preconditions)
    onChange(`deleted ${nameOf(object)}`)
  })
}
