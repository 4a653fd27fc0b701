import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Failed } from './checkpoint.js'
import { Journal } from './journal.js'
import { type Options, parseOptions, USAGE } from './options.js'
import { report } from './report.js'
import { type Results, runRounds } from './run.js'
import { setStage } from './stage.js'

const VIOLATIONS_SHOWN = 20
const CLEAN_UP_MS = 15_000

/** A step that hangs must not cost the verdict. Whatever is left ends with this process. */
async function cleanUp(steps: readonly (() => unknown)[], journal: Journal): Promise<void> {
  for (const [index, step] of steps.entries()) {
    const hung = await Promise.race([Promise.resolve(step()).then(() => false), sleep(CLEAN_UP_MS, true)])
    if (hung) journal.say(`Step ${index + 1} of ${steps.length} of cleaning up did not end.`)
  }
}

/** Resolves to whether the run passed. */
async function soak(options: Options): Promise<boolean> {
  const directory = options.out ?? mkdtempSync(join(tmpdir(), 'deputy-soak-'))
  mkdirSync(directory, { recursive: true })
  const journal = new Journal(directory)
  const results: Results = { recoveries: [], readings: new Map() }
  const deferred: (() => unknown)[] = []
  journal.say(`Soaking with seed ${options.seed}; the logs are in ${directory}`)
  try {
    const stage = await setStage({ ...options, journal, defer: (step) => deferred.push(step) })
    await runRounds(stage, options, results)
  } catch (error) {
    if (!(error instanceof Failed)) journal.violation(`the run broke off: ${(error as Error).stack}`)
  }
  journal.say(report(journal, results))
  await cleanUp(deferred.toReversed(), journal)

  const { violations } = journal
  if (violations.length > 0) {
    console.error(['', ...violations.slice(0, VIOLATIONS_SHOWN)].join('\n'))
    console.error(`\nFAILED with seed ${options.seed}. All ${violations.length} findings are in ${directory}`)
    return false
  }
  journal.say(`\nPassed in ${Math.round(performance.now() / 1000)} s.`)
  if (!options.out) rmSync(directory, { recursive: true })
  return true
}

function readOptions(): Options | undefined {
  try {
    return parseOptions(process.argv.slice(2))
  } catch (error) {
    console.error(`soak: ${(error as Error).message}`)
    process.exit(2)
  }
}

// Each process that is started has a listener that ends it.
process.setMaxListeners(32)
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130))

const options = readOptions()
if (options) process.exit((await soak(options)) ? 0 : 1)
console.log(USAGE)
