import { isRecord, type KubeObject, parseQuantity, type QuotaExcess, valueAt } from '../../../index.js'
import { dotted, placesOf } from '../kapp/paths.js'
import type { Manifest } from '../render/manifests.js'
import { fieldAt, groupKind, groupOf } from './objects.js'

/** Amounts, by the names of a ResourceQuota's resources. */
export type Usage = ReadonlyMap<string, number>

/** What an object certainly counts for in the quotas of its namespace. */
export function quotaUsageOf(object: Manifest | KubeObject, plural: string): Usage {
  const usage = new Map<string, number>()
  const add = (resource: string, amount: unknown): void =>
    void usage.set(resource, (usage.get(resource) ?? 0) + (parseQuantity(amount) || 0))
  const valuesAt = (path: string): unknown[] => placesOf(dotted(path), object).map((steps) => valueAt(object, steps))
  const group = groupOf(object)
  add(group ? `count/${plural}.${group}` : `count/${plural}`, 1)
  // A pod that has ended counts only as an object.
  if (group || ['Succeeded', 'Failed'].includes(String(fieldAt(object, 'status.phase')))) return usage
  add(plural, 1)

  if (groupKind(object) === 'Service') {
    const type = fieldAt(object, 'spec.type')
    if (type === 'LoadBalancer') add('services.loadbalancers', 1)
    if (type !== 'LoadBalancer' && type !== 'NodePort') return usage
    const allocatesAll = fieldAt(object, 'spec.allocateLoadBalancerNodePorts') !== false
    add('services.nodeports', valuesAt('spec.ports.*.nodePort').filter((port) => allocatesAll || port).length)
  } else if (groupKind(object) === 'PersistentVolumeClaim') {
    const storage = fieldAt(object, 'spec.resources.requests.storage')
    const storageClass = fieldAt(object, 'spec.storageClassName')
    add('requests.storage', storage)
    if (typeof storageClass !== 'string' || !storageClass) return usage
    add(`${storageClass}.storageclass.storage.k8s.io/persistentvolumeclaims`, 1)
    add(`${storageClass}.storageclass.storage.k8s.io/requests.storage`, storage)
  } else if (groupKind(object) === 'Pod') {
    for (const bound of ['requests', 'limits']) {
      const amounts = valuesAt(`spec.containers.*.resources.${bound}`).filter(isRecord).flatMap(Object.entries)
      for (const [name, amount] of amounts as [string, unknown][]) {
        add(`${bound}.${name}`, amount)
        if (bound === 'requests') add(name, amount)
      }
    }
  }
  return usage
}

/** The few candidates whose deletion ends every excess, or `undefined` if all of them together would not. */
export function enoughOf<T extends { readonly usage: Usage }>(
  candidates: readonly T[],
  excesses: readonly QuotaExcess[],
): T[] | undefined {
  const chosen = new Set<T>()
  for (const { resource, requested, used, limited } of excesses) {
    const amountOf = ({ usage }: T): number => usage.get(resource) ?? 0
    let lacking = used + requested - limited - [...chosen].reduce((sum, each) => sum + amountOf(each), 0)
    for (const candidate of candidates.toSorted((a, b) => amountOf(b) - amountOf(a))) {
      if (lacking <= ROUNDING || chosen.has(candidate)) continue
      chosen.add(candidate)
      lacking -= amountOf(candidate)
    }
    if (!(lacking <= ROUNDING)) return undefined
  }
  return [...chosen]
}

/** Less than any quantity, and more than the error in a sum of decimal fractions. */
const ROUNDING = 1e-10
