// What `npm run dev` starts after each save.
import { parseArgs } from 'node:util'
import { connect, type Manager, type ManagerOptions } from 'kube-deputy'
import { Namespace } from 'kube-deputy/kinds'
import { install } from 'kube-deputy/testing'
import { createController, NAME } from './controller.js'
import { startLocally } from './local.js'
import { manifests } from './manifests.js'

const text = { type: 'string' } as const
const { admin, account, context, port } = parseArgs({
  options: { admin: text, account: text, context: text, port: text },
}).values
const options: Partial<ManagerOptions> = { debug: { port: Number(port) }, drainTimeoutMs: 500 }

/** A real cluster gets the CRDs and nothing else. The controller acts as you, and stands by while a deployed one leads. */
async function startIn(named: string): Promise<Manager> {
  const client = connect({ context: named })
  const definitions = manifests('unused').filter(({ kind }) => kind === 'CustomResourceDefinition')
  await install(client, definitions)
  const isDeployed = await client.get(Namespace, { name: NAME })
  return createController({ ...options, client, leaderElection: isDeployed && { namespace: NAME } })
}

if (context) await (await startIn(context)).run()
else if (admin && account)
  await (await startLocally(connect({ kubeconfig: admin }), connect({ kubeconfig: account }), options)).run()
else throw new Error('start this with npm run dev')
