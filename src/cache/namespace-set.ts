import { segment } from '../client/index.js'
import type { KubeObject } from '../core/object.js'
import { Dependency } from '../tracking/dependencies.js'
import { type Selection, selectionOf } from './store/selection.js'
import type { Namespaces, WatchSettings } from './types.js'

export type Settings = WatchSettings<never, object>

/** The share of the cluster that one watch of a namespaced kind covers. */
export interface WatchRange {
  /** Absent for all namespaces but those in `except`. */
  readonly namespace: string | undefined
  readonly except: readonly string[]
  readonly settings: Settings
}

/** The cache's own selectors and transform for a namespace, which apply to every plain read there. */
export interface NamespaceLimits {
  readonly selection: Selection
  readonly transform: Settings['transform']
}

export const OTHERS = '*'
const NO_SETTINGS: Settings = {}

export function settingsByName(namespaces: Namespaces<Settings>): Map<string, Settings> {
  const entries = Array.isArray(namespaces)
    ? namespaces.map((name: string) => [name, NO_SETTINGS] as const)
    : Object.entries(namespaces)
  for (const [name, settings] of entries) validate(name, settings)
  return new Map(entries)
}

function validate(name: string, settings: Settings): void {
  segment(name, 'name of a namespace')
  selectionOf(settings)
}

export function scopesOf(byName: ReadonlyMap<string, Settings>): WatchRange[] {
  const named = [...byName.keys()].filter((name) => name !== OTHERS).sort()
  return [...byName].map(([name, settings]) =>
    name === OTHERS ? { namespace: undefined, except: named, settings } : { namespace: name, except: [], settings },
  )
}

/** Each setting takes the first value given. */
export function resolveSettings(...layers: readonly (Settings | undefined)[]): Settings {
  const first = <K extends keyof Settings>(name: K): Settings[K] =>
    layers.find((layer) => layer?.[name] !== undefined)?.[name]
  return { labels: first('labels'), fields: first('fields'), transform: first('transform') }
}

/** The namespaces that a cache covers: those given by name, and those that a selector finds. */
export class NamespaceSet {
  /** Held by reads whose answer depends on the set. */
  readonly changed = new Dependency(undefined, { type: 'namespaces' })
  private readonly given: Map<string, Settings>
  private readonly selected = new Set<string>()
  private readonly limits = new WeakMap<Settings, NamespaceLimits>()

  constructor(
    namespaces: Namespaces<Settings>,
    readonly defaults: WatchSettings<KubeObject>,
    private readonly onChange: (namespace: string) => void,
  ) {
    this.given = settingsByName(namespaces)
    selectionOf(defaults)
  }

  get coversAll(): boolean {
    return this.given.has(OTHERS)
  }

  byName(): Map<string, Settings> {
    return new Map([...[...this.selected].map((name) => [name, NO_SETTINGS] as const), ...this.given])
  }

  /** Absent for a namespace outside the set. */
  settingsOf(namespace: string): Settings | undefined {
    return this.given.get(namespace) ?? (this.selected.has(namespace) ? NO_SETTINGS : this.given.get(OTHERS))
  }

  limitsOf(settings: Settings = NO_SETTINGS): NamespaceLimits {
    let limits = this.limits.get(settings)
    if (!limits) {
      const resolved = resolveSettings(settings, this.defaults)
      this.limits.set(settings, (limits = { selection: selectionOf(resolved), transform: resolved.transform }))
    }
    return limits
  }

  give(namespace: string, settings: Settings = NO_SETTINGS): void {
    validate(namespace, settings)
    // A namespace that `*` covers already needs no watch of its own.
    if (this.settingsOf(namespace) === settings && this.coversAll) return
    this.change(namespace, () => this.given.set(namespace, settings))
  }

  take(namespace: string): void {
    this.change(namespace, () => this.given.delete(namespace))
  }

  select(namespace: string, selected: boolean): void {
    if (!this.coversAll)
      this.change(namespace, () => (selected ? this.selected.add(namespace) : this.selected.delete(namespace)))
  }

  private change(namespace: string, edit: () => unknown): void {
    const before = this.settingsOf(namespace)
    const { size } = this.given
    edit()
    if (before === this.settingsOf(namespace) && !(this.coversAll && size !== this.given.size)) return
    this.onChange(namespace)
    this.changed.publish()
  }
}
