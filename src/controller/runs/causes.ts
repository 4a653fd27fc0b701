import { type ObjectKey, keyText } from '../../core/object.js'
import { jsonPointer } from '../../core/pointer.js'
import { type Change, changedFields, objectOf } from '../../tracking/change.js'
import type { Subject } from '../../tracking/dependencies.js'
import type { Reason } from './reason.js'
import type { Cause } from '../api/inspection.js'

const MAX_FIELDS = 32
const FIELDS_IN_TEXT = 5

export function plainKey({ namespace, name }: ObjectKey): ObjectKey {
  return namespace ? { namespace, name } : { name }
}

/** One change is often the cause of many runs. */
const pointersByChange = new WeakMap<Change, readonly string[]>()
const lastingByChange = new WeakMap<Change, readonly Cause[]>()

function pointersOf(change: Change): readonly string[] {
  let pointers = pointersByChange.get(change)
  if (!pointers) {
    const fields = changedFields(change).slice(0, MAX_FIELDS)
    pointersByChange.set(change, (pointers = Object.freeze(fields.map((steps) => jsonPointer(...steps)))))
  }
  return pointers
}

function ofChange(change: Change): Cause {
  const { kind, metadata } = objectOf(change)
  const key = plainKey(metadata)
  if (!change.previous || !change.current) return { type: change.current ? 'added' : 'deleted', kind, key }
  return {
    type: 'changed',
    kind,
    key,
    get fields() {
      return pointersOf(change)
    },
  }
}

function ofSubject(subject: Subject | undefined): Cause {
  switch (subject?.type) {
    case 'account':
    case 'rights':
      return { type: subject.type, kind: 'ServiceAccount', key: plainKey(subject.account) }
    case 'read': {
      const { kind, namespace, name, watch } = subject
      const type = watch.state.involvesRefusal ? 'rights' : 'changed'
      return name ? { type, kind: kind.kind, key: plainKey({ namespace, name }) } : { type, kind: kind.kind }
    }
    case 'memory':
    case 'turn':
      return { type: 'retry' }
    case 'kind':
      return { type: 'changed', kind: subject.kind.kind }
    case 'namespaces':
      return { type: 'changed', kind: 'Namespace' }
    default:
      return { type: 'changed' }
  }
}

function onlyChange(reasons: readonly Reason[]): Change | undefined {
  const first = reasons[0]
  return reasons.length === 1 && typeof first === 'object' ? first.change : undefined
}

/** What a program is told of the reasons for which a key was queued. */
export function causesOf(reasons: readonly Reason[]): Cause[] {
  const change = onlyChange(reasons)
  if (change) return [ofChange(change)]
  const subjects = reasons.map((reason) => (typeof reason === 'string' ? undefined : reason.dependency?.subject))
  const replaced = new Set(subjects.flatMap((subject) => (subject?.type === 'account' ? keyText(subject.account) : [])))
  const seen = new Set<string>()
  return reasons.flatMap((reason, at) => {
    if (typeof reason === 'string') return { type: reason }
    if (reason.change) return ofChange(reason.change)
    const subject = subjects[at]
    // Replacing an account ends all of its watches, which is no further cause.
    if (subject?.type === 'read' && subject.account && replaced.has(keyText(subject.account))) return []
    const cause = ofSubject(subject)
    return seen.size < seen.add(causeText(cause)).size ? cause : []
  })
}

/** The same with the fields worked out, so that they keep no object alive. */
export function lastingCausesOf(reasons: readonly Reason[]): readonly Cause[] {
  const change = onlyChange(reasons)
  let causes = change && lastingByChange.get(change)
  if (!causes) {
    causes = causesOf(reasons).map((cause) => Object.assign({}, cause))
    if (change) lastingByChange.set(change, causes)
  }
  return causes
}

/** Such as `changed ConfigMap team/settings (/data/size)`. */
export function causeText({ type, kind, key, fields = [] }: Cause): string {
  const shown = [...fields.slice(0, FIELDS_IN_TEXT), ...(fields.length > FIELDS_IN_TEXT ? ['...'] : [])]
  return [type, kind, key && keyText(key), shown.length > 0 && `(${shown.join(', ')})`].filter(Boolean).join(' ')
}
