import { isRecord, type ObjectMeta, stringifyExactly } from '../../../index.js'
import { PackageError, unsupported } from '../errors.js'
import { askCluster, type Check, type ClusterFacts } from '../facts.js'
import { someOf } from '../listing.js'
import { type Lookup, referenceIn } from '../references.js'
import type { DownwardItem, FetchEntry, ValuesSource } from '../schemas.js'
import { checkSize, cleanPath, filesAt, type Tree } from '../source/tree.js'
import { kindOfStep } from '../step.js'
import { KAPP_CONTROLLER_VERSION } from '../versions.js'
import type { History } from './helm/release.js'
import type { NamedFile } from './manifests.js'
import { isYamlName } from './skipped.js'
import { PREVIOUS } from './step.js'

export interface RenderInput {
  readonly app: ObjectMeta
  readonly files: Tree
  readonly lookup: Lookup
  readonly cluster: ClusterFacts
  /** Where the files came from. Their logins serve for looking up images too. */
  readonly fetch: readonly FetchEntry[]
  /** A step adds to these whatever it relies on beside its files and values. */
  readonly checks: Check[]
  /** Takes the values that a step has decrypted or read from Secrets, to keep them out of every message. */
  readonly conceal?: (values: readonly Buffer[]) => void
  /** Default: Helm has not run before. */
  readonly history?: History
  /** The output of the step before. */
  readonly previous?: readonly NamedFile[] | undefined
  /** Puts a note in the status. */
  readonly warn?: (note: string) => void
}

/** The values files of a step, in order. Their names say where they came from, and are safe as arguments. */
export async function valuesFiles(sources: readonly ValuesSource[] = [], input: RenderInput): Promise<NamedFile[]> {
  const files: NamedFile[] = []
  let bytes = 0
  const add = (label: string, content: Buffer): void => {
    const name = label.replace(/\.ya?ml$/, '').replaceAll(/[^\w.-]/g, '-')
    if (content.includes('mac: ENC[AES256_GCM,')) {
      throw new PackageError(
        `the values in ${label} are still encrypted; name the file *.sops.yaml, and put a sops step first`,
      )
    }
    bytes += content.length
    checkSize(bytes, files.length + 1)
    files.push([`${files.length}-${name.slice(0, 200)}.yaml`, content])
  }
  for (const source of sources) {
    kindOfStep(Object.keys(source), ['secretRef', 'configMapRef', 'path', 'downwardAPI'])
    const reference = referenceIn(source)
    if (reference) {
      const data = input.lookup(reference)
      if (data.size === 0) input.warn?.(`the ${reference.kind} ${reference.name} is empty, so it gives no values`)
      for (const [key, content] of data) add(`${reference.name}-${key}`, content)
    } else if (source.path === PREVIOUS) {
      if (!input.previous) throw new PackageError('values from "-" need a step before this one')
      for (const [path, content] of input.previous) add(path, content)
    } else if (source.path !== undefined) {
      const isWanted = (path: string): boolean => path === cleanPath(source.path ?? '') || isYamlName(path)
      const found = filesAt(input.files, source.path)
      const skipped = found.map(([path]) => path).filter((path) => !isWanted(path))
      if (skipped.length === found.length) {
        throw new PackageError(`the values directory "${source.path}" holds no .yaml or .yml file`)
      }
      if (skipped.length > 0) input.warn?.(`only .yaml and .yml files are values, not ${someOf(skipped)}`)
      for (const [path, content] of found) if (isWanted(path)) add(path, content)
    } else {
      for (const item of source.downwardAPI?.items ?? []) {
        const value = splitName(item.name).reduceRight((inner, key) => ({ [key]: inner }), await downward(item, input))
        add(item.name, Buffer.from(stringifyExactly(value)))
      }
    }
  }
  return files
}

/** `a.b` nests, and `a\.b` is one key. */
function splitName(name: string): string[] {
  return name.split(/(?<!\\)\./).map(unescapeDots)
}

function unescapeDots(text: string): string {
  return text.replaceAll('\\.', '.')
}

async function downward({ name, ...item }: DownwardItem, input: RenderInput): Promise<unknown> {
  switch (
    kindOfStep(Object.keys(item), ['fieldPath', 'kubernetesVersion', 'kappControllerVersion', 'kubernetesAPIs'])
  ) {
    case 'kubernetesVersion':
      return item.kubernetesVersion?.version || askCluster(input, 'version')
    case 'kappControllerVersion':
      return item.kappControllerVersion?.version || KAPP_CONTROLLER_VERSION
    case 'kubernetesAPIs':
      return item.kubernetesAPIs?.groupVersions ?? askCluster(input, 'groupVersions')
    case 'fieldPath': {
      const value = metadataField(input.app, item.fieldPath ?? '')
      if (value === undefined) throw new PackageError(`the App has no ${item.fieldPath}, which "${name}" asks for`)
      return value
    }
  }
}

function metadataField(app: ObjectMeta, path: string): unknown {
  const { name, namespace, uid, labels = {}, annotations = {} } = app
  const fields: Record<string, unknown> = { name, namespace, uid, labels, annotations }
  const match = /^metadata\.(name|namespace|uid|labels|annotations)(?:\[['"](.+)['"]\]|\.(.+))?$/.exec(path)
  if (!match) throw unsupported(`the fieldPath "${path}"`, 'use metadata.name, namespace, uid, labels or annotations')
  const field = fields[match[1] ?? '']
  const key = match[2] ?? match[3]
  if (key === undefined) return field
  return isRecord(field) && Object.hasOwn(field, unescapeDots(key)) ? field[unescapeDots(key)] : undefined
}
