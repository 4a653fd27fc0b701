import { type AccountKey, keyText } from '../../core/object.js'
import type { Pod, ServiceAccount } from '../../kinds/index.js'
import { additionsOf } from '../../services/pod-identity/aws/provider.js'
import { AZURE_PREFIX, USE_LABEL, azureProvider } from '../../services/pod-identity/azure/provider.js'
import { EMAIL, PROVIDER } from '../../services/pod-identity/gcp/account.js'
import { defaultGcpSettings, gcpProvider } from '../../services/pod-identity/gcp/provider.js'
import type { Additions, Problem } from '../../services/pod-identity/provider.js'
import type { AnyProvider } from '../../services/pod-identity/providers.js'
import { type Signs, compareContainers } from './containers.js'
import { type Resolution, resolveIdentity } from './identity.js'
import { type Finding, finding, Refused } from './report.js'
import type { ServiceSettings } from './service-settings.js'

interface Cloud {
  readonly name: string
  readonly signs: Signs
  /** Absent if the webhook does not serve it. */
  readonly provider: AnyProvider | undefined
  /** The annotation that names the identity. */
  readonly annotation: string
  /** What else a pod needs. */
  readonly fix: string
}

/** What one cloud has to say, and what it would add to the pod now. */
interface Part {
  readonly signs: Signs
  readonly findings: Finding[]
  readonly additions?: Additions | Problem | undefined
}

export const AWS_SIGNS: Signs = {
  noun: 'identity',
  variables: ['AWS_ROLE_ARN', 'AWS_CONTAINER_CREDENTIALS_FULL_URI'],
  key: 'AWS_ACCESS_KEY_ID',
}

function otherClouds({ clouds: { azure, gcp } }: ServiceSettings): Cloud[] {
  const { annotationPrefix } = gcp ?? defaultGcpSettings
  const variables = ['AZURE_CLIENT_ID', 'AZURE_TENANT_ID', 'AZURE_FEDERATED_TOKEN_FILE']
  return [
    {
      name: 'azure',
      signs: { noun: 'Azure identity', variables, key: 'AZURE_CLIENT_SECRET' },
      provider: azure && azureProvider(azure),
      annotation: `${AZURE_PREFIX}/client-id`,
      fix: `give the pod the label ${USE_LABEL}=true`,
    },
    {
      name: 'gcp',
      signs: { noun: 'Google identity', variables: ['GOOGLE_APPLICATION_CREDENTIALS'] },
      provider: gcp && gcpProvider(gcp),
      annotation: `${annotationPrefix}/${EMAIL}`,
      fix: `give the account ${annotationPrefix}/${PROVIDER} too`,
    },
  ]
}

/** Absent where neither the account nor the pod has anything to do with that cloud. */
function partOf(cloud: Cloud, key: AccountKey, account: ServiceAccount, pod: Pod | undefined): Part | undefined {
  const { name, signs, provider, annotation, fix } = cloud
  const { annotations } = account.metadata
  const named = annotations?.[annotation]
  const say = (status: Finding['status'], text: string, how?: string): Finding[] => [
    finding('identity', status, `${signs.noun}: ${text}`, how),
  ]
  if (!provider)
    return named
      ? {
          signs,
          findings: say('warning', `none, though ${annotation} is set`, `add ${name} to the webhook's --providers`),
        }
      : undefined
  // Without a pod, any that asks for the identity will do.
  const asking =
    pod ?? ({ metadata: { labels: named ? { [USE_LABEL]: 'true' } : {} }, spec: { containers: [] } } as unknown as Pod)
  if (!provider.concerns(asking))
    return named ? { signs, findings: say('problem', 'none, because the pod does not ask for it', fix) } : undefined
  const warnings: string[] = []
  const additions = provider.additions(asking, { key, account: { value: provider.readAccount(annotations) } }, warnings)
  if (!additions) return undefined
  if ('problem' in additions) return { signs, findings: say('problem', additions.problem) }
  const source = named ? `${named}, from the account's annotation ${annotation}` : 'a token alone'
  return {
    signs,
    additions,
    findings: [...say('ok', source), ...warnings.flatMap((warning) => say('warning', warning))],
  }
}

function containerFindings(pod: Pod, parts: readonly Part[]): Finding[] {
  const setUp = parts.map(({ additions }) => additions && 'setUp' in additions && additions.setUp).find(Boolean)
  return parts.flatMap(({ signs, additions }) =>
    additions && 'problem' in additions
      ? finding('containers', 'problem', additions.problem)
      : compareContainers(pod, additions, signs, setUp || undefined),
  )
}

/** The identities that an account has now in each cloud, and whether a pod of it has them. `identity` is AWS's. */
export function explainIdentities(
  key: AccountKey,
  account: ServiceAccount | Refused | undefined,
  service: ServiceSettings,
  pod?: Pod,
): Pick<Resolution, 'identity' | 'findings'> {
  const { clouds, namespaces } = service
  const isServed = namespaces.length === 0 || namespaces.includes(key.namespace)
  const readable = isServed && !(account instanceof Refused) ? account : undefined
  const parts = readable ? otherClouds(service).flatMap((cloud) => partOf(cloud, key, readable, pod) ?? []) : []
  const { identity, certain, findings } = resolveIdentity(key, account, service, pod?.metadata)
  const isElsewhere =
    parts.some(({ additions }) => additions) && findings.every(({ message }) => message.startsWith('none'))

  if (clouds.aws ? !isElsewhere : !isServed || account instanceof Refused) {
    const warnings: string[] = []
    const additions = pod && identity && clouds.aws && additionsOf(pod, identity, clouds.aws, warnings)
    findings.push(...warnings.map((warning) => finding('identity', 'warning', warning)))
    parts.unshift({ signs: AWS_SIGNS, findings, additions })
  } else if (parts.length === 0) {
    const message = `none: ${keyText(key)} has no annotation of a cloud that the webhook serves`
    parts.push({ signs: AWS_SIGNS, findings: [finding('identity', pod ? 'problem' : 'ok', message)] })
  }
  const uncertain = [finding('containers', 'unknown', 'cannot tell, because the identity is uncertain')]
  const containers = !pod ? [] : certain ? containerFindings(pod, parts) : uncertain
  return { identity: clouds.aws && identity, findings: [...parts.flatMap((part) => part.findings), ...containers] }
}
