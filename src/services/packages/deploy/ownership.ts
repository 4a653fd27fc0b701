import { isRecord } from '../../../core/json.js'
import { type KubeObject, keyText, type ObjectKey } from '../../../index.js'
import type { Manifest } from '../render/manifests.js'
import { sha256 } from '../source/download.js'
import { fieldAt } from './objects.js'

// These three are stored in users' objects, and must never change.
export const OWNER_LABEL = 'packages.kube-deputy.dev/app'
export const OWNER_ANNOTATION = 'packages.kube-deputy.dev/owner'
export const FIELD_MANAGER = 'deputy-packages'

export const KAPP_LABEL = 'kapp.k14s.io/app'

export interface Owner {
  /** The App's `namespace/name`. */
  readonly name: string
  readonly label: string
}

/** By name rather than UID, so that an App restored from a backup takes its objects up again. */
export function ownerFor(app: ObjectKey): Owner {
  return { name: keyText(app), label: sha256(keyText(app)).slice(0, 32) }
}

export function isOwnedBy({ metadata }: KubeObject, owner: Owner): boolean {
  return metadata.labels?.[OWNER_LABEL] === owner.label
}

/** The object as it is applied. */
export function marked(
  manifest: Manifest,
  namespace: string | undefined,
  owner: Owner,
  current?: KubeObject,
): Manifest {
  const { metadata } = manifest
  return {
    ...keepingKappSelector(manifest, current),
    metadata: {
      ...metadata,
      namespace,
      labels: { ...metadata.labels, [OWNER_LABEL]: owner.label },
      annotations: { ...metadata.annotations, [OWNER_ANNOTATION]: owner.name },
    },
  }
}

function withField(value: unknown, [key, ...rest]: readonly string[], leaf: unknown): unknown {
  if (key === undefined) return leaf
  const record = isRecord(value) ? value : {}
  return { ...record, [key]: withField(record[key], rest, leaf) }
}

/** kapp adds its label to workloads' selectors, which cannot change afterwards. */
function keepingKappSelector(manifest: Manifest, current: KubeObject | undefined): Manifest {
  const selector = current && fieldAt(current, 'spec.selector.matchLabels')
  const value = isRecord(selector) ? selector[KAPP_LABEL] : undefined
  if (value === undefined || fieldAt(manifest, 'spec.template') === undefined) return manifest
  const selected = withField(manifest.spec, ['selector', 'matchLabels', KAPP_LABEL], value)
  return { ...manifest, spec: withField(selected, ['template', 'metadata', 'labels', KAPP_LABEL], value) }
}

const fingerprints = new WeakMap<KubeObject, string>()

/** Changes with anything that a manifest could have set, and not with the status. */
export function fingerprintOf(object: KubeObject): string {
  let fingerprint = fingerprints.get(object)
  if (fingerprint === undefined) {
    const { uid, labels, annotations, ownerReferences, finalizers, deletionTimestamp } = object.metadata
    const body = Object.entries(object)
      .filter(([key]) => !['apiVersion', 'kind', 'metadata', 'status'].includes(key))
      .sort(([a], [b]) => (a < b ? -1 : 1))
    fingerprint = sha256(
      JSON.stringify([uid, labels, annotations, ownerReferences, finalizers, deletionTimestamp, body]),
    )
    fingerprints.set(object, fingerprint)
  }
  return fingerprint
}
