import { AnnotationReader, type Form, between, matching } from '../annotations.js'
import type { Annotations } from '../provider.js'
import { LONGEST_TOKEN_SECONDS } from '../volumes.js'

export interface GcpAccount {
  readonly provider: string
  readonly email: string
  readonly audience: string | undefined
  readonly expiration: number | undefined
  readonly isDirect: boolean
  readonly runAsUser: number | undefined
}

export const PROVIDER = 'workload-identity-provider'
export const EMAIL = 'service-account-email'
export const SECONDS = between(-Infinity, LONGEST_TOKEN_SECONDS, 'a whole number of seconds')

// Both go into variables, which the kubelet expands, and the email also into a URL.
const PROVIDER_NAME = matching(
  /^projects\/[\w.:-]+\/locations\/[\w-]+\/workloadIdentityPools\/[\w.-]+\/providers\/[\w.-]+$/,
  'of the form projects/N/locations/L/workloadIdentityPools/P/providers/X',
)
const ADDRESS = matching(/^[\w.+-]+@[\w.-]+$/, "a service account's email")
const MODE: Form<string> = ['gcloud or direct', (text) => /^(gcloud|direct)$/.exec(text.toLowerCase())?.[0]]

/** `undefined` for an account that has no Google identity, and a text for one whose annotations are wrong. */
export function readGcpAccount(annotations: Annotations, prefix: string): GcpAccount | string | undefined {
  const reader = new AnnotationReader(annotations, prefix, 'account')
  const provider = reader.read(PROVIDER, PROVIDER_NAME)
  const email = reader.read(EMAIL, ADDRESS)
  const audience = reader.read('audience', ['a text', String])
  const expiration = reader.read('token-expiration', SECONDS)
  const isDirect = reader.read('injection-mode', MODE) === 'direct'
  const runAsUser = reader.read('gcloud-run-as-user', between(0, 2 ** 31 - 1, "a user's number"))
  if (!provider !== !email)
    reader.refuse(provider ? EMAIL : PROVIDER, `is missing beside ${provider ? PROVIDER : EMAIL}`)
  return (
    reader.problem ?? (provider && email ? { provider, email, audience, expiration, isDirect, runAsUser } : undefined)
  )
}
