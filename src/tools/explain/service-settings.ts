import { posix } from 'node:path'
import type { Client } from '../../client/index.js'
import { ConfigError } from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import { matchesLabels } from '../../core/selectors.js'
import { ConfigMap, type Container, Deployment, Service } from '../../kinds/index.js'
import type { Sources } from '../../services/pod-identity/choose.js'
import { parseCredentialsFile } from '../../services/pod-identity/credentials-file.js'
import { CONFIG_MAP_KEY, CONFIG_MAP_NAME, parseRoleMap } from '../../services/pod-identity/role-map.js'
import type { Settings } from '../../services/pod-identity/settings.js'
import { defineCommand, flag, type Flags, type FlagValues } from '../../cli/flags/flags.js'
import { readText } from '../../support/manifests/files.js'
import { identityFlags, identitySettings } from '../../cli/flags/pod-identity.js'
import { webhookFlags } from '../../cli/flags/webhook.js'
import type { Registration } from './registration.js'
import { type Finding, finding, Refused, unlessRefused } from './report.js'

const serving = webhookFlags('pod-identity-webhook', 'eks')
const deciding = { ...identityFlags, namespace: serving.namespace, namespaces: flag.list([], 'the namespaces served') }

/** Stands in an ARN for what only the webhook's own machine knows. */
export const UNKNOWN_PART = '*'

/** How the webhook is set up, as far as that decides what a pod gets. */
export interface ServiceSettings extends Omit<Sources, 'account'> {
  readonly settings: Settings
  /** Empty for all. */
  readonly namespaces: readonly string[]
  /** Whether every source of identities could be read. */
  readonly complete: boolean
  readonly findings: readonly Finding[]
}

interface Origin {
  readonly flags: FlagValues<typeof deciding>
  readonly finding: Finding
  readonly namespace: string
  readonly readFile: (path: string) => Promise<string | undefined>
}

function parseFlags(flags: typeof deciding, words: readonly string[]): Origin['flags'] {
  const values = defineCommand('pod-identity', '', flags).parse(words)
  if (!values) throw new ConfigError('what follows -- must be flags of deputy pod-identity')
  return values
}

/** The flags that matter here. A Deployment may run another version, or the original, with flags unknown to this one. */
function decidingWords({ command = [], args = [], env = [] }: Container, namespace: string): string[] {
  const known: Flags = deciding
  const expand = (reference: string, name: string): string => {
    const variable = env.findLast((candidate) => candidate.name === name)
    return variable?.valueFrom?.fieldRef?.fieldPath === 'metadata.namespace'
      ? namespace
      : (variable?.value ?? reference)
  }
  const words = [...command, ...args].map((word) => word.replaceAll(/\$\((\w+)\)/g, expand))
  return words.flatMap((word, index) => {
    const [, name = '', equals] = /^--?([^=]+)(=)?/.exec(word) ?? []
    if (!Object.hasOwn(known, name)) return []
    return equals || known[name]?.placeholder === undefined ? [word] : words.slice(index, index + 2)
  })
}

async function mountedFile(
  client: Client,
  { metadata, spec }: Deployment,
  container: Container,
  path: string,
): Promise<string | undefined> {
  const mount = container.volumeMounts?.find(({ mountPath }) => !posix.relative(mountPath, path).startsWith('..'))
  const source = spec.template.spec?.volumes?.find(({ name }) => name === mount?.name)?.configMap
  if (!mount || !source?.name) return undefined
  const file = posix.join(mount.subPath ?? '', posix.relative(mount.mountPath, path))
  const configMap = await client.get(ConfigMap, { namespace: metadata.namespace, name: source.name })
  return configMap?.data?.[source.items?.find((item) => item.path === file)?.key ?? file] ?? ''
}

async function fromDeployment(client: Client, registration: Registration | undefined): Promise<Origin | undefined> {
  const key = registration?.webhook.clientConfig.service
  const selector = key && (await client.get(Service, key))?.spec.selector
  if (!key || !selector) return undefined
  const { namespace } = key
  const deployments = await client.list(Deployment, { namespace })
  const deployment = deployments.find(({ spec }) => matchesLabels(selector, spec.template.metadata?.labels))
  const containers = deployment?.spec.template.spec?.containers ?? []
  const container = containers.find(({ name }) => name.includes('pod-identity')) ?? containers[0]
  if (!deployment || !container) return undefined
  const name = `the Deployment ${keyText(deployment.metadata)}`
  try {
    return {
      flags: parseFlags(deciding, decidingWords(container, namespace)),
      finding: finding('settings', 'ok', `taken from ${name}`),
      namespace,
      readFile: (path) => mountedFile(client, deployment, container, path),
    }
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    return assumed(client, `${name} has an ${error.message}`)
  }
}

function assumed(client: Client, why: string): Origin {
  const fix = "give the webhook's flags after --"
  return {
    flags: parseFlags(deciding, []),
    finding: finding('settings', 'unknown', `the defaults are assumed, because ${why}`, fix),
    namespace: client.namespace,
    readFile: async () => undefined,
  }
}

async function originOf(client: Client, registration: Registration | undefined, given: string[]): Promise<Origin> {
  if (given.length > 0) {
    return {
      flags: parseFlags({ ...serving, ...deciding }, given),
      finding: finding('settings', 'ok', 'taken from the command line'),
      namespace: client.namespace,
      readFile: (path) => readText(path),
    }
  }
  const found = await unlessRefused(fromDeployment(client, registration))
  if (found instanceof Refused) return assumed(client, found.reason)
  return found ?? assumed(client, "the webhook's Deployment was not found")
}

/** Reads the flags that are given, else those of the Deployment behind the registration, and what they point to. */
export async function readServiceSettings(
  client: Client,
  registration: Registration | undefined,
  given: string[],
): Promise<ServiceSettings> {
  const origin = await originOf(client, registration, given)
  const { flags } = origin
  const findings: Finding[] = []

  async function source<T>(
    name: string,
    read: Promise<string | undefined>,
    parse: (text: string) => T,
  ): Promise<T | undefined> {
    const text = await unlessRefused(read)
    try {
      if (typeof text === 'string') return parse(text)
      findings.push(text?.as('settings') ?? finding('settings', 'unknown', `${name} is not mounted from a ConfigMap`))
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error
      findings.push(finding('settings', 'problem', `${name} is unusable: ${error.message}`))
    }
    return undefined
  }

  const key = { namespace: flags.namespace || origin.namespace, name: CONFIG_MAP_NAME }
  const readRoles = async (): Promise<string> => (await client.get(ConfigMap, key))?.data?.[CONFIG_MAP_KEY] ?? ''
  const map = flags['watch-config-map']
    ? await source(`the ConfigMap ${keyText(key)}`, readRoles(), parseRoleMap)
    : undefined
  const path = flags['watch-container-credentials-config']
  const listed = path ? await source(`the file ${path}`, origin.readFile(path), parseCredentialsFile) : undefined
  const skipped = map?.problems.map((problem) => finding('settings', 'warning', `the ConfigMap ${problem}`)) ?? []

  // This machine's instance metadata says nothing about the webhook's, and is never asked.
  const settings = await identitySettings({ ...flags, 'compose-role-arn': false })
  const guessed = flags['compose-role-arn'] ? { partition: UNKNOWN_PART, accountId: UNKNOWN_PART } : undefined
  return {
    settings: { ...settings, compose: settings.compose ?? guessed },
    roles: map?.roles,
    containerCredentials: listed,
    namespaces: flags.namespaces,
    complete: findings.length === 0,
    findings: [origin.finding, ...findings, ...skipped],
  }
}
