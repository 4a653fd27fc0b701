// Rewrites src/kinds and src/schemas from the OpenAPI of a local API server: npm run generate:kinds
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { format, resolveConfig } from 'prettier'
import { createNamer, nameKinds, pascalCase } from '../src/tools/typegen/names.js'
import { fetchSchemas, kindsIn, KNOWN_TYPES, type Schemas } from '../src/tools/typegen/openapi.js'
import { declareKind, declareType, type TypeContext } from '../src/tools/typegen/schema-type.js'
import { startControlPlane } from '../src/testing/control-plane/control-plane.js'
import { call } from '../src/testing/control-plane/loopback.js'
import { generateSchemas } from './zod-schemas.js'

/** The parts that the entry point exports besides kinds. Others are reached by index: `PodSpec['os']`. */
const EXPORTED_PARTS: Record<string, string> = {
  'core-v1': `Affinity Container ContainerPort ContainerStatus EnvFromSource EnvVar EphemeralContainer
    LocalObjectReference ObjectReference PodSecurityContext PodSpec PodStatus PodTemplateSpec Probe
    ResourceRequirements SecurityContext ServicePort ServiceSpec Taint Toleration Volume VolumeMount VolumeProjection`,
  'apps-v1': 'DaemonSetSpec DeploymentSpec StatefulSetSpec',
  'batch-v1': 'JobSpec',
  'rbac-v1': 'PolicyRule RoleRef Subject',
  'coordination-v1': 'LeaseSpec',
  'authentication-v1': 'UserInfo',
  'authorization-v1': 'ResourceAttributes',
  'admissionregistration-v1': 'MatchCondition MutatingWebhook RuleWithOperations ValidatingWebhook WebhookClientConfig',
  'apiextensions-v1': 'CustomResourceColumnDefinition CustomResourceDefinitionVersion JSONSchemaProps ValidationRule',
  'meta-v1': 'LabelSelector LabelSelectorRequirement',
}

/** `io.k8s.api.core.v1.Pod` is `Pod` in the module `core-v1`. */
function placeOf(schemaName: string): { module: string; name: string } {
  const parts = schemaName.split('.')
  return { module: parts.slice(-3, -1).join('-'), name: parts.at(-1) ?? '' }
}

function aliasOf(module: string): string {
  return pascalCase(module).replace(/^./, (letter) => letter.toLowerCase())
}

function generate(schemas: Schemas): Map<string, string> {
  const kinds = kindsIn(schemas)
  const declarations = new Map<string, string[]>()
  // Grows while it is walked, so only what a kind can reach is declared.
  const reached = new Set(kinds.map((kind) => kind.schemaName))
  for (const schemaName of reached) {
    const { module, name } = placeOf(schemaName)
    const context: TypeContext = {
      comments: false,
      reference(target) {
        const known = KNOWN_TYPES.get(target)
        if (known) return known
        reached.add(target)
        const place = placeOf(target)
        const type = place.module === module ? place.name : `${aliasOf(place.module)}.${place.name}`
        // An embedded object, such as a claim template, was never stored and so lacks a uid.
        return kinds.some((kind) => kind.schemaName === target) ? `Draft<${type}>` : type
      },
    }
    const kind = kinds.find((candidate) => candidate.schemaName === schemaName)
    const declaration = kind ? declareKind(name, kind, context) : declareType(name, schemas[schemaName] ?? {}, context)
    declarations.set(module, [...(declarations.get(module) ?? []), declaration])
  }

  const modules = [...declarations.keys()].sort()
  const names = [...nameKinds(kinds, createNamer())].map(([kind, as]) => ({ ...placeOf(kind.schemaName), as }))
  const files = new Map<string, string>()
  const index: string[] = []
  for (const module of modules) {
    const body = (declarations.get(module) ?? []).join('\n\n')
    const shared = ['Condition', 'Draft', 'Kind', 'ObjectMeta'].filter((name) =>
      new RegExp(`[ <]${name}\\b`).test(body),
    )
    const imports = modules
      .filter((other) => body.includes(`${aliasOf(other)}.`))
      .map((other) => `import type * as ${aliasOf(other)} from './${other}.js'`)
    if (shared.length > 0) imports.unshift(`import type { ${shared.join(', ')} } from '../core/object.js'`)
    files.set(module, `${imports.join('\n')}\n\n${body}`)
    const exported = [
      ...names
        .filter((kind) => kind.module === module)
        .map(({ name, as }) => (name === as ? name : `${name} as ${as}`)),
      ...(EXPORTED_PARTS[module]?.split(/\s+/) ?? []).map((name) => `type ${name}`),
    ]
    if (exported.length > 0) index.push(`export { ${exported.join(', ')} } from './${module}.js'`)
  }
  return files.set('index', index.join('\n'))
}

const plane = await startControlPlane({})
try {
  const getJson = async (path: string): Promise<unknown> => JSON.parse(await call(plane.admin.url + path, plane.admin))
  const { major, minor } = (await getJson('/version')) as { major: string; minor: string }
  const schemas = await fetchSchemas(getJson, (apiVersion) => /(^|\/)v\d+$/.test(apiVersion))
  const files = generate(schemas)
  const header = `// Generated from Kubernetes ${major}.${minor} by \`npm run generate:kinds\`. Do not edit.`
  const style = await resolveConfig('src/kinds/index.ts')
  await rm('src/kinds', { recursive: true, force: true })
  await mkdir('src/kinds')
  const save = async (path: string, code: string): Promise<void> =>
    writeFile(path, await format(`${header}\n${code}`, { ...style, parser: 'typescript' }))
  for (const [module, code] of files) await save(`src/kinds/${module}.ts`, code)
  await save('src/schemas/index.ts', generateSchemas(schemas))
} finally {
  await plane.stop()
}
