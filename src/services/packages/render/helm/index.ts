// Renders a chart with the real Helm.
//
// - Helm never has a credential: its lookups go to a gateway, which reads as the App's identity.
// - The same chart and values give the same output, in whichever process. Helm runs again only if they change, or if
//   what the cluster told it does. In the second case the values that it generated are kept.
import { setTimeout } from 'node:timers/promises'
import { type KubeObject, valueAt, withValueAt } from '../../../../index.js'
import { PackageError } from '../../errors.js'
import { askCluster, type Check } from '../../facts.js'
import { someOf } from '../../listing.js'
import { ProgramError, withSandbox } from '../../sandbox.js'
import type { HelmStep } from '../../schemas.js'
import { valuesOf } from '../../secrets/values.js'
import type { StepContext } from '../../settings.js'
import { sha256 } from '../../source/download.js'
import { cleanPath, subtree, type Tree } from '../../source/tree.js'
import { runStep } from '../../step.js'
import type { NamedFile } from '../manifests.js'
import { skippedNotes } from '../skipped.js'
import type { Rendered } from '../step.js'
import { type RenderInput, valuesFiles } from '../values.js'
import { expandSubcharts, writeChart } from './chart.js'
import {
  documentOf,
  finderOf,
  type HelmDocument,
  hookEventsOf,
  isDeployed,
  parseAll,
  splitDocuments,
} from './documents.js'
import { areEqual, type FindBefore, isNamedLike, keepGenerated } from './generated.js'
import { type Asked, Lookups } from './lookups.js'
import { readCapabilities, template } from './program.js'
import type { Release } from './release.js'
import { confineSchemas } from './schema.js'

export { type FindBefore, isNamedLike } from './generated.js'
export type { History, Release } from './release.js'

/** One step's chart and arguments. */
interface Job {
  readonly original: Tree
  readonly chart: Tree
  readonly values: readonly NamedFile[]
  readonly args: readonly string[]
  readonly capabilityFlags: readonly string[]
  readonly lookups: Lookups
}

export async function runHelm(step: HelmStep, input: RenderInput, context: StepContext): Promise<Rendered> {
  const { app, history } = input
  const original = subtree(input.files, cleanPath(step.path ?? ''))
  const { chart, changed } = confineSchemas(await expandSubcharts(original, context))
  if (!chart.has('Chart.yaml')) {
    const found = [...input.files.keys()].find((path) => /(^|\/)Chart\.yaml$/.test(path))
    throw new PackageError(`there is no Chart.yaml in "${step.path ?? '.'}"${found ? `, but there is ${found}` : ''}`)
  }
  const values = await valuesFiles(step.valuesFrom, input)
  if (changed.length > 0)
    input.warn?.(`values were not validated in full, because ${someOf(changed)} refers to other documents`)
  const version = step.kubernetesVersion && (step.kubernetesVersion.version || (await askCluster(input, 'version')))
  const apis = step.kubernetesAPIs && (step.kubernetesAPIs.groupVersions ?? (await askCluster(input, 'groupVersions')))
  const capabilityFlags = [
    ...(version ? [`--kube-version=${version}`] : []),
    ...(apis ?? []).map((api) => `--api-versions=${api}`),
  ]
  const [name, namespace] = [step.name || app.name, step.namespace || app.namespace]
  const args = [
    '--include-crds',
    `--namespace=${namespace}`,
    ...values.map(([file]) => `--values=values/${file}`),
    ...capabilityFlags,
    '--',
    name,
    './chart',
  ]

  const files = [...chart].map(([path, content]) => `${sha256(content)} ${path}`).sort()
  const inputs = sha256(JSON.stringify([name, namespace, files, values.map(([, content]) => sha256(content))]))
  const capabilities = sha256(JSON.stringify([capabilityFlags, input.cluster.objects !== undefined]))
  const earlier = history?.releases.find((each) => each.inputs === inputs)
  const lookups = new Lookups(input.cluster.objects, context)
  let release = earlier
  try {
    if (release?.capabilities !== capabilities || !(await lookups.stillGive(release))) {
      const output = await renderAnew(
        { original, chart, values, args, capabilityFlags, lookups },
        earlier,
        input,
        context,
      )
      release = { inputs, capabilities, ...output, ...lookups.asked }
    }
  } finally {
    input.conceal?.(lookups.secrets.flatMap(valuesOf))
  }
  history?.next.push(release)
  input.checks.push(stillAnswered({ answers: release.answers, lacking: release.lacking }))
  return { files: [['helm-output.yaml', Buffer.from(release.documents.join(''))]], notes: release.notes }
}

function stillAnswered(asked: Asked): Check {
  return ({ cluster, context }) =>
    runStep('lookup', context, (step) => new Lookups(cluster.objects, step).stillGive(asked))
}

/** Times are printed in whole seconds, and two renders must differ in them. */
const NEXT_SECOND_MS = 1000

function renderAnew(
  { original, chart, values, args, capabilityFlags, lookups }: Job,
  earlier: Release | undefined,
  { history }: RenderInput,
  context: StepContext,
): Promise<Pick<Release, 'documents' | 'notes'>> {
  return withSandbox(context, async (sandbox) => {
    await writeChart(sandbox, original, chart)
    await sandbox.write('values', values)
    const capabilities = await readCapabilities(sandbox, capabilityFlags)
    const run = async (hides: (object: KubeObject) => boolean = () => false): Promise<Run> => {
      const { files, stderr } = await template(sandbox, args, { capabilities, lookups, hides }, context)
      const all = await parseAll(splitDocuments(files), context)
      const notes = [stderr, ...hookNotes(all), ...unrenderedNotes(original, files)].filter(Boolean)
      return { documents: all.filter(isDeployed), notes }
    }

    const first = await run()
    let { documents } = first
    const before = await parseAll((earlier ?? history?.releases.at(-1))?.documents ?? [], context)
    const findBefore = earlier ? !areEqual(documents, before) && findAmong(before) : history?.findDeployed
    if (findBefore) {
      await setTimeout(NEXT_SECOND_MS, undefined, { signal: context.signal })
      documents = await keepGenerated(documents, (await run()).documents, findBefore, { allChecksums: !earlier })
    }
    documents = [...documents, ...(await madeOnce(documents, before, lookups, run))]
    // Written another way, the same objects would be stored again.
    if (earlier && areEqual(documents, before)) documents = before
    return { documents: documents.map(({ text }) => text), notes: first.notes }
  })
}

interface Run {
  readonly documents: readonly HelmDocument[]
  readonly notes: readonly string[]
}

function findAmong(before: readonly HelmDocument[]): FindBefore {
  const find = finderOf(before)
  const nameIn = (value: unknown): unknown => valueAt(value, ['metadata', 'name'])
  return async (fresh, again) => {
    if (nameIn(fresh) === nameIn(again)) return find(fresh)?.value
    return before.find(
      ({ value }) => value.kind === fresh.kind && isNamedLike(nameIn(value), nameIn(fresh), nameIn(again)),
    )?.value
  }
}

/**
 * The App's objects that the chart leaves out only because it has found them, as with `if not (lookup ...)`. They are
 * still wanted, so they stay in the output, marked not to be updated.
 */
async function madeOnce(
  documents: readonly HelmDocument[],
  before: readonly HelmDocument[],
  lookups: Lookups,
  run: (hides: (object: KubeObject) => boolean) => Promise<Run>,
): Promise<HelmDocument[]> {
  const findRendered = finderOf(documents)
  const left = new Set([...lookups.own.values()].filter((object) => !findRendered(object)))
  if (left.size === 0) return []
  const without = await run((object) => left.has(object)).catch((error: unknown) => {
    // The chart only reads them.
    if (error instanceof ProgramError) return undefined
    throw error
  })
  const [findMade, findBefore] = [finderOf(without?.documents ?? []), finderOf(before)]
  const wanted = [...left].flatMap((object) => (findMade(object) && (findBefore(object) ?? findMade(object))) ?? [])
  return [...new Set(wanted)].map(({ value }) =>
    documentOf(withValueAt(value, ['metadata', 'annotations', 'kapp.k14s.io/update-strategy'], 'skip')),
  )
}

function hookNotes(documents: readonly HelmDocument[]): string[] {
  const isTest = (document: HelmDocument): boolean => hookEventsOf(document)?.join().startsWith('test') ?? false
  const names = documents
    .filter((document) => !isDeployed(document) && !isTest(document))
    .map(({ value }) => `${String(value.kind)} ${String(valueAt(value, ['metadata', 'name']))}`)
  return names.length > 0 ? [`only hooks for install or upgrade are deployed, not ${someOf(names)}`] : []
}

/** A template may put out nothing on purpose, and other directories hold what templates read. */
function unrenderedNotes(chart: Tree, output: readonly NamedFile[]): string[] {
  const rendered = new Set(output.map(([path]) => path))
  const skipped = [...chart].filter(([path, content]) => {
    if (rendered.has(path) || /^(Chart\.(yaml|lock)|values[^/]*|templates\/NOTES\.txt)$/.test(path)) return false
    if (!path.startsWith('templates/')) return /^((templates?|crds?)\/|[^/]+$)/i.test(path)
    return /\/_[^/]*$/.test(path) ? !/\{\{-?\s*define\b/.test(content.toString()) : !content.includes('{{')
  })
  return skippedNotes(skipped, 'Helm deploys templates/ and crds/, less names that start with _ and .helmignore')
}
