import { isRecord, withSecretData } from '../../../index.js'
import { about, PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import { type Room, roomFor } from '../step.js'
import { decodeText, outputBudget, parseDocuments } from './yaml.js'
import { isSecret } from '../secrets/values.js'

/** One rendered object. */
export interface Manifest {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: {
    readonly name: string
    readonly namespace?: string | undefined
    readonly labels?: Readonly<Record<string, string>> | undefined
    readonly annotations?: Readonly<Record<string, string>> | undefined
  }
  readonly [field: string]: unknown
}

export type NamedFile = readonly [name: string, content: Buffer]

export interface Located {
  /** The file and the number of the document, for errors. */
  readonly where: string
  readonly document: Readonly<Record<string, unknown>>
}

/** The objects in some files, with lists taken apart and empty documents left out. */
export async function readDocuments(files: readonly NamedFile[], room?: Room): Promise<Located[]> {
  const bytes = files.reduce((sum, [, content]) => sum + content.length, 0)
  if (bytes > LIMITS.outputBytes) {
    throw new PackageError(`the output is larger than the limit of ${sizeText(LIMITS.outputBytes)}`)
  }
  await roomFor(room, 'outputBytes', bytes)
  const budget = outputBudget()
  const found: Located[] = []
  for (const [name, content] of files) {
    const documents = await about(name, () => parseDocuments(decodeText(content), budget, room?.signal))
    // Aliases cost nothing until a later step copies them.
    await roomFor(room, 'outputValues', budget.values?.spent ?? 0)
    await roomFor(room, 'outputBytes', budget.spent)
    for (const [index, document] of documents.entries()) collect(document, `${name}, document ${index + 1}`, found)
  }
  return found
}

function collect(document: unknown, where: string, found: Located[]): void {
  if (document === null || (isRecord(document) && Object.keys(document).length === 0)) return
  if (!isRecord(document)) throw new PackageError(`${where}: this is not a Kubernetes object`)
  const { kind, items } = document
  if (kind === 'List' || (typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items))) {
    for (const item of [items ?? []].flat()) collect(item, where, found)
  } else if (found.push({ where, document }) > LIMITS.objects) {
    throw new PackageError(`${where}: there are more than the limit of ${LIMITS.objects} objects`)
  }
}

export async function toManifests(documents: readonly Located[]): Promise<Manifest[]> {
  const manifests: Manifest[] = []
  for (const { where, document } of documents) {
    manifests.push(await about(where, () => toManifest(document)))
  }
  return manifests
}

/** What `kubectl get -o yaml` adds, and an apply must not send. */
const SERVER_METADATA = new Set([
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'managedFields',
  'selfLink',
])

/** It configures the deploy, and is not deployed. */
export function isKappConfig({
  apiVersion,
  kind,
}: {
  readonly apiVersion?: unknown
  readonly kind?: unknown
}): boolean {
  return apiVersion === 'kapp.k14s.io/v1alpha1' && kind === 'Config'
}

export function toManifest(given: Readonly<Record<string, unknown>>): Manifest {
  const { status: _status, ...document } = given
  const metadata: Record<string, unknown> = isKappConfig(given)
    ? { name: 'config' }
    : isRecord(document.metadata)
      ? document.metadata
      : {}
  const kind = requireText(document.kind, 'kind')
  const name = requireText(metadata.name, `metadata.name of this ${kind}`)
  const of = `of ${kind} ${name}`
  const namespace = metadata.namespace ?? ''
  const manifest: Manifest = {
    ...document,
    apiVersion: requireText(document.apiVersion, `apiVersion ${of}`),
    kind,
    metadata: {
      ...Object.fromEntries(Object.entries(metadata).filter(([key]) => !SERVER_METADATA.has(key))),
      name,
      namespace: namespace === '' ? undefined : requireText(namespace, `metadata.namespace ${of}`),
      labels: textMap(metadata.labels, `metadata.labels ${of}`),
      annotations: textMap(metadata.annotations, `metadata.annotations ${of}`),
    },
  }
  if (!isSecret(manifest)) return manifest
  // Rebase rules and versions compare a Secret with the stored one, which has only `data`.
  return withSecretData({ ...manifest, stringData: textMap(manifest.stringData, `stringData ${of}`) })
}

function requireText(value: unknown, what: string): string {
  if (value === undefined || value === null || value === '') throw new PackageError(`${what} is missing`)
  if (typeof value !== 'string') throw new PackageError(`${what} must be text; put it in quotes`)
  return value
}

function textMap(value: unknown, what: string): Record<string, string> | undefined {
  if (value === undefined || value === null) return undefined
  if (!isRecord(value)) throw new PackageError(`${what} must be a map`)
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      item === null || item === '' ? '' : requireText(item, `"${key}" in ${what}`),
    ]),
  )
}
