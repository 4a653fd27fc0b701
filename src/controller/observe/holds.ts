import { isRefusal } from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import type { ReadSubject, Subject, WatchCondition } from '../../tracking/dependencies.js'
import type { KeyView, RunView } from '../runs/events.js'
import { serverOf } from '../runs/reason.js'
import type { Hold } from '../api/inspection.js'

function howWatched({ state, missingVerb }: WatchCondition): Hold['how'] {
  if (state.type === 'failed') return isRefusal(state.error) ? 'refused' : 'failed'
  if (state.type === 'pending') return 'starting'
  return missingVerb ? 'polled' : 'watched'
}

function holdOf(subject: Subject, applied: boolean): Hold {
  switch (subject.type) {
    case 'read': {
      const { kind, namespace, name, selector, account, watch } = subject
      const fields = { kind: kind.kind, namespace, name, selector, account, error: watch.state.error?.message }
      const present = Object.entries(fields).filter(([, value]) => value)
      return { type: applied ? 'applied' : 'read', ...Object.fromEntries(present), how: howWatched(watch) }
    }
    case 'account':
    case 'rights':
      return { type: subject.type, kind: 'ServiceAccount', ...subject.account }
    case 'kind':
      return { type: 'kind', kind: subject.kind.kind }
    default:
      return subject
  }
}

export function holdsOf(set: KeyView['holds']): Hold[] {
  return set.dependencies.flatMap((dependency, at) => {
    const [hold, cluster] = [
      dependency.subject && holdOf(dependency.subject, at < set.appliedCount),
      serverOf(dependency),
    ]
    return hold && cluster ? { ...hold, cluster } : (hold ?? [])
  })
}

/** Such as `ConfigMap team/settings`, or `Pod in team (app=web)`. */
export function targetText({
  kind,
  namespace,
  name,
  selector,
}: Pick<Hold, 'kind' | 'namespace' | 'name' | 'selector'>): string {
  if (name) return `${kind} ${keyText({ namespace, name })}`
  return `${kind} ${namespace ? `in ${namespace}` : 'everywhere'}${selector ? ` (${selector})` : ''}`
}

/** The call that a run has been waiting for longest, or else its latest, in words. */
export function doingOf({ lifetime: { calls, lastCall } }: RunView): string {
  const call = calls.values().next().value ?? lastCall
  if (!call) return 'before any call on ctx'
  const { verb, kind, key } = call
  const target = kind ? ` ${targetText({ kind: kind.kind, namespace: key?.namespace, name: key?.name })}` : ''
  return `${calls.size > 0 ? 'in' : 'after'} ${verb}${target}`
}

/** What to say of something held that lacks a right. A refused read says so itself, by throwing. */
export function missingRight(subject: ReadSubject, applied: boolean, pollIntervalMs: number): string | undefined {
  const { watch, account } = subject
  const isUnwatched = applied && watch.state.type === 'failed' && isRefusal(watch.state.error)
  if (!isUnwatched && !watch.missingRight) return undefined
  const who = account ? `the account ${keyText(account)}` : 'the manager'
  const verbs = isUnwatched || watch.missingRight === 'list' ? 'list and watch' : 'watch'
  const outcome = isUnwatched ? 'its drift is not repaired' : `it polls every ${pollIntervalMs / 1000} s`
  return `${who} may not ${verbs} ${targetText({ ...subject, kind: subject.kind.kind })}, so ${outcome}`
}
