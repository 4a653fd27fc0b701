import { median } from './statistics.js'
import type { Row, Target, Unit } from './types.js'

export interface Figure extends Row {
  readonly median: number
  readonly peerMedian: number | undefined
  readonly ratio: number | undefined
  /** Absent where there is no target, or the peer was not run. */
  readonly met: boolean | undefined
}

export interface ScenarioResult {
  readonly name: string
  readonly rounds: number
  readonly scale: number
  readonly machine: string
  /** The one-minute load average when the scenario ended. */
  readonly load: number
  readonly figures: readonly Figure[]
}

function meets(value: number, target: Target): boolean {
  return 'atMost' in target ? value <= target.atMost : value >= target.atLeast
}

export function summarise(row: Row): Figure {
  const ours = median(row.ours)
  const peerMedian = row.peer?.samples.length ? median(row.peer.samples) : undefined
  const ratio = peerMedian ? ours / peerMedian : undefined
  const judged = row.peer ? ratio : ours
  const met = row.target && judged !== undefined ? meets(judged, row.target) : undefined
  return { ...row, median: ours, peerMedian, ratio, met }
}

export function amount(value: number, unit: Unit): string {
  const digits = unit === 'count' || value >= 100 ? 0 : value >= 10 ? 1 : 2
  const text = value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits })
  return unit === 'count' ? text : unit === '×' ? `${text}×` : `${text} ${unit}`
}

function targetText({ target, peer, unit, met }: Figure): string {
  if (!target) return ''
  const bound = 'atMost' in target ? `≤ ${target.atMost}` : `≥ ${target.atLeast}`
  return `${bound}${peer || unit === '×' ? '×' : ''}${met === undefined ? '' : met ? ', met' : ', **missed**'}`
}

function peerText({ peer, peerMedian, unit }: Figure): string {
  if (!peer) return ''
  return `${peer.name}: ${peerMedian === undefined ? 'not run' : amount(peerMedian, unit)}`
}

export function markdownTable(figures: readonly Figure[]): string {
  const header = ['Work', 'kube-deputy', 'Peer', 'Ratio', 'Target']
  const rows = figures.map((figure) => [
    figure.title,
    amount(figure.median, figure.unit),
    peerText(figure),
    figure.ratio === undefined ? '' : amount(figure.ratio, '×'),
    targetText(figure),
  ])
  const widths = header.map((name, column) => Math.max(name.length, ...rows.map((row) => row[column]?.length ?? 0)))
  return [header, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n')
}
