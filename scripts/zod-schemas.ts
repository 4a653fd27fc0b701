// Writes the source of `kube-deputy/schemas`, for generate-kinds.ts.
import { META, type Schemas } from '../src/tools/typegen/openapi.js'
import { literal, type Schema } from '../src/tools/typegen/schema-type.js'

interface Field extends Schema {
  readonly format?: string
  readonly 'x-kubernetes-list-type'?: string
  readonly 'x-kubernetes-list-map-keys'?: readonly string[]
  readonly 'x-kubernetes-map-type'?: string
}

/** The parts that CRDs commonly embed. What they refer to is declared too, but not exported. */
const EXPORTED: Record<string, string> = {
  'io.k8s.api.core.v1': `Affinity ConfigMapKeySelector Container ContainerPort EnvFromSource EnvVar Lifecycle
    LocalObjectReference ObjectReference PersistentVolumeClaimSpec PersistentVolumeClaimTemplate PodSecurityContext PodSpec
    PodTemplateSpec Probe ResourceRequirements SecretKeySelector SecretReference SecurityContext ServicePort ServiceSpec
    Toleration TopologySpreadConstraint TypedLocalObjectReference Volume VolumeMount VolumeResourceRequirements`,
  'io.k8s.api.apps.v1': 'DeploymentStrategy StatefulSetUpdateStrategy',
  'io.k8s.api.batch.v1': 'JobSpec JobTemplateSpec',
  'io.k8s.api.rbac.v1': 'PolicyRule',
  [META]: 'LabelSelector',
  'io.k8s.apimachinery.pkg.api.resource': 'Quantity',
  'io.k8s.apimachinery.pkg.util.intstr': 'IntOrString',
}

const TEXTS = 'z.record(z.string(), z.string()).optional()'

/** Types that Go encodes by hand, so that their OpenAPI says too little or too much. */
const BY_HAND: Record<string, string> = {
  Quantity: String.raw`z.union([z.int(), z.string().regex(/^[+-]?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$/)])`,
  IntOrString: 'z.union([z.int32(), z.string()])',
  Time: 'z.iso.datetime({ offset: true })',
  // What a template may state. The rest of the metadata is the server's.
  ObjectMeta: `z.object({ name: z.string().optional(), namespace: z.string().optional(), labels: ${TEXTS},
    annotations: ${TEXTS}, finalizers: z.array(z.string()).optional() })`,
}

const targetOf = (schema: Schema): string | undefined => (schema.$ref ?? schema.allOf?.[0]?.$ref)?.split('/').at(-1)

/** Descriptions are left out, which keeps a CRD with a pod template small. */
export function generateSchemas(schemas: Schemas): string {
  const exported = Object.entries(EXPORTED).flatMap(([prefix, names]) =>
    names.split(/\s+/).map((name) => `${prefix}.${name}`),
  )
  // A CRD's list key must be required or have a default. The other defaults are only Go's zero values.
  const listKeys = new Set(
    Object.values(schemas)
      .flatMap(({ properties = {} }) => Object.values<Field>(properties))
      .flatMap(({ items = {}, 'x-kubernetes-list-map-keys': keys = [] }) =>
        keys.map((key) => `${targetOf(items)}.${key}`),
      ),
  )
  const declared = new Map<string, string>()

  function declare(target: string): string {
    const name = target.split('.').at(-1) ?? ''
    if (declared.has(target)) return name
    const code = BY_HAND[name] ?? object(target, schemas[target] ?? {})
    declared.set(target, `${exported.includes(target) ? 'export ' : ''}const ${name} = ${code}`)
    return name
  }

  function object(target: string, schema: Field): string {
    const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => {
      const hasDefault = listKeys.has(`${target}.${name}`) && field.default !== undefined
      const absent = hasDefault ? `.default(${JSON.stringify(field.default)})` : '.optional()'
      return `${literal(name)}: ${expression(field)}${schema.required?.includes(name) ? '' : absent}`
    })
    return `z.object({ ${fields.join(', ')} })${meta(schema)}`
  }

  function expression(field: Field): string {
    const target = targetOf(field)
    if (target) return declare(target)
    if (field.enum) return `z.enum(${JSON.stringify(field.enum)})`
    if (field.type === 'integer') return field.format === 'int32' ? 'z.int32()' : 'z.int()'
    if (field.type === 'array') return `z.array(${expression(field.items ?? {})})${meta(field)}`
    if (field.type !== 'object') return `z.${field.type}()`
    return `z.record(z.string(), ${expression(field.additionalProperties as Field)})${meta(field)}`
  }

  exported.forEach(declare)
  return `import { z } from 'zod'\n\n${[...declared.values()].join('\n\n')}`
}

/** How server-side apply merges the field, where that is not a CRD's default. */
function meta(field: Field): string {
  const { 'x-kubernetes-list-type': list, 'x-kubernetes-list-map-keys': keys, 'x-kubernetes-map-type': map } = field
  if (list === 'map') return `.meta({ 'x-kubernetes-list-map-keys': ${JSON.stringify(keys)} })`
  if (list === 'set') return `.meta({ 'x-kubernetes-list-type': 'set' })`
  return map === 'atomic' ? `.meta({ 'x-kubernetes-map-type': 'atomic' })` : ''
}
