// What differs between two renders of the same inputs was generated: a password, a certificate, a time.
import {
  differences,
  isRecord,
  jsonEqual,
  type Steps,
  valueAt,
  withSecretData,
  withValuesAt,
} from '../../../../index.js'
import { itemNamed } from '../../kapp/paths.js'
import { documentOf, finderOf, type HelmDocument, type JsonObject } from './documents.js'

/** A PEM block and a time are one word each, since their parts can be equal by chance. */
const WORD =
  /(-----BEGIN [^-]+-----[\w\s+/=\\]+-----END [^-]+-----|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\w:.+-]+(?: [+-]\d{4} \w+(?: m=\S+)?)?|[\w+/=.-]+)/
/** Fewer characters than this may be equal by chance. */
const SIGNIFICANT = 8

function commonStart(a: readonly string[], b: readonly string[]): string[] {
  const end = a.findIndex((part, index) => part !== b[index])
  return end < 0 ? [...a] : a.slice(0, end)
}

/** `fresh`, with the words in which it differs from `again` as they are in `before`, if that has the same form. */
export function keepGeneratedText(fresh: string, again: string, before: string): string {
  const [a = [], b = [], old = []] = [fresh, again, before].map((text) => text.split(WORD))
  const hasFormOfA = (parts: readonly string[]): boolean =>
    parts.length === a.length && parts.every((part, index) => index % 2 === 1 || part === a[index])
  if (hasFormOfA(b) && hasFormOfA(old)) return a.map((part, index) => (part === b[index] ? part : old[index])).join('')
  const head = commonStart(a, b).slice(0, -1).join('')
  const tail = commonStart(a.toReversed(), b.toReversed()).slice(0, -1).reverse().join('')
  const fits =
    (head.length < SIGNIFICANT || before.startsWith(head)) && (tail.length < SIGNIFICANT || before.endsWith(tail))
  return fits ? before : fresh
}

/** The server and other controllers add items to lists, so one that has a name is found by it. */
function counterpart(own: unknown, other: unknown, [step, ...rest]: Steps): unknown {
  if (step === undefined) return other
  const name = Array.isArray(own) ? valueAt(own, [step, 'name']) : undefined
  const named = name !== undefined && Array.isArray(other) && itemNamed(other, name)
  return counterpart(valueAt(own, [step]), named || valueAt(other, [step]), rest)
}

const normal = (value: JsonObject): JsonObject => (value.kind === 'Secret' ? withSecretData(value) : value)

function keptValue(kind: unknown, steps: Steps, fresh: unknown, again: unknown, before: unknown): unknown {
  if (before === undefined || fresh === undefined || typeof before !== typeof fresh) return fresh
  if (typeof fresh !== 'string' || typeof again !== 'string' || typeof before !== 'string') return before
  if (kind !== 'Secret' || steps[0] !== 'data') return keepGeneratedText(fresh, again, before)
  return btoa(keepGeneratedText(...([fresh, again, before].map(fromBase64) as [string, string, string])))
}

const fromBase64 = (text: string): string => Buffer.from(text, 'base64').toString('latin1')

/** A digest of a configuration, which a chart puts on pods so that they restart when that changes. */
const isChecksum = (steps: Steps, value: unknown): boolean =>
  steps.at(-2) === 'annotations' && typeof value === 'string' && /^[\da-f]{40,}$/.test(value)

const CHECKSUM_KEY = /checksum|hash/i

const isConfiguration = ({ kind }: JsonObject): boolean => kind === 'Secret' || kind === 'ConfigMap'

/** Gives an object as it was before. `again` is the same object in the second render, whose name may differ. */
export type FindBefore = (fresh: JsonObject, again: JsonObject) => Promise<object | undefined>

/** Whether two renders may have given this name to the object that a third has named `fresh` and `again`. */
export function isNamedLike(name: unknown, fresh: unknown, again: unknown): boolean {
  if (fresh === again) return name === fresh
  const [parts = [], a = [], b = []] = [name, fresh, again].map((each) => String(each).split(/[-.]/))
  return parts.length === a.length && a.every((part, index) => part !== b[index] || part === parts[index])
}

/**
 * The documents of `fresh`, with each generated value as it was before. Checksums stay too, unless a Secret or ConfigMap
 * changes. With `allChecksums` so do those that are the same in both renders: before, they may have been of random text.
 */
export async function keepGenerated(
  fresh: readonly HelmDocument[],
  again: readonly HelmDocument[],
  findBefore: FindBefore,
  { allChecksums = false } = {},
): Promise<HelmDocument[]> {
  const findAgain = finderOf(again)
  const edited: { document: HelmDocument; kept: JsonObject; checksums: Steps[] }[] = []
  let isReconfigured = false
  for (const [index, document] of fresh.entries()) {
    const own = normal(document.value)
    const twin = findAgain(own)?.value ?? again[index]?.value
    const other = twin && twin.kind === own.kind ? normal(twin) : own
    const places = differences(own, other)
    const hasChecksums = allChecksums && CHECKSUM_KEY.test(document.text)
    const found = places.length > 0 || hasChecksums || isConfiguration(own) ? await findBefore(own, other) : undefined
    const before = isRecord(found) ? normal(found) : undefined
    const fixed = (hasChecksums ? differences(own, before) : []).filter((steps) =>
      CHECKSUM_KEY.test(String(steps.at(-1))),
    )
    const checksums = [...places, ...fixed].filter((steps) => isChecksum(steps, valueAt(own, steps)))
    const isChecksumAt = new Set(checksums)
    const valueFor = (steps: Steps): unknown => {
      const [value, old] = [valueAt(own, steps), counterpart(own, before, steps)]
      return isChecksumAt.has(steps) ? (old ?? value) : keptValue(own.kind, steps, value, valueAt(other, steps), old)
    }
    const kept = withValuesAt(
      own,
      [...places, ...checksums].map((steps) => [steps, valueFor(steps)]),
    )
    const data = before && isConfiguration(own) && isRecord(kept.data) ? Object.entries(kept.data) : []
    isReconfigured ||= data.some(([key, value]) => value !== valueAt(before?.data, [key]))
    edited.push({ document, kept, checksums })
  }
  return edited.map(({ document, kept, checksums }) => {
    const renewed = isReconfigured ? checksums : []
    const value = withValuesAt(
      kept,
      renewed.map((steps) => [steps, valueAt(document.value, steps)]),
    )
    return jsonEqual(value, normal(document.value)) ? document : documentOf(value)
  })
}

export function areEqual(a: readonly HelmDocument[], b: readonly HelmDocument[]): boolean {
  return a.length === b.length && a.every(({ value }, index) => jsonEqual(normal(value), normal(b[index]?.value ?? {})))
}
