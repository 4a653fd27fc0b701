// When an object may be deleted in order to create it again. Nothing here sends a request.
import { hash } from 'node:crypto'
import { isAloneOrConsents } from '../../core/consent.js'
import { type Verdict, decideDeletion } from '../../core/deletion.js'
import { jsonEqual } from '../../core/json.js'
import { sortedJson } from '../../core/key-index.js'
import { type FieldSet, membersOf, stepsTo } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'
import { APPLIED_BY } from '../../core/owner.js'
import { type Steps, childOf, valueAt, withValueAt, withValuesAt } from '../../core/pointer.js'
import { parseQuantity } from '../../core/quantity.js'
import type { Excess } from '../../core/quota.js'
import type { Body } from './draft.js'

/** The digest of the draft that was last applied. Only it tells a change of ours from somebody else's. */
const DIGEST: Steps = ['metadata', 'annotations', 'kube-deputy.dev/draft-digest']

/** What a draft says of an object, without what only identifies it, its owners or its writer. */
function contentOf({ metadata: { labels, annotations }, ...fields }: Body): object {
  const own = Object.entries(annotations ?? {}).filter(([name]) => name !== DIGEST[2] && name !== APPLIED_BY)
  return { ...fields, apiVersion: null, status: null, labels: labels ?? {}, annotations: Object.fromEntries(own) }
}

/** The digest is stored, so the way to compute it must never change. */
export function withDigest(draft: Body, createOnly: readonly Steps[]): Body {
  const lasting = withValuesAt(
    draft,
    createOnly.map((steps) => [steps, null]),
  )
  return withValueAt(draft, DIGEST, hash('sha256', sortedJson(contentOf(lasting))).slice(0, 32))
}

export function hasSameDigest(draft: Body, stored: KubeObject): boolean {
  return valueAt(draft, DIGEST) === valueAt(stored, DIGEST)
}

/**
 * Whether a new draft changes the object, given the result of its dry run on that very version. Without a digest, only
 * the fields that are still ours show what the last draft was.
 */
export function isChangedBy(merged: KubeObject, stored: KubeObject, owned: FieldSet | undefined): boolean {
  if (valueAt(stored, DIGEST) !== undefined) return !jsonEqual(contentOf(merged), contentOf(stored))
  const { 'f:metadata': { 'f:labels': labels, 'f:annotations': annotations } = {}, ...fields } = owned ?? {}
  const content = {
    ...fields,
    ...(labels && { 'f:labels': labels }),
    ...(annotations && { 'f:annotations': annotations }),
  }
  return differsWithin(content, contentOf(merged), contentOf(stored))
}

function differsWithin(set: FieldSet, left: unknown, right: unknown): boolean {
  const members = membersOf(set)
  const sides = [left, right].map((value) => ({ value, steps: stepsTo(members, value) }))
  return members.some((member) => {
    const inner = set[member] ?? {}
    const [first, second] = sides.map(({ value, steps }) => childOf(value, steps.get(member) ?? -1))
    return Object.keys(inner).length > 0 ? differsWithin(inner, first, second) : !jsonEqual(first, second)
  })
}

export function decideRecreation(draft: Body, stored: KubeObject, isOurs: boolean): Verdict {
  return decideDeletion(stored.metadata, {
    ours: isOurs || 'this controller did not write it; to replace it all the same, pass adopt: true',
    unwanted: !hasSameDigest(draft, stored) || 'its draft has not changed since it was applied',
    alone: isAloneOrConsents(stored),
  })
}

const isService = ({ apiVersion, kind }: Body): boolean => apiVersion === 'v1' && kind === 'Service'

function listAt(value: unknown, ...steps: Steps): unknown[] {
  const list = valueAt(value, steps)
  return Array.isArray(list) ? list : []
}

/** The steps to each address and node port that a Service names. */
function allocationsOf(service: unknown): Steps[] {
  return [
    ['spec', 'clusterIP'],
    ['spec', 'healthCheckNodePort'],
    ...listAt(service, 'spec', 'clusterIPs').map((_, at) => ['spec', 'clusterIPs', at]),
    ...listAt(service, 'spec', 'ports').map((_, at) => ['spec', 'ports', at, 'nodePort']),
  ].filter((steps) => valueAt(service, steps) && valueAt(service, steps) !== 'None')
}

/**
 * The draft to try out while the old object exists. It leaves out what a Service's deletion will free, so that any
 * address or port that the server still finds taken is another's. A dry run does not look at addresses.
 */
export function trialOf(draft: Body, stored: KubeObject): { body: Body; needsAddress: boolean } {
  if (!isService(draft)) return { body: draft, needsAddress: false }
  const freed = new Set(allocationsOf(stored).map((steps) => valueAt(stored, steps)))
  let body = allocationsOf(draft)
    .filter((steps) => freed.has(valueAt(draft, steps)))
    .reduceRight((left, steps) => withValueAt(left, steps, undefined), draft)
  const addresses = listAt(body, 'spec', 'clusterIPs')
  if (addresses.length < listAt(draft, 'spec', 'clusterIPs').length) {
    // What is left of two addresses becomes the first, and may be of the other family.
    const spec = { clusterIP: addresses[0], clusterIPs: undefined, ipFamilies: undefined, ipFamilyPolicy: undefined }
    body = Object.entries(spec).reduce((left, [field, value]) => withValueAt(left, ['spec', field], value), body)
  }
  return { body, needsAddress: allocationsOf(body).some(([, field]) => String(field).startsWith('clusterIP')) }
}

/** What a quota may count of an object, apart from the object itself. */
function demandsOf(object: Body): Map<string, number> {
  const spec = childOf(object, 'spec')
  if (isService(object)) {
    const type = childOf(spec, 'type')
    const isOnNodes = type === 'NodePort' || type === 'LoadBalancer'
    const demands = { balancers: type === 'LoadBalancer' ? 1 : 0, ports: isOnNodes ? listAt(spec, 'ports').length : 0 }
    return new Map(Object.entries(demands))
  }
  const demands = new Map<string, number>()
  if (object.apiVersion !== 'v1') return demands
  // A quota may cover only one class.
  const ofClass = childOf(spec, 'storageClassName') ?? childOf(spec, 'priorityClassName')
  if (ofClass && typeof ofClass === 'string') demands.set(`class ${ofClass}`, 1)
  for (const list of ['', 'containers', 'initContainers']) {
    ;(list ? listAt(spec, list) : [spec]).forEach((part, at) => {
      if (list) demands.set(`${list} ${at}`, 1)
      for (const bound of ['requests', 'limits']) {
        const amounts = Object.entries(valueAt(part, ['resources', bound]) ?? {})
        for (const [name, amount] of amounts) demands.set(`${list} ${at} ${bound} ${name}`, parseQuantity(amount))
      }
    })
  }
  return demands
}

/** Whether deleting the old object is sure to make room for the new, which a quota has refused. */
export function makesRoom(draft: Body, stored: KubeObject, excesses: readonly Excess[]): boolean {
  const freed = demandsOf(stored)
  // A pod that has ended counts only as an object.
  const hasEnded =
    stored.kind === 'Pod' && ['Succeeded', 'Failed'].includes(String(valueAt(stored, ['status', 'phase'])))
  return (
    excesses.every(({ resource, used, limited }) => used <= limited && (!hasEnded || resource === 'count/pods')) &&
    [...demandsOf(draft)].every(([demand, amount]) => amount <= (freed.get(demand) ?? 0))
  )
}
