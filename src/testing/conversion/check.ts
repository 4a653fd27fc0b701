import { parseExactly, stringifyExactly } from '../../core/exact-numbers.js'
import { DeputyError, toError } from '../../core/errors.js'
import { isRecord, type JsonObject, jsonEqual } from '../../core/json.js'
import type { KubeObject } from '../../core/object.js'
import { type Steps, withValueAt } from '../../core/pointer.js'
import type { Resource } from '../../resource/types.js'
import { type Conversion, conversionOf, type Step, type Version } from '../../resource/versions/conversion.js'
import { type Loss, lossesOf } from '../../resource/versions/losses.js'
import { validate } from '../../resource/zod-shape.js'

export interface ConversionCheckOptions {
  /** Default 1. */
  readonly seed?: number | undefined
  /** How many objects of each version to try, each way. Default 200. */
  readonly runs?: number | undefined
  /** Fields of older versions, such as `spec.legacy`, that `up` drops or rewrites on purpose. Default: none. */
  readonly dropped?: readonly string[] | undefined
  /** Objects to try first, by version. A version whose refinements refuse generated objects needs them. */
  readonly examples?: Readonly<Record<string, readonly { spec: object; status?: object }[]>> | undefined
}

type Body = { spec?: unknown; status?: unknown }

const METADATA = { namespace: 'default', name: 'example', uid: 'uid', resourceVersion: '1' }

/**
 * Converts generated objects of every version there and back, without a cluster. Rejects with the smallest object for
 * which `up` or `down` throws, is not pure or breaks the other schema, or for which `up` loses a field.
 *
 * @example
 * test('conversions', () => checkConversion(Database))
 */
export async function checkConversion<T extends KubeObject>(
  kind: Resource<T>,
  { seed = 1, runs = 200, dropped = [], examples = {} }: ConversionCheckOptions = {},
): Promise<void> {
  const conversion = conversionOf(kind)
  const [{ default: fc }, { arbitraryOf }] = await Promise.all([import('fast-check'), import('./arbitrary.js')])
  const { group, versions } = kind.crd.spec
  const checker = new RoundTrip(kind, conversion)

  for (const { up, down } of conversion.steps) {
    for (const step of [up, down]) {
      const { name } = step.from
      const { spec, status } = versions.find((each) => each.name === name)?.schema?.openAPIV3Schema?.properties ?? {}
      const bodies = arbitraryOf({
        type: 'object',
        required: ['spec'],
        properties: { spec: spec!, ...(status && { status }) },
      })
      const given = examples[name] ?? []
      const toObject = (body: Body): KubeObject =>
        checker.asStored(step.from, { apiVersion: `${group}/${name}`, kind: kind.kind, metadata: METADATA, ...body })
      given.forEach(toObject)
      const property = fc.property(bodies, (body) => {
        const object = attempt(() => toObject(body as Body))
        if (!object) throw new fc.PreconditionFailure()
        checker.check(step, object, step === up ? dropped : undefined)
      })
      const result = fc.check(property, { seed, numRuns: runs + given.length, examples: given.map((each) => [each]) })
      if (result.counterexample) {
        const input = stringifyExactly(result.counterexample[0])
        const { message } = toError(result.errorInstance)
        throw new DeputyError(`${message}\nfor the ${name} object ${input} (seed ${seed})`, {
          cause: result.errorInstance,
        })
      }
      if (result.numRuns === 0) {
        throw new DeputyError(`cannot generate a ${name} ${kind.kind} that its schema accepts; give examples.${name}`)
      }
    }
  }
}

function attempt<T>(make: () => T): T | undefined {
  try {
    return make()
  } catch {
    return undefined
  }
}

const MAX_FIELDS = 30

/** The steps to the spec, the status and their fields, outermost first. */
function fieldsOf({ spec, status }: KubeObject & Body): Steps[] {
  const found: [Steps, unknown][] = [
    [['spec'], spec],
    [['status'], status],
  ]
  for (const [steps, value] of found) {
    if (found.length > MAX_FIELDS) break
    if (isRecord(value)) for (const [name, child] of Object.entries(value)) found.push([[...steps, name], child])
    else if (Array.isArray(value) && isRecord(value[0])) found.push([[...steps, 0], value[0]])
  }
  return found.slice(0, MAX_FIELDS).map(([steps]) => steps)
}

const isBlank = (value: unknown): boolean =>
  value === undefined || (typeof value === 'object' && value !== null && Object.keys(value).length === 0)

/** The losses that are more than a default being filled in, or an empty list or map being left out. */
function realLosses(value: unknown, returned: unknown, path: readonly string[] = []): Loss[] {
  return lossesOf(value, returned, path).flatMap((loss) => {
    const { value: before, returned: after } = loss
    if (!Array.isArray(before) || !Array.isArray(after) || before.length !== after.length)
      return isBlank(before) ? [] : [loss]
    return before.flatMap((item, at) => realLosses(item, after[at], loss.path))
  })
}

class RoundTrip {
  constructor(
    private readonly kind: Resource<KubeObject>,
    private readonly conversion: Conversion,
  ) {}

  /** What the server would make of an object: checked, with its defaults, and without unknown fields. */
  asStored(version: Version, object: KubeObject & Body): KubeObject & Body {
    const parse = (section: 'spec' | 'status', input: unknown): JsonObject => {
      const schema = version[section]
      const { value, issues: [issue] = [] } = schema ? validate(schema, input) : { value: {} }
      if (!issue) return value as JsonObject
      const field = [section, ...(issue.path ?? [])].join('.')
      throw new DeputyError(`${field} is not valid in ${this.kind.kind} ${version.name}: ${issue.message}`)
    }
    const stored = { ...object, spec: parse('spec', object.spec) }
    if (!isRecord(object.status)) return stored
    const { conditions, ...own } = object.status
    const status = this.conversion.hasConditions
      ? { ...parse('status', own), conditions }
      : parse('status', object.status)
    return parseExactly(stringifyExactly({ ...stored, status })) as typeof stored
  }

  /** `dropped` is given on the way up, where a loss means that the controller does not see what a user wrote. */
  check({ from, to }: Step, object: KubeObject, dropped: readonly string[] | undefined): void {
    const fail = (problem: string): never => {
      throw new DeputyError(`converting ${this.kind.kind} from ${from.name} to ${to.name} ${problem}`)
    }
    const there = (): KubeObject => this.conversion.convert(object, `${this.kind.crd.spec.group}/${to.name}`)
    const converted = there()
    if (!jsonEqual(converted, there())) fail('gives another result each time')
    for (const steps of fieldsOf(object)) {
      try {
        this.conversion.convert(withValueAt(object, steps, undefined), converted.apiVersion)
      } catch (error) {
        const advice = 'the server converts such objects during an apply, so leave out what depends on it'
        fail(`throws without ${steps.join('.')}; ${advice} (${toError(error).message})`)
      }
    }
    const stored = this.asStored(to, converted)
    const [unknown] = realLosses(converted, stored)
    if (unknown) fail(`gives ${unknown.path.join('.')}, which the server would drop`)

    const lostFrom = (other: KubeObject): Loss[] =>
      realLosses(object, this.conversion.convert(other, object.apiVersion))
    const describe = ({ path, value, returned }: Loss): string =>
      `and back turns ${path.join('.')} from ${stringifyExactly(value)} into ${stringifyExactly(returned) ?? 'nothing'}`
    const [changed] = lostFrom(stored)
    if (changed) fail(`${describe(changed)}, once the server has filled in the defaults`)
    if (!dropped) return
    const isMeant = ({ path }: Loss): boolean => dropped.some((field) => `${path.join('.')}.`.startsWith(`${field}.`))
    const lost = lostFrom({ ...converted, metadata: object.metadata }).find((loss) => !isMeant(loss))
    if (lost) fail(`${describe(lost)}; mend up or down, or list the field in dropped`)
  }
}
