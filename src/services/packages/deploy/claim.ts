import { isRecord } from '../../../core/json.js'
import { hasCode } from '../../../core/errors.js'
import type { KubeObject } from '../../../index.js'
import { PackageError } from '../errors.js'
import { fieldAt } from './objects.js'
import { isOwnedBy, KAPP_LABEL, OWNER_ANNOTATION, OWNER_LABEL, type Owner } from './ownership.js'
import type { Target } from './target.js'

/** Throws if an existing object is another app's. One that is nobody's is adopted. */
export type ClaimCheck = (object: KubeObject) => Promise<void>

/** `kappRecord` is where kapp-controller kept this App's state, if it deployed it before. */
export function createClaimCheck(
  owner: Owner,
  target: Target,
  kappRecord: { namespace: string; name: string },
): ClaimCheck {
  let formerLabel: Promise<unknown> | undefined
  const readFormerLabel = async (): Promise<unknown> => {
    for (const name of [`${kappRecord.name}.app`, `${kappRecord.name}-ctrl`]) {
      try {
        const record = await target.read({ apiVersion: 'v1', kind: 'ConfigMap', ...kappRecord, name })
        const spec: unknown = record && JSON.parse(String(fieldAt(record, 'data.spec')))
        if (isRecord(spec)) return spec.labelValue
      } catch (error) {
        if (!(error instanceof SyntaxError) && !hasCode(error, 403)) throw error
      }
    }
    return undefined
  }
  const refuse = (whose: string): never => {
    throw new PackageError(
      `it belongs to ${whose}; to take it over, add the raw option --dangerous-override-ownership-of-existing-resources`,
    )
  }
  return async (object) => {
    if (isOwnedBy(object, owner)) return
    const { labels = {}, annotations = {} } = object.metadata
    if (labels[OWNER_LABEL]) refuse(`the App ${annotations[OWNER_ANNOTATION] ?? `labelled ${labels[OWNER_LABEL]}`}`)
    const kappLabel = labels[KAPP_LABEL]
    if (kappLabel && kappLabel !== (await (formerLabel ??= readFormerLabel()))) refuse(`the kapp app ${kappLabel}`)
  }
}
