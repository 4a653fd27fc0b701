import { stringifyExactly } from '../../../index.js'
import type { ObjectMeta, Reader } from '../../../index.js'
import { ConfigMap, Secret } from '../../../kinds/index.js'
import { PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import { type Data, type Lookup, type Reference, referencesOf, toData } from '../references.js'
import type { AppSpec } from '../schemas.js'
import { sha256 } from '../source/download.js'

export interface Inputs {
  readonly lookup: Lookup
  /** Changes whenever anything in the cluster that the App is rendered from does. */
  readonly digest: string
}

export function allowsLookups({ annotations }: ObjectMeta): boolean {
  return annotations?.['packages.kube-deputy.dev/helm-lookup'] !== 'false'
}

async function readData(
  reader: Pick<Reader, 'get'>,
  namespace: string | undefined,
  { kind, name }: Reference,
): Promise<Data | undefined> {
  if (kind === 'Secret') {
    const secret = await reader.get(Secret, { namespace, name })
    return secret && toData(undefined, secret.data)
  }
  const configMap = await reader.get(ConfigMap, { namespace, name })
  return configMap && toData(configMap.data, configMap.binaryData)
}

/** Reads the Secrets and ConfigMaps that a spec names as the controller, from its own namespace only, and holds them. */
export async function readInputs(
  { metadata, spec }: { readonly metadata: ObjectMeta; readonly spec: AppSpec },
  controller: Pick<Reader, 'get'>,
): Promise<Inputs> {
  const textOf = ({ kind, name }: Reference): string => `${kind} ${metadata.namespace}/${name}`
  const contents = new Map<string, Data | undefined>()
  let bytes = 0
  for (const reference of referencesOf(spec)) {
    if (contents.has(textOf(reference))) continue
    const data = await readData(controller, metadata.namespace, reference)
    contents.set(textOf(reference), data)
    for (const value of data?.values() ?? []) bytes += value.length
    if (bytes > LIMITS.inputBytes) {
      throw new PackageError(`the Secrets and ConfigMaps are larger than the limit of ${sizeText(LIMITS.inputBytes)}`)
    }
  }
  const hashes = [...contents.values()].map((data) => data && [...data].map(([key, value]) => [key, sha256(value)]))
  const readsMetadata = spec.template?.some(({ ytt, helmTemplate, cue }) =>
    (ytt ?? helmTemplate ?? cue)?.valuesFrom?.some(({ downwardAPI }) => downwardAPI),
  )
  return {
    digest: sha256(
      stringifyExactly([
        metadata.generation,
        allowsLookups(metadata),
        hashes,
        readsMetadata && [metadata.labels, metadata.annotations],
      ]),
    ),
    lookup(reference) {
      const data = contents.get(textOf(reference))
      if (!data) throw new PackageError(`the ${textOf(reference)} does not exist`)
      const { key } = reference
      if (!key) return data
      const content = data.get(key)
      if (content) return new Map([[key, content]])
      const keys = data.size > 0 ? `it has ${[...data.keys()].slice(0, 10).join(', ')}` : 'it is empty'
      throw new PackageError(`the ${textOf(reference)} has no key "${key}"; ${keys}`)
    },
  }
}
