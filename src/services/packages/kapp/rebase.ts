import { setImmediate } from 'node:timers/promises'
import { type KubeObject, type Steps, valueAt, withValueAt, type Edit, withValuesAt } from '../../../index.js'
import { CRD, fieldAt, groupKind } from '../deploy/objects.js'
import type { Manifest } from '../render/manifests.js'
import type { RebaseRule } from './config.js'
import { FieldSet } from './field-set.js'
import { dotted, liveValueAt, placesOf } from './paths.js'

/** A manifest after its rebase rules. */
export interface Rebased {
  readonly draft: Manifest
  /** Fields that keep their live value. They are left to others, so a change made just now is not undone either. */
  readonly kept: readonly Steps[]
  /** Fields that an update removes, whoever has set them. */
  readonly removed: readonly Steps[]
}

/** Runs a rule's ytt overlay on a draft. */
export type Overlay = (overlay: string, draft: Manifest) => Promise<Manifest>

const WEBHOOK_BUNDLES = ['webhooks.*.clientConfig.caBundle']

/** The cluster fills these in, and they stay when a manifest does not set them, or no longer does. */
const FILLED_IN = new Map([
  ['PersistentVolumeClaim', ['spec.storageClassName', 'spec.volumeMode', 'spec.volumeName']],
  ['Pod', ['spec.nodeName']],
  ['MutatingWebhookConfiguration.admissionregistration.k8s.io', WEBHOOK_BUNDLES],
  ['ValidatingWebhookConfiguration.admissionregistration.k8s.io', WEBHOOK_BUNDLES],
  ['APIService.apiregistration.k8s.io', ['spec.caBundle']],
  [CRD, ['spec.conversion.webhook.clientConfig.caBundle']],
])

/** The fields that others own without any Config saying so. */
function keptByDefault(manifest: Manifest, live: KubeObject | undefined): Steps[] {
  const { annotations = {} } = manifest.metadata
  const kind = groupKind(manifest)
  if (kind === 'ClusterRole.rbac.authorization.k8s.io' && Object.keys(manifest.aggregationRule ?? {}).length > 0) {
    return [['rules']]
  }
  const isPlaceholder =
    'secretgen.carvel.dev/image-pull-secret' in annotations &&
    !('kapp.k14s.io/disable-default-secretgen-rebase-rules' in annotations)
  if (kind === 'Secret' && isPlaceholder) {
    return [
      ['data', '.dockerconfigjson'],
      ['metadata', 'annotations', 'secretgen.carvel.dev/status'],
    ]
  }
  // The type demands both keys, so whoever issues the certificate finds them empty.
  if (kind === 'Secret' && manifest.type === 'kubernetes.io/tls') {
    const empty = Object.keys(manifest.data ?? {}).map((key) => ['data', key])
    return empty.filter((steps) => decoded(valueAt(manifest, steps))?.trim() === '')
  }
  // An API that is served locally may have no certificate.
  if (kind.startsWith('APIService.') && !fieldAt(manifest, 'spec.service')) return []
  return (FILLED_IN.get(kind) ?? [])
    .flatMap((path) => placesOf(dotted(path), manifest))
    .filter((steps) => {
      const value = valueAt(manifest, steps)
      // A bundle without a certificate, such as `Cg==`, only holds the place of the one that will be injected.
      if (steps.at(-1) === 'caBundle' && decoded(value)?.includes('-----BEGIN') === false) return true
      return (
        valueAt(manifest, steps.slice(0, -1)) != null &&
        value == null &&
        liveValueAt(manifest, live, steps) !== undefined
      )
    })
}

const decoded = (base64: unknown): string | undefined =>
  typeof base64 === 'string' ? Buffer.from(base64, 'base64').toString() : undefined

/** OpenShift adds a pull Secret to every account, in a list that an apply replaces whole. */
function withOpenShiftPullSecret(manifest: Manifest, live: KubeObject | undefined): Manifest {
  const [own, present] = [manifest.imagePullSecrets, live && fieldAt(live, 'imagePullSecrets')]
  if (groupKind(manifest) !== 'ServiceAccount' || !Array.isArray(own) || !Array.isArray(present)) return manifest
  const nameOf = (item: unknown): string => String(valueAt(item, ['name']))
  const names = new Set(own.map(nameOf))
  const isAdded = (name: string): boolean => name.startsWith(`${manifest.metadata.name}-dockercfg-`) && !names.has(name)
  return withValueAt(manifest, ['imagePullSecrets'], [...own, ...present.filter((item) => isAdded(nameOf(item)))])
}

const PLACES_WITHOUT_PAUSE = 100

/** Merges a manifest with the live object as the rules say. A new object is created as it was rendered. */
export async function rebase(
  manifest: Manifest,
  live: KubeObject | undefined,
  rules: readonly RebaseRule[],
  overlay: Overlay,
): Promise<Rebased> {
  let draft = withOpenShiftPullSecret(manifest, live)
  const [kept, removed] = [new FieldSet(keptByDefault(manifest, live)), new FieldSet()]
  for (const { resourceMatchers, path, paths, type, sources, ytt } of live ? rules : []) {
    if (!resourceMatchers(manifest)) continue
    if (ytt) draft = await overlay(ytt.overlayContractV1['overlay.yml'], draft)
    for (const each of path ? [path, ...paths] : paths) {
      const edits: Edit[] = []
      const places = placesOf(each, draft, live)
      // Many rules over a long list would hold up the event loop.
      if (places.length > PLACES_WITHOUT_PAUSE) await setImmediate()
      for (const steps of places) {
        const values = { new: valueAt(manifest, steps), existing: liveValueAt(draft, live, steps) }
        const source = type === 'copy' ? sources.find((candidate) => values[candidate] !== undefined) : undefined
        if (type === 'copy' && !source) continue
        kept.exclude(steps, draft)
        removed.deleteWithin(steps)
        if (source) removed.deleteAround(steps)
        if (source || valueAt(draft, steps) !== undefined) edits.push([steps, source && values[source]])
        if (source === 'existing') kept.add(steps)
        if (!source && typeof steps.at(-1) === 'string') removed.add(steps)
      }
      draft = withValuesAt(draft, edits)
    }
  }
  return { draft, kept: kept.list(), removed: removed.list() }
}
