import { decodeText } from '../../../index.js'
import { someOf } from '../listing.js'
import type { NamedFile } from './manifests.js'

export const isYamlName = (path: string): boolean => /\.ya?ml$/i.test(path)

/** Prose quotes manifests, and code builds them. */
const NOT_MANIFESTS = /\.(md|markdown|rst|adoc|html?|star|go|py|sh)$/i
const SNIFFED_BYTES = 64 * 1024

/** The key starts a line or, as in JSON, follows a brace or a comma. */
const keyPattern = (key: string): RegExp => new RegExp(`(?:^|[{,])[ \\t]{0,16}["']?${key}["']? ?:`, 'm')
const KEYS = ['apiVersion', 'kind'].map(keyPattern)

function looksLikeManifest([path, content]: NamedFile): boolean {
  if (/\.json$/i.test(path)) return true
  if (NOT_MANIFESTS.test(path)) return false
  const start = content.subarray(0, SNIFFED_BYTES)
  const text = decodeText(start) ?? start.toString()
  return KEYS.every((key) => key.test(text))
}

/** A note on those of the files that a step passes over which look like manifests, since their objects are pruned. */
export function skippedNotes(skipped: readonly NamedFile[], why: string): string[] {
  const paths = skipped.filter(looksLikeManifest).map(([path]) => path)
  return paths.length > 0 ? [`${why}, not ${someOf(paths)}`] : []
}
