import { isRecord } from '../../core/json.js'
import { type FieldSet, membersOf, membersTo, stepTo, subset } from '../../core/managed-fields.js'
import { type Draft, type KubeObject, isBuiltIn } from '../../core/object.js'
import { type Steps, childOf, stepsOf, valueAt, withValueAt } from '../../core/pointer.js'
import { isSecret, withSecretData } from '../../core/secret-data.js'
import { ConfigError } from '../../core/errors.js'

export type Body = Draft<KubeObject> & { readonly apiVersion: string; readonly kind: string }

const POD_SPECS: Steps[] = [
  ['spec', 'template', 'spec'],
  ['spec', 'jobTemplate', 'spec', 'template', 'spec'],
  ['template', 'spec'],
]

/**
 * The server copies some fields into others, which then have no owner and so outlive the original. Sending the copies
 * makes them ours: a Secret's `data`, and the old name of a pod template's `serviceAccountName`.
 */
export function normalDraft(given: Body): Body {
  let body = withValueAt(given, ['metadata', 'managedFields'], undefined)
  if (isSecret(body)) body = withSecretData(body)
  for (const steps of POD_SPECS) {
    const account = valueAt(body, [...steps, 'serviceAccountName']) || valueAt(body, [...steps, 'serviceAccount'])
    if (!account || !isBuiltIn(body)) continue
    for (const field of ['serviceAccountName', 'serviceAccount']) body = withValueAt(body, [...steps, field], account)
  }
  return body
}

/** The `createOnly` pointers as steps into the normal draft. */
export function createOnlySteps(body: Body, pointers: readonly string[] = []): Steps[] {
  return pointers.map((pointer) => {
    if (!pointer.startsWith('/'))
      throw new ConfigError(`createOnly takes JSON pointers such as /spec/replicas, not ${JSON.stringify(pointer)}`)
    const [first = '', ...rest] = stepsOf(pointer)
    return [first === 'stringData' && isSecret(body) ? 'data' : first, ...rest]
  })
}

/**
 * The draft for an object that exists. A field is left out where that leaves it alone. Inside a list or object that
 * the server replaces whole, it is given its stored value instead.
 */
export function withoutCreateOnly(
  body: Body,
  fields: readonly Steps[],
  stored: KubeObject,
  owned: FieldSet | undefined,
): Body {
  // From the last, so that removing an item of a list moves no index that is still to come.
  const ordered = fields.toSorted((a, b) => b.join('/').localeCompare(a.join('/'), 'en', { numeric: true }))
  return ordered.reduce((draft, steps) => {
    const members = membersTo(owned, body, steps)
    const insideWhole =
      members.length < steps.length ||
      members.slice(1).some((_, at) => isOwnedWhole(subset(owned, members.slice(0, at + 1))))
    const kept = insideWhole ? counterpart(body, stored, owned, steps) : undefined
    return valueAt(body, steps) === undefined ? draft : withoutEmptied(withValueAt(draft, steps, kept), steps)
  }, body)
}

const isOwnedWhole = (set: FieldSet | undefined): boolean => set !== undefined && membersOf(set).length === 0

/** An empty object would be claimed whole, and a later draft that drops it would take others' values with it. */
function withoutEmptied(body: Body, steps: Steps): Body {
  const parentSteps = steps.slice(0, -1)
  const parent = valueAt(body, parentSteps)
  const isEmpty = parentSteps.length > 0 && isRecord(parent) && Object.keys(parent).length === 0
  return isEmpty ? withoutEmptied(withValueAt(body, parentSteps, undefined), parentSteps) : body
}

/** The stored value at a draft's steps. List items are matched by key, else by name, else by position. */
function counterpart(draft: unknown, stored: unknown, set: FieldSet | undefined, [step, ...rest]: Steps): unknown {
  if (step === undefined) return stored
  const [member] = membersTo(set, draft, [step])
  const child = childOf(draft, step)
  const name = childOf(child, 'name')
  const byName = Array.isArray(stored) && name ? stored.findIndex((item) => childOf(item, 'name') === name) : step
  const storedChild = childOf(stored, (member === undefined ? byName : stepTo(member, stored)) ?? -1)
  // An item that is new is being created.
  if (Array.isArray(draft) && storedChild === undefined) return valueAt(child, rest)
  return counterpart(child, storedChild, set?.[member ?? ''], rest)
}
