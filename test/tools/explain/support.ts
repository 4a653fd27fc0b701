import { vi } from 'vitest'
import { main } from '../../../src/cli/commands/explain.js'

/** Runs the command in this process. */
export async function explainText(kubeconfig, ...args) {
  let output = ''
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((text) => Boolean((output += String(text))))
  try {
    await main(['--kubeconfig', kubeconfig, ...args])
    return { output, code: process.exitCode ?? 0 }
  } finally {
    write.mockRestore()
    process.exitCode = undefined
  }
}

/** The JSON report, with `said(status)` for its findings of one status as "topic: message". */
export async function explain(kubeconfig, ...args) {
  const { output, code } = await explainText(kubeconfig, '--output', 'json', ...args)
  const report = JSON.parse(output)
  const said = (wanted) =>
    report.findings.filter(({ status }) => status === wanted).map(({ topic, message }) => `${topic}: ${message}`)
  return { ...report, code, said }
}
