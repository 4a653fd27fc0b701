import { isUnknownField, jsonEqual, parseExactly, stringifyExactly, type KubeObject, toError } from '../../index.js'
import { PackageError } from './errors.js'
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

export type Reconciled = KubeObject & { readonly status?: CommonStatus | undefined }

interface StatusWrites {
  patchStatus(fields: object): Promise<void>
}

/** For a write of one of the service's own kinds, whose fields only an outdated CRD does not know. */
export function blameCrd(error: unknown): never {
  if (!isUnknownField(error)) throw error
  const [, field = 'a field'] = /unknown field \\?"([\w.[\]]+)/.exec(toError(error).message) ?? []
  const message = `the CRDs are outdated and lack ${field}; apply the output of "deputy crds packages"`
  throw new OutdatedCrdError(message, { cause: error })
}

export class OutdatedCrdError extends PackageError {}

/** Replaces these fields of the status, whoever wrote them. `undefined` removes one. */
export function writeStatus(ctx: StatusWrites, fields: object): Promise<void> {
  const given = Object.entries(fields).map(([name, value]) => [name, asJson(value)])
  return ctx.patchStatus(Object.fromEntries(given) as object).catch(blameCrd)
}

const asJson = (value: unknown): unknown => parseExactly(stringifyExactly(value ?? null))

/** Writes fields unless the run's status has them, which saves redacting them, and keeps that status current. */
export async function report<Status extends object>(
  run: { readonly ctx: StatusWrites; status: Status },
  fields: NoInfer<Status>,
): Promise<void> {
  const status = asJson({ ...run.status, ...fields }) as Status
  if (jsonEqual(status, run.status)) return
  await writeStatus(run.ctx, fields)
  run.status = status
}
