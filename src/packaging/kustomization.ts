import { ConfigError } from '../core/errors.js'
import { type DeepPartial, type ObjectKey, type ObjectMeta, keyText, objectId } from '../core/object.js'
import { manifestText } from '../support/manifest-text.js'
import { replaceFiles } from './files.js'

interface Named {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: DeepPartial<ObjectMeta> & ObjectKey
}

/** An object with its kind spread into it, as in `{ ...Service, metadata, spec }`. */
export type Manifest = Named | (Named & Readonly<Record<string, unknown>>)

/** Each under a file name of its own, in their order. */
export function byFileName(manifests: readonly Manifest[]): Map<string, Manifest> {
  const files = new Map<string, Manifest>()
  const seen = new Set<string>()
  for (const manifest of manifests) {
    const { apiVersion, kind, metadata } = manifest
    if (!apiVersion || !kind || !metadata?.name)
      throw new ConfigError(`manifest ${files.size + 1} needs an apiVersion, a kind and a name`)
    if (seen.has(objectId(manifest, metadata))) throw new ConfigError(`the ${kind} ${keyText(metadata)} is there twice`)
    seen.add(objectId(manifest, metadata))
    const stem = `${kind}-${metadata.name}`
      .toLowerCase()
      .replaceAll(/[^a-z\d.-]+/g, '-')
      .slice(0, 200)
    let name = `${stem}.yaml`
    for (let count = 2; files.has(name); count++) name = `${stem}_${count}.yaml`
    files.set(name, manifest)
  }
  return files
}

/**
 * Writes one YAML file for each manifest, and a `kustomization.yaml` that lists them. Resolves to their paths.
 *
 * @example
 * await writeKustomization('deploy', [Mirror.crd, { ...Namespace, metadata: { name: 'mirror' } }])
 */
export async function writeKustomization(directory: string, manifests: readonly Manifest[]): Promise<string[]> {
  const files = new Map([...byFileName(manifests)].map(([name, manifest]) => [name, manifestText(manifest)]))
  const kustomization = {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    resources: [...files.keys()],
  }
  return replaceFiles(directory, files.set('kustomization.yaml', manifestText(kustomization)))
}
