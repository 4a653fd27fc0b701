import { type ApplyOptions, jsonPointer, type KubeObject, type Steps, valueAt, withValueAt } from '../../../index.js'
import { FieldSet } from '../kapp/field-set.js'
import { ASSOCIATION_LABEL, type Labelling, withAppLabels } from '../kapp/labels.js'
import { rebase } from '../kapp/rebase.js'
import type { Scripts } from '../kapp/scripts.js'
import { CONTENT_ANNOTATION, contentOf } from '../kapp/versions.js'
import { type Manifest, toManifest } from '../render/manifests.js'
import type { UpdateStrategy } from './directives.js'
import { installersOf } from './installers.js'
import { BORROWED_ANNOTATION, FIELD_MANAGER, IDENTITY_ANNOTATION, identityOf, KAPP_LABEL, marked } from './ownership.js'
import { OWNER_ANNOTATION, OWNER_LABEL, RELEASED_ANNOTATION, type Tenure } from './ownership.js'
import type { Planned } from './plan.js'
import { SUCCESSOR_ANNOTATION, TAKEN_FROM_ANNOTATION, takenFrom } from './succession.js'

/** What to hand to `apply` for one object. */
export interface Draft {
  readonly body: Manifest
  readonly options: Pick<ApplyOptions, 'createOnly' | 'takeOver' | 'recreate' | 'adopt'>
  /** Fields that a rebase rule removes, and that an apply leaves if others have set them. */
  readonly removed: readonly Steps[]
}

/** The service's own manager also patches, as when it marks an object, and the next apply undoes that. */
const ALWAYS_TAKEN = ['kapp', FIELD_MANAGER]

const label = (key: string): Steps => ['metadata', 'labels', key]
const annotation = (key: string): Steps => ['metadata', 'annotations', key]

export async function draftFor(
  { manifest, ref, renderedName }: Planned,
  live: KubeObject | undefined,
  { strategy, tenure }: { readonly strategy: UpdateStrategy; readonly tenure: Tenure },
  context: Labelling & { readonly scripts: Scripts },
): Promise<Draft> {
  const { owner, config, scripts } = context
  const { draft, kept, removed } = await rebase(manifest, live, config.rebaseRules, scripts.overlay(manifest, live))
  // Unlike the draft, the manifest does not depend on the live object.
  const content =
    valueAt(manifest, annotation(CONTENT_ANNOTATION)) ??
    (strategy === 'always-replace' ? contentOf(manifest) : undefined)
  const notes = {
    [CONTENT_ANNOTATION]: content,
    [BORROWED_ANNOTATION]: tenure === 'borrowed' ? 'true' : undefined,
    [RELEASED_ANNOTATION]: undefined,
    [SUCCESSOR_ANNOTATION]: valueAt(manifest, annotation(SUCCESSOR_ANNOTATION)),
    [TAKEN_FROM_ANNOTATION]: takenFrom(live, owner),
  }
  // A rule may have copied what only the server sets, or all the annotations.
  const own = Object.entries(notes).reduce(
    (object, [key, value]) => withValueAt(object, annotation(key), value),
    toManifest(draft),
  )
  const labelled = marked(withAppLabels(own, renderedName, live, context), ref.namespace, owner)
  const body = withValueAt(labelled, annotation(IDENTITY_ANNOTATION), identityOf(ref))

  const marks = [
    ...[OWNER_LABEL, KAPP_LABEL, ASSOCIATION_LABEL, owner.inherited?.key ?? KAPP_LABEL].map(label),
    ...[OWNER_ANNOTATION, IDENTITY_ANNOTATION].map(annotation),
  ]
  const reserved = [...marks, ...Object.keys(notes).map(annotation), ['metadata', 'name'], ['metadata', 'namespace']]
  const createOnly = new FieldSet(kept)
  for (const steps of reserved) createOnly.exclude(steps, draft)
  // Taking an object over changes its bookkeeping, and that alone must not cost it its life.
  const isSettled =
    marks.every((steps) => valueAt(live, steps) === valueAt(body, steps)) &&
    !Object.keys(live?.metadata.annotations ?? {}).some(
      (key) => key.startsWith('kapp.k14s.io/original') && valueAt(body, annotation(key)) === undefined,
    )
  const lastContent = valueAt(live, annotation(CONTENT_ANNOTATION))
  const mayHaveChanged = lastContent === undefined ? isSettled : lastContent !== content
  const replaces = strategy === 'always-replace' || strategy === 'fallback-on-replace'
  const isAdopted = tenure === 'owned' && valueAt(live, annotation(OWNER_ANNOTATION)) === undefined
  return {
    body,
    options: {
      createOnly: createOnly.list().map((steps) => jsonPointer(...steps)),
      takeOver: live && [...ALWAYS_TAKEN, ...(isAdopted ? installersOf(live, manifest) : [])],
      ...(replaces && {
        recreate: strategy === 'always-replace' && mayHaveChanged ? 'if-changed' : 'if-immutable',
        adopt: true,
      }),
    },
    removed: removed.filter((steps) => valueAt(body, steps) === undefined),
  }
}
