import type { Container, Pod } from '../../kinds/index.js'
import { isSetUp, mutatePod } from '../../services/pod-identity/mutate.js'
import type { Additions, Files, Volume } from '../../services/pod-identity/provider.js'
import { cleanPath, holdsSame } from '../../services/pod-identity/volumes.js'
import { type Finding, finding } from './report.js'
import { UNKNOWN_PART } from './service-settings.js'

/** How one cloud's identity shows in a container. */
export interface Signs {
  /** As in "has no Azure identity". */
  readonly noun: string
  /** It has an identity if it has one of these, and a wrong one if any of them differs. */
  readonly variables: readonly string[]
  /** A variable that the SDKs try before this identity. */
  readonly key?: string
}

interface Difference {
  readonly text: string
  readonly vital: boolean
}

const RECREATE = 'recreate the pod: webhooks change only new ones'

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
  const token = volume?.projected?.sources?.find((source) => source.serviceAccountToken)?.serviceAccountToken
  return token && (token.audience ?? '')
}

/** By its path, since the volume's name depends on the pod. */
function filesDifference(pod: Pod, { volumeMounts }: Container, { volume, mountPath, contents }: Files): Difference[] {
  const mount = volumeMounts?.find((each) => cleanPath(each.mountPath) === cleanPath(mountPath))
  const own = pod.spec.volumes?.find(({ name }) => name === mount?.name)
  if (own && holdsSame(own, volume)) return []
  const [actual, wanted] = [audienceOf(own), audienceOf(volume)]
  const isOther = actual !== undefined && wanted !== undefined && actual !== wanted
  const whose = contents === 'token' ? "token's" : "credentials'"
  const text = isOther
    ? `has a token for "${actual}", not "${wanted}"`
    : `does not mount the ${whose} volume ${volume.name}`
  return [{ text, vital: true }]
}

function compare(
  pod: Pod,
  container: Container,
  additions: Additions | undefined,
  { noun, variables }: Signs,
): Finding {
  const say = (status: Finding['status'], text: string, fix?: string): Finding =>
    finding('containers', status, `${container.name} ${text}`, fix)
  const held = variables.find((name) => valueIn(container, name) !== undefined)
  const holding = held && `${held}=${valueIn(container, held)}`
  if (!additions?.serves(container)) {
    const why = additions
      ? "is left out by the pod's skip-containers or include-containers"
      : `would get no ${noun} now`
    if (holding) return say('warning', `${why}, but has ${holding}`, `unless its manifest sets that, ${RECREATE}`)
    return say('ok', additions ? why : `has no ${noun}, like its account`)
  }
  if (!holding) return say('problem', `has no ${noun}, though its account has one now`, RECREATE)

  // What the webhook would add now if the container had nothing.
  const env = additions.variables({ name: container.name, envFrom: container.envFrom }, [])
  const differences = env.flatMap(({ name }): Difference[] => {
    const [actual, expected] = [valueIn(container, name), valueIn({ env }, name)]
    const text = actual === undefined ? `lacks ${name}=${expected}` : `has ${name}=${actual}, not ${expected}`
    return isSame(actual, expected) ? [] : [{ text, vital: variables.includes(name) || name.endsWith('_FILE') }]
  })
  differences.push(...additions.files.flatMap((files) => filesDifference(pod, container, files)))
  if (differences.length === 0) return say('ok', `has ${holding}, and its token`)
  const status = differences.some(({ vital }) => vital) ? 'problem' : 'warning'
  return say(status, differences.map(({ text }) => text).join('; '), `unless its manifest sets that, ${RECREATE}`)
}

/** Google's identity is in the pod's annotations, and not in its variables. */
function outdatedAnnotations({ metadata }: Pod, { annotations = {} }: Additions): Finding[] {
  return Object.entries(annotations).flatMap(([name, wanted]) => {
    const own = metadata.annotations?.[name]
    if (own === undefined || own === wanted || name.endsWith('-json')) return []
    return finding(
      'containers',
      'problem',
      `the pod was made with ${name}=${own}, and its account now gives ${wanted}`,
      RECREATE,
    )
  })
}

/** Whether each container has what the webhook would give it now. `setUp` is a container that the webhook adds itself. */
export function compareContainers(
  pod: Pod,
  additions: Additions | undefined,
  signs: Signs,
  setUp?: Container,
): Finding[] {
  const { initContainers = [], containers } = pod.spec
  const all = [...initContainers.filter((container) => !setUp || !isSetUp(container, setUp)), ...containers]
  const findings = all.map((container) => compare(pod, container, additions, signs))
  if (!additions) return findings
  const warnings: string[] = []
  mutatePod(pod, [additions], warnings)
  const { key = '' } = signs
  for (const { name } of all.filter((container) => valueIn(container, key) !== undefined))
    warnings.push(`${name} sets ${key}, which SDKs use first`)
  return [
    ...findings,
    ...(all.some(additions.serves)
      ? []
      : [finding('containers', 'problem', "the pod's annotations leave out every container")]),
    ...outdatedAnnotations(pod, additions),
    ...warnings.map((warning) => finding('containers', 'warning', warning)),
  ]
}
