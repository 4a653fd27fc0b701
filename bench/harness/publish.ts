import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { chartOf } from './chart.js'
import { type ScenarioResult, markdownTable } from './report.js'
import { REPOSITORY } from './session.js'

/** Replaces the table under each `<!-- bench: scenario -->` in the performance page, and draws its chart. */
export function publish(results: readonly ScenarioResult[]): void {
  const path = join(REPOSITORY, 'docs/internals/performance.md')
  let page = readFileSync(path, 'utf8')
  for (const { name, figures } of results) {
    const table = new RegExp(`(<!-- bench: ${name} -->\\n\\n)(?:\\|.*\\n)+`)
    if (!table.test(page)) throw new Error(`docs/internals/performance.md has no table under <!-- bench: ${name} -->`)
    page = page.replace(table, (_, marker: string) => `${marker}${markdownTable(figures)}\n`)
  }
  writeFileSync(path, page)
  writeFileSync(join(REPOSITORY, 'docs/internals/performance.svg'), chartOf(results.flatMap(({ figures }) => figures)))
}
