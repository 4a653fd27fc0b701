// What a preview may show of an object. A terminal and a CI log are no place for a Secret's data, or for what a template
// has made of it.
import { type Edit, isRecord, type KubeObject, type Steps, valueAt, withValuesAt } from '../../../index.js'
import type { KappConfig } from '../kapp/config.js'
import { placesOf } from '../kapp/paths.js'
import type { Manifest } from '../render/manifests.js'
import { isSecret } from '../secrets/values.js'

const MASK = '<masked>'

/** A takeover changes these on every object. Some hold a copy of the whole manifest. */
const BOOKKEEPING =
  /^((packages\.)?kube-deputy\.dev\/|kapp\.k14s\.io\/(original|identity$|app$|association$)|kubectl\.kubernetes\.io\/last-applied-configuration$)/

/** What a manifest could have set, without the marks that say who deploys it. */
export function contentOf({ metadata, ...fields }: KubeObject): object {
  const own = (map: Readonly<Record<string, string>> = {}): object =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !BOOKKEEPING.test(key)))
  const { labels, annotations, ownerReferences, finalizers } = metadata
  return {
    ...fields,
    status: undefined,
    metadata: { labels: own(labels), annotations: own(annotations), ownerReferences, finalizers },
  }
}

function mapValues(value: unknown, change: (value: unknown, key: string) => unknown, key = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => mapValues(item, change, key))
  if (!isRecord(value)) return value == null ? value : change(value, key)
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, mapValues(field, change, name)]))
}

export interface Masking {
  readonly config: KappConfig
  readonly redact: (text: string) => string
  /** Whether anything secret goes into the App's output, or comes out of it. */
  readonly usesSecrets: boolean
}

/**
 * The content of an object with what may be secret masked. The live side was made from values that may have changed since,
 * so where Secrets are in play, nothing can vouch for any of its texts.
 */
export function masked(
  object: KubeObject,
  side: 'live' | 'rendered',
  { config, redact, usesSecrets }: Masking,
): unknown {
  const content = contentOf(object)
  const manifest = object as unknown as Manifest
  const rules = config.diffMaskRules.filter(({ resourceMatchers }) => resourceMatchers(manifest))
  const places: Steps[] = [
    ...(isSecret(object) ? [['data']] : []),
    ...rules.flatMap(({ path }) => placesOf(path, content)),
  ]
  const shown = mapValues(content, (value, key) => {
    if (typeof value === 'boolean') return value
    if (typeof value === 'string' && side === 'live' && usesSecrets) return MASK
    // A short value is recognised only where it stands as one.
    const line = `${key}: "${String(value)}"`
    if (redact(line) === line) return value
    const redacted = redact(String(value))
    return redacted === String(value) ? MASK : redacted
  })
  const hidden = places.map((steps): Edit => [steps, mapValues(valueAt(content, steps), () => MASK)])
  return withValuesAt(
    shown,
    hidden.filter(([, value]) => value !== undefined),
  )
}
