// Whether the server refused a change because a field can never change. Only that may cost an object its life: one that
// is merely invalid could not be created again, and a rule such as `self >= oldSelf` guards what is there.
import { type ApiError, type StatusCause, hasCode } from '../../core/errors.js'
import { isRecord } from '../../core/json.js'
import { childOf, valueAt } from '../../core/pointer.js'
import type { Body } from './draft.js'
import { followAll } from './field-paths.js'

const IMMUTABLE = /immutable|may not change|cannot change|updates to .* forbidden|may not be changed/i
/** Equality of the same part of both versions, or of whether both have it. */
const EQUALITY = /^\(*(has\()?(self|oldSelf)([\w.?]*\)?)==\1?(?!\2)(?:self|oldSelf)\3\)*$/

interface Rule {
  readonly rule: string
  readonly message?: string
  readonly messageExpression?: string
}

export function isImmutableChange(error: unknown): boolean {
  return hasCode(error, 422) && IMMUTABLE.test(error.message)
}

function isEquality({ rule }: Rule): boolean {
  return rule
    .replaceAll(/\s+/g, '')
    .split('&&')
    .every((part) => EQUALITY.test(part))
}

/** The rules of a field and of all that contain it, since a rule can blame a field below itself. */
function rulesAlong(schema: unknown, body: Body, field: string): Rule[] {
  const schemas = [schema]
  for (const step of followAll([field], body).get(field) ?? []) {
    const parent = schemas.at(-1)
    const items = childOf(parent, 'items') ?? childOf(parent, 'additionalProperties')
    schemas.push(valueAt(parent, ['properties', step]) ?? items)
  }
  return schemas.flatMap((each) => (childOf(each, 'x-kubernetes-validations') as Rule[] | undefined) ?? [])
}

/** A custom kind's rule may have any message. `document` is the OpenAPI document of its group and version. */
export function breaksEquality(document: unknown, body: Body, { causes }: ApiError): boolean {
  const schemas = valueAt(document, ['components', 'schemas'])
  const isOfKind = (schema: unknown): boolean =>
    valueAt(schema, ['x-kubernetes-group-version-kind', 0, 'kind']) === body.kind &&
    valueAt(schema, ['x-kubernetes-group-version-kind', 0, 'group']) === body.apiVersion.split('/')[0]
  const schema = isRecord(schemas) ? Object.values(schemas).find(isOfKind) : undefined
  const isExplained = ({ field = '', message = '' }: StatusCause): boolean => {
    const rules = rulesAlong(schema, body, field)
    const named = rules.filter((each) => message.endsWith((each.message ?? `failed rule: ${each.rule}`).trim()))
    const suspects = named.length ? named : rules.filter(({ messageExpression }) => messageExpression)
    return suspects.length > 0 && suspects.every(isEquality)
  }
  return causes.some(isExplained)
}
