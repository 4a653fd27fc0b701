import type { Condition, KubeObject } from '../../core/object.js'

/** RFC 3339 in whole seconds, as the server stores most times. */
export function timestamp(now: number): string {
  return new Date(now).toISOString().replace(/\.\d+Z$/, 'Z')
}

export function completeCondition(
  { type, status, reason, message = '' }: Pick<Condition, 'type' | 'status' | 'reason'> & { readonly message?: string },
  object: KubeObject & { readonly status?: { readonly conditions?: readonly Condition[] } },
  now: number,
): Condition {
  const unchanged = object.status?.conditions?.find((present) => present.type === type && present.status === status)
  const lastTransitionTime = unchanged?.lastTransitionTime ?? timestamp(now)
  return { type, status, reason, message, lastTransitionTime, observedGeneration: object.metadata.generation }
}
