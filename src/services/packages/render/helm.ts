import { PackageError } from '../errors.js'
import { askCluster } from '../facts.js'
import { withSandbox } from '../sandbox.js'
import type { HelmStep } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { cleanPath, subtree } from '../source/tree.js'
import { expandSubcharts, findOutwardSchema, writeChart } from './chart.js'
import type { Rendered } from './step.js'
import { type RenderInput, valuesFiles } from './values.js'

export async function runHelm(step: HelmStep, input: RenderInput, context: StepContext): Promise<Rendered> {
  const { app } = input
  const original = subtree(input.files, cleanPath(step.path ?? ''))
  const chart = await expandSubcharts(original, context)
  if (!chart.has('Chart.yaml')) {
    const found = [...input.files.keys()].find((path) => /(^|\/)Chart\.yaml$/.test(path))
    throw new PackageError(`there is no Chart.yaml in "${step.path ?? '.'}"${found ? `, but there is ${found}` : ''}`)
  }
  const values = await valuesFiles(step.valuesFrom, input)
  const outwardSchema = findOutwardSchema(chart)
  const version = step.kubernetesVersion && (step.kubernetesVersion.version || (await askCluster(input, 'version')))
  const apis = step.kubernetesAPIs && (step.kubernetesAPIs.groupVersions ?? (await askCluster(input, 'groupVersions')))
  const args = [
    'template',
    '--include-crds',
    '--skip-tests',
    `--namespace=${step.namespace || app.namespace}`,
    ...values.map(([name]) => `--values=values/${name}`),
    ...(version ? [`--kube-version=${version}`] : []),
    ...(apis ?? []).map((api) => `--api-versions=${api}`),
    ...(outwardSchema ? ['--skip-schema-validation'] : []),
    '--',
    step.name || app.name,
    './chart',
  ]
  return withSandbox(context, async (sandbox) => {
    await writeChart(sandbox, original, chart)
    await sandbox.write('values', values)
    const { stdout, stderr } = await sandbox.run('helm', args)
    const unchecked = outwardSchema && `values were not validated, because ${outwardSchema} refers to other documents`
    return { files: [['helm-output.yaml', stdout]], notes: [stderr, unchecked ?? ''].filter(Boolean) }
  })
}
