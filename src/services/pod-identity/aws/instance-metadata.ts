import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { ConfigError } from '../../../index.js'

const TIMEOUT_MS = 5000
const PARTITIONS = [
  ['cn-', 'aws-cn'],
  ['us-gov-', 'aws-us-gov'],
  ['us-iso-', 'aws-iso'],
  ['us-isob-', 'aws-iso-b'],
  ['eusc-', 'aws-eusc'],
] as const

export function partitionOf(region: string): string {
  return PARTITIONS.find(([prefix]) => region.startsWith(prefix))?.[1] ?? 'aws'
}

/** The address of the instance metadata service, by the variables that AWS's SDKs read. `undefined` if disabled. */
export function metadataEndpoint(env: NodeJS.ProcessEnv): string | undefined {
  if (env.AWS_EC2_METADATA_DISABLED?.toLowerCase() === 'true') return undefined
  const ipv6 = env.AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE?.toLowerCase() === 'ipv6'
  return env.AWS_EC2_METADATA_SERVICE_ENDPOINT || (ipv6 ? 'http://[fd00:ec2::254]' : 'http://169.254.169.254')
}

function call(url: URL, method: string, headers: Record<string, string>): Promise<string> {
  return new Promise((resolve, reject) => {
    request(url, { method, headers, agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) }, (response) => {
      if (response.statusCode === 200) return resolve(text(response))
      response.resume()
      reject(new Error(`it answered ${response.statusCode}`))
    })
      .on('error', reject)
      .end()
  })
}

/** Reads the instance identity document, with a session token where the service gives one. */
export async function readInstanceIdentity(
  endpoint: string | undefined,
): Promise<{ accountId: string; region: string }> {
  try {
    if (!endpoint) throw new Error('AWS_EC2_METADATA_DISABLED is set')
    const lifetime = { 'x-aws-ec2-metadata-token-ttl-seconds': '60' }
    // A hop limit of 1 keeps the token from containers; the older protocol may still answer them.
    const token = await call(new URL('/latest/api/token', endpoint), 'PUT', lifetime).catch(() => undefined)
    const url = new URL('/latest/dynamic/instance-identity/document', endpoint)
    const document = await call(url, 'GET', token ? { 'x-aws-ec2-metadata-token': token } : {})
    const { accountId, region } = JSON.parse(document) as Record<string, unknown>
    if (typeof accountId !== 'string' || typeof region !== 'string') throw new Error('it names no account or region')
    return { accountId, region }
  } catch (cause) {
    const problem = `--compose-role-arn could not read the EC2 instance identity (${(cause as Error).message})`
    throw new ConfigError(`${problem}; pass --aws-account-id instead`, { cause })
  }
}
