import { stringifyExactly } from '../../core/exact-numbers.js'
import { stringify } from 'yaml'
import type { Change } from './changes.js'
import type { Comparison } from './diff.js'
import type { RenderedReplica } from './render.js'

export interface Formatted {
  readonly output: string
  /** What was read, where the format has no comments to say it in. */
  readonly remarks: string
}

export const oneLine = (text: string): string => text.replace(/[\p{Cc}\u2028\u2029]/gu, ' ')

function comments({ title, identity, reads, notes }: RenderedReplica): string {
  const read = reads.length > 0 ? [`Read as ${identity}:`, ...reads.map((line) => `  ${line}`)] : ['Nothing was read.']
  return [title, ...read, ...notes].map((line) => `# ${oneLine(line)}\n`).join('')
}

export function formatReplicas(replicas: readonly RenderedReplica[], format: 'yaml' | 'json'): Formatted {
  if (format === 'yaml') {
    const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0, sortMapEntries: true } as const
    const documents = replicas.map((rendered) => comments(rendered) + stringify(rendered.replica, options))
    return { output: documents.join('---\n'), remarks: '' }
  }
  const items = replicas.map(({ replica }) => replica)
  const value = items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items }
  return { output: `${stringifyExactly(value, undefined, 2)}\n`, remarks: replicas.map(comments).join('') }
}

const ACTIONS: Readonly<Record<Comparison['action'], string>> = {
  keep: 'would stay the same',
  update: 'would change',
  create: 'would be created',
  delete: 'would be deleted',
  unknown: 'could not be compared',
}

/** As JSON, so that a type, a quote or a trailing space shows. */
function sideLines(sign: string, value: unknown): string[] {
  if (value === undefined) return []
  return (typeof value === 'string' ? value.split('\n') : [value]).map(
    (part) => `    ${sign} ${stringifyExactly(part)}`,
  )
}

export function changeLines({ path, live, rendered }: Change): string[] {
  return [`  ${path}`, ...sideLines('-', live), ...sideLines('+', rendered)]
}

/** Nothing for a replica about which there is nothing to say. In JSON, each is one line. */
export function formatComparison(comparison: Comparison, format: 'yaml' | 'json'): string {
  const { replica, action, changes, notes } = comparison
  if (action === 'keep' && notes.length === 0) return ''
  if (format === 'json') return `${stringifyExactly(comparison)}\n`
  const lines = [`${replica} ${ACTIONS[action]}`, ...notes.map((note) => `  ${note}`), ...changes.flatMap(changeLines)]
  return lines.map((line) => `${oneLine(line)}\n`).join('')
}

export function tallyText(actions: Readonly<Record<string, string>>, tally: ReadonlyMap<string, number>): string {
  const parts = Object.entries(actions).flatMap(([action, words]) =>
    tally.get(action) ? `${tally.get(action)} ${words}` : [],
  )
  return parts.join(', ') || 'none'
}

export function formatTally(tally: ReadonlyMap<Comparison['action'], number>): string {
  return `Replicas: ${tallyText(ACTIONS, tally)}.\n`
}
