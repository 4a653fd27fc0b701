import type { Denial } from './review.js'
import type { AdmissionRequest, DenyOptions } from './types.js'

export interface Objection extends DenyOptions {
  readonly message: string
}

/** A list with thousands of wrong items must not give a reply of megabytes. */
const MOST_CAUSES = 100
const REASONS: Readonly<Record<number, string>> = { 403: 'Forbidden', 422: 'Invalid' }

/** All that a handler has denied, as one status. For a 422, kubectl prints the causes in place of the message. */
export function denialOf(objections: readonly Objection[], { kind, name }: AdmissionRequest): Denial {
  const shown = objections.slice(0, MOST_CAUSES)
  const codeOf = ({ code, field }: Objection): number => code ?? (field === undefined ? 403 : 422)
  // Wrong fields are beside the point if the user may not ask at all, or the check has failed.
  const leading = objections.find((objection) => codeOf(objection) !== 422) ?? (objections[0] as Objection)
  const code = codeOf(leading)
  const lines = shown.map(({ field, message }) => (field === undefined ? message : `${field}: ${message}`))
  if (objections.length > shown.length) lines.push(`and ${objections.length - shown.length} more`)
  const denial = { message: lines.join('; '), code, reason: leading.reason ?? REASONS[code] }
  if (objections.length === 1 && leading.field === undefined) return denial
  const causes = shown.map(({ field, message }) => ({ reason: 'FieldValueInvalid', message, field }))
  return { ...denial, details: { name, group: kind?.group, kind: kind?.kind, causes } }
}
