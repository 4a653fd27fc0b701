// Compares our engine with Go on random templates: npx tsx test/template/differential.ts [COUNT] [SEED]
import { Generator } from './generator.js'
import { renderHere, renderInGo } from './oracle.js'

const [count = 100_000, seed = 1] = process.argv.slice(2).map(Number)
// A third of the templates fail, and their stack traces would be much of the work.
Error.stackTraceLimit = 0
const generator = new Generator(seed)
const tally = { templates: 0, failedInGo: 0, differentResult: 0, differentWording: 0 }

while (tally.templates < count) {
  const cases = Array.from({ length: Math.min(5000, count - tally.templates) }, () => generator.next())
  for (const [index, expected] of renderInGo(cases).entries()) {
    const actual = await renderHere(cases[index]!).catch((error: Error) => ({ crash: String(error.cause) }))
    tally.templates++
    if ('error' in expected) tally.failedInGo++
    if (JSON.stringify(actual) === JSON.stringify(expected)) continue
    tally['error' in expected && 'error' in actual ? 'differentWording' : 'differentResult']++
    console.log(JSON.stringify({ ...cases[index], expected, actual }))
  }
  console.error(JSON.stringify(tally))
}
process.exitCode = tally.differentResult + tally.differentWording > 0 ? 1 : 0
