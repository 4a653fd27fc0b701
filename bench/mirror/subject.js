// The mirror controller, for the benchmarks that drive it. It answers each line of its input with a number.
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { createManager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { Mirror } from './mirror.js'

const { asAccount, leaderElection } = JSON.parse(process.argv[2])
const manager = createManager({ name: 'mirror', leaderElection, logLevel: 'warn' })
let [runs, controller, profiler] = [0]

async function reconcile(mirror, ctx) {
  const actor = asAccount ? ctx.as(mirror.spec.serviceAccountName) : ctx
  const source = await actor.get(ConfigMap, mirror.spec.from)
  const { name, namespace } = mirror.metadata
  await actor.apply(ConfigMap, { metadata: { name, namespace }, data: source.data }, { owner: mirror })
  await ctx.patchStatus({ keys: Object.keys(source.data).length })
  runs++
}

/** The samples in the observer of runs and in all that it calls but the metrics, over those in all else but idling. */
function observersShare({ nodes }) {
  const byId = new Map(nodes.map((node) => [node.id, node]))
  // The build joins modules into chunks, with a comment that names each.
  const chunks = new Map()
  const moduleAt = (url, line) => {
    if (!chunks.has(url)) chunks.set(url, readFileSync(new URL(url), 'utf8').split('\n'))
    return (
      chunks
        .get(url)
        .slice(0, line)
        .findLast((text) => /^\/\/ \S+\.ts$/.test(text)) ?? ''
    )
  }
  const totals = { observer: 0, rest: 0 }
  const visit = ({ callFrame: { url, lineNumber, functionName }, hitCount = 0, children = [] }, within) => {
    const source = url.includes('/dist/chunks/chunk-') ? moduleAt(url, lineNumber) : url
    // `during` only calls the run itself.
    const isObserver = source.includes('controller/observe/') && functionName !== 'during'
    const side = source.includes('metrics.ts') ? 'rest' : isObserver ? 'observer' : within
    if (functionName !== '(idle)') totals[side] += hitCount
    for (const id of children) visit(byId.get(id), side)
  }
  visit(nodes[0], 'rest')
  return totals.observer / totals.rest
}

const commands = {
  ready: () => 0,
  join: () => manager.start().then(() => 0),
  async mirror() {
    controller = manager.controller(Mirror, reconcile, { concurrency: 4 })
    await manager.start()
    return 0
  },
  runs: () => runs,
  trigger: () => Number(controller.trigger()),
  shards: () => manager.stats().shards.length,
  leave: () => manager.stop().then(() => 0),
  heap() {
    setFlagsFromString('--expose-gc')
    runInNewContext('gc(); gc()')
    const { heapUsed, arrayBuffers } = process.memoryUsage()
    return heapUsed + arrayBuffers
  },
  async profile() {
    profiler = new (await import('node:inspector/promises')).Session()
    profiler.connect()
    // At the default of 1 ms, the observer gets too few samples to tell 2.5% from 3%.
    await profiler.post('Profiler.setSamplingInterval', { interval: 250 })
    for (const method of ['enable', 'start']) await profiler.post(`Profiler.${method}`)
    return 0
  },
  observer: async () => observersShare((await profiler.post('Profiler.stop')).profile),
}

for await (const line of createInterface({ input: process.stdin })) console.log(await commands[line]())
