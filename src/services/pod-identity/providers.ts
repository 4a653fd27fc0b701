import { type AwsSubject, SKIP_LABEL, awsProvider } from './aws/provider.js'
import type { RoleSettings, Settings } from './aws/settings.js'
import { type AzureFacts, type AzureSettings, USE_LABEL, azureProvider } from './azure/provider.js'
import { type GcpFacts, type GcpSettings, gcpProvider } from './gcp/provider.js'
import type { Annotations, Provider } from './provider.js'

/** The settings of each cloud that is served. */
export interface Clouds {
  readonly aws?: Settings | undefined
  readonly azure?: AzureSettings | undefined
  readonly gcp?: GcpSettings | undefined
}

export type AccountFacts = RoleSettings & AzureFacts & GcpFacts
export type Known = AwsSubject<AccountFacts>
export type AnyProvider = Provider<AccountFacts, Known>

/** On a pod that the webhook must not see, such as its own. */
export const SKIP_ALL_LABEL = 'kube-deputy.dev/skip-pod-identity'

export function providersOf({ aws, azure, gcp }: Clouds): AnyProvider[] {
  const providers = [aws && awsProvider(aws), azure && azureProvider(azure), gcp && gcpProvider(gcp)]
  return providers.filter((provider) => provider !== undefined)
}

export function readAccount(providers: readonly AnyProvider[], annotations: Annotations): AccountFacts | undefined {
  let all: AccountFacts | undefined
  for (const provider of annotations ? providers : []) {
    const facts = provider.readAccount(annotations)
    if (facts) all = all ? { ...all, ...facts } : facts
  }
  return all
}

/** Which pods the API server must send. A pod that opts out of AWS may still need another cloud. */
export function selectorOf({ aws, azure, gcp }: Clouds): { key: string; operator: string; values?: string[] } {
  if (!aws && !gcp) return { key: USE_LABEL, operator: 'In', values: ['true'] }
  return { key: azure || gcp ? SKIP_ALL_LABEL : SKIP_LABEL, operator: 'DoesNotExist' }
}
