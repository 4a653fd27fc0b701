import { hasCode } from '../../../core/errors.js'
import type { KubeObject } from '../../../index.js'
import type { Manifest } from '../render/manifests.js'
import type { UpdateStrategy } from './directives.js'
import type { ObjectRef } from './objects.js'
import { fingerprintOf } from './ownership.js'
import type { Target } from './target.js'

/** Only this may cost an object its life: one that is merely invalid could not be created again. */
function isImmutableChange(error: unknown): boolean {
  return (
    hasCode(error, 422) &&
    /immutable|may not change|cannot change|updates to .* forbidden|may not be changed/i.test(error.message)
  )
}

/** Applies one object. While it is being replaced, the result is the old one, marked as being deleted. */
export async function writeObject(
  target: Target,
  ref: ObjectRef,
  manifest: Manifest,
  current: KubeObject | undefined,
  strategy: UpdateStrategy,
): Promise<KubeObject> {
  if (!current || strategy === 'apply') return target.apply(manifest)
  if (strategy === 'skip') return current
  try {
    const dryRun = strategy === 'always-replace'
    const result = await target.apply(manifest, { dryRun })
    if (!dryRun) return result
    if (fingerprintOf(result) === fingerprintOf(current)) return current
  } catch (error) {
    if (!isImmutableChange(error)) throw error
  }
  await target.delete(ref, current.metadata.uid)
  return (await target.read(ref)) ?? target.apply(manifest)
}
