// Which of the objects that will be pruned must go before a rendered one can be written. None does, unless the server
// shows that the write can then succeed.
import {
  exceededQuota,
  hasCode,
  type KubeObject,
  parseQuantity,
  type QuotaExcess,
  valueAt,
  type Edit,
  withValuesAt,
} from '../../../index.js'
import type { Manifest } from '../render/manifests.js'
import { apiPath } from './absence.js'
import { type Exclusive, exclusivesOf } from './exclusives.js'
import { fieldAt, groupKind, type ObjectRef, refOf } from './objects.js'
import { enoughOf, quotaUsageOf, type Usage } from './quota-usage.js'
import { readinessOf } from './readiness.js'
import type { PruneCandidate } from './removal.js'
import type { Target } from './target.js'

export interface Attempt {
  readonly target: Target
  readonly body: Manifest
  readonly current: KubeObject | undefined
  /** What pruning would delete. */
  readonly candidates: readonly PruneCandidate[]
  /** What goes early already, for another object. Its room in a quota is taken. */
  readonly promised: ReadonlySet<ObjectRef>
  readonly apply: (body: Manifest, dryRun: boolean) => Promise<unknown>
}

const INGRESS = 'Ingress.networking.k8s.io'

/** The draft without what it contests, so that the server checks all the rest. */
function uncontested(body: Manifest, contested: readonly Exclusive[]): Manifest {
  const editsFor = ({ steps }: Exclusive): Edit[] => {
    if (groupKind(body) === INGRESS) return [[steps, `${String(valueAt(body, steps))}-`]]
    if (groupKind(body) !== 'Service') return []
    if (!String(steps[1]).startsWith('clusterIP')) return [[steps, undefined]]
    return ['clusterIP', 'clusterIPs'].map((field) => [['spec', field], undefined])
  }
  return withValuesAt(body, contested.flatMap(editsFor))
}

/** Those that have a port, an address or a route which the draft asks for. Throws if it would fail even without them. */
export async function rivalsOf(attempt: Attempt): Promise<PruneCandidate[]> {
  const { body, current, candidates, apply } = attempt
  const isServing = current !== undefined && readinessOf(current).state === 'ready'
  const has = new Set(isServing ? exclusivesOf(current).map(({ what }) => what) : [])
  const asked = exclusivesOf(body).filter(({ what }) => !has.has(what))
  const wanted = new Set(asked.map(({ what }) => what))
  const rivals = candidates.filter(({ exclusives }) => exclusives.some((what) => wanted.has(what)))
  if (rivals.length === 0) return []
  // Only an admission webhook keeps two Ingresses from having one route.
  if (groupKind(body) === INGRESS && (await apply(body, true).then(Boolean, () => false))) return []

  const held = new Set(rivals.flatMap(({ exclusives }) => exclusives))
  const trial = uncontested(
    body,
    asked.filter(({ what }) => held.has(what)),
  )
  // A dry run does not look at addresses. The node ports can be changed afterwards.
  const needsAddress = !current && exclusivesOf(trial).some(({ steps }) => String(steps[1]).startsWith('clusterIP'))
  try {
    await apply(trial, !needsAddress)
    return rivals
  } catch (error) {
    return [
      ...new Set([
        ...rivals,
        ...(await roomInQuota({ ...attempt, candidates: [...new Set([...rivals, ...candidates])] }, error)),
      ]),
    ]
  }
}

/** Those whose deletion lets the draft into the quota that refused it. Throws the error again if there are none. */
export async function roomInQuota(attempt: Attempt, error: unknown): Promise<PruneCandidate[]> {
  const { target, body, current, promised } = attempt
  const ref = refOf(body)
  const excesses = exceededQuota(error)
  const candidates = attempt.candidates.filter(
    (old) => groupKind(old.ref) === groupKind(ref) && old.ref.namespace === ref.namespace && !promised.has(old.ref),
  )
  if (!excesses || candidates.length === 0) throw error
  const plural = await target.pluralOf(ref)
  const before = current && quotaUsageOf(current, plural)
  const growth = [...quotaUsageOf(body, plural)].map(
    ([key, amount]) => [key, amount - (before?.get(key) ?? 0)] as const,
  )
  const others = await otherExcesses(target, ref, new Map(growth.filter(([, amount]) => amount > 0)), excesses)
  const chosen = enoughOf(candidates, [...excesses, ...others])
  if (!chosen) throw error
  return chosen
}

/** The server names only the first quota that refuses. If the others cannot be read, any of them may be full. */
async function otherExcesses(
  target: Target,
  { namespace = '' }: ObjectRef,
  growth: Usage,
  named: readonly QuotaExcess[],
): Promise<QuotaExcess[]> {
  try {
    const path = apiPath('v1', 'namespaces', namespace, 'resourcequotas')
    const { items } = (await target.request({ path })) as { items: KubeObject[] }
    return items.flatMap((quota) =>
      [...growth].flatMap(([resource, requested]) => {
        const [used, limited] = ['used', 'hard'].map((part) => valueAt(fieldAt(quota, 'status'), [part, resource]))
        if (limited === undefined) return []
        return { resource, requested, used: parseQuantity(used ?? 0), limited: parseQuantity(limited) }
      }),
    )
  } catch (error) {
    if (!hasCode(error, 403)) throw error
    const unnamed = [...growth].filter(([key]) => !named.some(({ resource }) => resource === key))
    return unnamed.map(([resource, requested]) => ({ resource, requested, used: 0, limited: 0 }))
  }
}
