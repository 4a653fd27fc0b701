import { isRecord, valueAt, stringifyExactly } from '../../../../index.js'
import { about } from '../../errors.js'
import { type Room, roomFor } from '../../step.js'
import type { NamedFile } from '../manifests.js'
import { decodeText, outputBudget, parseDocuments, toYaml } from '../yaml.js'

export type JsonObject = Record<string, unknown>

/** One document of Helm's output. Its text is passed on as it is, since ytt reads the comments. */
export interface HelmDocument {
  readonly text: string
  /** Empty if the document is no object. */
  readonly value: JsonObject
}

export function splitDocuments(files: readonly NamedFile[]): string[] {
  return files
    .flatMap(([, content]) => decodeText(content).split(/^(?=---(?:\s|$))/m))
    .map((text) => (text.endsWith('\n') ? text : `${text}\n`))
}

export async function parseAll(texts: readonly string[], room: Room): Promise<HelmDocument[]> {
  const budget = outputBudget()
  const documents: HelmDocument[] = []
  for (const text of texts) {
    const source = /^# Source: (.*)/m.exec(text)?.[1] ?? 'helm-output.yaml'
    const [value] = await about(source, () => parseDocuments(text, budget, room.signal))
    await roomFor(room, 'outputValues', budget.values?.spent ?? 0)
    documents.push({ text, value: isRecord(value) ? value : {} })
  }
  return documents
}

export function documentOf(value: JsonObject): HelmDocument {
  return { text: `---\n${toYaml(value)}`, value }
}

/** Its kind and name, which a later step is less likely to change than its namespace. */
export function nameOf(value: unknown): string {
  return stringifyExactly([valueAt(value, ['kind']), valueAt(value, ['metadata', 'name'])])
}

export function namespaceOf(value: unknown): unknown {
  return valueAt(value, ['metadata', 'namespace']) || undefined
}

/** Finds the document for an object. One that names no namespace stands for any. */
export function finderOf(documents: readonly HelmDocument[]): (object: unknown) => HelmDocument | undefined {
  const byId = new Map(documents.map((each) => [stringifyExactly([nameOf(each.value), namespaceOf(each.value)]), each]))
  return (object) =>
    byId.get(stringifyExactly([nameOf(object), namespaceOf(object)])) ??
    byId.get(stringifyExactly([nameOf(object), undefined]))
}

/** The events of a hook, as Helm reads them, or `undefined` for an ordinary object. */
export function hookEventsOf({ value }: HelmDocument): string[] | undefined {
  const events = valueAt(value, ['metadata', 'annotations', 'helm.sh/hook'])
  return typeof events === 'string' ? events.split(',').map((event) => event.trim().toLowerCase()) : undefined
}

export function isDeployed(document: HelmDocument): boolean {
  return hookEventsOf(document)?.some((event) => /^(pre|post)-(install|upgrade)$/.test(event)) ?? true
}
