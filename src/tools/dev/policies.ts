import { type Inspection, createManager } from '../../index.js'
import { ConfigMap, RoleBinding } from '../../kinds/index.js'
import {
  MANAGER_SETTINGS,
  PLACEMENT_LABEL,
  PlacementDecision,
  Policy,
  TEMPLATE_ERROR_ANNOTATION,
  addPolicies,
  crds,
} from '../../services/policies/index.js'
import { runText } from '../explain/index.js'
import type { Demo } from './demo.js'

interface SiteDefinition {
  readonly metadata?: { readonly annotations?: Readonly<Record<string, string>> }
  readonly spec?: { readonly 'object-templates'?: readonly { objectDefinition: { spec: { location: string } } }[] }
}

const CLUSTERS = ['chicago', 'lisbon']
const REPLICA = 'platform.site-settings'
const REFUSED = 'an error: the account may not read the ConfigMap'

function siteOf(replica: Policy | undefined): string | undefined {
  const definition: SiteDefinition | undefined = replica?.spec['policy-templates']?.[0]?.objectDefinition
  const error = definition?.metadata?.annotations?.[TEMPLATE_ERROR_ANNOTATION]
  if (error) return error.includes('is forbidden') ? REFUSED : error
  return definition?.spec?.['object-templates']?.[0]?.objectDefinition.spec.location
}

export const demo: Demo = {
  name: 'policies',
  summary: "each cluster's copy of a policy follows what its account can read",
  suggestions: [
    'get policies -A',
    `patch configmap sites -n inventory -p '{"data":{"lisbon":"Montijo"}}'`,
    `get policy ${REPLICA} -n lisbon -o yaml`,
  ],
  async run(ctx) {
    const { client } = ctx
    await ctx.apply(crds)
    await ctx.applyExample('policies')
    const decision = { namespace: 'platform', name: 'all-sites-decision-1' }
    await ctx.apply([{ ...PlacementDecision, metadata: { ...decision, labels: { [PLACEMENT_LABEL]: 'all-sites' } } }])
    const decisions = CLUSTERS.map((clusterName) => ({ clusterName, reason: '' }))
    await client.patch(PlacementDecision, decision, { status: { decisions } }, { subresource: 'status' })

    const manager = createManager({ ...MANAGER_SETTINGS, client, logger: ctx.log, debug: { port: 0 } })
    ctx.onStop(() => manager.stop())
    await addPolicies(manager)
    await manager.start()

    const site = (namespace: string) => async () => siteOf(await client.get(Policy, { namespace, name: REPLICA }))
    await ctx.check("chicago's replica", "O'Hare: gate #1", site('chicago'))
    await ctx.check("lisbon's replica", 'Portela: gate #7', site('lisbon'))
    await client.patch(ConfigMap, { namespace: 'inventory', name: 'sites' }, { data: { chicago: 'Midway: gate #4' } })
    await ctx.check("chicago's, after the ConfigMap changes", 'Midway: gate #4', site('chicago'))
    const root = { namespace: 'platform', name: 'site-settings' }
    await client.patch(Policy, root, { metadata: { labels: { reviewed: 'yes' } } })
    const inspect = (): Inspection => manager.inspect(Policy, root, { controller: 'root-policy-spec' })
    await ctx.check('why the policy last ran, after a label is added', '/metadata/labels', async () => {
      const { state, runs } = inspect()
      return state === 'idle' ? runs[0]?.causes[0]?.fields?.join() : state
    })
    const url = `http://127.0.0.1:${manager.stats().debugPort}`
    const command = `deputy explain run Policy/${root.name} -n ${root.namespace} --controller root-policy-spec --url ${url}`
    ctx.show(`\n$ ${command}\n${runText({ kind: 'Policy', key: root, ...inspect() })}`)
    await client.delete(RoleBinding, { namespace: 'inventory', name: 'read-sites' })
    await ctx.check("after the account's right is revoked", REFUSED, site('chicago'))
    await ctx.applyExample('policies/2-account.yaml')
    await ctx.check('after it is granted again', 'Midway: gate #4', site('chicago'))
  },
}
