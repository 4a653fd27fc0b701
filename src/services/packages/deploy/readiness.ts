import { isRecord, type KubeObject } from '../../../index.js'
import { CRD, fieldAt, groupKind } from './objects.js'

/**
 * `unblocking` is still awaited, but no longer holds up what comes after it. At `until`, on the monotonic clock, the
 * answer may be another though the object has not changed.
 */
export type Readiness =
  | { readonly state: 'ready' }
  | { readonly state: 'waiting' | 'unblocking' | 'failed'; readonly why: string; readonly until?: number | undefined }

export const READY: Readiness = { state: 'ready' }
export const waiting = (why: string): Readiness => ({ state: 'waiting', why })
export const failed = (why: string): Readiness => ({ state: 'failed', why })
export const UNOBSERVED = waiting('its controller has not seen the latest change')

type Rule = (object: KubeObject) => Readiness

interface LooseCondition {
  readonly type?: string
  readonly status?: string
  readonly reason?: string
  readonly message?: string
  readonly observedGeneration?: number
}

export function conditionsOf(object: KubeObject): readonly LooseCondition[] {
  const conditions = fieldAt(object, 'status.conditions')
  return Array.isArray(conditions) ? conditions.filter(isRecord) : []
}

function condition(object: KubeObject, type: string, status = 'True'): LooseCondition | undefined {
  return conditionsOf(object).find((found) => found.type === type && found.status === status)
}

export const explain = ({ type, reason, message }: LooseCondition): string => message || reason || type || ''
const count = (object: KubeObject, path: string, fallback = 0): number => Number(fieldAt(object, path) ?? fallback)

/** A status says nothing until the object's controller has seen its latest spec. */
function observed(rule: Rule): Rule {
  return (object) =>
    count(object, 'status.observedGeneration') < (object.metadata.generation ?? 0) ? UNOBSERVED : rule(object)
}

/** Waits for the first of some status counters that is below its goal. */
function reaches(
  object: KubeObject,
  goals: readonly (readonly [field: string, goal: number, word: string])[],
): Readiness {
  const [field, goal, word] = goals.find(([name, least]) => count(object, `status.${name}`) < least) ?? []
  return field ? waiting(`${count(object, `status.${field}`)} of ${goal} pods are ${word}`) : READY
}

const updatesByHand = (object: KubeObject): boolean => fieldAt(object, 'spec.updateStrategy.type') === 'OnDelete'

const MINIMUM_AVAILABLE = 'kapp.k14s.io/apps-v1-deployment-wait-minimum-replicas-available'

function hasEnough(object: KubeObject, text: string, replicas: number): Readiness {
  const [, digits, percent] = /^(\d+)(%?)$/.exec(text) ?? []
  if (!digits) return failed(`its annotation ${MINIMUM_AVAILABLE} must be a number or a percentage`)
  const asked = percent ? Math.floor((replicas * Number(digits)) / 100) : Number(digits)
  const goal = Math.min(Math.max(asked, 1), replicas)
  // Every old pod may be among the available ones, and only new ones count.
  const old = count(object, 'status.replicas') - count(object, 'status.updatedReplicas')
  const available = Math.max(count(object, 'status.availableReplicas') - old, 0)
  return available >= goal ? READY : waiting(`${available} of ${goal} new pods are available`)
}

const deployment: Rule = (object) => {
  const stalled = condition(object, 'Progressing', 'False')
  if (stalled) return failed(explain(condition(object, 'ReplicaFailure') ?? stalled))
  if (fieldAt(object, 'spec.paused') === true) return READY
  const replicas = count(object, 'spec.replicas', 1)
  const enough = object.metadata.annotations?.[MINIMUM_AVAILABLE]
  if (enough !== undefined) return hasEnough(object, enough, replicas)
  const progress = reaches(object, [
    ['updatedReplicas', replicas, 'updated'],
    ['availableReplicas', replicas, 'available'],
  ])
  const old = count(object, 'status.replicas') - count(object, 'status.updatedReplicas')
  return progress === READY && old > 0 ? waiting(`${old} old pods are still running`) : progress
}

const statefulSet: Rule = (object) => {
  const replicas = count(object, 'spec.replicas', 1)
  const held = updatesByHand(object) ? replicas : count(object, 'spec.updateStrategy.rollingUpdate.partition')
  return reaches(object, [
    ['updatedReplicas', replicas - held, 'updated'],
    ['readyReplicas', replicas, 'ready'],
  ])
}

const daemonSet: Rule = (object) => {
  const desired = count(object, 'status.desiredNumberScheduled')
  return reaches(object, [
    ['updatedNumberScheduled', updatesByHand(object) ? 0 : desired, 'updated'],
    ['numberAvailable', desired, 'available'],
  ])
}

const replicaSet: Rule = (object) =>
  reaches(object, [['availableReplicas', count(object, 'spec.replicas', 1), 'available']])

const job: Rule = (object) => {
  const failure = condition(object, 'Failed')
  if (failure) return failed(explain(failure))
  const isSettled = condition(object, 'Complete') || fieldAt(object, 'spec.suspend') === true
  return isSettled ? READY : waiting('it has not completed')
}

const pod: Rule = (object) => {
  const phase = fieldAt(object, 'status.phase')
  if (phase === 'Failed') return failed('it has failed')
  return phase === 'Succeeded' || condition(object, 'Ready') ? READY : waiting('it is not ready')
}

const service: Rule = (object) =>
  fieldAt(object, 'spec.type') === 'LoadBalancer' && !hasIngress(object)
    ? waiting('its load balancer has no address')
    : READY

function hasIngress(object: KubeObject): boolean {
  const ingress = fieldAt(object, 'status.loadBalancer.ingress')
  return Array.isArray(ingress) && ingress.length > 0
}

const definition: Rule = (object) => {
  const conflict = condition(object, 'NamesAccepted', 'False')
  if (conflict) return failed(explain(conflict))
  return condition(object, 'Established') ? READY : waiting('it is not established')
}

const apiService: Rule = (object) => (condition(object, 'Available') ? READY : waiting('it is not available'))

const installation: Rule = (object) => {
  const failure = condition(object, 'ReconcileFailed')
  if (failure) return failed(explain(failure))
  return condition(object, 'ReconcileSucceeded') ? READY : waiting('it is reconciling')
}

const RULES = new Map<string, Rule>([
  ['Deployment.apps', observed(deployment)],
  ['StatefulSet.apps', observed(statefulSet)],
  ['DaemonSet.apps', observed(daemonSet)],
  ['ReplicaSet.apps', observed(replicaSet)],
  ['Job.batch', job],
  ['Pod', pod],
  ['Service', service],
  [CRD, definition],
  ['APIService.apiregistration.k8s.io', apiService],
  ['App.kappctrl.k14s.io', observed(installation)],
  ['PackageInstall.packaging.carvel.dev', observed(installation)],
  ['PackageRepository.packaging.carvel.dev', observed(installation)],
])

/** A kind without a rule is ready once it exists. */
export function readinessOf(object: KubeObject): Readiness {
  return RULES.get(groupKind(object))?.(object) ?? READY
}

/** Why an object that is being deleted is still there. */
export function lingering({ metadata: { finalizers } }: KubeObject): string {
  return `it is being deleted${finalizers?.length ? `, and waits for the finalizers ${finalizers.join(', ')}` : ''}`
}
