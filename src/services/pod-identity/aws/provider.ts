import { keyText } from '../../../index.js'
import type { Container, EnvVar } from '../../../kinds/index.js'
import { isWindows, type ReviewedPod } from '../pod-shape.js'
import { type Additions, type Problem, type Provider, type Subject, missingAccount } from '../provider.js'
import { LONGEST_TOKEN_SECONDS, cleanPath, tokenVolume } from '../volumes.js'
import { readAccountAnnotations, readPodAnnotations } from './annotations.js'
import { type Identity, chooseIdentity } from './choose.js'
import type { Roles } from './config-map.js'
import { findRole } from './role-map.js'
import { ONE_DAY_SECONDS, type RoleSettings, type Settings, type TokenLayout } from './settings.js'

export const SKIP_LABEL = 'eks.amazonaws.com/skip-pod-identity-webhook'
const LABELS = { 'eks.amazonaws.com/pod-identity': 'enabled' }
/** The API server's bound on a projected token. */
const SHORTEST_SECONDS = 600
const JITTER_SECONDS = 7200

/** AWS also finds identities in two places besides the account. An error says why one cannot be read. */
export interface AwsSubject<Facts = RoleSettings> extends Subject<Facts> {
  readonly roles?: Roles | undefined
  readonly containerCredentials?: ReadonlySet<string> | Error | undefined
}

/** What each chosen container should have. */
interface Wanted {
  readonly regionalSts: boolean
  readonly region: string
  readonly skipRegionWithEnvFrom: boolean
  readonly identity: readonly [EnvVar, EnvVar]
  readonly sessionName: EnvVar | undefined
}

function expirationOf(asked: number, { method }: Identity, random: () => number): number {
  // Pods that start together would otherwise all refresh together, every day.
  if (method === 'container_credentials' && asked === ONE_DAY_SECONDS) {
    return asked - Math.floor(random() * (JITTER_SECONDS + 1))
  }
  return Math.min(Math.max(asked, SHORTEST_SECONDS), LONGEST_TOKEN_SECONDS)
}

function identityVariables(
  pod: ReviewedPod,
  identity: Identity,
  settings: Settings,
  layout: TokenLayout,
): [EnvVar, EnvVar] {
  const path = cleanPath(`${layout.mountPath}/${layout.fileName}`)
  const value = isWindows(pod) ? `C:${path.replaceAll('/', '\\')}` : path
  return identity.method === 'sts_web_identity'
    ? [
        { name: 'AWS_ROLE_ARN', value: identity.roleArn },
        { name: 'AWS_WEB_IDENTITY_TOKEN_FILE', value },
      ]
    : [
        { name: 'AWS_CONTAINER_CREDENTIALS_FULL_URI', value: settings.containerCredentials.fullUri },
        { name: 'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE', value },
      ]
}

function sessionVariable(pattern: string, { account, method }: Identity, warnings: string[]): EnvVar | undefined {
  const name = 'AWS_ROLE_SESSION_NAME'
  if (pattern === '' || method !== 'sts_web_identity') return undefined
  // A generated name does not exist yet, so the kubelet fills it in.
  if (pattern === '{pod}') return { name, valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } } }
  const value = pattern.replaceAll('{namespace}', account.namespace).replaceAll('{serviceAccount}', account.name)
  if (/^[\w+=,.@-]{2,}$/.test(value)) return { name, value: value.slice(0, 64) }
  warnings.push(`the role session name "${value}" is not set: AWS allows 2 to 64 letters, digits and _+=,.@-`)
  return undefined
}

function missingVariables(container: Container, wanted: Wanted, warnings: string[]): EnvVar[] {
  const has = (name: string): boolean => container.env?.some((variable) => variable.name === name) ?? false
  const { regionalSts, region, identity, sessionName } = wanted
  const missing: EnvVar[] = []
  if (regionalSts && !has('AWS_STS_REGIONAL_ENDPOINTS')) {
    missing.push({ name: 'AWS_STS_REGIONAL_ENDPOINTS', value: 'regional' })
  }
  const leaveRegion = wanted.skipRegionWithEnvFrom && container.envFrom?.length
  if (region && !leaveRegion && !has('AWS_DEFAULT_REGION') && !has('AWS_REGION')) {
    missing.push({ name: 'AWS_DEFAULT_REGION', value: region }, { name: 'AWS_REGION', value: region })
  }
  const preset = identity.filter(({ name }) => has(name))
  if (preset.length === 0) {
    missing.push(...identity)
    if (sessionName && !has(sessionName.name)) missing.push(sessionName)
  } else if (preset.length === 1) {
    const other = identity.find((variable) => variable !== preset[0])
    warnings.push(`container "${container.name}" sets ${preset[0]?.name} itself, so ${other?.name} is not added`)
  }
  return missing
}

export function additionsOf(
  pod: ReviewedPod,
  identity: Identity,
  settings: Settings,
  warnings: string[],
  random = Math.random,
): Additions | Problem {
  const own = readPodAnnotations(pod.metadata?.annotations, settings.annotationPrefix, warnings)
  if (own.problem) return { problem: own.problem }
  const { method } = identity
  const layout = method === 'sts_web_identity' ? settings.webIdentity : settings.containerCredentials
  const wanted: Wanted = {
    regionalSts: identity.regionalSts,
    region: own.region ?? identity.region,
    skipRegionWithEnvFrom: settings.skipRegionWithEnvFrom,
    identity: identityVariables(pod, identity, settings, layout),
    sessionName: sessionVariable(own.roleSessionName ?? identity.roleSessionName, identity, warnings),
  }
  const volume = tokenVolume(layout.volumeName, {
    audience: identity.audience || undefined,
    expirationSeconds: expirationOf(own.tokenExpiration ?? identity.tokenExpiration, identity, random),
    path: layout.fileName,
  })
  const [skipped, included] = [own.skip && new Set(own.skip), own.include && new Set(own.include)]
  return {
    method,
    files: [{ contents: 'token', volume, mountPath: layout.mountPath }],
    serves: ({ name }) => !skipped?.has(name) && included?.has(name) !== false,
    variables: (container, noted) => missingVariables(container, wanted, noted),
    labels: method === 'container_credentials' ? LABELS : undefined,
  }
}

export function awsProvider(settings: Settings): Provider<RoleSettings, AwsSubject> {
  return {
    title: 'AWS',
    readAccount: (annotations) => readAccountAnnotations(annotations, settings),
    concerns: ({ metadata }) => metadata?.labels?.[SKIP_LABEL] === undefined,
    additions(pod, { key, account, roles, containerCredentials }, warnings) {
      if (containerCredentials instanceof Error)
        return { problem: `the credentials file is unusable: ${containerCredentials.message}` }
      if (roles instanceof Error) return { problem: roles.message }
      const entry = findRole(roles, key)
      if (!account && !entry && !containerCredentials?.has(keyText(key))) return missingAccount(key)
      for (const role of [account?.value, entry?.role]) {
        if (role?.problem) return { problem: role.problem }
        if (role?.warning) warnings.push(role.warning)
      }
      const identity = chooseIdentity(key, { account, containerCredentials, roles }, settings)
      return identity && additionsOf(pod, identity, settings, warnings)
    },
  }
}
