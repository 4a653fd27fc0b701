import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { ConfigError } from '../../core/errors.js'
import { withoutUnset } from '../../core/unset.js'
import type { FieldPath, Manifest } from '../../support/manifests/index.js'
import type { KindSchema, Schema } from './schema-type.js'

/** Checks just what the generator reads. */
const schemaShape: z.ZodType<Schema> = z.lazy(() =>
  z
    .object({
      type: z.enum(['string', 'number', 'integer', 'boolean', 'array', 'object']),
      description: z.string(),
      default: z.unknown(),
      enum: z.array(z.unknown()),
      nullable: z.boolean(),
      items: schemaShape,
      properties: z.record(z.string(), schemaShape),
      additionalProperties: z.union([z.boolean(), schemaShape]),
      required: z.array(z.string()),
      'x-kubernetes-int-or-string': z.boolean(),
      'x-kubernetes-preserve-unknown-fields': z.boolean(),
      'x-kubernetes-embedded-resource': z.boolean(),
    })
    .partial(),
)

const crdShape = z.object({
  apiVersion: z.literal('apiextensions.k8s.io/v1', 'only apiextensions.k8s.io/v1 is supported'),
  spec: z.object({
    group: z.string().min(1),
    names: z.object({ kind: z.string().min(1) }),
    versions: z.array(
      z.object({ name: z.string().min(1), served: z.boolean(), schema: z.object({ openAPIV3Schema: schemaShape }) }),
    ),
  }),
})

/** The served versions of some CRDs. */
export function kindsInManifests(manifests: readonly Manifest[]): KindSchema[] {
  const found = new Map<string, { kind: KindSchema; place: string }>()
  for (const { object, file, line, lineOf } of manifests) {
    const result = crdShape.safeParse(withoutUnset(object))
    if (!result.success) {
      const { path = [], message } = result.error.issues[0] ?? {}
      throw new ConfigError(`${file}:${lineOf(path as FieldPath)}: not a valid CRD: ${path.join('.')}: ${message}`)
    }
    const { group, names, versions } = result.data.spec
    for (const version of versions.filter(({ served }) => served)) {
      const kind = { apiVersion: `${group}/${version.name}`, kind: names.kind, schema: version.schema.openAPIV3Schema }
      const id = `${kind.kind} (${kind.apiVersion})`
      const earlier = found.get(id)
      if (earlier && !isDeepStrictEqual(earlier.kind, kind)) {
        throw new ConfigError(
          `${file}:${line}: ${id} is defined differently at ${earlier.place}; pass only one of them`,
        )
      }
      found.set(id, { kind, place: `${file}:${line}` })
    }
  }
  return [...found.values()].map(({ kind }) => kind)
}
