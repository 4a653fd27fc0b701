import {
  getOrInsert,
  isRecord,
  type KubeObject,
  parseDuration,
  parseExactly,
  stringifyExactly,
  timestamp,
  toError,
  withValueAt,
} from '../../../index.js'
import { groupKind, idOf, type ObjectRef, refOf } from '../deploy/objects.js'
import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import type { Manifest } from '../render/manifests.js'
import { sha256 } from '../source/download.js'
import type { KappConfig } from './config.js'
import { placedName, type Renamed, withVersionedNames } from './references.js'

const PREFIX = 'kapp.k14s.io/'
const LAST_RENEWED = `${PREFIX}last-renewed-time`
const VERSIONS_KEPT = 5
/**
 * Stored in users' objects. If it or what goes into it changed, every versioned object would get a new version,
 * and every object with `always-replace` would be replaced.
 */
export const CONTENT_ANNOTATION = 'packages.kube-deputy.dev/content'

/** What a sync knows of the earlier deploys of one rendered object. */
export interface History {
  /** The numbers of its recorded versions, highest first. */
  readonly versions: readonly number[]
  /** The highest version that exists. */
  readonly latest?: KubeObject | undefined
  /** The object under its rendered name. */
  readonly plain?: KubeObject | undefined
}

export interface Deploy {
  /** By the id of the rendered object. */
  readonly histories: ReadonlyMap<string, History>
  readonly nonce: string
  /** The time of day. */
  readonly now: number
}

export interface Versioned {
  /** What is deployed, each with its rendered name. */
  readonly objects: readonly { readonly manifest: Manifest; readonly renderedName: string }[]
  /** Earlier versions, which are neither applied nor pruned. */
  readonly earlier: readonly ObjectRef[]
}

const annotation = (object: Manifest | KubeObject, name: string): string | undefined =>
  object.metadata.annotations?.[PREFIX + name]
const annotated = (manifest: Manifest, key: string, value: string | undefined): Manifest =>
  value === undefined ? manifest : withValueAt(manifest, ['metadata', 'annotations', key], value)

export const isVersioned = (manifest: Manifest): boolean => annotation(manifest, 'versioned') !== undefined
export const isRenewed = (manifest: Manifest): boolean => annotation(manifest, 'renew-duration') !== undefined
export const versionOf = (ref: ObjectRef, version: number): ObjectRef => ({
  ...ref,
  name: `${ref.name}-ver-${version}`,
})

/** The rendered object that a name like `config-ver-3` would be a version of. */
export function baseOf(ref: ObjectRef): { base: ObjectRef; version: number } | undefined {
  const [, name, version] = /^(.+)-ver-([1-9]\d{0,14})$/.exec(ref.name) ?? []
  return name === undefined ? undefined : { base: { ...ref, name }, version: Number(version) }
}

/** Gives objects their nonces, renewal times and versioned names, and makes the others refer to those names. */
export function withVersions(rendered: readonly Manifest[], config: KappConfig, deploy: Deploy): Versioned {
  const { histories, nonce, now } = deploy
  const manifests = rendered.map((each) =>
    annotation(each, 'nonce') === undefined ? each : annotated(each, `${PREFIX}nonce`, nonce),
  )
  const historyOf = (manifest: Manifest): History => histories.get(idOf(refOf(manifest))) ?? { versions: [] }
  const numberOf = (object: KubeObject | undefined): number => (object && baseOf(refOf(object))?.version) ?? 0

  const slots = new Map<Manifest, { manifest: Manifest; name: string; version: number }>()
  const renamed = new Map<string, Renamed[]>()
  const assign = (manifest: Manifest, version: number): void => {
    const { name } = versionOf(refOf(manifest), version)
    slots.set(manifest, Object.assign(slots.get(manifest) ?? { manifest }, { name, version }))
  }
  for (const manifest of manifests.filter(isVersioned)) assign(manifest, numberOf(historyOf(manifest).latest))
  for (const [{ metadata }, slot] of slots) {
    for (const key of new Set([metadata.name, placedName(metadata.namespace, metadata.name)]))
      getOrInsert(renamed, key, () => []).push(slot)
  }
  const referring = (manifest: Manifest): Manifest => withVersionedNames(manifest, renamed, config)

  // A new version changes what refers to it, which may be versioned too.
  const unchanged = new Set(slots.keys())
  for (let round = 0, before = Infinity; unchanged.size < before; round++) {
    if (round > LIMITS.batches) throw new PackageError(`versioned objects are chained more than ${LIMITS.batches} deep`)
    before = unchanged.size
    for (const manifest of unchanged) {
      const { latest } = historyOf(manifest)
      if (naming(manifest, () => latest && !isDue(manifest, latest, now) && isSame(referring(manifest), latest)))
        continue
      unchanged.delete(manifest)
      assign(manifest, numberOf(latest) + 1)
    }
  }

  const objects: Versioned['objects'][number][] = []
  const earlier: ObjectRef[] = []
  for (const manifest of manifests) {
    naming(manifest, () => {
      const [draft, slot, history] = [referring(manifest), slots.get(manifest), historyOf(manifest)]
      const add = (object: Manifest, live: KubeObject | undefined): void => {
        const renewed = live && isRenewed(manifest) ? renewalOf(manifest, live, now) : undefined
        objects.push({ manifest: annotated(object, LAST_RENEWED, renewed), renderedName: manifest.metadata.name })
      }
      if (!slot || annotation(manifest, 'versioned-keep-original') !== undefined) add(draft, history.plain)
      if (!slot) return
      const named = withValueAt(draft, ['metadata', 'name'], slot.name)
      add(annotated(named, CONTENT_ANNOTATION, contentOf(draft)), unchanged.has(manifest) ? history.latest : undefined)
      const kept = history.versions.filter((version) => version < slot.version).slice(0, versionsKept(manifest) - 1)
      earlier.push(...kept.map((version) => versionOf(refOf(manifest), version)))
    })
  }
  return { objects, earlier }
}

function naming<T>({ kind, metadata }: Manifest, work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw new PackageError(`${kind} ${metadata.name}: ${toError(error).message}`)
  }
}

function versionsKept(manifest: Manifest): number {
  const text = annotation(manifest, 'num-versions') ?? String(VERSIONS_KEPT)
  if (/^0*[1-9]\d*$/.test(text)) return Number(text)
  throw new PackageError(`the annotation ${PREFIX}num-versions must be a whole number of 1 or more`)
}

function isDue(manifest: Manifest, live: KubeObject, now: number): boolean {
  const duration = annotation(manifest, 'renew-duration')
  const times = [annotation(live, 'last-renewed-time'), live.metadata.creationTimestamp]
  const since = Math.max(...times.map((time) => Date.parse(time ?? '') || 0))
  return duration !== undefined && now >= since + parseDuration(duration)
}

function renewalOf(manifest: Manifest, live: KubeObject, now: number): string | undefined {
  return isDue(manifest, live, now) ? timestamp(now) : annotation(live, 'last-renewed-time')
}

/** The same whatever the order of keys, which a template step may change. */
export function contentOf(manifest: Manifest): string {
  const sorted = (value: unknown): unknown => {
    if (!isRecord(value)) return Array.isArray(value) ? value.map(sorted) : value
    const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))
    return Object.fromEntries(entries.map(([key, item]) => [key, sorted(item)]))
  }
  return sha256(stringifyExactly(sorted(manifest))).slice(0, 32)
}

/** A version that kapp made has no digest. It is compared by what it holds, or by kapp's copy of what it was made from. */
function isSame(manifest: Manifest, latest: KubeObject): boolean {
  const content = latest.metadata.annotations?.[CONTENT_ANNOTATION]
  if (content) return content === contentOf(manifest)
  const wanted = withValueAt(manifest, ['metadata', 'name'], undefined)
  const keyCount = (object: object): number =>
    ['data', 'binaryData'].flatMap((field) => Object.keys(Reflect.get(object, field) ?? {})).length
  if (['ConfigMap', 'Secret'].includes(groupKind(manifest)) && keyCount(manifest) !== keyCount(latest)) return false
  return holds(latest, wanted) || holds(originalOf(latest), wanted)
}

function originalOf(object: KubeObject): unknown {
  try {
    return parseExactly(annotation(object, 'original') ?? '')
  } catch {
    return undefined
  }
}

/** Whether a stored value is the wanted one, with defaults added and zero values left out. */
function holds(stored: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items: readonly unknown[] = Array.isArray(stored) ? stored : []
    return items.length === wanted.length && wanted.every((item, at) => holds(items[at], item))
  }
  if (!isRecord(wanted)) return wanted == null || stored === wanted || (stored === undefined && !wanted)
  return Object.entries(wanted).every(([key, value]) => holds(isRecord(stored) ? stored[key] : undefined, value))
}
