import { isRecord, jsonEqual, type KubeObject, stringifyExactly } from '../../../index.js'
import { refOf } from '../deploy/objects.js'
import { IDENTITY_ANNOTATION, identityOf, isCopy, OWNER_ANNOTATION, OWNER_LABEL } from '../deploy/ownership.js'
import { ADOPT, howToPermit } from '../deploy/permits.js'
import { listed, PackageError } from '../errors.js'
import type { Manifest } from '../render/manifests.js'
import { sha256 } from '../source/download.js'

// These three are stored in users' objects, and must never change.
/** The `namespace/name` of the repository that owns an object. It is the only inventory that a repository has. */
export const REPOSITORY_REF = 'packaging.carvel.dev/package-repository-ref'
export const REPOSITORY_LABEL = 'packages.kube-deputy.dev/repository'
/** Of the labels and annotations as they were published. Others may add their own without starting a fight. */
const METADATA_DIGEST = 'packages.kube-deputy.dev/metadata-digest'

const REVISION = 'packaging.carvel.dev/revision'
const BOOKKEEPING =
  /^(kapp\.k14s\.io|kbld\.k14s\.io|kubectl\.kubernetes\.io|packages\.kube-deputy\.dev)\/|\/package-repository-ref$/

/** A Package or PackageMetadata in the cluster. */
export type Stored = KubeObject & { readonly spec?: unknown }

export interface RepositoryPlan {
  readonly writes: readonly { readonly entry: Manifest; readonly current: Stored | undefined }[]
  readonly removals: readonly Stored[]
  /** What the repository has, but leaves to another owner. */
  readonly shared: readonly string[]
}

export const nameOf = ({ kind, metadata }: Manifest | Stored): string => `${kind}/${metadata.name}`

/** The repository that stored this very object. A copy under another name is nobody's, and an App's is the App's. */
export function repositoryOf(object: KubeObject): string | undefined {
  const { annotations = {} } = object.metadata
  return isCopy(object) || OWNER_ANNOTATION in annotations ? undefined : annotations[REPOSITORY_REF]
}

export function ownedBy(repository: string, stored: readonly Stored[]): Stored[] {
  return stored.filter((object) => repositoryOf(object) === repository)
}

export interface Publisher {
  /** Its `namespace/name`. */
  readonly ref: string
  readonly namespace: string | undefined
  readonly labels: Readonly<Record<string, string>>
  /** Whether it takes an object that is nobody's. */
  readonly adopts: boolean
}

/** Decides every write before the first is made, so that a conflict changes nothing. */
export function planRepository(
  repository: Publisher,
  entries: readonly Manifest[],
  stored: readonly Stored[],
): RepositoryPlan {
  const unlisted = new Map(stored.map((object) => [nameOf(object), object]))
  const writes: RepositoryPlan['writes'][number][] = []
  const shared: string[] = []
  const conflicts: string[] = []
  for (const published of entries) {
    const current = unlisted.get(nameOf(published))
    unlisted.delete(nameOf(published))
    const entry = marked(published, repository)
    const verdict = current ? contest(entry, current, repository) : { type: 'write' as const }
    if (verdict.type === 'write') writes.push({ entry, current })
    else if (verdict.type === 'yield') shared.push(`${nameOf(entry)} is left to ${verdict.owner}`)
    else if (verdict.type === 'conflict') conflicts.push(`${nameOf(entry)} ${verdict.why}`)
  }
  if (conflicts.length > 0) throw new PackageError(`Conflicting resources: ${listed(conflicts)}`)
  return { writes, removals: ownedBy(repository.ref, [...unlisted.values()]), shared }
}

function marked(entry: Manifest, { ref, namespace, labels: ownLabels }: Publisher): Manifest {
  const labels = { ...entry.metadata.labels, ...ownLabels }
  const digest = sha256(stringifyExactly([labels, entry.metadata.annotations])).slice(0, 32)
  const { [OWNER_ANNOTATION]: _app, ...published } = entry.metadata.annotations ?? {}
  const identity = identityOf({ ...refOf(entry), namespace })
  const annotations = {
    ...published,
    [REPOSITORY_REF]: ref,
    [METADATA_DIGEST]: digest,
    [IDENTITY_ANNOTATION]: identity,
  }
  return { ...entry, metadata: { ...entry.metadata, labels, annotations } }
}

type Verdict =
  | { readonly type: 'write' | 'current' }
  | { readonly type: 'yield'; readonly owner: string }
  | { readonly type: 'conflict'; readonly why: string }

function contest(entry: Manifest, current: Stored, repository: Publisher): Verdict {
  const { labels = {}, annotations = {} } = current.metadata
  const ref = repositoryOf(current)
  if (ref === repository.ref) {
    const isMarked = [METADATA_DIGEST, IDENTITY_ANNOTATION].every(
      (key) => annotations[key] === entry.metadata.annotations?.[key],
    )
    return { type: isMarked && jsonEqual(current.spec, entry.spec) ? 'current' : 'write' }
  }
  const isNobodys = !ref && !labels[OWNER_LABEL]
  // An edit may have taken the annotation off the repository's own object.
  const wasOurs = !isCopy(current) && annotations[METADATA_DIGEST] === entry.metadata.annotations?.[METADATA_DIGEST]
  if (isNobodys && (repository.adopts || wasOurs)) return { type: 'write' }

  const owner = ref
    ? `the repository ${ref}`
    : isNobodys
      ? 'whoever made it'
      : `the App ${annotations[OWNER_ANNOTATION]}`
  const difference = differenceOf(entry, current)
  // An App would only repair what was taken from it, so revisions count between repositories alone.
  const order = ref ? compareRevisions(revisionOf(entry), revisionOf(current)) : 0
  if (!difference || order < 0) return { type: 'yield', owner }
  if (order > 0) return { type: 'write' }
  const otherwise = ref ? `give one a higher ${REVISION}` : isNobodys && howToPermit(ADOPT, 'repository')
  const remedy = otherwise ? `remove one, or ${otherwise}` : 'remove one'
  const why = `is already present but not identical (mismatch in ${difference})\nIt belongs to ${owner}; ${remedy}`
  return { type: 'conflict', why }
}

function differenceOf(entry: Manifest, current: Stored): string | undefined {
  const [ours = {}, theirs = {}] = [entry.spec, current.spec].map((spec) => (isRecord(spec) ? spec : {}))
  const field = Object.keys({ ...ours, ...theirs }).find((key) => !jsonEqual(ours[key], theirs[key]))
  if (field) return `spec.${field}`
  const published = (map = {}): object =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !BOOKKEEPING.test(key)))
  const part = (['labels', 'annotations'] as const).find(
    (key) => !jsonEqual(published(entry.metadata[key]), published(current.metadata[key])),
  )
  return part && `metadata.${part}`
}

function revisionOf(object: Manifest | Stored): number[] {
  const text = object.metadata.annotations?.[REVISION]
  if (text === undefined) return []
  if (/^\d+(\.\d+)*$/.test(text)) return text.split('.').map(Number)
  throw new PackageError(`${nameOf(object)} has the ${REVISION} "${text}"; write it like 2 or 1.6.8`)
}

/** On an equal prefix the longer is higher, so none at all is lowest. */
function compareRevisions(a: readonly number[], b: readonly number[]): number {
  return a.map((part, at) => part - (b[at] ?? part)).find(Boolean) ?? a.length - b.length
}
