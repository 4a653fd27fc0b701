import { stringify } from 'yaml'
import { isRefusal, toError } from '../../core/errors.js'

export type Topic = 'account' | 'webhook' | 'settings' | 'identity' | 'containers' | 'token' | 'bindings' | 'rights'

export interface Finding {
  readonly topic: Topic
  /** `unknown` means that the answer could not be had, usually for want of a right. */
  readonly status: 'ok' | 'problem' | 'warning' | 'unknown'
  readonly message: string
  readonly fix?: string | undefined
}

export interface Report {
  readonly kind: 'Pod' | 'ServiceAccount'
  readonly namespace: string
  readonly name: string
  readonly identity: { readonly source: string; readonly method: string; readonly roleArn: string } | null
  readonly findings: readonly Finding[]
  /** Roles and bindings that would grant what is missing. */
  readonly grants: readonly object[]
}

export function finding(topic: Topic, status: Finding['status'], message: string, fix?: string): Finding {
  return { topic, status, message, fix }
}

/** A read that the caller was refused. It makes one finding unknown, and spoils no other. */
export class Refused {
  constructor(readonly reason: string) {}

  as(topic: Topic): Finding {
    return finding(topic, 'unknown', `cannot tell, because ${this.reason}`)
  }
}

export async function unlessRefused<T>(read: Promise<T>): Promise<T | Refused> {
  try {
    return await read
  } catch (error) {
    if (!isRefusal(error)) throw error
    return new Refused(toError(error).message.replace(/^.*? is forbidden: /, ''))
  }
}

export function hasProblem({ findings }: Report): boolean {
  return findings.some(({ status }) => status === 'problem')
}

/** Annotations and Events are tenants' text, which must not steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/[\p{Cc}\p{Cf}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`)
}

function verdict({ findings }: Report): string {
  const count = (wanted: Finding['status']): number => findings.filter(({ status }) => status === wanted).length
  const problems = count('problem')
  if (problems > 0) return problems === 1 ? '1 problem' : `${problems} problems`
  return count('unknown') > 0 ? 'no problem in what could be checked' : 'no problem found'
}

export function grantsYaml({ grants }: Report): string {
  return grants.map((grant) => `---\n${stringify(grant, { version: '1.1', aliasDuplicateObjects: false })}`).join('')
}

export function reportText(report: Report): string {
  const rows = report.findings.flatMap(({ topic, status, message, fix }) => [
    `  ${(status === 'problem' ? 'PROBLEM' : status).padEnd(9)}${topic.padEnd(12)}${printable(message)}`,
    ...(fix ? [`${' '.repeat(23)}Fix: ${printable(fix)}`] : []),
  ])
  const grants = report.grants.length > 0 ? `\nThis would grant what is missing:\n\n${grantsYaml(report)}` : ''
  return `${report.kind} ${report.namespace}/${report.name}: ${verdict(report)}\n\n${rows.join('\n')}\n${grants}`
}
