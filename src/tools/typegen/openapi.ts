import type { KindSchema, Schema } from './schema-type.js'

export type Schemas = Readonly<Record<string, Schema>>

export const META = 'io.k8s.apimachinery.pkg.apis.meta.v1'

/** Schemas that are not declared, because the library has their type or because it is a plain one. */
export const KNOWN_TYPES: ReadonlyMap<string, string> = new Map([
  [`${META}.ObjectMeta`, 'Partial<ObjectMeta>'],
  [`${META}.Condition`, 'Condition'],
  [`${META}.Time`, 'string'],
  [`${META}.MicroTime`, 'string'],
  ['io.k8s.apimachinery.pkg.api.resource.Quantity', 'string | number'],
  ['io.k8s.apimachinery.pkg.util.intstr.IntOrString', 'number | string'],
  ['io.k8s.apimachinery.pkg.runtime.RawExtension', 'Readonly<Record<string, unknown>>'],
])

export interface OpenApiKind extends KindSchema {
  /** Its key in `components.schemas`. */
  readonly schemaName: string
}

/** Fetches and merges the OpenAPI v3 schemas of the wanted API versions, such as `v1` and `apps/v1`. */
export async function fetchSchemas(
  getJson: (path: string) => Promise<unknown>,
  isWanted: (apiVersion: string) => boolean,
): Promise<Schemas> {
  const { paths = {} } = (await getJson('/openapi/v3')) as { paths?: object }
  const schemas: Record<string, Schema> = {}
  for (const path of Object.keys(paths).sort()) {
    const apiVersion = /^api\/(v1)$|^apis\/([\w.-]+\/[\w-]+)$/.exec(path)?.slice(1).join('')
    if (!apiVersion || !isWanted(apiVersion)) continue
    const document = (await getJson(`/openapi/v3/${path}`)) as { components?: { schemas?: Schemas } }
    Object.assign(schemas, document.components?.schemas)
  }
  return schemas
}

/** The schemas that describe objects, as against lists, options and parts. */
export function kindsIn(schemas: Schemas): OpenApiKind[] {
  return Object.entries(schemas).flatMap(([schemaName, schema]) => {
    const [id] = schema['x-kubernetes-group-version-kind'] ?? []
    const { metadata } = schema.properties ?? {}
    if (!id || schemaName.startsWith(META) || metadata?.allOf?.[0]?.$ref?.endsWith('.ListMeta')) return []
    const apiVersion = id.group ? `${id.group}/${id.version}` : id.version
    return [{ schemaName, apiVersion, kind: id.kind, schema }]
  })
}
