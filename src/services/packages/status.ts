import { isRecord } from '../../core/json.js'
import { childOf } from '../../core/pointer.js'
import type { CommonStatus } from './schemas.js'

export type State = 'Reconciling' | 'ReconcileSucceeded' | 'ReconcileFailed' | 'Deleting' | 'DeleteFailed'

const DESCRIPTIONS: Readonly<Record<State, string>> = {
  Reconciling: 'Reconciling',
  ReconcileSucceeded: 'Reconcile succeeded',
  ReconcileFailed: 'Reconcile failed',
  Deleting: 'Deleting',
  DeleteFailed: 'Delete failed',
}

export const STATES = Object.keys(DESCRIPTIONS)
export const PAUSED = 'Canceled/paused'

const SUMMARY_CHARACTERS = 240
const DETAIL_CHARACTERS = 8192

export function clipped(text: string, most = DETAIL_CHARACTERS): string {
  return text.length > most ? `${text.slice(0, most)}...` : text
}

export function summaryOf(detail: string): string {
  return clipped(detail.slice(0, DETAIL_CHARACTERS).replaceAll(/\s+/g, ' '), SUMMARY_CHARACTERS)
}

/** The part of a status that Apps and PackageInstalls share: one condition, which is always true. */
export function statusFor(state: State, generation: number | undefined, detail?: string): CommonStatus {
  const message = detail ? summaryOf(detail) : undefined
  const isFailure = state.endsWith('Failed')
  return {
    observedGeneration: generation,
    conditions: [{ type: state, status: 'True', message }],
    friendlyDescription: isFailure ? `${DESCRIPTIONS[state]}: ${message}` : DESCRIPTIONS[state],
    usefulErrorMessage: isFailure && detail ? clipped(detail) : undefined,
  }
}

export function stateOf(status: CommonStatus | undefined): string | undefined {
  return status?.conditions?.[0]?.type
}

/** Kubernetes' form, in whole seconds. */
export function timestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z')
}

interface StatusWrites {
  applyStatus(status: object): Promise<void>
  patchStatus(fields: object): Promise<void>
}

function dropsField(before: unknown, after: unknown): boolean {
  if (!isRecord(before)) return false
  return Object.entries(before).some(
    ([key, value]) => childOf(after, key) === undefined || dropsField(value, childOf(after, key)),
  )
}

/** An apply cannot remove a field that kapp-controller wrote, such as its last error, so removals go by patch. */
export function replaceStatus(ctx: StatusWrites, before: object | undefined, status: object): Promise<void> {
  if (!dropsField(before, status)) return ctx.applyStatus(status)
  return ctx.patchStatus({ ...Object.fromEntries(Object.keys(before ?? {}).map((key) => [key, null])), ...status })
}
