import { hash } from 'node:crypto'
import { AnnotationReader, type Form, between, matching, present } from '../annotations.js'
import type { ReviewedPod } from '../pod-shape.js'
import { type Problem, type Provider, absentFrom, missingAccount } from '../provider.js'
import { tokenVolume } from '../volumes.js'

export interface AzureSettings {
  /** For accounts that name none. */
  readonly tenantId: string
  readonly authorityHost: string
  readonly audience: string
}

export interface AzureFacts {
  readonly azure?: {
    readonly clientId?: string | undefined
    readonly tenantId?: string | undefined
    /** Or why the annotation is no lifetime, which matters only to pods that have none of their own. */
    readonly expiration?: number | string | undefined
    readonly problem?: string | undefined
  }
}

export const AZURE_PREFIX = 'azure.workload.identity'
export const USE_LABEL = `${AZURE_PREFIX}/use`
export const AZURE_AUDIENCE = 'api://AzureADTokenExchange'
export const AUTHORITY_HOSTS = {
  AzurePublicCloud: 'https://login.microsoftonline.com/',
  AzureChinaCloud: 'https://login.chinacloudapi.cn/',
  AzureUSGovernmentCloud: 'https://login.microsoftonline.us/',
}
/** The kubelet expands `$(NAME)` in a variable, so an ID holds no such thing. */
export const AZURE_ID = /^[\w.:@/-]*$/

const ID = matching(AZURE_ID, 'an ID, without spaces or quotes')
const EXPIRATION = 'service-account-token-expiration'
const HOUR_SECONDS = 3600
const SECONDS: Form<number> = between(HOUR_SECONDS, 24 * HOUR_SECONDS, 'from 3600 to 86400 seconds')
const MOUNT_PATH = '/var/run/secrets/azure/wi'
const TOKEN_PATH = 'token/azure-identity-token'

function expirationIn(reader: AnnotationReader): number | string | undefined {
  return reader.text(EXPIRATION) ? (reader.read(EXPIRATION, SECONDS) ?? reader.problem) : undefined
}

/** The original's name, so that both webhooks can serve one pod during a move. */
function volumeNameOf({ metadata: { name, generateName = '' } }: ReviewedPod): string {
  return `azure-workload-identity-reserved-${hash('sha256', String(name || `${generateName} (prefix)`))}`.slice(0, 63)
}

/** Such a pod would start, and then have no working identity. */
function unsupported({ metadata }: ReviewedPod): Problem | undefined {
  for (const [name, value] of Object.entries(metadata.annotations ?? {})) {
    const isProxy = name === `${AZURE_PREFIX}/inject-proxy-sidecar` && !/^false$/i.test(value)
    const isEndpoint = name.startsWith(`${USE_LABEL}-`) && /^true$/i.test(value)
    if (!isProxy && !isEndpoint) continue
    const what = isProxy ? "Azure's proxy sidecar" : 'a custom token endpoint'
    return { problem: `the pod's annotation ${name} asks for ${what}, which this webhook does not add`, isFinal: true }
  }
  return undefined
}

export function azureProvider({ tenantId, authorityHost, audience }: AzureSettings): Provider<AzureFacts> {
  return {
    title: 'Azure',
    readAccount(annotations) {
      const reader = (): AnnotationReader => new AnnotationReader(annotations, AZURE_PREFIX, 'account')
      const ids = reader()
      const azure = present({
        clientId: ids.read('client-id', ID),
        tenantId: ids.read('tenant-id', ID),
        expiration: expirationIn(reader()),
        problem: ids.problem,
      })
      return azure && { azure }
    },
    concerns: ({ metadata }) => metadata?.labels?.[USE_LABEL] === 'true',
    additions(pod, { key, account }, warnings) {
      const refusal = unsupported(pod)
      if (refusal || !account) return refusal ?? missingAccount(key)
      const facts = account.value?.azure ?? {}
      const own = new AnnotationReader(pod.metadata.annotations, AZURE_PREFIX, 'pod')
      const expirationSeconds = expirationIn(own) ?? facts.expiration ?? HOUR_SECONDS
      if (typeof expirationSeconds === 'string') return { problem: expirationSeconds }
      const skipped = own.names('skip-containers', ';')
      const problem = facts.problem ?? own.problem
      if (problem) return { problem }

      const variables = [
        { name: 'AZURE_CLIENT_ID', value: facts.clientId },
        { name: 'AZURE_TENANT_ID', value: facts.tenantId ?? tenantId },
        { name: 'AZURE_FEDERATED_TOKEN_FILE', value: `${MOUNT_PATH}/${TOKEN_PATH}` },
        { name: 'AZURE_AUTHORITY_HOST', value: authorityHost },
      ].filter(({ value }) => value)
      const setsClient = pod.spec.containers?.some(({ env }) => env?.some(({ name }) => name === 'AZURE_CLIENT_ID'))
      if (!facts.clientId && !setsClient)
        warnings.push(`the account has no annotation ${AZURE_PREFIX}/client-id, so the program must know its client`)
      const volume = tokenVolume(volumeNameOf(pod), { audience, expirationSeconds, path: TOKEN_PATH })
      return {
        method: 'azure_workload_identity',
        files: [{ contents: 'token', volume, mountPath: MOUNT_PATH }],
        serves: ({ name }) => !skipped.has(name),
        variables: (container) => absentFrom(container, variables),
      }
    },
  }
}
