import { ConfigError, DeputyError, toError } from '../../core/errors.js'
import { parseExactly, stringifyExactly } from '../../core/exact-numbers.js'
import { isRecord, type JsonObject, jsonEqual } from '../../core/json.js'
import { ensure } from '../../core/maps.js'
import { type Kind, type KubeObject, keyText, splitApiVersion } from '../../core/object.js'
import { type Steps, valueAt } from '../../core/pointer.js'
import type { ResourceOptions } from '../types.js'
import { toStructural } from '../structural.js'
import { type Structural, validate, type ZodSchema } from '../zod-shape.js'
import { keep, keptIn, withoutKept } from './kept-fields.js'
import { type Loss, lossesOf, restore } from './losses.js'
import { type Variant, commonPart, withStandIns } from './partial.js'

export interface Version {
  readonly name: string
  readonly spec: ZodSchema
  readonly status: ZodSchema | undefined
}

type Mapping = (object: never) => unknown

/** One direction between the stored version and an older one. */
export interface Step {
  readonly from: Version
  readonly to: Version
  readonly map: Mapping
  readonly mapBack: Mapping
}

type Convertible = KubeObject & { readonly spec?: unknown; readonly status?: unknown }

const reversed = ({ from, to, map, mapBack }: Step): Step => ({ from: to, to: from, map: mapBack, mapBack: map })

/** Converts the objects of one kind between its versions, by way of the stored one, and loses nothing. */
export class Conversion {
  readonly #options: ResourceOptions
  /** From each older version to the stored one. */
  readonly #ups: readonly Step[]

  constructor(options: ResourceOptions) {
    this.#options = options
    const to = { name: options.version, spec: options.spec, status: options.status }
    this.#ups = Object.entries(options.olderVersions ?? {}).map(([name, { spec, status = to.status, up, down }]) => ({
      from: { name, spec, status },
      to,
      map: up,
      mapBack: down,
    }))
  }

  /** Each older version's way up and way down. */
  get steps(): readonly { readonly up: Step; readonly down: Step }[] {
    return this.#ups.map((up) => ({ up, down: reversed(up) }))
  }

  get hasConditions(): boolean {
    return this.#options.conditions === true
  }

  /** Throws an error that names the object, the versions and the cause. */
  convert(object: KubeObject, apiVersion: string): KubeObject {
    if (object.apiVersion === apiVersion) return object
    try {
      const steps = [...this.#wayUp(object.apiVersion), ...this.#wayUp(apiVersion).map(reversed)]
      return steps.reduce((current, step) => this.#take(step, current), object)
    } catch (cause) {
      const what = `${this.#options.kind} ${keyText(object.metadata)} from ${object.apiVersion} to ${apiVersion}`
      throw new DeputyError(`cannot convert ${what}: ${toError(cause).message}`, { cause })
    }
  }

  /** The spec and status that the author's function alone gives, as JSON. */
  map({ from, map }: Step, object: Convertible): JsonObject {
    const call = (fields: object): unknown => map(structuredClone({ ...object, ...fields }) as never)
    let result: unknown
    try {
      result = call({ spec: object.spec ?? {} })
    } catch (error) {
      // Only now, since filling in defaults every time would stop an apply from removing a field that has one.
      const [first, second] = [completed(from, object, 0), completed(from, object, 1)]
      if (jsonEqual(first, { spec: object.spec ?? {}, status: object.status })) throw error
      try {
        result = commonResult(call(first), call(second))
      } catch {
        throw error
      }
    }
    if (!isRecord(result) || !isRecord(result.spec)) throw new Error('up and down must return { spec } at once')
    // A status that the object does not have yet is not made up.
    let status = object.status && (result.status ?? object.status)
    const conditions = valueAt(object.status, ['conditions'])
    if (this.hasConditions && isRecord(status)) status = { conditions, ...status }
    return parseExactly(stringifyExactly({ spec: result.spec, status })) as JsonObject
  }

  #wayUp(apiVersion: string): Step[] {
    const { group, version } = splitApiVersion(apiVersion)
    const steps = this.#ups.filter(({ from }) => from.name === version)
    if (group === this.#options.group && (steps.length > 0 || version === this.#options.version)) return steps
    throw new Error(`this program does not know the version ${apiVersion}`)
  }

  #take(step: Step, object: Convertible): KubeObject {
    const { from, to } = step
    const { spec, status, ...head } = object
    const { annotations: before = {}, ...metadata } = object.metadata
    const kept = keptIn(before, to.name)
    const body = kept.reduce((sum, loss) => restored(step, sum, loss), this.map(step, object))
    const converted = { ...head, apiVersion: `${this.#options.group}/${to.name}`, ...body }
    const losses = lossesOf({ spec: spec ?? {}, status }, this.map(reversed(step), converted))
    const annotations = {
      ...withoutKept(before, from.name, to.name),
      ...keep(from.name, losses),
    }
    return { ...converted, metadata: Object.keys(annotations).length > 0 ? { ...metadata, annotations } : metadata }
  }
}

const structurals = new Map<ZodSchema, Structural>()

function completed(version: Version, { spec = {}, status }: Convertible, variant: Variant): object {
  const structuralOf = (schema: ZodSchema | undefined): Structural | undefined =>
    schema && ensure(structurals, schema, () => toStructural(schema, version.name))
  return {
    spec: withStandIns(spec ?? {}, structuralOf(version.spec), variant),
    status: withStandIns(status, structuralOf(version.status), variant),
  }
}

function commonResult(first: unknown, second: unknown): unknown {
  if (!isRecord(first) || !isRecord(second) || !isRecord(first.spec)) return first
  const common = (section: string): unknown => first[section] && (commonPart(first[section], second[section]) ?? {})
  return { spec: common('spec'), status: common('status') }
}

/** The server does not check what a conversion returns, so an annotation must not be a way to store just anything. */
function restored({ from, to }: Step, body: JsonObject, loss: Loss): JsonObject {
  const [section = '', ...path] = loss.path
  const schema = section === 'spec' ? to.spec : section === 'status' && from.status !== to.status && to.status
  if (!schema || path.length === 0) return body
  const result = restore(body, loss)
  // A value that merely breaks a rule may be older than the rule, so it is kept.
  const isMistyped = validate(schema, result[section]).issues?.some(
    ({ code, path: at = [] }) =>
      code === 'invalid_type' &&
      path.every((key, index) => key === at[index]) &&
      valueAt(result[section], at as Steps) !== undefined,
  )
  return isMistyped ? body : result
}

const conversions = new WeakMap<Kind<KubeObject>, Conversion>()

export function attachConversion(kind: Kind<KubeObject>, options: ResourceOptions): void {
  if (Object.keys(options.olderVersions ?? {}).length > 0) conversions.set(kind, new Conversion(options))
}

export function conversionOf(kind: Kind<KubeObject>): Conversion {
  const conversion = conversions.get(kind)
  if (conversion) return conversion
  throw new ConfigError(`${kind.kind} has nothing to convert; define it with defineResource and olderVersions`)
}
