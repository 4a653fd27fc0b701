import { ConfigError } from '../../core/errors.js'
import { isRecord, jsonEqual } from '../../core/json.js'
import {
  AUTHORITY_HOSTS,
  AZURE_AUDIENCE,
  AZURE_ID,
  type AzureSettings,
} from '../../services/pod-identity/azure/provider.js'
import { type GcpSettings, defaultGcpSettings as gcp } from '../../services/pod-identity/gcp/provider.js'
import type { Clouds } from '../../services/pod-identity/providers.js'
import { awsFlags, awsSettings } from './aws.js'
import { flag, type Flags, type FlagValues } from './flags.js'

function parseAuthority(text: string): string | undefined {
  if (/^https:\/\/[\w.:/-]+$|^$/.test(text)) return text || undefined
  throw new Error('use an https URL')
}

function parseEnvironment(text: string): string {
  const found = Object.entries(AUTHORITY_HOSTS).find(([name]) => name.toLowerCase() === text.toLowerCase())
  if (!found) throw new Error(`use one of ${Object.keys(AUTHORITY_HOSTS).join(', ')}, or --azure-authority-host`)
  return found[1]
}

/** As Go reads a number, so that a leading zero makes it octal. */
function parseMode(text: string): number {
  const mode = /^(0o?[0-7]*|[1-9]\d*)$/.test(text) ? Number(text.replace(/^0o?/, '0o0')) : NaN
  if (mode <= 0o777) return mode
  throw new Error('use a mode such as 0440')
}

function parseResources(text: string): GcpSettings['setupResources'] {
  const resources: unknown = text ? JSON.parse(text) : undefined
  const isValid = isRecord(resources) && Object.keys(resources).every((name) => /^(requests|limits|claims)$/.test(name))
  if (resources === undefined || isValid) return resources as GcpSettings['setupResources']
  throw new Error('use JSON such as {"requests":{"cpu":"100m"}}')
}

const azureFlags = {
  'azure-tenant-id': flag.string('', 'the tenant of accounts that name none; needed for azure'),
  'azure-environment': flag.custom(
    'name',
    'AzurePublicCloud',
    'the cloud, which gives AZURE_AUTHORITY_HOST',
    parseEnvironment,
  ),
  'azure-authority-host': flag.custom('url', '', 'sets AZURE_AUTHORITY_HOST for any other cloud', parseAuthority),
  'azure-audience': flag.string(AZURE_AUDIENCE, "the audience of Azure's tokens"),
}

const gcpFlags = {
  'gcp-annotation-prefix': flag.string(gcp.annotationPrefix, "the prefix of Google's annotations"),
  'gcp-token-audience': flag.string(
    gcp.audience,
    "the audience of Google's tokens, unless an annotation gives another",
  ),
  'gcp-token-expiration': flag.duration('24h', 'their lifetime, at least 1h'),
  'gcp-token-default-mode': flag.custom('mode', '0440', 'the mode of the token and credential files', parseMode),
  'gcp-default-region': flag.string('', 'sets CLOUDSDK_COMPUTE_REGION'),
  'gcp-gcloud-image': flag.string(gcp.gcloudImage, 'the image of the init container gcloud-setup'),
  'gcp-setup-container-resources': flag.custom('json', '', "that container's resources", parseResources),
}

const FLAGS_OF: Readonly<Record<keyof Clouds, Flags>> = { aws: awsFlags, azure: azureFlags, gcp: gcpFlags }

/** The flags that decide what a pod gets, apart from those that say how to serve it. */
export const identityFlags = {
  providers: flag.list(['aws'], 'the clouds to serve, of aws, azure and gcp'),
  ...awsFlags,
  ...azureFlags,
  ...gcpFlags,
}

type IdentityFlags = FlagValues<typeof identityFlags>

/** A forgotten provider would leave its pods without an identity, and nothing would say so. */
function checkProviders(flags: IdentityFlags): void {
  const { providers } = flags
  if (providers.length === 0 || providers.some((name) => !Object.hasOwn(FLAGS_OF, name)))
    throw new ConfigError(`invalid value "${providers.join(',')}" for --providers: use some of aws, azure and gcp`)
  for (const [provider, own] of Object.entries(FLAGS_OF).filter(([name]) => !providers.includes(name))) {
    const [set] =
      Object.entries(own).find(([name, { parse }]) => !jsonEqual(parse([]), flags[name as keyof IdentityFlags])) ?? []
    if (set) throw new ConfigError(`--${set} has no effect unless --providers has ${provider}`)
  }
}

function azureSettings(flags: IdentityFlags): AzureSettings {
  const tenantId = flags['azure-tenant-id']
  if (!tenantId || !AZURE_ID.test(tenantId))
    throw new ConfigError("the provider azure needs a tenant's ID in --azure-tenant-id")
  const authorityHost = flags['azure-authority-host'] ?? flags['azure-environment']
  return { tenantId, authorityHost, audience: flags['azure-audience'] || AZURE_AUDIENCE }
}

function gcpSettings(flags: IdentityFlags): GcpSettings {
  return {
    annotationPrefix: flags['gcp-annotation-prefix'],
    audience: flags['gcp-token-audience'],
    tokenExpiration: Math.floor(flags['gcp-token-expiration'] / 1000),
    fileMode: flags['gcp-token-default-mode'],
    region: flags['gcp-default-region'],
    gcloudImage: flags['gcp-gcloud-image'],
    setupResources: flags['gcp-setup-container-resources'],
  }
}

export async function cloudsOf(flags: IdentityFlags): Promise<Clouds> {
  checkProviders(flags)
  const has = (name: keyof Clouds): true | undefined => flags.providers.includes(name) || undefined
  return {
    azure: has('azure') && azureSettings(flags),
    gcp: has('gcp') && gcpSettings(flags),
    aws: has('aws') && (await awsSettings(flags)),
  }
}
