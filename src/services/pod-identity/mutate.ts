import { jsonPointer, type PatchOperation } from '../../index.js'
import type { Container, EnvVar } from '../../kinds/index.js'
import { readPodAnnotations } from './annotations.js'
import type { Identity } from './choose.js'
import { isWindows, type ReviewedPod } from './pod-shape.js'
import { ONE_DAY_SECONDS, type Settings, type TokenLayout } from './settings.js'
import { tokenVolumeOf } from './token-volume.js'

const LABEL = 'eks.amazonaws.com/pod-identity'
/** The API server's bounds on a projected token. */
const SHORTEST_SECONDS = 600
const LONGEST_SECONDS = 2 ** 32
const JITTER_SECONDS = 7200
/** The API server takes no larger request, so no larger pod exists. */
const LARGEST_POD = 3 * 2 ** 20
/** The usual variables and mount of one container are a little more than this. */
const BYTES_PER_CONTAINER = 200

export interface Mutation {
  /** Only additions, so fields unknown here survive. Empty when the pod has everything already. */
  readonly operations: PatchOperation[]
  readonly warnings: string[]
  /** Why it is unknown which containers may have the identity. None gets it then. */
  readonly problem?: string
}

/** What each chosen container should have. */
interface Wanted {
  readonly layout: TokenLayout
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
  return Math.min(Math.max(asked, SHORTEST_SECONDS), LONGEST_SECONDS)
}

function cleanPath(path: string): string {
  return path.includes('//') || path.endsWith('/') ? path.replaceAll(/\/+/g, '/').replace(/\/$/, '') : path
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

function missingMounts(
  container: Container,
  { volumeName, mountPath }: TokenLayout,
  token: string,
  warnings: string[],
): object[] {
  const mounts = (name: string): boolean => container.volumeMounts?.some((mount) => mount.name === name) ?? false
  if (mounts(token)) return []
  if (mounts(volumeName)) {
    warnings.push(`container "${container.name}" gets no token: it mounts the pod's own volume "${volumeName}"`)
    return []
  }
  const target = cleanPath(mountPath)
  const occupant =
    container.volumeMounts?.find((mount) => cleanPath(String(mount.mountPath)) === target) ??
    container.volumeDevices?.find((device) => device.devicePath === target)
  if (!occupant) return [{ name: token, readOnly: true, mountPath }]
  warnings.push(`container "${container.name}" gets no token: the volume "${occupant.name}" is at ${mountPath}`)
  return []
}

function append(operations: PatchOperation[], path: string, present: unknown, values: readonly object[]): void {
  if (present) for (const value of values) operations.push({ op: 'add', path: `${path}/-`, value })
  else if (values.length > 0) operations.push({ op: 'add', path, value: values })
}

function addLabel({ metadata }: ReviewedPod): PatchOperation[] {
  const labels = { [LABEL]: 'enabled' }
  if (!metadata) return [{ op: 'add', path: '/metadata', value: { labels } }]
  if (!metadata.labels) return [{ op: 'add', path: '/metadata/labels', value: labels }]
  if (metadata.labels[LABEL] === 'enabled') return []
  return [{ op: 'add', path: jsonPointer('metadata', 'labels', LABEL), value: 'enabled' }]
}

/** Whether the additions alone would make the pod too large to store. Building them could take gigabytes. */
export function outgrows({ spec, metadata }: ReviewedPod, identity: Identity, settings: Settings): boolean {
  const containers = (spec.containers?.length ?? 0) + (spec.initContainers?.length ?? 0)
  const region = metadata?.annotations?.[`${settings.annotationPrefix}/region`] ?? identity.region
  const role = identity.method === 'sts_web_identity' ? identity.roleArn : ''
  return containers * (BYTES_PER_CONTAINER + role.length + 2 * String(region).length) > LARGEST_POD
}

/** The patch that gives a pod its identity. Applied and run again, it changes only containers added since. */
export function mutatePod(pod: ReviewedPod, identity: Identity, settings: Settings, random = Math.random): Mutation {
  const operations: PatchOperation[] = []
  const warnings: string[] = []
  const { spec } = pod
  const own = readPodAnnotations(pod.metadata?.annotations, settings.annotationPrefix, warnings)
  if (own.problem) return { operations: [], warnings, problem: own.problem }
  const layout = identity.method === 'sts_web_identity' ? settings.webIdentity : settings.containerCredentials

  const token = tokenVolumeOf(spec.volumes, layout, identity.audience)
  // As in the original, a volume of the usual name is added even if no container is served.
  let needsVolume = token.name === layout.volumeName

  const wanted: Wanted = {
    layout,
    regionalSts: identity.regionalSts,
    region: own.region ?? identity.region,
    skipRegionWithEnvFrom: settings.skipRegionWithEnvFrom,
    identity: identityVariables(pod, identity, settings, layout),
    sessionName: sessionVariable(own.roleSessionName ?? identity.roleSessionName, identity, warnings),
  }
  const [skipped, included] = [own.skip && new Set(own.skip), own.include && new Set(own.include)]
  for (const field of ['initContainers', 'containers'] as const) {
    spec[field]?.forEach((container, index) => {
      if (skipped?.has(container.name) || included?.has(container.name) === false) return
      const path = `/spec/${field}/${index}`
      append(operations, `${path}/env`, container.env, missingVariables(container, wanted, warnings))
      const mounts = missingMounts(container, layout, token.name, warnings)
      append(operations, `${path}/volumeMounts`, container.volumeMounts, mounts)
      needsVolume ||= mounts.length > 0
    })
  }
  if (needsVolume && !token.exists) {
    const serviceAccountToken = {
      audience: identity.audience || undefined,
      expirationSeconds: expirationOf(own.tokenExpiration ?? identity.tokenExpiration, identity, random),
      path: layout.fileName,
    }
    const volume = { name: token.name, projected: { sources: [{ serviceAccountToken }] } }
    operations.unshift({
      op: 'add',
      path: spec.volumes ? '/spec/volumes/0' : '/spec/volumes',
      value: spec.volumes ? volume : [volume],
    })
  }
  if (identity.method === 'container_credentials') operations.push(...addLabel(pod))
  return { operations, warnings }
}
