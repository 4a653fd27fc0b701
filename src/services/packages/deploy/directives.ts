import { PackageError, unsupported } from '../errors.js'
import { CRD, groupKind, groupOf, type ObjectRef } from './objects.js'
import type { Ordering } from './order.js'

const UPDATE_STRATEGIES = ['skip', 'fallback-on-replace', 'always-replace'] as const
export type UpdateStrategy = 'apply' | (typeof UPDATE_STRATEGIES)[number]

/** What an object's `kapp.k14s.io/` annotations ask for. */
export interface Directives {
  /** `exists` only waits for the object, and `noop` leaves it alone. */
  readonly mode: 'apply' | 'exists' | 'noop'
  readonly wait: boolean
  readonly updateStrategy: UpdateStrategy | undefined
  readonly upserting: Ordering
  readonly deleting: Ordering
}

type Annotations = Readonly<Record<string, string>>

const PREFIX = 'kapp.k14s.io/'
const BUILT_IN_GROUPS = 'change-groups.kapp.k14s.io/'
const BUILT_IN_GROUP_OF: Readonly<Record<string, string>> = { [CRD]: 'crds', Namespace: 'namespaces' }
const HONOURED = /^(exists|noop|disable-wait|(update|delete)-strategy|change-(group|rule)(\..+)?)$/
/** These switch off, or record, things that never happen here. */
const ALREADY_SO =
  /^(create-strategy|disable-(original|(default-)?label-scoping(-rules)?|default-ownership-label-rules|associated-resources-wait)|owned-for-deletion|deploy-logs.*|identity|original.*)$/

export function parseUpdateStrategy(text: string): UpdateStrategy {
  const strategy = text === '' ? 'apply' : UPDATE_STRATEGIES.find((known) => known === text)
  if (!strategy) throw unsupported(`the update strategy "${text}"`, `use one of ${UPDATE_STRATEGIES.join(', ')}`)
  return strategy
}

/** Whether an object is to outlive its App. */
export function isKept(annotations: Annotations = {}): boolean {
  return annotations[`${PREFIX}delete-strategy`] === 'orphan' || annotations['helm.sh/resource-policy'] === 'keep'
}

export function directivesOf(ref: ObjectRef, annotations: Annotations = {}): Directives {
  const own = new Map(
    Object.entries(annotations).flatMap(([key, value]) =>
      key.startsWith(PREFIX) ? [[key.slice(PREFIX.length), value] as const] : [],
    ),
  )
  for (const key of own.keys()) {
    if (!HONOURED.test(key) && !ALREADY_SO.test(key)) throw unsupported(`the annotation "${PREFIX}${key}"`)
  }
  const deleteStrategy = own.get('delete-strategy')
  if (deleteStrategy && deleteStrategy !== 'orphan') throw unsupported(`the delete strategy "${deleteStrategy}"`)
  const updateStrategy = own.get('update-strategy')
  const valuesOf = (name: string): string[] =>
    [...own].filter(([key]) => key.startsWith(name)).map(([, value]) => fillIn(value.trim(), ref))
  return {
    mode: (['noop', 'exists'] as const).find((mode) => own.has(mode)) ?? 'apply',
    wait: !own.has('disable-wait'),
    updateStrategy: updateStrategy === undefined ? undefined : parseUpdateStrategy(updateStrategy),
    ...orderings(ref, valuesOf('change-group'), valuesOf('change-rule')),
  }
}

function fillIn(text: string, ref: ObjectRef): string {
  const values = new Map([
    ['{name}', ref.name],
    ['{namespace}', ref.namespace ?? ''],
    ['{kind}', ref.kind],
    ['{api-group}', groupOf(ref)],
  ])
  return text.replaceAll(/\{[^{}]*\}/g, (placeholder) => {
    const value = values.get(placeholder)
    if (value === undefined) throw unsupported(`the placeholder ${placeholder}`)
    return value
  })
}

function orderings(ref: ObjectRef, named: string[], rules: string[]): Pick<Directives, 'upserting' | 'deleting'> {
  const builtIn = BUILT_IN_GROUP_OF[groupKind(ref)]
  const groups = builtIn ? [...named, BUILT_IN_GROUPS + builtIn] : named
  const asMember = (): { needs: string[]; provides: string[] } => ({
    needs: groups.map((group) => `before ${group}`),
    provides: groups.map((group) => `after ${group}`),
  })
  const [upserting, deleting] = [asMember(), asMember()]
  for (const rule of rules) {
    const [, action, when, otherAction, group] =
      /^(upsert|delete) (before|after) (upserting|deleting) (\S+)$/.exec(rule) ?? []
    if (!group) throw new PackageError(`write the change rule "${rule}" like "upsert after upserting example.com/db"`)
    if ((action === 'upsert') !== (otherAction === 'upserting')) {
      throw unsupported(`the change rule "${rule}"`, 'objects are always deleted after the others are ready')
    }
    if (group.startsWith(BUILT_IN_GROUPS) && !/\/(crds|namespaces)$/.test(group)) {
      throw unsupported(`the built-in change group "${group}"`)
    }
    const ordering = action === 'upsert' ? upserting : deleting
    ordering[when === 'after' ? 'needs' : 'provides'].push(`${when} ${group}`)
  }
  return { upserting, deleting }
}
