import { parseDuration } from '../../../index.js'
import { messageOf, PackageError, unsupported } from '../errors.js'
import type { AppSpec } from '../schemas.js'
import { kindOfStep } from '../step.js'
import { parseUpdateStrategy, type UpdateStrategy } from './directives.js'

export interface DeployOptions {
  wait: boolean
  waitTimeoutMs: number
  allowEmpty: boolean
  overrideOwnership: boolean
  updateStrategy: UpdateStrategy
  intoNs: string | undefined
  readonly mapNs: Map<string, string>
  /** Options that were accepted and change nothing, for the status. */
  readonly inert: string[]
}

/** These tune kapp's own printing, polling and history, and never what ends up in the cluster. */
const INERT =
  /^(diff-(changes|context|line-numbers|mask|summary)|logs(-all)?|column|debug|json|tty|(apply|wait)-(check-interval|concurrency)|apply-timeout|app-changes-max-to-keep|kube-api-(qps|burst)|raw|status|tree)$/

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

const SETTERS: Readonly<Record<string, (options: DeployOptions, value: string | undefined) => unknown>> = {
  wait: (options, value) => (options.wait = parseSwitch(value)),
  'wait-timeout': (options, value = '') => (options.waitTimeoutMs = parseDuration(value)),
  'dangerous-allow-empty-list-of-resources': (options, value) => (options.allowEmpty = parseSwitch(value)),
  'dangerous-override-ownership-of-existing-resources': (options, value) =>
    (options.overrideOwnership = parseSwitch(value)),
  'apply-default-update-strategy': (options, value = '') => (options.updateStrategy = parseUpdateStrategy(value)),
  'into-ns': (options, value) => (options.intoNs = value),
  'map-ns': (options, value = '') => addMapping(options, value),
}

function parseRawOptions(rawOptions: readonly string[] = []): DeployOptions {
  const options: DeployOptions = {
    wait: true,
    waitTimeoutMs: 15 * 60_000,
    allowEmpty: false,
    overrideOwnership: false,
    updateStrategy: 'apply',
    intoNs: undefined,
    mapNs: new Map(),
    inert: [],
  }
  for (const raw of rawOptions) {
    const [, name, value] = /^--([a-z-]+)(?:=(.*))?$/.exec(raw) ?? []
    if (name === undefined) throw new PackageError(`write the raw option "${raw}" as --name or --name=value`)
    const set = Object.hasOwn(SETTERS, name) ? SETTERS[name] : undefined
    if (INERT.test(name)) options.inert.push(`--${name}`)
    else if (!set) throw unsupported(`the raw option "--${name}"`)
    try {
      set?.(options, value)
    } catch (error) {
      throw new PackageError(`the raw option "${raw}": ${messageOf(error)}`)
    }
  }
  return options
}

export function deleteOptions({ deploy }: AppSpec): DeployOptions {
  return parseRawOptions(deploy?.[0]?.kapp?.delete?.rawOptions)
}

/** `defaultRawOptions` are the operator's `kappDeployRawOptions`. The App's own come later, and so win. */
export function deployOptions(spec: AppSpec, defaultRawOptions: readonly string[] = []): DeployOptions {
  const [entry, ...others] = spec.deploy ?? []
  if (!entry || others.length > 0) throw new PackageError('spec.deploy needs exactly one entry, such as "kapp: {}"')
  kindOfStep(Object.keys(entry), ['kapp'])
  const { rawOptions = [], intoNs, mapNs = [], inspect } = entry.kapp ?? {}
  const options = parseRawOptions([...defaultRawOptions, ...rawOptions])
  options.intoNs ||= intoNs
  for (const mapping of mapNs) addMapping(options, mapping)
  options.inert.push(...parseRawOptions(inspect?.rawOptions).inert)
  // Better found now than when the App is deleted.
  deleteOptions(spec)
  return options
}
