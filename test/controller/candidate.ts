// A controller process for the election tests. It appends the start and end of each reconcile to a shared file.
import { appendFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { createManager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'

const [identity, namespace = '', journal = ''] = process.argv.slice(2)
const manager = createManager({
  name: 'candidate',
  namespaces: [namespace],
  leaderElection: { identity, leaseDurationMs: 4000, renewDeadlineMs: 3000, retryMs: 200 },
  probes: { host: '127.0.0.1', port: 0 },
})
manager.controller(ConfigMap, async (configMap, ctx) => {
  appendFileSync(journal, `${identity}\n`)
  await ctx.as('worker').get(ConfigMap, configMap.metadata)
  await setTimeout(20)
  appendFileSync(journal, `${identity}\n`)
  return { requeueAfterMs: 1 }
})
await manager.run()
// Nothing calls exit: the process ends only if no watch, timer or socket is left.
