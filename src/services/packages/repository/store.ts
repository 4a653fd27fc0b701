import {
  CacheLimitError,
  decideDeletion,
  type Informer,
  isAloneByKind,
  keyText,
  type Kind,
  type ObjectKey,
  type RunContext,
} from '../../../index.js'
import { forEachObject } from '../deploy/objects.js'
import { Package, PackageMetadata } from '../kinds.js'
import type { Manifest } from '../render/manifests.js'
import { nameOf, REPOSITORY_REF, repositoryOf, type RepositoryPlan, type Stored } from './plan.js'

// A repository acts as the controller, so the kind and the namespace of a write are never taken from its contents.

const kindFor = ({ kind }: { readonly kind: string }): Kind<Stored> => ({
  apiVersion: Package.apiVersion,
  kind: kind === Package.kind ? Package.kind : PackageMetadata.kind,
})

/**
 * The Packages and PackageMetadata beside a repository. Removing some is how it makes room, so those that do not fit in
 * memory are asked of the server. It throws if one of those is among the `entries`, since it cannot be compared.
 */
export async function readStored(
  repository: ObjectKey,
  packages: Informer<Package>,
  ctx: RunContext,
  entries: readonly Manifest[] = [],
): Promise<Stored[]> {
  const { namespace } = repository
  const published = new Set(entries.map(nameOf))

  async function read(kind: Kind<Stored>, peek?: (key: ObjectKey) => Stored | undefined): Promise<Stored[]> {
    let refusal: unknown
    const stored = await ctx.list(kind, { namespace }).catch((error: unknown): Stored[] => {
      if (!(error instanceof CacheLimitError)) throw error
      refusal = error
      return []
    })
    if (!refusal) return stored
    let isPublished = false
    await ctx.scan(kindFor(kind), { namespace, metadataOnly: true }, ({ metadata }) => {
      const { name, uid, resourceVersion, deletionTimestamp } = metadata
      const [object, cached] = [{ ...kindFor(kind), metadata }, peek?.(metadata)]
      if (cached?.metadata.resourceVersion === resourceVersion) stored.push(cached)
      else if (published.has(nameOf(object))) isPublished = true
      else if (repositoryOf(object) === keyText(repository)) {
        const annotations = { [REPOSITORY_REF]: keyText(repository) }
        stored.push({ ...object, metadata: { namespace, name, uid, resourceVersion, deletionTimestamp, annotations } })
      }
    })
    if (isPublished) throw refusal
    return stored
  }

  return [...(await read(packages, (key) => packages.peek(key))), ...(await read(kindFor(PackageMetadata)))]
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
