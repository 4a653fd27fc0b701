// Rewrites the golden file from Go's answers: npx tsx test/template/record.ts
import { writeFileSync } from 'node:fs'
import { cases } from './cases.js'
import { Generator } from './generator.js'
import { type Case, renderInGo, sprigNames } from './oracle.js'

function rows(list: Case[]): string {
  const lines = renderInGo(list).map((expected, index) => JSON.stringify({ ...list[index], expected }))
  return `[\n${lines.join(',\n')}\n]`
}

const generator = new Generator(1)
const generated = Array.from({ length: 600 }, () => generator.next())
const golden = `{"sprig":${JSON.stringify(sprigNames())},\n"written":${rows(cases)},\n"generated":${rows(generated)}}\n`
writeFileSync(new URL('go.golden.json', import.meta.url), golden)
