import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { ensureHelm } from 'kube-deputy/testing'
import { parseAllDocuments } from 'yaml'

export const CHART = fileURLToPath(new URL('../../charts/kube-deputy', import.meta.url))
export const IMAGE = { image: { repository: 'registry.example.com/kube-deputy' } }

/** Runs Helm with these values, on no cluster but the one that is given. */
export async function helm(args, { values, kubeconfig = '/dev/null' } = {}) {
  const program = await ensureHelm()
  const env = { PATH: process.env.PATH, HOME: process.env.HOME, KUBECONFIG: kubeconfig }
  return new Promise((resolve, reject) => {
    const child = execFile(program, values ? [...args, '--values', '-'] : args, { env }, (error, stdout, stderr) =>
      error ? reject(new Error(stderr + stdout)) : resolve({ stdout, stderr }),
    )
    child.stdin.end(values && JSON.stringify(values))
  })
}

export async function render(values, release = 'deputy', namespace = 'deputy-system', version = '1.34.0') {
  const args = ['template', release, CHART, '--namespace', namespace, '--kube-version', version]
  const { stdout } = await helm(args, { values: { ...IMAGE, ...values } })
  return parseAllDocuments(stdout, { version: '1.1' }).flatMap((document) => document.toJS() ?? [])
}

export function everyService(values = {}) {
  const keys = ['podIdentity', 'appLabels', 'policies', 'packages', 'secrets']
  return { ...values, ...Object.fromEntries(keys.map((key) => [key, { enabled: true, ...values[key] }])) }
}
