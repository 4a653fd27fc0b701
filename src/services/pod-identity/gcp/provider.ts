import { AnnotationReader } from '../annotations.js'
import { isWindows } from '../pod-shape.js'
import { type Provider, absentFrom, missingAccount } from '../provider.js'
import { tokenVolume } from '../volumes.js'
import { EMAIL, type GcpAccount, PROVIDER, SECONDS, readGcpAccount } from './account.js'
import { type GcloudSettings, TOKEN_FOLDER, directCredentials, gcloudCredentials } from './credentials.js'

export interface GcpSettings extends GcloudSettings {
  readonly annotationPrefix: string
  readonly audience: string
  readonly tokenExpiration: number
  /** Of the token's and the credentials' files. */
  readonly fileMode: number
  readonly region: string
}

export interface GcpFacts {
  /** Or what is wrong with its annotations. */
  readonly gcp?: GcpAccount | string
}

export const defaultGcpSettings: GcpSettings = {
  annotationPrefix: 'cloud.google.com',
  audience: 'sts.googleapis.com',
  tokenExpiration: 86_400,
  fileMode: 0o440,
  region: '',
  gcloudImage: 'gcr.io/google.com/cloudsdktool/google-cloud-cli:stable',
  setupResources: undefined,
}

const SHORTEST_SECONDS = 3600

export function gcpProvider(settings: GcpSettings): Provider<GcpFacts> {
  const { annotationPrefix: prefix, fileMode, region } = settings
  return {
    title: 'Google',
    readAccount(annotations) {
      const gcp = readGcpAccount(annotations, prefix)
      return gcp ? { gcp } : undefined
    },
    concerns: () => true,
    additions(pod, { key, account }, warnings) {
      if (!account) return missingAccount(key)
      const facts = account.value?.gcp
      if (typeof facts !== 'object') return facts ? { problem: facts } : undefined
      const own = new AnnotationReader(pod.metadata?.annotations, prefix, 'pod')
      const asked = own.read('token-expiration', SECONDS) ?? facts.expiration ?? settings.tokenExpiration
      const skipped = own.names('skip-containers', ',')
      if (own.problem) return { problem: own.problem }
      if (!facts.isDirect && isWindows(pod))
        return { problem: `a Windows pod cannot run gcloud, so its account needs ${prefix}/injection-mode: direct` }
      if (!facts.isDirect && facts.runAsUser === 0)
        warnings.push(`the account's annotation ${prefix}/gcloud-run-as-user is ignored: gcloud never runs as root`)

      const token = {
        audience: facts.audience ?? settings.audience,
        expirationSeconds: Math.max(asked, SHORTEST_SECONDS),
      }
      const volume = tokenVolume('gcp-iam-token', { ...token, path: 'token' }, fileMode)
      const value = /@(.*)\.iam\.gserviceaccount\.com/.exec(facts.email)?.[1] ?? ''
      const project = { name: 'CLOUDSDK_CORE_PROJECT', value }
      const defaults = [{ name: 'CLOUDSDK_COMPUTE_REGION', value: region }, project]
      const { files, variables, annotations, setUp } = facts.isDirect
        ? directCredentials(facts, prefix, fileMode)
        : gcloudCredentials(pod, facts, project, settings)
      return {
        method: 'gcp_workload_identity',
        files: [{ contents: 'token', volume, mountPath: TOKEN_FOLDER }, files],
        serves: ({ name }) => !skipped.has(name),
        variables: (container) => [...variables, ...absentFrom(container, defaults)],
        setUp,
        annotations: {
          [`${prefix}/${PROVIDER}`]: facts.provider,
          [`${prefix}/${EMAIL}`]: facts.email,
          [`${prefix}/audience`]: token.audience,
          [`${prefix}/token-expiration`]: String(token.expirationSeconds),
          ...annotations,
        },
      }
    },
  }
}
