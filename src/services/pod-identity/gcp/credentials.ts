// The two ways in which a pod gets the file that Google's SDKs read.
import type { Container, EnvVar } from '../../../kinds/index.js'
import type { ReviewedPod } from '../pod-shape.js'
import type { Files } from '../provider.js'
import type { GcpAccount } from './account.js'

export interface GcloudSettings {
  readonly gcloudImage: string
  readonly setupResources: Container['resources']
}

export interface Credentials {
  readonly files: Files
  readonly variables: readonly EnvVar[]
  readonly annotations?: Readonly<Record<string, string>>
  readonly setUp?: Container
}

export const TOKEN_FOLDER = '/var/run/secrets/sts.googleapis.com/serviceaccount'
const FILE = 'federation.json'
const DIRECT_FOLDER = '/var/run/secrets/workload-identity'
const GCLOUD_FOLDER = '/var/run/secrets/gcloud/config'
/** The user that images without root commonly have. */
const NON_ROOT = 65_532
/** The same for every pod. The shell reads the annotations' values from variables, so they are never code. */
const SCRIPT = `set -e
gcloud iam workload-identity-pools create-cred-config "$GCP_WORKLOAD_IDENTITY_PROVIDER" \\
  --service-account="$GCP_SERVICE_ACCOUNT" \\
  --credential-source-file=${TOKEN_FOLDER}/token \\
  --output-file="$CLOUDSDK_CONFIG/${FILE}"
gcloud auth login --cred-file="$CLOUDSDK_CONFIG/${FILE}"
`

const pointingAt = (folder: string): EnvVar => ({ name: 'GOOGLE_APPLICATION_CREDENTIALS', value: `${folder}/${FILE}` })

/** The file is an annotation of the pod. */
export function directCredentials({ provider, email }: GcpAccount, prefix: string, defaultMode: number): Credentials {
  const annotation = `${prefix}/external-credentials-json`
  const file = {
    type: 'external_account',
    audience: `//iam.googleapis.com/${provider}`,
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: 'https://sts.googleapis.com/v1/token',
    service_account_impersonation_url: `https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/${email}:generateAccessToken`,
    credential_source: { file: `${TOKEN_FOLDER}/token`, format: { type: 'text' } },
  }
  const items = [{ path: FILE, fieldRef: { apiVersion: 'v1', fieldPath: `metadata.annotations['${annotation}']` } }]
  const volume = { name: 'external-credential-config', downwardAPI: { items, defaultMode } }
  return {
    files: { contents: 'credentials', volume, mountPath: DIRECT_FOLDER },
    variables: [pointingAt(DIRECT_FOLDER)],
    annotations: { [annotation]: JSON.stringify(file) },
  }
}

/**
 * The pod's own user where it has one: gcloud's files are private, and the kubelet gives the token to a user only if every
 * container has the same. Never root, which the restricted profile forbids and which can read anybody's files.
 */
function userFor({ spec }: ReviewedPod, asked: number | undefined): number {
  const first = spec.containers?.[0]?.securityContext?.runAsUser
  return asked || (first ?? spec.securityContext?.runAsUser) || NON_ROOT
}

/** gcloud writes the file, and logs in, before any other container starts. */
export function gcloudCredentials(
  pod: ReviewedPod,
  { provider, email, runAsUser }: GcpAccount,
  project: EnvVar,
  { gcloudImage: image, setupResources: resources }: GcloudSettings,
): Credentials {
  const config = { name: 'CLOUDSDK_CONFIG', value: GCLOUD_FOLDER }
  const env = [
    { name: 'GCP_WORKLOAD_IDENTITY_PROVIDER', value: provider },
    { name: 'GCP_SERVICE_ACCOUNT', value: email },
    config,
    project,
  ]
  const securityContext: Container['securityContext'] = {
    runAsNonRoot: true,
    runAsUser: userFor(pod, runAsUser),
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: pod.spec.securityContext?.seccompProfile ? undefined : { type: 'RuntimeDefault' },
  }
  return {
    files: {
      contents: 'credentials',
      volume: { name: 'gcloud-config', emptyDir: {} },
      mountPath: GCLOUD_FOLDER,
      isWritable: true,
    },
    variables: [pointingAt(GCLOUD_FOLDER), config],
    setUp: { name: 'gcloud-setup', image, command: ['sh', '-c', SCRIPT], env, resources, securityContext },
  }
}
