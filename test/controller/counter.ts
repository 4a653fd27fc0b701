// A controller process for the shard tests. Each run raises its ConfigMap's counter, on condition that the value that it
// read is still the stored one. So a run beside another, or on a stale cache, shows in the journal.
import { appendFileSync } from 'node:fs'
import { createManager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'

const [identity, namespace = '', journal = '', shards] = process.argv.slice(2)
const timing = { leaseDurationMs: 6000, renewDeadlineMs: 4500, retryMs: 300 }
const manager = createManager({
  name: 'counter',
  namespaces: [namespace],
  leaderElection: { identity, shards: shards ? Number(shards) : undefined, ...timing },
})
manager.controller(
  ConfigMap,
  async ({ metadata, data }, ctx) => {
    const note = (what: string) => appendFileSync(journal, `${identity} ${metadata.name} ${what}\n`)
    const path = '/data/count'
    const raise = [
      { op: 'test', path, value: data?.count },
      { op: 'add', path, value: `${Number(data?.count) + 1}` },
    ]
    await ctx.patch(ConfigMap, metadata, raise).then(
      () => note('raised'),
      (error) => error.code === 422 && !ctx.signal.aborted && note('stale'),
    )
    return { requeueAfterMs: 500 }
  },
  { concurrency: 4 },
)
await Promise.all([manager.run(), manager.start().then(() => process.send?.('started'))])
