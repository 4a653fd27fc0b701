import {
  type Hold,
  type Inspection,
  type RunRecord,
  causeText,
  targetText,
  writeText,
} from '../../../controller/index.js'
import { type ObjectKey, keyText } from '../../../core/object.js'
import { printable } from '../report.js'

export interface RunAnswer extends Inspection {
  readonly kind: string
  readonly key: ObjectKey
  /** The pod that answered, if it was found through its Lease. */
  readonly pod?: string | undefined
}

const HOLDS_SHOWN = 40
const STATES = {
  idle: 'idle, until something that it holds changes',
  queued: 'queued for a free worker',
  running: 'running',
}

/** Over the debug port a date is text. */
const timeOf = (date: Date | undefined): string => new Date(date ?? 0).toISOString().replace(/\.\d+Z$/, 'Z')
const durationOf = (ms: number): string => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`)

function stateText({ state, reason, replica, nextRunAt }: Inspection): string {
  if (state === 'skipped') return `skipped, because ${reason}${replica ? ` (ask ${replica})` : ''}`
  return state === 'waiting' ? `waiting until ${timeOf(nextRunAt)}` : STATES[state]
}

function holdText(hold: Hold): string {
  if (hold.type === 'task') return `${hold.task} ${hold.name}`
  if (hold.type === 'read' || hold.type === 'applied') return targetText(hold)
  if (hold.type === 'namespaces') return 'the set of watched namespaces'
  return hold.name ? keyText({ namespace: hold.namespace, name: hold.name }) : (hold.kind ?? '')
}

function howText({ how, cluster, account, error }: Hold): string {
  return [how, cluster && ` at ${cluster}`, account && ` as ${keyText(account)}`, error && `: ${error}`].join('')
}

function runLines({ startedAt, durationMs, outcome, causes, writes, error, doing }: RunRecord): string[] {
  return [
    `  ${timeOf(startedAt)}  ${outcome}, ${durationOf(durationMs)}`,
    ...causes.map((cause) => `    cause  ${causeText(cause)}`),
    ...writes.map((write) => `    write  ${writeText(write)}`),
    ...(doing ? [`    now    ${doing}`] : []),
    ...(error ? [`    error  ${error}`] : []),
  ]
}

export function runText(answer: RunAnswer): string {
  const { kind, key, controller, shard, pod, holds, runs } = answer
  const where = [`controller ${controller}`, shard !== undefined && `shard ${shard}`, pod && `pod ${pod}`].filter(
    Boolean,
  )
  const rows = holds
    .slice(0, HOLDS_SHOWN)
    .map((hold) => `  ${hold.type.padEnd(8)} ${holdText(hold)}${hold.how ? `  (${howText(hold)})` : ''}`)
  const more = holds.length > rows.length ? [`  and ${holds.length - rows.length} more, which -o json shows`] : []
  return [
    `${kind} ${keyText(key)} (${where.join(', ')}): ${stateText(answer)}`,
    ...(holds.length ? ['', 'Holds:', ...rows, ...more] : []),
    ...(runs.length ? ['', 'Runs, the newest first:', ...runs.flatMap(runLines)] : ['', 'No run of it is remembered.']),
    '',
  ]
    .map(printable)
    .join('\n')
}

/** Names and selectors are tenants' text, which must not become part of the diagram's syntax. */
const label = (text: string): string => `"${text.replace(/[^\w ./:,-]/gu, (char) => `#${char.codePointAt(0)};`)}"`

/** An arrow leads to the object from what it reads, and from it to what it writes or keeps. */
export function runMermaid({ kind, key, holds }: RunAnswer): string {
  const edges = holds.map((hold, at) => {
    const node = `h${at}[${label(holdText(hold))}]`
    const arrow = `${hold.how && hold.how !== 'watched' ? '-.->' : '-->'}|${label(`${hold.type} ${howText({ ...hold, error: undefined })}`.trim())}|`
    return hold.type === 'applied' || hold.type === 'task' ? `  key ${arrow} ${node}` : `  ${node} ${arrow} key`
  })
  return ['flowchart LR', `  key([${label(`${kind} ${keyText(key)}`)}])`, ...edges, ''].join('\n')
}
