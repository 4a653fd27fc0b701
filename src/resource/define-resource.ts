/**
 * Custom kinds: from zod schemas to a type, a check and a CRD, and between a kind's versions (`versions/`).
 *
 * - A check that the CRD cannot express is refused at once, unless it has a CEL rule or is `parseOnly`.
 * - Defining a kind sends no request. Only `install.ts` and `versions/migrate.ts` talk to a server.
 * - A field that one version lacks survives a round trip through it, in an annotation.
 */
import { ConfigError, InvalidObjectError } from '../core/errors.js'
import { extended, shareAndFreeze } from '../core/json.js'
import { keyText, type KubeObject } from '../core/object.js'
import type { Crd } from '../support/crd.js'
import { toCrd } from './crd.js'
import type { Resource, ResourceObject, ResourceOptions, Scope } from './types.js'
import { attachConversion } from './versions/conversion.js'
import { validate, type ZodSchema } from './zod-shape.js'

export type { Resource, ResourceObject, ResourceOptions } from './types.js'

const ISSUES_SHOWN = 5

/**
 * Defines a custom kind from zod schemas: its TypeScript type, its check before each reconcile, and its CRD.
 * Throws `ConfigError`, naming the field, for whatever a CRD cannot express.
 *
 * @example
 * const Mirror = defineResource({
 *   group: 'example.com', version: 'v1', kind: 'Mirror',
 *   spec: z.object({ from: z.string(), copies: z.int().min(1).default(1) }),
 *   status: z.object({ keys: z.int() }),
 * })
 * await client.apply(CustomResourceDefinition, Mirror.crd)
 */
export function defineResource<
  Spec,
  Status = unknown,
  S extends Scope = 'Namespaced',
  C extends boolean = false,
  SpecInput = unknown,
  Specs = Record<string, unknown>,
  Statuses = Record<string, unknown>,
>(
  definition: ResourceOptions<Spec, Status, S, C, SpecInput, Specs, Statuses>,
): Resource<ResourceObject<Spec, Status, S, C>> {
  const options = definition as unknown as ResourceOptions
  let crd: Crd
  try {
    crd = shareAndFreeze(toCrd(options), undefined)
  } catch (error) {
    throw error instanceof ConfigError ? new ConfigError(`cannot define ${options.kind}: ${error.message}`) : error
  }
  const kind = {
    apiVersion: `${options.group}/${options.version}`,
    kind: options.kind,
    parse: (object: KubeObject) => parse(options, object),
  }
  attachConversion(kind, options)
  // Not enumerable, so that `{ ...Mirror, metadata, spec }` is a manifest.
  return Object.freeze(Object.defineProperty(kind, 'crd', { value: crd })) as Resource<
    ResourceObject<Spec, Status, S, C>
  >
}

function parse(options: ResourceOptions, object: KubeObject & { spec?: unknown; status?: object }): KubeObject {
  const check = (field: string, schema: ZodSchema, input: unknown): object => {
    const { value, issues } = validate(schema, input)
    if (!issues) return shareAndFreeze(value as object, input)
    const shown = issues
      .slice(0, ISSUES_SHOWN)
      .map(({ path = [], message }) => `${field}${path.map(step).join('')}: ${message}`)
    if (issues.length > ISSUES_SHOWN) shown.push(`and ${issues.length - ISSUES_SHOWN} more`)
    throw new InvalidObjectError(`${options.kind} ${keyText(object.metadata)} is invalid: ${shown.join('; ')}`)
  }

  const parsed = extended(object, { spec: check('spec', options.spec, object.spec ?? {}) })
  if (options.status && object.status) {
    const { conditions, ...own } = object.status as { conditions?: unknown }
    parsed.status = check('status', options.status, options.conditions ? own : object.status)
    if (options.conditions && conditions) parsed.status = Object.freeze(extended(parsed.status, { conditions }))
  }
  return Object.freeze(parsed)
}

function step(key: PropertyKey): string {
  return typeof key === 'string' ? `.${key}` : `[${String(key)}]`
}
