import type { Container, EnvVar, Pod, PodSpec } from '../../kinds/index.js'
import type { Identity } from '../../services/pod-identity/choose.js'
import { mutatePod } from '../../services/pod-identity/mutate.js'
import type { Settings } from '../../services/pod-identity/settings.js'
import { type Finding, finding } from './report.js'
import { UNKNOWN_PART } from './service-settings.js'

type Volume = NonNullable<PodSpec['volumes']>[number]

const IDENTITY_VARIABLES = ['AWS_ROLE_ARN', 'AWS_CONTAINER_CREDENTIALS_FULL_URI']
const RECREATE = 'recreate the pod: webhooks change only new ones'

/** What the webhook would add now to this container if it had nothing. */
function wantedBy(
  pod: Pod,
  { name, envFrom }: Container,
  identity: Identity,
  settings: Settings,
): { env?: EnvVar[]; volume?: Volume } {
  const spec = { ...pod.spec, volumes: undefined, initContainers: undefined, containers: [{ name, envFrom }] }
  const { operations } = mutatePod({ ...pod, spec }, identity, settings)
  const added = <T>(path: string): T[] | undefined =>
    (operations.find((operation) => operation.path === path) as { value?: T[] } | undefined)?.value
  return { env: added<EnvVar>('/spec/containers/0/env'), volume: added<Volume>('/spec/volumes')?.[0] }
}

function valueIn({ env }: Pick<Container, 'env'>, name: string): string | undefined {
  const variable = env?.findLast((candidate) => candidate.name === name)
  return variable && (variable.valueFrom ? '(a reference)' : (variable.value ?? ''))
}

function isSame(actual: string | undefined, wanted: string | undefined): boolean {
  return (
    actual === wanted || actual?.replace(/^arn:[^:]+:iam::\d+/, `arn:${UNKNOWN_PART}:iam::${UNKNOWN_PART}`) === wanted
  )
}

function audienceOf(volume: Volume | undefined): string | undefined {
  return volume?.projected?.sources?.find((source) => source.serviceAccountToken)?.serviceAccountToken?.audience
}

function compare(pod: Pod, container: Container, identity: Identity | undefined, settings: Settings): Finding {
  const say = (status: Finding['status'], text: string, fix?: string): Finding =>
    finding('containers', status, `${container.name} ${text}`, fix)
  const held = IDENTITY_VARIABLES.find((name) => valueIn(container, name) !== undefined)
  const holding = held && `${held}=${valueIn(container, held)}`
  const wanted = identity ? wantedBy(pod, container, identity, settings) : {}
  if (!wanted.env) {
    const why = identity
      ? "is left out by the pod's skip-containers or include-containers"
      : 'would get no identity now'
    if (holding) return say('warning', `${why}, but has ${holding}`, `unless its manifest sets that, ${RECREATE}`)
    return say('ok', identity ? why : 'has no identity, like its account')
  }
  if (!holding) return say('problem', 'has no identity, though its account has one now', RECREATE)

  const differences = wanted.env.flatMap(({ name }) => {
    const [actual, expected] = [valueIn(container, name), valueIn(wanted, name)]
    const text = actual === undefined ? `lacks ${name}=${expected}` : `has ${name}=${actual}, not ${expected}`
    return isSame(actual, expected)
      ? []
      : [{ text, vital: IDENTITY_VARIABLES.includes(name) || name.endsWith('_FILE') }]
  })
  const volumeName = wanted.volume?.name ?? ''
  // Where the pod has a volume of its own by that name, the token's has a number after it.
  const mounted = container.volumeMounts?.filter(
    ({ name }) => name === volumeName || name.replace(/-\d+$/, '') === volumeName,
  )
  const volume = pod.spec.volumes?.find(
    ({ name, projected }) => projected && mounted?.some((mount) => mount.name === name),
  )
  const audience = audienceOf(volume)
  if (!volume) {
    differences.push({ text: `does not mount the token's volume ${volumeName}`, vital: true })
  } else if (audience !== audienceOf(wanted.volume)) {
    differences.push({
      text: `has a token for "${audience ?? ''}", not "${audienceOf(wanted.volume) ?? ''}"`,
      vital: true,
    })
  }
  if (differences.length === 0) return say('ok', `has ${holding}, and its token`)
  const status = differences.some(({ vital }) => vital) ? 'problem' : 'warning'
  const fix = `unless its manifest sets that, ${RECREATE}`
  return say(status, differences.map(({ text }) => text).join('; '), fix)
}

/** Whether each container has what the webhook would give it now. */
export function compareContainers(pod: Pod, identity: Identity | undefined, settings: Settings): Finding[] {
  const { initContainers = [], containers } = pod.spec
  const all = [...initContainers, ...containers]
  const { warnings = [], problem } = identity ? mutatePod(pod, identity, settings) : {}
  if (problem) return [finding('containers', 'problem', problem)]
  const noneChosen = identity && all.every((container) => !wantedBy(pod, container, identity, settings).env)
  // The SDKs try keys in the environment before any role.
  const keyed = all.filter((container) => identity && valueIn(container, 'AWS_ACCESS_KEY_ID') !== undefined)
  return [
    ...all.map((container) => compare(pod, container, identity, settings)),
    ...(noneChosen ? [finding('containers', 'problem', "the pod's annotations leave out every container")] : []),
    ...warnings.map((warning) => finding('containers', 'warning', warning)),
    ...keyed.map(({ name }) =>
      finding('containers', 'warning', `${name} sets AWS_ACCESS_KEY_ID, which SDKs use first`),
    ),
  ]
}
