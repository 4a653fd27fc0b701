import { parseDuration, toError } from '../../../index.js'
import { PackageError, unsupported } from '../errors.js'
import { ageFilter, expressionFilter, type Filter, FILTER_FIELDS, listFilter } from '../kapp/filter.js'
import type { AppSpec } from '../schemas.js'
import { kindOfStep } from '../step.js'
import { parseUpdateStrategy, type UpdateStrategy } from './directives.js'

export interface DeployOptions {
  wait: boolean
  waitTimeoutMs: number
  /** How long a write is tried again that a webhook or a quota is not ready for. */
  applyTimeoutMs: number
  /** Whether an aggregated API that is down is neither awaited nor searched. */
  ignoreFailingApis: boolean
  allowEmpty: boolean
  overrideOwnership: boolean
  /** Whether an object that exists, and is nobody's, becomes the App's. Unset, the App's annotation decides. */
  adopt: boolean | undefined
  prune: boolean
  /** Only says what would change. */
  dryRun: boolean
  /** Whether a deletion includes every object with the App's label, and not only those that it deployed. */
  deleteChildren: boolean
  /** For kapp's record. */
  readonly labels: Map<string, string>
  /** Objects that it does not match are left as they are. */
  filter: Filter | undefined
  updateStrategy: UpdateStrategy
  intoNs: string | undefined
  readonly mapNs: Map<string, string>
  /** Options that were accepted and change nothing, for the status. */
  readonly inert: string[]
}

/** These tune kapp's own printing, polling, searching and history, and never what ends up in the cluster. */
const INERT = [
  /^(column|debug|json|tty|logs(-all)?|raw|status|tree|app-changes-max-to-keep|kube-api-(qps|burst))$/,
  /^diff-(changes|context|line-numbers|mask|summary|anchored|against-last-applied)$/,
  /^((apply|wait)-(check-interval|concurrency)|exit-early-on-(apply|wait)-error|wait-ignored)$/,
  /^dangerous-scope-to-fallback-allowed-namespaces$/,
  /^existing-non-labeled-resources-check-concurrency$/,
]

function parseSwitch(value: string | undefined): boolean {
  if (value === undefined || /^(true|t|1)$/i.test(value)) return true
  if (/^(false|f|0)$/i.test(value)) return false
  throw new PackageError('use true or false')
}

function addMapping(options: DeployOptions, mapping: string): void {
  const [, from, to] = /^([^=]+)=([^=]+)$/.exec(mapping) ?? []
  if (!from || !to) throw new PackageError(`the namespace mapping "${mapping}" must be written from=to`)
  options.mapNs.set(from, to)
}

function addLabels(options: DeployOptions, list: string): void {
  for (const label of list.split(',')) {
    const [, key, value = ''] = /^([^=]+)=(.*)$/.exec(label) ?? []
    if (!key) throw new PackageError('write a label as key=value')
    options.labels.set(key, value)
  }
}

function addFilter(options: DeployOptions, filter: Filter): void {
  const before = options.filter
  options.filter = (object, now) => filter(object, now) && (before?.(object, now) ?? true)
}

const SETTERS: Readonly<Record<string, (options: DeployOptions, value: string | undefined) => unknown>> = {
  wait: (options, value) => (options.wait = parseSwitch(value)),
  'wait-timeout': (options, value = '') => (options.waitTimeoutMs = parseDuration(value)),
  'apply-timeout': (options, value = '') => (options.applyTimeoutMs = parseDuration(value)),
  'dangerous-ignore-failing-api-services': (options, value) => (options.ignoreFailingApis = parseSwitch(value)),
  'dangerous-allow-empty-list-of-resources': (options, value) => (options.allowEmpty = parseSwitch(value)),
  'dangerous-override-ownership-of-existing-resources': (options, value) =>
    (options.overrideOwnership = parseSwitch(value)),
  'apply-default-update-strategy': (options, value = '') => (options.updateStrategy = parseUpdateStrategy(value)),
  'existing-non-labeled-resources-check': (options, value) => (options.adopt = parseSwitch(value)),
  patch: (options, value) => (options.prune = !parseSwitch(value)),
  'diff-run': (options, value) => (options.dryRun = parseSwitch(value)),
  'apply-ignored': (options, value) => (options.deleteChildren = parseSwitch(value)),
  labels: (options, value = '') => addLabels(options, value),
  filter: (options, value = '') => addFilter(options, expressionFilter(value)),
  'filter-age': (options, value = '') => addFilter(options, ageFilter(value)),
  'into-ns': (options, value) => (options.intoNs = value),
  'map-ns': (options, value = '') => addMapping(options, value),
}

function parseRawOptions(rawOptions: readonly string[] = []): DeployOptions {
  const options: DeployOptions = {
    wait: true,
    waitTimeoutMs: 15 * 60_000,
    applyTimeoutMs: 15 * 60_000,
    ignoreFailingApis: false,
    allowEmpty: false,
    overrideOwnership: false,
    adopt: undefined,
    prune: true,
    dryRun: false,
    deleteChildren: false,
    labels: new Map(),
    filter: undefined,
    updateStrategy: 'apply',
    intoNs: undefined,
    mapNs: new Map(),
    inert: [],
  }
  const lists: Record<string, string[]> = {}
  for (const raw of rawOptions) {
    const [, name, value] = /^--([a-z-]+)(?:=(.*))?$/s.exec(raw) ?? []
    if (name === undefined) throw new PackageError(`write the raw option "${raw}" as --name or --name=value`)
    const set = Object.hasOwn(SETTERS, name) ? SETTERS[name] : undefined
    const list = Object.hasOwn(FILTER_FIELDS, name) ? FILTER_FIELDS[name] : undefined
    if (INERT.some((names) => names.test(name))) options.inert.push(`--${name}`)
    else if (!set && !list) throw unsupported(`the raw option "--${name}"`)
    try {
      set?.(options, value)
      if (list && !value) throw new PackageError('give it a value')
      if (list && value) (lists[list] ??= []).push(...value.split(','))
    } catch (error) {
      throw new PackageError(`the raw option "${raw}": ${toError(error).message}`)
    }
  }
  if (Object.keys(lists).length > 0) addFilter(options, listFilter(lists))
  return options
}

export function inspectOptions({ deploy }: AppSpec): DeployOptions {
  return parseRawOptions(deploy?.[0]?.kapp?.inspect?.rawOptions)
}

export function deleteOptions({ deploy }: AppSpec): DeployOptions {
  return parseRawOptions(deploy?.[0]?.kapp?.delete?.rawOptions)
}

/** `defaultRawOptions` are the operator's `kappDeployRawOptions`. The App's own come later, and so win. */
export function deployOptions(spec: AppSpec, defaultRawOptions: readonly string[] = []): DeployOptions {
  const [entry, ...others] = spec.deploy ?? []
  if (!entry || others.length > 0) throw new PackageError('spec.deploy needs exactly one entry, such as "kapp: {}"')
  kindOfStep(Object.keys(entry), ['kapp'])
  const { rawOptions = [], intoNs, mapNs = [] } = entry.kapp ?? {}
  const options = parseRawOptions([...defaultRawOptions, ...rawOptions])
  options.intoNs ||= intoNs
  for (const mapping of mapNs) addMapping(options, mapping)
  options.inert.push(...inspectOptions(spec).inert, ...deleteOptions(spec).inert)
  if (options.deleteChildren) options.inert.push('--apply-ignored')
  // The deploy prepares for the deletion, whose bad options are also better found now than then.
  options.deleteChildren = deleteOptions(spec).deleteChildren
  return options
}
