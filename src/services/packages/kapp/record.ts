import { z } from 'zod'
import { decideDeletion, type KubeObject, type Preconditions } from '../../../index.js'
import { fieldAt } from '../deploy/objects.js'
import { SearchBudget } from '../search-budget.js'

// kapp keeps what it knows of an app in a ConfigMap, its record, and finds the objects by the label that is named there.

export const IS_RECORD = 'kapp.k14s.io/is-app'
export const IS_HISTORY = 'kapp.k14s.io/is-app-change'

/** Loose, so that what kapp wrote is still there for it when someone goes back. */
const recordSpec = z.looseObject({
  labelKey: z.string().regex(/^[\w./-]+$/),
  labelValue: z.string().regex(/^[\w.-]+$/),
  usedGKs: z.array(z.object({ Group: z.string(), Kind: z.string() })).nullish(),
  lastChangeName: z.string().optional(),
  lastChange: z.looseObject({ namespaces: z.array(z.string()).nullish() }).nullish(),
})

export type RecordSpec = z.infer<typeof recordSpec>

/** `undefined` if the ConfigMap is not a record. */
export function recordIn(configMap: KubeObject | undefined): RecordSpec | undefined {
  try {
    return configMap && recordSpec.parse(JSON.parse(String(fieldAt(configMap, 'data.spec'))))
  } catch {
    return undefined
  }
}

/** The name that early releases of kapp-controller gave the records of Apps and repositories alike. */
export const formerRecordName = (name: string): string => `${name}-ctrl`

/** Whether a ConfigMap with the label `IS_HISTORY` belongs to a record. A long name is cut short in the history's own. */
export function isHistoryOf(record: string, metadata: Pick<KubeObject['metadata'], 'name' | 'labels'>): boolean {
  const prefix = `${record}-change-`
  const named = metadata.labels?.['kapp.k14s.io/app-change-app']
  return named === record || (metadata.name.startsWith(prefix) && !/[.-]/.test(metadata.name.slice(prefix.length)))
}

type Found = Pick<KubeObject['metadata'], 'name' | 'uid'>

/** The history of these records, and the function that fills it from a list of `IS_HISTORY`. */
export function historyCollector(records: readonly string[]): [Found[], (change: KubeObject) => void] {
  const history: Found[] = []
  const budget = new SearchBudget("of kapp's history")
  function visit(change: KubeObject): void {
    const isOurs = records.some((record) => isHistoryOf(record, change.metadata))
    budget.countObject(change, isOurs)
    if (isOurs) history.push({ name: change.metadata.name, uid: change.metadata.uid })
  }
  return [history, visit]
}

/** Deletes a record that has been renamed or whose owner is deleted, or its history. */
export async function deleteEach(
  found: readonly Found[],
  remove: (name: string, preconditions: Preconditions) => Promise<unknown>,
): Promise<void> {
  for (const { name, uid } of found) {
    // Each was found by its name and its label or contents, and holds nothing but kapp's notes.
    const verdict = decideDeletion({ uid }, { ours: true, unwanted: true, alone: true })
    if (verdict.type === 'delete') await remove(name, verdict.preconditions)
  }
}
