import { splitApiVersion } from '../../core/object.js'

export function pascalCase(text: string): string {
  const words = text.split(/[^A-Za-z0-9]+/).map((word) => word.charAt(0).toUpperCase() + word.slice(1))
  return words.join('').replace(/^(?=\d|$)/, '_')
}

/** Returns a function that hands out the first of some names that is still free, or numbers the last of them. */
export function createNamer(reserved: readonly string[] = []): (...candidates: string[]) => string {
  const taken = new Set(reserved)
  return (...candidates) => {
    let name = candidates.find((candidate) => !taken.has(candidate))
    for (let count = 2; name === undefined || taken.has(name); count++) name = `${candidates.at(-1)}${count}`
    taken.add(name)
    return name
  }
}

/** Orders versions as Kubernetes does: `v2`, `v1`, `v1beta2`, `v1beta1`, `v1alpha1`, then any others by name. */
export function compareVersions(a: string, b: string): number {
  const rank = (version: string): number => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? []
    return major ? (stage === 'alpha' ? 1 : stage === 'beta' ? 2 : 3) * 1e12 + Number(major) * 1e6 + Number(minor) : 0
  }
  return rank(b) - rank(a) || a.localeCompare(b, 'en')
}

/**
 * Names kinds, whatever their order. Of the groups that share a kind, the first in the alphabet (so the core group)
 * keeps the name and the others prefix it: `EventsEvent`. Of a kind's versions, the highest keeps the name and the
 * others add theirs: `HorizontalPodAutoscalerV1`.
 */
export function nameKinds<T extends { readonly apiVersion: string; readonly kind: string }>(
  kinds: readonly T[],
  claim: (...candidates: string[]) => string,
): Map<T, string> {
  const sorted = kinds
    .map((item) => ({ item, ...splitApiVersion(item.apiVersion) }))
    .sort(
      (a, b) =>
        a.group.localeCompare(b.group, 'en') ||
        compareVersions(a.version, b.version) ||
        a.item.kind.localeCompare(b.item.kind, 'en'),
    )
  const bases = new Map<string, string>()
  const names = new Map<T, string>()
  for (const { item, group, version } of sorted) {
    const base = bases.get(`${group}/${item.kind}`)
    const prefixes = ['', group.split('.')[0] ?? '', group]
    const name = base
      ? claim(base + pascalCase(version))
      : claim(...prefixes.map((prefix) => pascalCase(`${prefix} ${item.kind}`)))
    if (!base) bases.set(`${group}/${item.kind}`, name)
    names.set(item, name)
  }
  return names
}
