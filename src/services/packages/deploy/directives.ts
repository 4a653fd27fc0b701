import { PackageError, unsupported } from '../errors.js'
import type { KappConfig } from '../kapp/config.js'
import type { Manifest } from '../render/manifests.js'
import { CRD, fieldAt, groupKind, groupOf, type ObjectRef } from './objects.js'
import type { Rules } from './order.js'

const UPDATE_STRATEGIES = ['skip', 'fallback-on-replace', 'always-replace'] as const
export type UpdateStrategy = 'apply' | (typeof UPDATE_STRATEGIES)[number]

/** What an object's `kapp.k14s.io/` annotations and the kapp Config ask for. */
export interface Directives {
  /** `exists` only waits for the object, and `noop` leaves it alone. */
  readonly mode: 'apply' | 'exists' | 'noop'
  readonly wait: boolean
  readonly updateStrategy: UpdateStrategy | undefined
  /** Whether it is expected to exist already, and may then be updated. */
  readonly mayExist: boolean
  /** Whether it waits for its namespace and its CRD. */
  readonly hasDefaultRules: boolean
  /** The annotations under kapp's prefix that have no effect, such as those for its logs, or misspelt ones. */
  readonly inert: readonly string[]
  readonly upserting: Rules
  readonly deleting: Rules
}

const PREFIX = 'kapp.k14s.io/'
const RBAC = 'rbac.authorization.k8s.io'

/** The groups under `change-groups.kapp.k14s.io/` that a kind is always in. */
const BUILT_IN_GROUPS = new Map<string, readonly string[]>([
  [CRD, ['crds', 'crds-{crd-group}-{crd-kind}']],
  ['Namespace', ['namespaces', 'namespaces-{name}']],
  ['StorageClass.storage.k8s.io', ['storage-class']],
  ['ServiceAccount', ['serviceaccount', 'pod-related']],
  ['App.kappctrl.k14s.io', ['kapp-controller-app']],
  ['PackageInstall.packaging.carvel.dev', ['kapp-controller-packageinstall']],
  ...['PersistentVolume', 'PersistentVolumeClaim'].map((kind) => [kind, ['storage']] as const),
  ...['Role', 'ClusterRole'].flatMap((role) => [
    [`${role}.${RBAC}`, ['rbac', 'rbac-roles']] as const,
    [`${role}Binding.${RBAC}`, ['rbac', 'rbac-role-bindings']] as const,
  ]),
  ...[
    'ConfigMap',
    'Secret',
    'ResourceQuota',
    'LimitRange',
    'NetworkPolicy.networking.k8s.io',
    'PriorityClass.scheduling.k8s.io',
    'RuntimeClass.node.k8s.io',
  ].map((kind) => [kind, ['pod-related']] as const),
])

/** The server refuses to delete some of these, and the cluster needs the rest. */
const SYSTEM_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease']

export function parseUpdateStrategy(text: string): UpdateStrategy {
  const strategy = text === '' ? 'apply' : UPDATE_STRATEGIES.find((known) => known === text)
  if (!strategy) throw unsupported(`the update strategy "${text}"`, `use one of ${UPDATE_STRATEGIES.join(', ')}`)
  return strategy
}

/** Whether an object is to outlive its App. */
export function isKept(ref: ObjectRef, annotations: Manifest['metadata']['annotations'] = {}): boolean {
  return (
    annotations[`${PREFIX}delete-strategy`] === 'orphan' ||
    annotations['helm.sh/resource-policy'] === 'keep' ||
    (groupKind(ref) === 'Namespace' && SYSTEM_NAMESPACES.includes(ref.name))
  )
}

/** Whether the object in the cluster may differ from the manifest for good. */
export function isLeftAsItIs({ metadata: { annotations = {} } }: Manifest): boolean {
  return (
    ['noop', 'exists'].some((mode) => PREFIX + mode in annotations) ||
    annotations[`${PREFIX}update-strategy`] === 'skip'
  )
}

/** Those that are read here, and elsewhere in the service. */
const KNOWN = [
  /^(change-group|change-rule|versioned-explicit-ref)($|\.)/,
  /^((create|update|delete)-strategy|noop|exists|owned-for-deletion|apps-v1-deployment-wait-minimum-replicas-available)$/,
  /^(versioned|versioned-keep-original|num-versions|nonce|renew-duration|last-renewed-time)$/,
  /^disable-(wait|label-scoping|default-(change-group-and|label-scoping|ownership-label|secretgen-rebase)-rules)$/,
]

export function directivesOf(manifest: Manifest, config: KappConfig): Directives {
  const own = new Map(
    Object.entries(manifest.metadata.annotations ?? {}).flatMap(([key, value]) =>
      key.startsWith(PREFIX) ? [[key.slice(PREFIX.length), value] as const] : [],
    ),
  )
  const deleteStrategy = own.get('delete-strategy')
  if (deleteStrategy && deleteStrategy !== 'orphan') throw unsupported(`the delete strategy "${deleteStrategy}"`)
  const createStrategy = own.get('create-strategy')
  if (createStrategy && !/^fallback-on-update(-or-noop)?$/.test(createStrategy))
    throw unsupported(`the create strategy "${createStrategy}"`, 'use fallback-on-update')
  const updateStrategy = own.get('update-strategy')
  const valuesOf = (name: string): string[] =>
    [...own].filter(([key]) => key === name || key.startsWith(`${name}.`)).map(([, value]) => value)

  const groups = [
    ...valuesOf('change-group'),
    ...(BUILT_IN_GROUPS.get(groupKind(manifest)) ?? []).map((group) => `change-groups.${PREFIX}${group}`),
    ...config.changeGroupBindings.filter(({ resourceMatchers }) => resourceMatchers(manifest)).map(({ name }) => name),
  ].map((group) => fillIn(group, manifest))
  const asMember = (doing: string): Draft => ({
    needs: groups.map((group) => `before ${doing} ${group}`),
    provides: groups.map((group) => `after ${doing} ${group}`),
    optional: { needs: [], provides: [] },
  })
  const rules = { upsert: asMember('upserting'), delete: asMember('deleting') }
  for (const rule of valuesOf('change-rule')) addRule(rules, fillIn(rule, manifest), false)
  // Of two optional rules that contradict each other, the later binding's holds.
  for (const binding of config.changeRuleBindings
    .filter(({ resourceMatchers }) => resourceMatchers(manifest))
    .reverse()) {
    for (const rule of binding.rules) addRule(rules, fillIn(rule, manifest), binding.ignoreIfCyclical)
  }

  return {
    mode: (['noop', 'exists'] as const).find((mode) => own.has(mode)) ?? 'apply',
    wait: !own.has('disable-wait'),
    updateStrategy: updateStrategy === undefined ? undefined : parseUpdateStrategy(updateStrategy),
    mayExist: Boolean(createStrategy),
    inert: [...own.keys()].filter((key) => !KNOWN.some((names) => names.test(key))).map((key) => PREFIX + key),
    hasDefaultRules: !own.has('disable-default-change-group-and-rules'),
    upserting: rules.upsert,
    deleting: rules.delete,
  }
}

interface Draft {
  readonly needs: string[]
  readonly provides: string[]
  readonly optional: { readonly needs: string[]; readonly provides: string[] }
}

function addRule(rules: Record<'upsert' | 'delete', Draft>, rule: string, isOptional: boolean): void {
  const [, action, moment] = /^(upsert|delete) ((?:before|after) (?:upserting|deleting) \S+)$/.exec(rule) ?? []
  if (!moment) throw new PackageError(`write the change rule "${rule}" like "upsert after upserting example.com/db"`)
  const own = rules[action === 'upsert' ? 'upsert' : 'delete']
  const ordering = isOptional ? own.optional : own
  ordering[moment.startsWith('after') ? 'needs' : 'provides'].push(moment)
}

const GROUP_CHARACTERS = 1024

function fillIn(text: string, manifest: Manifest): string {
  const isDefinition = groupKind(manifest) === CRD
  const values = new Map([
    ['{name}', manifest.metadata.name],
    ['{namespace}', manifest.metadata.namespace],
    ['{kind}', manifest.kind],
    ['{api-group}', groupOf(manifest)],
    ['{crd-kind}', isDefinition ? fieldAt(manifest, 'spec.names.kind') : ''],
    ['{crd-group}', isDefinition ? fieldAt(manifest, 'spec.group') : ''],
  ])
  let length = text.length
  const check = (): void => {
    if (length > GROUP_CHARACTERS)
      throw new PackageError(`a change group or rule is longer than ${GROUP_CHARACTERS} characters`)
  }
  check()
  return text.trim().replaceAll(/\{[^{}]*\}/g, (placeholder) => {
    if (!values.has(placeholder)) throw unsupported(`the placeholder ${placeholder}`)
    const value = values.get(placeholder)
    const filled = typeof value === 'string' ? value : ''
    length += filled.length
    check()
    return filled
  })
}
