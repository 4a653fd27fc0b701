import { isRecord } from '../../core/json.js'
import { type FieldSet, membersOf, membersTo, stepsTo, subset } from '../../core/managed-fields.js'
import { ensure } from '../../core/maps.js'
import { type Draft, type KubeObject, isBuiltIn } from '../../core/object.js'
import { type Edit, type Steps, childOf, stepsOf, valueAt, withValueAt, withValuesAt } from '../../core/pointer.js'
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
  if (fields.length === 0) return body
  // Many fields may lie in one long list or map, so what is learnt of it is kept.
  const isOwnedWhole = memoized((set: FieldSet | undefined) => set !== undefined && membersOf(set).length === 0)
  const stepsIn = memoized((list: unknown) => memoized((set: FieldSet) => stepsTo(membersOf(set), list)))
  const namesIn = memoized(
    (list: readonly unknown[]) => new Map(list.map((item, at) => [childOf(item, 'name'), at] as const).reverse()),
  )

  /** The stored value at a draft's steps. List items are matched by key, else by name, else by position. */
  function counterpart(draft: unknown, live: unknown, set: FieldSet | undefined, [step, ...rest]: Steps): unknown {
    if (step === undefined) return live
    const [member] = membersTo(set, draft, [step])
    const child = childOf(draft, step)
    if (!Array.isArray(draft))
      return counterpart(child, isRecord(live) ? childOf(live, step) : undefined, set?.[member ?? ''], rest)
    const name = childOf(child, 'name')
    const at =
      set && member !== undefined
        ? stepsIn(live)(set).get(member)
        : Array.isArray(live) && name
          ? namesIn(live).get(name)
          : step
    const liveChild = childOf(live, at ?? -1)
    // An item that is new is being created.
    return liveChild === undefined ? valueAt(child, rest) : counterpart(child, liveChild, set?.[member ?? ''], rest)
  }

  const given = fields.filter((steps) => valueAt(body, steps) !== undefined)
  // A field that holds another comes after it, and so decides for both.
  const edits = given
    .sort((a, b) => b.length - a.length)
    .map((steps): Edit => {
      const members = membersTo(owned, body, steps)
      const insideWhole =
        members.length < steps.length ||
        members.slice(1).some((_, at) => isOwnedWhole(subset(owned, members.slice(0, at + 1))))
      return [steps, insideWhole ? counterpart(body, stored, owned, steps) : undefined]
    })
  // An empty object would be claimed whole, and a later draft that drops it would take others' values with it.
  const draft = withValuesAt(body, edits, true)
  // When the last of our fields leaves an object, the server removes it with all that nobody owns. So for this one
  // apply, what is to stay in it is sent as it is stored.
  const wouldGo = (steps: Steps): boolean => {
    const depth = steps.findIndex((_, at) => valueAt(draft, steps.slice(0, at + 1)) === undefined) + 1
    return (
      depth > 0 && depth < steps.length && subset(owned, membersTo(owned, body, steps.slice(0, depth))) !== undefined
    )
  }
  if (!edits.some(([steps]) => wouldGo(steps))) return draft
  const keeping = edits.map(([steps, value]): Edit => [
    steps,
    wouldGo(steps) ? counterpart(body, stored, owned, steps) : value,
  ])
  return withValuesAt(body, keeping, true)
}

function memoized<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const known = new Map<Key, Value>()
  return (key) => ensure(known, key, () => compute(key))
}
