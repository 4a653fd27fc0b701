import type { Draft } from '../core/object.js'
import type { CustomResourceColumnDefinition, CustomResourceDefinition, JSONSchemaProps } from '../kinds/index.js'

export type Crd = Pick<CustomResourceDefinition, 'apiVersion' | 'kind' | 'spec'> & {
  readonly metadata: Draft<CustomResourceDefinition>['metadata'] & { readonly name: string }
}

export interface CrdParts {
  readonly apiVersion: string
  readonly kind: string
  readonly scope?: 'Namespaced' | 'Cluster' | undefined
  readonly names: {
    readonly plural: string
    readonly singular: string
    readonly shortNames?: readonly string[] | undefined
    readonly categories?: readonly string[] | undefined
  }
  /** Of the whole object. A `status` property turns on the status subresource. */
  readonly schema: JSONSchemaProps
  readonly columns?: readonly CustomResourceColumnDefinition[] | undefined
  readonly selectableFields?: readonly string[] | undefined
}

/** The properties that every kind has beside its own. */
export const OBJECT_FIELDS = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } }

export function pluralOf(kind: string): string {
  const singular = kind.toLowerCase()
  if (/[^aeiou]y$/.test(singular)) return `${singular.slice(0, -1)}ies`
  return /(s|x|z|ch|sh)$/.test(singular) ? `${singular}es` : `${singular}s`
}

/** A CustomResourceDefinition with one version. `defineResource` is the way to make one from zod schemas. */
export function buildCrd({ apiVersion, kind, scope, names, schema, columns, selectableFields }: CrdParts): Crd {
  const [group, version] = apiVersion.split('/')
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${names.plural}.${group}` },
    spec: {
      group,
      scope: scope ?? 'Namespaced',
      names: { kind, listKind: `${kind}List`, ...names },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: schema.properties?.status && { status: {} },
          additionalPrinterColumns: columns,
          selectableFields: selectableFields?.map((jsonPath) => ({ jsonPath })),
          schema: { openAPIV3Schema: schema },
        },
      ],
    },
  }
  // Plain JSON: nothing undefined, and no shared parts for a YAML writer to turn into anchors.
  return JSON.parse(JSON.stringify(crd)) as Crd
}
