import {
  metadataEndpoint,
  partitionOf,
  readInstanceIdentity,
} from '../../services/pod-identity/aws/instance-metadata.js'
import { defaultSettings, type Settings } from '../../services/pod-identity/aws/settings.js'
import { flag, type FlagValues } from './flags.js'

const { webIdentity: web, containerCredentials: container } = defaultSettings

function parseAccountId(text: string): string | undefined {
  if (!/^(\d{12})?$/.test(text)) throw new Error('use the twelve digits of an AWS account')
  return text || undefined
}

/** They have the original's names, and so no prefix. */
export const awsFlags = {
  'annotation-prefix': flag.string(defaultSettings.annotationPrefix, 'the prefix of every annotation'),
  'token-audience': flag.string(web.audience, "the tokens' audience, unless an annotation gives another"),
  'token-mount-path': flag.string(web.mountPath, 'where the token is mounted'),
  'token-expiration': flag.int(defaultSettings.tokenExpiration, "the tokens' lifetime in seconds, at least 600"),
  'aws-default-region': flag.string('', 'sets AWS_DEFAULT_REGION and AWS_REGION'),
  'skip-region-with-env-from': flag.boolean(false, 'set no region in containers that have envFrom'),
  'sts-regional-endpoint': flag.boolean(false, 'sets AWS_STS_REGIONAL_ENDPOINTS=regional'),
  'role-session-name': flag.string(
    '',
    'sets AWS_ROLE_SESSION_NAME: text with {namespace} and {serviceAccount}, or {pod}',
  ),
  'compose-role-arn': flag.boolean(false, "turn bare role names into ARNs, with the EC2 instance's account"),
  'aws-account-id': flag.custom(
    'digits',
    '',
    'turn bare role names into ARNs with this account, anywhere',
    parseAccountId,
  ),
  'aws-partition': flag.optional('the partition of those ARNs; empty means that of the region'),
  'watch-config-map': flag.boolean(false, 'also take roles from the ConfigMap pod-identity-webhook in --namespace'),
  'watch-container-credentials-config': flag.optional('a JSON file of the accounts that get container credentials'),
  'container-credentials-audience': flag.string(container.audience, "their tokens' audience"),
  'container-credentials-token-mount-path': flag.string(container.mountPath, 'where their token is mounted'),
  'container-credentials-token-volume-name': flag.string(container.volumeName, "their token's volume"),
  'container-credentials-token-path': flag.string(container.fileName, "their token's file name"),
  'container-credentials-full-uri': flag.string(container.fullUri, 'sets AWS_CONTAINER_CREDENTIALS_FULL_URI'),
}

type AwsFlags = FlagValues<typeof awsFlags>

async function composition(flags: AwsFlags): Promise<Settings['compose']> {
  const given = flags['aws-account-id']
  if (!given && !flags['compose-role-arn']) return undefined
  const { accountId, region } = given
    ? { accountId: given, region: flags['aws-default-region'] }
    : await readInstanceIdentity(metadataEndpoint(process.env))
  return { accountId, partition: flags['aws-partition'] ?? partitionOf(region) }
}

/** It asks the instance metadata service only for `--compose-role-arn` without `--aws-account-id`. */
export async function awsSettings(flags: AwsFlags): Promise<Settings> {
  return {
    annotationPrefix: flags['annotation-prefix'],
    webIdentity: { ...web, audience: flags['token-audience'], mountPath: flags['token-mount-path'] },
    containerCredentials: {
      audience: flags['container-credentials-audience'],
      volumeName: flags['container-credentials-token-volume-name'],
      mountPath: flags['container-credentials-token-mount-path'],
      fileName: flags['container-credentials-token-path'],
      fullUri: flags['container-credentials-full-uri'],
    },
    tokenExpiration: flags['token-expiration'],
    regionalSts: flags['sts-regional-endpoint'],
    region: flags['aws-default-region'],
    skipRegionWithEnvFrom: flags['skip-region-with-env-from'],
    roleSessionName: flags['role-session-name'],
    compose: await composition(flags),
  }
}
