import { parseExactly, stringifyExactly } from '../core/exact-numbers.js'
import type { Draft, Kind } from '../core/object.js'
import type {
  CustomResourceColumnDefinition,
  CustomResourceDefinition,
  CustomResourceDefinitionVersion,
  JSONSchemaProps,
} from '../kinds/index.js'

export type Crd = Pick<CustomResourceDefinition, 'apiVersion' | 'kind' | 'spec'> & {
  readonly metadata: Draft<CustomResourceDefinition>['metadata'] & { readonly name: string }
}

export interface VersionParts {
  /** Of the whole object. A `status` property turns on the status subresource. */
  readonly schema: JSONSchemaProps
  readonly columns?: readonly CustomResourceColumnDefinition[] | undefined
  readonly selectableFields?: readonly string[] | undefined
  readonly scale?: NonNullable<CustomResourceDefinitionVersion['subresources']>['scale']
}

/** Its version parts are those of the stored version. */
export interface CrdParts extends VersionParts {
  readonly apiVersion: string
  readonly kind: string
  readonly scope?: 'Namespaced' | 'Cluster' | undefined
  readonly metadata?: Partial<Record<'labels' | 'annotations', Readonly<Record<string, string>> | undefined>>
  readonly names: {
    readonly plural: string
    readonly singular: string
    readonly shortNames?: readonly string[] | undefined
    readonly categories?: readonly string[] | undefined
  }
  readonly olderVersions?: readonly CustomResourceDefinitionVersion[] | undefined
  readonly conversion?: Crd['spec']['conversion']
}

/** The same as the one in `kinds/`, which the main entry point does not load. */
export const CRD_KIND: Kind<CustomResourceDefinition> = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
}

/**
 * Where a CRD sends conversions until it is told better, so that they fail. Without a webhook the server would relabel
 * an object instead, and drop every field that the other version does not share.
 */
export const NO_CONVERTER = { namespace: 'kube-system', name: 'conversion-webhook-not-registered' }

/** The properties that every kind has beside its own. */
export const OBJECT_FIELDS = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } }

/**
 * The plural that a kind has by the rules of English. Only discovery knows whether it is the real one.
 *
 * @example
 * pluralOf('Policy') // 'policies'
 */
export function pluralOf(kind: string): string {
  const singular = kind.toLowerCase()
  if (/[^aeiou]y$/.test(singular)) return `${singular.slice(0, -1)}ies`
  return /(s|x|z|ch|sh)$/.test(singular) ? `${singular}es` : `${singular}s`
}

/** A version that is served but not stored. */
export function buildVersion(name: string, parts: VersionParts): CustomResourceDefinitionVersion {
  const { schema, columns, selectableFields, scale } = parts
  return {
    name,
    served: true,
    storage: false,
    subresources: schema.properties?.status && { status: {}, scale },
    additionalPrinterColumns: columns,
    selectableFields: selectableFields?.map((jsonPath) => ({ jsonPath })),
    schema: { openAPIV3Schema: schema },
  }
}

/**
 * A CustomResourceDefinition from an OpenAPI schema. `defineResource` is the way to make one from zod schemas.
 *
 * @example
 * const crd = buildCrd({ ...Widget, names: { plural: 'widgets', singular: 'widget' }, schema })
 */
export function buildCrd(parts: CrdParts): Crd {
  const { apiVersion, kind, scope, names, olderVersions = [], conversion } = parts
  const [group, version = ''] = apiVersion.split('/')
  const crd = {
    ...CRD_KIND,
    metadata: { name: `${names.plural}.${group}`, ...parts.metadata },
    spec: {
      group,
      scope: scope ?? 'Namespaced',
      names: { kind, listKind: `${kind}List`, ...names },
      versions: [{ ...buildVersion(version, parts), storage: true }, ...olderVersions],
      conversion,
    },
  }
  // Plain JSON: nothing undefined, and no shared parts for a YAML writer to turn into anchors.
  return parseExactly(stringifyExactly(crd)) as Crd
}
