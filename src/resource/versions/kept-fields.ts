import { createHash } from 'node:crypto'
import { parseExactly, stringifyExactly } from '../../core/exact-numbers.js'
import { isRecord } from '../../core/json.js'
import type { Loss } from './losses.js'

// Format 1: each field has the annotation `<version>.fields.kube-deputy.dev/<hash of its path>`, whose value is a
// `Loss` as JSON. One annotation for all fields would bring back a field that server-side apply has removed, since the
// server works out a removal in the version of each field manager in turn.

export type Annotations = Readonly<Record<string, string>>

const prefixOf = (version: string): string => `${version}.fields.kube-deputy.dev/`

export function keep(version: string, losses: readonly Loss[]): Annotations {
  const nameOf = ({ path }: Loss): string =>
    createHash('sha256').update(JSON.stringify(path)).digest('hex').slice(0, 16)
  return Object.fromEntries(losses.map((loss) => [prefixOf(version) + nameOf(loss), stringifyExactly(loss)]))
}

/** Anyone who can write an object can write these. A bad one is passed over, or it would fail every list of the kind. */
export function keptIn(annotations: Annotations, version: string): Loss[] {
  return Object.entries(annotations).flatMap(([key, text]) => {
    if (!key.startsWith(prefixOf(version))) return []
    try {
      const loss = parseExactly(text)
      const isLoss = isRecord(loss) && Array.isArray(loss.path) && loss.path.every((step) => typeof step === 'string')
      return isLoss ? [loss as unknown as Loss] : []
    } catch {
      return []
    }
  })
}

export function withoutKept(annotations: Annotations, ...versions: string[]): Annotations {
  const isKept = (key: string): boolean => versions.some((version) => key.startsWith(prefixOf(version)))
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !isKept(key)))
}
