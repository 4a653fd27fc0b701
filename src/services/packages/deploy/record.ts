import { hasCode, jsonEqual, type KubeObject, type ObjectKey } from '../../../index.js'
import {
  deleteEach,
  formerRecordName,
  IS_HISTORY,
  IS_RECORD,
  historyCollector,
  isHistoryOf,
  recordIn,
  type RecordSpec,
} from '../kapp/record.js'
import type { Goes } from './contents.js'
import { groupOf, type ObjectRef, refOf } from './objects.js'
import { OWNER_LABEL, type Owner } from './ownership.js'
import type { Target } from './target.js'

// kapp's record of an App lies in the target cluster, and is read and written as the App's own identity.

const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' }

export interface AppRecord {
  readonly object: KubeObject
  readonly spec: RecordSpec
}

export const recordNamesOf = (app: string): [current: string, former: string] => [`${app}.app`, formerRecordName(app)]

/** `app` is the App's name, and the namespace that is its home in the target. */
export async function readRecord(target: Target, app: ObjectKey, owner: Owner): Promise<AppRecord | undefined> {
  for (const name of recordNamesOf(app.name)) {
    const object = await target.read({ ...CONFIG_MAP, namespace: app.namespace, name })
    const spec = recordIn(object)
    // Apps of one name in several namespaces can share a home in a remote cluster.
    const isAnothers = spec?.labelKey === OWNER_LABEL && spec.labelValue !== owner.label
    if (object && spec && !isAnothers) return { object, spec }
  }
  return undefined
}

/** The owner, with the record's label if that is not its own. */
export function inheriting(owner: Owner, spec: Pick<RecordSpec, 'labelKey' | 'labelValue'> | undefined): Owner {
  return !spec || spec.labelKey === OWNER_LABEL
    ? owner
    : { ...owner, inherited: { key: spec.labelKey, value: spec.labelValue } }
}

/** Makes the record name these objects' kinds and namespaces too, so that kapp can find them. */
export async function saveRecord(
  target: Target,
  app: ObjectKey,
  record: AppRecord | undefined,
  wanted: { readonly owner: Owner; readonly refs: readonly ObjectRef[]; readonly labels: ReadonlyMap<string, string> },
): Promise<void> {
  const before = record?.spec ?? { labelKey: OWNER_LABEL, labelValue: wanted.owner.label }
  const kinds = [...(before.usedGKs ?? []), ...wanted.refs.map((ref) => ({ Group: groupOf(ref), Kind: ref.kind }))]
  const namespaces = [
    ...(before.lastChange?.namespaces ?? []),
    ...wanted.refs.map((ref) => ref.namespace ?? '(cluster)'),
  ]
  const spec = {
    ...before,
    usedGKs: [...new Map(kinds.map((kind) => [`${kind.Kind}.${kind.Group}`, kind])).values()],
    lastChange: { ...before.lastChange, namespaces: [...new Set(namespaces)] },
  }
  const labels = { ...record?.object.metadata.labels, ...Object.fromEntries(wanted.labels), [IS_RECORD]: '' }
  const data = { spec: JSON.stringify(spec) }
  const [name] = recordNamesOf(app.name)
  if (record?.object.metadata.name !== name) {
    const { annotations } = record?.object.metadata ?? {}
    await target.create({ ...CONFIG_MAP, metadata: { namespace: app.namespace, name, labels, annotations }, data })
    if (record) await deleteEach([record.object.metadata], (_, given) => target.delete(refOf(record.object), given))
  } else if (!jsonEqual([spec, labels], [before, record.object.metadata.labels])) {
    await target.patch(refOf(record.object), { metadata: { uid: record.object.metadata.uid, labels }, data })
  }
}

export function partOfRecord(app: ObjectKey, record: AppRecord): Goes {
  return (object) => {
    const isHistory = object.namespace === app.namespace && IS_HISTORY in (object.labels ?? {})
    return (
      object.uid === record.object.metadata.uid ||
      (isHistory && recordNamesOf(app.name).some((name) => isHistoryOf(name, object)))
    )
  }
}

/** Deletes the record, and the history that kapp kept beside it, where the account may. */
export async function deleteRecord(target: Target, app: ObjectKey, { object }: AppRecord): Promise<void> {
  const unlessForbidden = (error: unknown): never[] => {
    if (!hasCode(error, 403)) throw error
    return []
  }
  const [history, visit] = historyCollector(recordNamesOf(app.name))
  await target.scan({ ...CONFIG_MAP, namespace: app.namespace }, IS_HISTORY, visit).catch(unlessForbidden)
  await deleteEach([...history, object.metadata], (name, preconditions) =>
    target.delete({ ...CONFIG_MAP, namespace: app.namespace, name }, preconditions).catch(unlessForbidden),
  )
}
