// Runs cases through Go and through our engine. Only the Go half needs a Go toolchain.
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { type ParseOptions, TemplateError, go, renderTemplate } from 'kube-deputy/template'

process.env['TZ'] = 'UTC'

export interface Case {
  text: string
  delimiters?: [string, string]
  missingKey?: ParseOptions['missingKey']
}

export type Outcome = { output: string } | { error: string }

const cluster = { Name: 'east', Labels: { env: 'prod' }, Size: 3 }
const json = {
  s: 'Hello, wörld',
  e: '',
  n: 7,
  f: 2.5,
  t: true,
  z: null,
  l: [1, 'x', 2.5, null, [], { k: 'v' }],
  m: { b: 2, a: [1, 'x'], 10: 'ten', 9: 'nine', in: { deep: { k: 'v' }, e: '', z: null } },
}

function frozen<T>(value: T): T {
  if (typeof value === 'object' && value) Object.values(Object.freeze(value)).forEach(frozen)
  return value
}

/** Every case renders this data, written once for each side. */
const goData = { ...json, c: { $cluster: cluster }, nm: { $nilMap: true } }
const ourData = frozen({
  ...json,
  c: go.struct('main.Cluster', { ...cluster, Labels: go.stringMap(cluster.Labels), Size: go.int(cluster.Size) }),
  nm: go.nilMap,
})

function runOracle(args: string[], input = ''): string {
  const cwd = fileURLToPath(new URL('oracle', import.meta.url))
  return execFileSync('go', ['run', '.', ...args], { cwd, input, encoding: 'utf8', maxBuffer: 2 ** 29 })
}

export function sprigNames(): string[] {
  return (JSON.parse(runOracle(['functions'])) as string[]).sort()
}

export function renderInGo(cases: readonly Case[]): Outcome[] {
  const input = cases.map((each) => JSON.stringify({ ...each, data: goData })).join('\n')
  const lines = runOracle([], input).trimEnd().split('\n')
  return lines.map((line) => JSON.parse(line) as Outcome)
}

export async function renderHere({ text, ...options }: Case): Promise<Outcome> {
  try {
    return { output: await renderTemplate(text, ourData, options) }
  } catch (error) {
    if (error instanceof TemplateError && error.cause === undefined) return { error: error.message }
    throw new Error(`crashed on ${JSON.stringify(text)}`, { cause: error })
  }
}
