import { posix } from 'node:path'
import type { Client } from '../../client/index.js'
import { ConfigError } from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import { matchesLabels } from '../../core/selectors.js'
import { ConfigMap, type Container, Deployment, Service } from '../../kinds/index.js'
import type { Sources } from '../../services/pod-identity/aws/choose.js'
import { parseCredentialsFile } from '../../services/pod-identity/aws/credentials-file.js'
import { CONFIG_MAP_KEY, CONFIG_MAP_NAME, parseRoleMap } from '../../services/pod-identity/aws/role-map.js'
import type { Clouds } from '../../services/pod-identity/providers.js'
import { readText } from '../../support/manifests/files.js'
import type { Registration } from './registration.js'
import { type Finding, finding, Refused, unlessRefused } from './report.js'

/** What the flags of `deputy pod-identity` say about a pod's identity. */
export interface WebhookSetup {
  readonly clouds: Clouds
  /** Whether ARNs are composed from the instance metadata of the webhook's machine. */
  readonly composesFromInstance: boolean
  /** Empty for all. */
  readonly namespaces: readonly string[]
  /** Absent if no ConfigMap of roles is read. Empty for the webhook's own namespace. */
  readonly configMapNamespace: string | undefined
  readonly credentialsFile: string | undefined
}

/** Reads the flags of `deputy pod-identity`. Both methods reject with a `ConfigError` for a bad value. */
export interface WebhookFlagReader {
  /** Flags that the user typed, where an unknown one is a mistake. */
  typed(words: readonly string[]): Promise<WebhookSetup>
  /** A container's command line. It may run another version, or the original, so unknown flags are skipped. */
  deployed(words: readonly string[]): Promise<WebhookSetup>
}

export interface WebhookChoice {
  /** The name of its MutatingWebhookConfiguration. Default: any with "pod-identity" in its name. */
  readonly webhook?: string | undefined
  /** Its flags. Default: those of its Deployment. */
  readonly flags: readonly string[]
  readonly flagReader: WebhookFlagReader
}

/** Stands in an ARN for what only the webhook's own machine knows. */
export const UNKNOWN_PART = '*'

/** How the webhook is set up, as far as that decides what a pod gets. */
export interface ServiceSettings extends Omit<Sources, 'account'> {
  readonly clouds: Clouds
  /** Empty for all. */
  readonly namespaces: readonly string[]
  /** Whether every source of identities could be read. */
  readonly complete: boolean
  readonly findings: readonly Finding[]
}

interface Origin {
  readonly setup: WebhookSetup
  readonly finding: Finding
  readonly namespace: string
  readonly readFile: (path: string) => Promise<string | undefined>
}

function commandLine({ command = [], args = [], env = [] }: Container, namespace: string): string[] {
  const expand = (reference: string, name: string): string => {
    const variable = env.findLast((candidate) => candidate.name === name)
    return variable?.valueFrom?.fieldRef?.fieldPath === 'metadata.namespace'
      ? namespace
      : (variable?.value ?? reference)
  }
  return [...command, ...args].map((word) => word.replaceAll(/\$\((\w+)\)/g, expand))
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

async function fromDeployment(
  client: Client,
  registration: Registration | undefined,
  reader: WebhookFlagReader,
): Promise<Origin | undefined> {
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
      setup: await reader.deployed(commandLine(container, namespace)),
      finding: finding('settings', 'ok', `taken from ${name}`),
      namespace,
      readFile: (path) => mountedFile(client, deployment, container, path),
    }
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    return assumed(client, reader, `${name} has an ${error.message}`)
  }
}

async function assumed(client: Client, reader: WebhookFlagReader, why: string): Promise<Origin> {
  const fix = "give the webhook's flags after --"
  return {
    setup: await reader.deployed([]),
    finding: finding('settings', 'unknown', `the defaults are assumed, because ${why}`, fix),
    namespace: client.namespace,
    readFile: async () => undefined,
  }
}

async function originOf(
  client: Client,
  registration: Registration | undefined,
  { flags, flagReader: reader }: WebhookChoice,
): Promise<Origin> {
  if (flags.length > 0) {
    return {
      setup: await reader.typed(flags),
      finding: finding('settings', 'ok', 'taken from the command line'),
      namespace: client.namespace,
      readFile: (path) => readText(path),
    }
  }
  const found = await unlessRefused(fromDeployment(client, registration, reader))
  if (found instanceof Refused) return assumed(client, reader, found.reason)
  return found ?? assumed(client, reader, "the webhook's Deployment was not found")
}

/** Reads the flags that are given, else those of the Deployment behind the registration, and what they point to. */
export async function readServiceSettings(
  client: Client,
  registration: Registration | undefined,
  choice: WebhookChoice,
): Promise<ServiceSettings> {
  const origin = await originOf(client, registration, choice)
  const { clouds, composesFromInstance, namespaces, configMapNamespace, credentialsFile: path } = origin.setup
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

  const key = { namespace: configMapNamespace || origin.namespace, name: CONFIG_MAP_NAME }
  const readRoles = async (): Promise<string> => (await client.get(ConfigMap, key))?.data?.[CONFIG_MAP_KEY] ?? ''
  const map =
    configMapNamespace !== undefined
      ? await source(`the ConfigMap ${keyText(key)}`, readRoles(), parseRoleMap)
      : undefined
  const listed = path ? await source(`the file ${path}`, origin.readFile(path), parseCredentialsFile) : undefined
  const skipped = map?.problems.map((problem) => finding('settings', 'warning', problem)) ?? []

  const guessed = composesFromInstance ? { partition: UNKNOWN_PART, accountId: UNKNOWN_PART } : undefined
  return {
    clouds: { ...clouds, aws: clouds.aws && { ...clouds.aws, compose: clouds.aws.compose ?? guessed } },
    roles: map?.roles,
    containerCredentials: listed,
    namespaces,
    complete: findings.length === 0,
    findings: [origin.finding, ...findings, ...skipped],
  }
}
