import { jsonPointer, type Steps, valueAt, withValueAt } from '../../../core/pointer.js'
import type { ApplyOptions, KubeObject } from '../../../index.js'
import { ASSOCIATION_LABEL, type Labelling, withAppLabels } from '../kapp/labels.js'
import { keptWithout, rebase } from '../kapp/rebase.js'
import type { Scripts } from '../kapp/scripts.js'
import { CONTENT_ANNOTATION } from '../kapp/versions.js'
import { type Manifest, toManifest } from '../render/manifests.js'
import type { UpdateStrategy } from './directives.js'
import { IDENTITY_ANNOTATION, identityOf, KAPP_LABEL, marked, OWNER_ANNOTATION, OWNER_LABEL } from './ownership.js'
import type { Planned } from './plan.js'

/** What to hand to `apply` for one object. */
export interface Draft {
  readonly body: Manifest
  readonly options: Pick<ApplyOptions, 'createOnly' | 'takeOver' | 'recreate'>
  /** Fields that a rebase rule removes, and that an apply leaves if others have set them. */
  readonly removed: readonly Steps[]
}

/** These write whole manifests. Edits by hand, such as `kubectl-rollout`'s or `kubectl-scale`'s, stay their authors'. */
const KUBECTL = ['kubectl', 'kubectl-client-side-apply', 'kubectl-create', 'kubectl-replace', 'before-first-apply']
const KAPP = ['kapp']

const label = (key: string): Steps => ['metadata', 'labels', key]
const annotation = (key: string): Steps => ['metadata', 'annotations', key]

export async function draftFor(
  { manifest, ref, renderedName }: Planned,
  live: KubeObject | undefined,
  strategy: UpdateStrategy,
  context: Labelling & { readonly scripts: Scripts },
): Promise<Draft> {
  const { owner, config, scripts } = context
  const { draft, kept, removed } = await rebase(manifest, live, config.rebaseRules, scripts.overlay(manifest, live))
  // A rule may have copied what only the server sets, or all the annotations.
  const own = withValueAt(
    toManifest(draft),
    annotation(CONTENT_ANNOTATION),
    valueAt(manifest, annotation(CONTENT_ANNOTATION)),
  )
  const labelled = marked(withAppLabels(own, renderedName, live, context), ref.namespace, owner)
  const body = withValueAt(labelled, annotation(IDENTITY_ANNOTATION), identityOf(ref))

  const marks = [
    ...[OWNER_LABEL, KAPP_LABEL, ASSOCIATION_LABEL, owner.inherited?.key ?? KAPP_LABEL].map(label),
    ...[OWNER_ANNOTATION, IDENTITY_ANNOTATION, CONTENT_ANNOTATION].map(annotation),
  ]
  const reserved = [...marks, ['metadata', 'name'], ['metadata', 'namespace']]
  // Taking an object over changes its bookkeeping, and that alone must not cost it its life.
  const isSettled =
    marks.every((steps) => valueAt(live, steps) === valueAt(body, steps)) &&
    !Object.keys(live?.metadata.annotations ?? {}).some(
      (key) => key.startsWith('kapp.k14s.io/original') && valueAt(body, annotation(key)) === undefined,
    )
  const isAdopted = live !== undefined && valueAt(live, annotation(OWNER_ANNOTATION)) === undefined
  return {
    body,
    options: {
      createOnly: reserved
        .reduce((left, steps) => keptWithout(left, steps, draft), kept)
        .map((steps) => jsonPointer(...steps)),
      takeOver: live && (isAdopted ? [...KAPP, ...KUBECTL] : KAPP),
      recreate:
        !live || strategy === 'apply'
          ? undefined
          : strategy === 'always-replace' && isSettled
            ? 'if-changed'
            : 'if-immutable',
    },
    removed: removed.filter((steps) => valueAt(body, steps) === undefined),
  }
}
