import { median } from '../../bench/harness/statistics.js'
import { LEAST_READINGS, MEASURES, trends } from './growth.js'
import type { Journal } from './journal.js'
import { faultCount, type Results } from './run.js'

const shown = (value: number): string => (Number.isInteger(value) ? String(value) : value.toFixed(1))
const listed = (counts: Map<string, number>): string[] =>
  [...counts].sort(([a], [b]) => a.localeCompare(b)).map(([what, count]) => `${String(count).padStart(8)}  ${what}`)

function table(rows: readonly (readonly string[])[]): string[] {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0))
  return rows.map((row) => `| ${row.map((cell, column) => cell.padEnd(width(column))).join(' | ')} |`)
}

function growth({ readings }: Results): string[] {
  const rows = [...readings]
    .filter(([, taken]) => taken.length >= LEAST_READINGS)
    .map(([name, taken]) => [
      name,
      String(taken.length),
      ...trends(taken).map(({ thirds }) => thirds.map(shown).join(', ')),
      shown(taken.at(-1)?.cpuSeconds ?? 0),
    ])
  if (rows.length === 0) return ['The run was too short to judge growth.']
  const heading = ['service', 'readings', ...MEASURES.map(({ name }) => name), 'CPU (s)']
  return ["The run's first, middle and last third, at the median:", ...table([heading, ...rows])]
}

export function report(journal: Journal, results: Results): string {
  const { recoveries } = results
  const recovery = `${shown(median(recoveries))} s at the median and ${shown(Math.max(...recoveries))} s at most`
  return [
    `\n${faultCount(journal)} faults took effect:`,
    ...listed(journal.faults),
    '\nWork:',
    ...listed(journal.counts),
    ...(recoveries.length > 0 ? [`\nRecovery from a round's faults took ${recovery}.`] : []),
    ...growth(results),
  ].join('\n')
}
