// A controller on the library alone, for what none of the services does: children with owners, and short-lived tokens.
// Each labelled ConfigMap wants the child that it names, and two of them may want the same one.
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { parseArgs } from 'node:util'

const text = { type: 'string' }
const options = { dist: text, kubeconfig: text, namespaces: text, shards: text }
const { dist, kubeconfig, namespaces, shards } = parseArgs({ options }).values
const { connect, createManager } = await import(pathToFileURL(join(dist, 'index.js')).href)

const ConfigMap = { apiVersion: 'v1', kind: 'ConfigMap' }
const client = connect({ kubeconfig })
const manager = createManager({
  name: 'owners',
  client,
  namespaces: namespaces.split(','),
  leaderElection: { shards: Number(shards) },
  accounts: { tokenLifetimeMs: 600_000 },
  logLevel: 'debug',
})

manager.controller(manager.cache.informer(ConfigMap, { labels: 'soak.example.com/owner' }), async (owner, ctx) => {
  // Without a field that stays its own, an orphan that is edited could not be told from a stranger's object.
  const metadata = { namespace: owner.metadata.namespace, name: owner.data.child, labels: { role: 'child' } }
  await ctx.apply(ConfigMap, { metadata, data: { value: owner.data.value } }, { owner })
})

// Held for the life of the process, so that its token must be renewed.
const keeper = manager.as({ namespace: client.namespace, name: 'keeper' })
const reading = setInterval(() => void keeper.request({ path: '/version' }).catch(() => {}), 5000)

await manager.run()
clearInterval(reading)
client.close()
