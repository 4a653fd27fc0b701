// The mirror controller, for the benchmarks that drive it. It answers each line of its input with a number.
import { createInterface } from 'node:readline'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { createManager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { Mirror } from './mirror.js'

const { asAccount, leaderElection } = JSON.parse(process.argv[2])
const manager = createManager({ name: 'mirror', leaderElection, logLevel: 'warn' })
let [runs, controller, running] = [0]

async function reconcile(mirror, ctx) {
  const actor = asAccount ? ctx.as(mirror.spec.serviceAccountName) : ctx
  const source = await actor.get(ConfigMap, mirror.spec.from)
  const { name, namespace } = mirror.metadata
  await actor.apply(ConfigMap, { metadata: { name, namespace }, data: source.data }, { owner: mirror })
  await ctx.patchStatus({ keys: Object.keys(source.data).length })
  runs++
}

/** As a program does it, and so with the settings that `run` makes. */
function start() {
  running ??= manager.run()
  return manager.start()
}

const commands = {
  ready: () => 0,
  join: () => start().then(() => 0),
  async mirror() {
    controller = manager.controller(Mirror, reconcile, { concurrency: 4 })
    await start()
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
}

for await (const line of createInterface({ input: process.stdin })) console.log(await commands[line]())
