import { createHash } from 'node:crypto'
import { isRecord, type KubeObject, type Steps, valueAt, type Edit, withValuesAt } from '../../../index.js'
import { groupKind } from '../deploy/objects.js'
import { type AppLabel, isOwnedBy, KAPP_LABEL, kappKeyOf, OWNER_LABEL, type Owner } from '../deploy/ownership.js'
import type { Manifest } from '../render/manifests.js'
import type { KappConfig } from './config.js'
import { dotted, liveValueAt, type Path, placesOf } from './paths.js'

export const ASSOCIATION_LABEL = 'kapp.k14s.io/association'
export const OWNED_FOR_DELETION = 'kapp.k14s.io/owned-for-deletion'

export interface Labelling {
  readonly owner: Owner
  readonly config: KappConfig
  /** Whether the App's deletion takes the claims of its StatefulSets along, even without an annotation on them. */
  readonly deletesChildren: boolean
}

type Labels = Readonly<Record<string, unknown>>

const WORKLOADS = ['Deployment.apps', 'ReplicaSet.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Job.batch']
const CLAIM_LABELS = dotted('spec.volumeClaimTemplates.*.metadata.labels')

/** Where kapp puts its labels by default, beside the object's own. A `scope` is a selector that may change. */
const PLACES: readonly { kinds: readonly string[]; path: Path; type: 'labels' | 'selector' | 'scope' }[] = [
  { kinds: WORKLOADS, path: dotted('spec.template.metadata.labels'), type: 'labels' },
  { kinds: ['CronJob.batch'], path: dotted('spec.jobTemplate.spec.template.metadata.labels'), type: 'labels' },
  { kinds: ['StatefulSet.apps'], path: CLAIM_LABELS, type: 'labels' },
  { kinds: WORKLOADS, path: dotted('spec.selector.matchLabels'), type: 'selector' },
  { kinds: ['Service'], path: dotted('spec.selector'), type: 'scope' },
  { kinds: ['PodDisruptionBudget.policy'], path: dotted('spec.selector.matchLabels'), type: 'scope' },
]

const asLabels = ({ key, value }: AppLabel): Labels => ({ [key]: value })

/**
 * Puts the App's labels inside a manifest. Wherever the live object has one of kapp's it stays, since removing it would
 * restart pods or be refused. In an App that came from kapp a new workload gets them too, or the selector of a Service
 * that kapp made would miss its pods. `name` is the rendered one, without a version.
 */
export function withAppLabels(
  manifest: Manifest,
  name: string,
  live: KubeObject | undefined,
  { owner, config, deletesChildren }: Labelling,
): Manifest {
  const { inherited } = owner
  const ours = { key: OWNER_LABEL, value: owner.label }
  const scoping = asLabels(inherited ?? ours)
  const ownership = { ...scoping, ...(inherited && { [ASSOCIATION_LABEL]: associationOf(manifest, name) }) }
  const has = (annotation: string): boolean => `kapp.k14s.io/${annotation}` in (manifest.metadata.annotations ?? {})
  const isUnscoped = has('disable-label-scoping') || has('disable-default-label-scoping-rules')
  const isNewToKapp = inherited !== undefined && !live
  const edits: Edit[] = []

  const add = (steps: Steps, labels: Labels): void => {
    if (!isRecord(valueAt(manifest, steps) ?? {})) return
    for (const [key, value] of Object.entries(labels)) edits.push([[...steps, key], value])
  }
  const liveLabels = (steps: Steps, keys = [KAPP_LABEL, ASSOCIATION_LABEL, OWNER_LABEL, inherited?.key]): Labels => {
    const labels = liveValueAt(manifest, live, steps)
    return Object.fromEntries(Object.entries(isRecord(labels) ? labels : {}).filter(([key]) => keys.includes(key)))
  }
  const existing = (path: Path): Steps[] => placesOf(path, manifest).filter((steps) => valueAt(manifest, steps))

  for (const { path, type } of PLACES.filter(({ kinds }) => kinds.includes(groupKind(manifest)))) {
    for (const steps of type === 'scope' ? existing(path) : placesOf(path, manifest)) {
      if (type === 'labels' && !has('disable-default-ownership-label-rules')) {
        add(steps, { ...(isNewToKapp && ownership), ...config.additionalLabels })
      }
      // A selector may only name what its pod template has.
      const isScoped = !isUnscoped && !has('disable-default-ownership-label-rules') && valueAt(manifest, steps)
      if (type === 'selector' && isNewToKapp && isScoped) add(steps, scoping)
      if (type !== 'scope' || !isUnscoped) add(steps, liveLabels(steps))
    }
  }

  // The label is how a deletion finds the claims. A template that exists already cannot be given it.
  for (const steps of groupKind(manifest) === 'StatefulSet.apps' ? placesOf(CLAIM_LABELS, manifest) : []) {
    const annotation = [...steps.slice(0, -1), 'annotations', OWNED_FOR_DELETION]
    const isAnnotatedNow =
      valueAt(manifest, annotation) !== undefined && liveValueAt(manifest, live, annotation) == null
    if (isAnnotatedNow || (deletesChildren && !live)) add(steps, scoping)
  }

  for (const { resourceMatchers, path } of config.ownershipLabelRules) {
    for (const steps of resourceMatchers(manifest) ? placesOf(path, manifest) : []) {
      add(steps, { ...(isNewToKapp ? ownership : scoping), ...config.additionalLabels, ...liveLabels(steps) })
    }
  }
  for (const { resourceMatchers, path, isDefault } of config.labelScopingRules) {
    if (isDefault && has('disable-default-label-scoping-rules')) continue
    for (const steps of resourceMatchers(manifest) ? existing(path) : [])
      add(steps, { ...scoping, ...liveLabels(steps) })
  }

  // On the object itself, the label of a kapp app that it was taken from must go, or that app would delete it.
  const own = ['metadata', 'labels']
  add(own, {
    ...(live && isOwnedBy(live, owner) && liveLabels(own, [KAPP_LABEL, ASSOCIATION_LABEL])),
    ...(inherited && (live ? scoping : ownership)),
    ...config.additionalLabels,
  })
  return withValuesAt(manifest, edits)
}

/** kapp's digest of the object's name, by which it finds the pods of a workload. */
function associationOf(manifest: Manifest, name: string): string {
  const key = kappKeyOf({ ...manifest, namespace: manifest.metadata.namespace, name })
  return `v1.${createHash('md5').update(key).digest('hex')}`
}
