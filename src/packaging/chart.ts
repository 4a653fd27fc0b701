import { randomUUID } from 'node:crypto'
import { isRecord } from '../core/json.js'
import { type Steps, valueAt, withValueAt } from '../core/pointer.js'
import { escapeUnprintable } from '../core/text.js'
import { manifestText } from '../support/manifest-text.js'
import { replaceFiles } from './files.js'
import { type Manifest, byFileName } from './kustomization.js'

export interface ChartOptions {
  readonly name: string
  readonly version: string
  /** The namespace in the manifests that stands for the release's. Its Namespace object is left out. */
  readonly namespace: string
}

const CONTAINER = ['spec', 'template', 'spec', 'containers', 0]
/** What the chart's users can set, and where the first Deployment has it. */
const VALUES: Readonly<Record<string, Steps>> = {
  image: [...CONTAINER, 'image'],
  replicas: ['spec', 'replicas'],
  resources: [...CONTAINER, 'resources'],
}
const NAMESPACE_FIELD =
  /^(metadata|subjects\.\d+|(webhooks\.\d+|spec\.conversion\.webhook)\.clientConfig\.service|spec\.service)\.namespace$/
/** What Helm would run, or remove. */
const UNSAFE = /\{\{|<no value>/

/** The YAML of a manifest, in which only the given fields and the release's namespace are template expressions. */
function templateOf(manifest: Manifest, namespace: string, expressions: ReadonlyMap<string, string>): string {
  const token = `t${randomUUID()}`
  const inserts: string[] = []
  const insert = (text: string): string => `${token}n${inserts.push(text) - 1}`
  const literal = (text: string): string =>
    UNSAFE.test(text)
      ? insert(escapeUnprintable(JSON.stringify(text)).replaceAll('{', '\\u007b').replaceAll('<', '\\u003c'))
      : text

  function visit(value: unknown, path: string): unknown {
    const expression = value === namespace && NAMESPACE_FIELD.test(path) ? '.Release.Namespace' : expressions.get(path)
    if (expression) return insert(`{{ ${expression} | toJson }}`)
    if (typeof value === 'string') return literal(value)
    if (Array.isArray(value)) return value.map((item, at) => visit(item, `${path}.${at}`))
    if (!isRecord(value)) return value
    const fields = Object.entries(value)
    return Object.fromEntries(
      fields.map(([name, child]) => [literal(name), visit(child, path ? `${path}.${name}` : name)]),
    )
  }

  return manifestText(visit(manifest, '')).replaceAll(
    new RegExp(`${token}n(\\d+)`, 'g'),
    (_, at: string) => inserts[Number(at)] ?? '',
  )
}

/**
 * Writes a Helm chart of the manifests, whose values are the `image`, `replicas` and `resources` of the first Deployment.
 * An upgrade changes its CRDs, and an uninstall keeps them. Resolves to the paths of its files.
 *
 * @example
 * await writeChart('chart', manifests, { name: 'mirror', version: '0.1.0', namespace: 'mirror' })
 */
export async function writeChart(
  directory: string,
  manifests: readonly Manifest[],
  { name, version, namespace }: ChartOptions,
): Promise<string[]> {
  const deployment = manifests.find(({ kind }) => kind === 'Deployment')
  const settable = Object.entries(VALUES).filter(([, steps]) => valueAt(deployment, steps) !== undefined)
  const expressions = new Map(settable.map(([value, steps]) => [steps.join('.'), `.Values.${value}`]))
  const files = new Map([
    ['Chart.yaml', manifestText({ apiVersion: 'v2', name, version })],
    [
      'values.yaml',
      manifestText(Object.fromEntries(settable.map(([value, steps]) => [value, valueAt(deployment, steps)]))),
    ],
  ])
  for (const [file, manifest] of byFileName(manifests)) {
    if (manifest.kind === 'Namespace' && manifest.metadata.name === namespace) continue
    // Deleting either would delete all that is in it.
    const isKept = manifest.kind === 'CustomResourceDefinition' || manifest.kind === 'Namespace'
    const marked = isKept
      ? withValueAt(manifest, ['metadata', 'annotations', 'helm.sh/resource-policy'], 'keep')
      : manifest
    files.set(`templates/${file}`, templateOf(marked, namespace, manifest === deployment ? expressions : new Map()))
  }
  return replaceFiles(directory, files)
}
