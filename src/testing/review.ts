import { randomUUID } from 'node:crypto'
import { parseExactly, stringifyExactly } from '../core/exact-numbers.js'
import { DeputyError, type StatusCause } from '../core/errors.js'
import { type DeepPartial, type KubeObject, splitApiVersion, type UntypedObject } from '../core/object.js'
import { pluralOf } from '../support/crd.js'
import { type AdmissionRequest, type AdmissionServer, callInProcess, type PatchOperation } from '../webhook/index.js'

/** What is left out is made up: the kind, name and namespace from the object, and an administrator as the user. */
export interface ReviewInput<T> extends Partial<Omit<AdmissionRequest, 'object' | 'oldObject'>> {
  readonly operation: AdmissionRequest['operation']
  readonly object?: T | undefined
  readonly oldObject?: T | undefined
}

export interface ReviewResult<T> {
  readonly allowed: boolean
  /** Of a denial. */
  readonly message: string | undefined
  readonly code: number | undefined
  /** One for each call of `deny`, if there were several or one named a field. */
  readonly causes: readonly StatusCause[] | undefined
  readonly warnings: readonly string[]
  readonly patch: readonly PatchOperation[]
  /** With the patch applied. */
  readonly object: T | undefined
}

interface Response {
  readonly allowed: boolean
  readonly status?: {
    readonly message: string
    readonly code: number
    readonly details?: { readonly causes: StatusCause[] }
  }
  readonly warnings?: string[]
  readonly patch?: string
}

const ADMIN = { username: 'admin', groups: ['system:masters', 'system:authenticated'] }

/**
 * Sends one admission review to a handler, as the API server would. The server need not be started. Rejects where the
 * API server would apply the failure policy: when the handler throws or runs out of time.
 *
 * @example
 * const { allowed, message } = await review(server, '/validate', { operation: 'CREATE', object: { ...Pod, spec } })
 */
export async function review<T extends object = DeepPartial<UntypedObject>>(
  server: AdmissionServer,
  path: string,
  input: ReviewInput<T>,
): Promise<ReviewResult<T>> {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace } = {},
  } = (input.object ?? input.oldObject ?? {}) as DeepPartial<KubeObject>
  const groupVersion = splitApiVersion(apiVersion ?? '')
  const types = kind && { kind: { ...groupVersion, kind }, resource: { ...groupVersion, resource: pluralOf(kind) } }
  const request = { uid: randomUUID(), name, namespace, userInfo: ADMIN, ...types, ...input }
  const body = stringifyExactly({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request })
  const { code, text } = await callInProcess(server, path, body)
  if (code !== 200) throw new DeputyError(`the webhook at ${path} answered ${code}: ${text.trim()}`)

  const { allowed, status, warnings = [], patch: encoded } = (JSON.parse(text) as { response: Response }).response
  const patch = encoded ? (parseExactly(Buffer.from(encoded, 'base64').toString()) as PatchOperation[]) : []
  const { default: jsonPatch } = await import('fast-json-patch')
  const object =
    input.object &&
    jsonPatch.applyPatch(
      parseExactly(stringifyExactly(input.object)) as typeof input.object,
      structuredClone(patch),
      true,
    ).newDocument
  return {
    allowed,
    message: status?.message,
    code: status?.code,
    causes: status?.details?.causes,
    warnings,
    patch,
    object,
  }
}
