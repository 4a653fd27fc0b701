import { parseDuration } from '../../core/duration.js'
import { toError } from '../../core/errors.js'
import { parseExactly, stringifyExactly } from '../../core/exact-numbers.js'
import { isRecord } from '../../core/json.js'
import { type Kind, type KubeObject, kindText, splitApiVersion } from '../../core/object.js'
import type { AdmissionRequest, PatchOperation } from './types.js'

const V1 = 'admission.k8s.io/v1'
const V1BETA1 = 'admission.k8s.io/v1beta1'
const DEFAULT_TIMEOUT_MS = 10_000
const LONGEST_TIMEOUT_MS = 30_000

export interface Denial {
  readonly message: string
  readonly code: number
  readonly reason?: string | undefined
  readonly details?: object | undefined
}

export interface Verdict {
  readonly denial?: Denial | undefined
  readonly operations?: readonly PatchOperation[] | undefined
  readonly warnings?: readonly string[] | undefined
}

/** What a reply must echo. */
export interface Envelope {
  readonly apiVersion: string
  readonly uid: string
}

export type DecodedReview = Envelope &
  (
    | { readonly request: AdmissionRequest }
    | { readonly request?: undefined; readonly problem: string; readonly empty: boolean }
  )

export function isJsonMediaType(header: string | undefined): boolean {
  return header === 'application/json' || /^\s*application\/json\s*(;|$)/i.test(header ?? '')
}

/** How long a handler may take: the `timeout` in the query, less some time for the reply to arrive. */
export function budgetMs(query: string): number {
  let timeoutMs = DEFAULT_TIMEOUT_MS
  try {
    const asked = parseDuration(new URLSearchParams(query).get('timeout') ?? '10s')
    if (asked > 0) timeoutMs = Math.min(asked, LONGEST_TIMEOUT_MS)
  } catch {
    // An unreadable timeout is no reason to refuse a readable review.
  }
  return timeoutMs - Math.min(timeoutMs / 10, 1000)
}

function kindProblem(actual: unknown, expected: Kind<KubeObject>): string | undefined {
  if (!isRecord(actual)) return undefined
  const { group, version } = splitApiVersion(expected.apiVersion)
  if (actual.kind === expected.kind && (actual.group ?? '') === group && actual.version === version) return undefined
  return `this webhook reviews ${kindText(expected)}, but was sent ${JSON.stringify(actual)}; check its rules`
}

/** Checks the shape that handlers rely on, and makes `null` absent. Returns the problem, if there is one. */
function normalize(request: Record<string, unknown>): string | undefined {
  for (const field of ['uid', 'namespace', 'name', 'operation']) {
    if (typeof (request[field] ?? '') !== 'string') return `request.${field} must be a string`
  }
  if (!isRecord((request.userInfo ??= {}))) return 'request.userInfo must be an object'
  for (const field of ['object', 'oldObject']) {
    const object = (request[field] ??= undefined)
    if (object === undefined) continue
    if (!isRecord(object)) return `request.${field} must be an object`
    if (!isRecord(object.metadata ?? {})) return `request.${field}.metadata must be an object`
  }
  return undefined
}

/** Reads an AdmissionReview of `v1` or `v1beta1`. It never throws. */
export function decodeReview(body: string, kind?: Kind<KubeObject>): DecodedReview {
  let review: unknown
  try {
    review = body === '' ? {} : parseExactly(body)
  } catch (error) {
    return { apiVersion: V1, uid: '', empty: false, problem: `the review is not JSON: ${toError(error).message}` }
  }
  if (!isRecord(review)) return { apiVersion: V1, uid: '', empty: false, problem: 'the review must be a JSON object' }

  const { request } = review
  const apiVersion = review.apiVersion === V1BETA1 ? V1BETA1 : V1
  if (request == null) return { apiVersion, uid: '', empty: true, problem: 'bad content' }
  if (!isRecord(request)) return { apiVersion, uid: '', empty: false, problem: 'request must be an object' }

  const uid = typeof request.uid === 'string' ? request.uid : ''
  const problem =
    (review.apiVersion ?? V1) !== apiVersion || (review.kind ?? 'AdmissionReview') !== 'AdmissionReview'
      ? `the body must be an AdmissionReview of ${V1} or ${V1BETA1}`
      : (normalize(request) ?? (kind && kindProblem(request.kind, kind)))
  if (problem) return { apiVersion, uid, empty: false, problem }
  return { apiVersion, uid, request: request as unknown as AdmissionRequest }
}

export function encodeReview({ apiVersion, uid }: Envelope, { denial, operations, warnings }: Verdict): string {
  // Joined by hand, since base64 needs no second scan for characters to escape.
  let response = `"uid":${JSON.stringify(uid)},"allowed":${!denial}`
  if (denial) {
    response += `,"status":${JSON.stringify({ status: 'Failure', ...denial })}`
  } else if (operations?.length) {
    response += `,"patchType":"JSONPatch","patch":"${Buffer.from(stringifyExactly(operations)).toString('base64')}"`
  }
  if (warnings?.length) response += `,"warnings":${JSON.stringify(warnings)}`
  return `{"kind":"AdmissionReview","apiVersion":"${apiVersion}","response":{${response}}}`
}
