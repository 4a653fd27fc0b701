import { isDeepStrictEqual } from 'node:util'
import { withoutUnset } from '../../../index.js'
import { missingFields } from '../deploy/unknown-fields.js'
import { about, listed, PackageError, parseAs } from '../errors.js'
import { metadataSpec, Package, PACKAGE_REF_NAME, PackageMetadata, packageSpec, storedName } from '../kinds.js'
import { pinImages } from '../render/kbld/index.js'
import { type Located, type Manifest, readDocuments, toManifest } from '../render/manifests.js'
import type { Rendering } from '../render/render.js'
import type { RenderInput } from '../render/values.js'
import { runYtt } from '../render/ytt.js'
import { LOCK_PATH } from '../registry/lock.js'
import type { StepContext } from '../settings.js'
import { filesAt, subtree } from '../source/tree.js'
import { runStep } from '../step.js'

const DIRECTORY = 'packages'

/** The Packages and PackageMetadata that a repository's files hold, checked and ready to be stored. */
export async function renderContents(input: RenderInput, context: StepContext): Promise<Rendering> {
  if (subtree(input.files, DIRECTORY).size === 0) {
    throw new PackageError(`a repository needs the directory "${DIRECTORY}/", and the fetched files have none`)
  }
  const { files, notes } = await runStep('ytt', context, (step) =>
    runYtt({ paths: [DIRECTORY], ignoreUnknownComments: true }, undefined, input, step),
  )
  return runStep(DIRECTORY, context, async (step) => {
    const documents = await readDocuments(files, step)
    const kept = documents.filter(({ document }) => isPackaging(document))
    const ignored = new Set(
      documents
        .filter((each) => !isPackaging(each.document))
        .map(({ document }) => `${String(document.kind)} of ${String(document.apiVersion)}`),
    )
    let located: Located[] = []
    const dropped: string[] = []
    for (const { where, document } of kept) {
      const entry = await about(where, () => toEntry(document))
      located.push({ where, document: entry })
      const unknown = missingFields(entry.spec, withoutNulls(document.spec), 'spec')
      for (const path of unknown.slice(0, 10)) dropped.push(`${where}: unknown field "${path}" was dropped`)
    }
    if (input.fetch[0]?.imgpkgBundle) {
      const lock = await readDocuments(filesAt(input.files, LOCK_PATH), step)
      located = await pinImages([...lock, ...located], input, step)
    }
    if (located.length === 0) throw new PackageError('there is no Package or PackageMetadata, so nothing is pruned')
    const skipped =
      ignored.size > 0 ? [`only Packages and PackageMetadata are kept, not ${[...ignored].join(', ')}`] : []
    return {
      manifests: withoutRepeats(located),
      notes: [...notes, ...skipped, ...(dropped.length > 0 ? [listed(dropped)] : [])],
    }
  })
}

/** In a values schema, `null` is data. */
const withoutNulls = (spec: unknown): unknown => withoutUnset(spec, { isOpaque: (name) => name === 'openAPIv3' }) ?? {}

function isPackaging({ apiVersion, kind }: Located['document']): boolean {
  return apiVersion === Package.apiVersion && (kind === Package.kind || kind === PackageMetadata.kind)
}

/** Keeps only the fields that this release knows, so that a repository made for a later one still works. */
function toEntry(document: Located['document']): Manifest {
  const { apiVersion, kind, metadata, spec = {} } = toManifest(document)
  const entry = {
    apiVersion,
    kind,
    metadata: { name: storedName(metadata.name), labels: metadata.labels, annotations: metadata.annotations },
  }
  const parse = <T>(schema: Parameters<typeof parseAs<T>>[0]): T =>
    parseAs(schema, withoutNulls(spec), `spec of ${kind} ${metadata.name}`)
  if (kind === PackageMetadata.kind) {
    if (PACKAGE_REF_NAME.test(metadata.name)) return { ...entry, spec: parse(metadataSpec) }
    throw new PackageError(`the PackageMetadata "${metadata.name}" needs a name like shop.example.com`)
  }
  const parsed = parse(packageSpec)
  const expected = `${parsed.refName}.${parsed.version}`
  if (entry.metadata.name === storedName(expected)) return { ...entry, spec: parsed }
  throw new PackageError(`the Package "${metadata.name}" must be named ${expected}, after its refName and version`)
}

function withoutRepeats(located: readonly Located[]): Manifest[] {
  const byName = new Map<string, Manifest>()
  for (const { where, document } of located) {
    const entry = toManifest(document)
    const name = `${entry.kind} ${entry.metadata.name}`
    if (!isDeepStrictEqual(byName.get(name) ?? entry, entry)) {
      throw new PackageError(`${where}: the ${name} appears twice, with different contents`)
    }
    byName.set(name, entry)
  }
  return [...byName.values()]
}
