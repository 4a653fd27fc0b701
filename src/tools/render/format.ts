import { stringify } from 'yaml'
import type { RenderedReplica } from './render.js'

export interface Formatted {
  readonly output: string
  /** What was read, where the format has no comments to say it in. */
  readonly remarks: string
}

function comments({ title, identity, reads, notes }: RenderedReplica): string {
  const read = reads.length > 0 ? [`Read as ${identity}:`, ...reads.map((line) => `  ${line}`)] : ['Nothing was read.']
  return [title, ...read, ...notes].map((line) => `# ${line.replace(/[\p{Cc}\u2028\u2029]/gu, ' ')}\n`).join('')
}

export function formatReplicas(replicas: readonly RenderedReplica[], format: 'yaml' | 'json'): Formatted {
  if (format === 'yaml') {
    const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0, sortMapEntries: true } as const
    const documents = replicas.map((rendered) => comments(rendered) + stringify(rendered.replica, options))
    return { output: documents.join('---\n'), remarks: '' }
  }
  const items = replicas.map(({ replica }) => replica)
  const value = items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items }
  return { output: `${JSON.stringify(value, null, 2)}\n`, remarks: replicas.map(comments).join('') }
}
