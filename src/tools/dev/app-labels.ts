import { ConfigMap } from '../../kinds/index.js'
import { DEFAULT_LABEL } from '../../services/app-labels/labels.js'
import { appLabelsWebhook, startAppLabels } from '../../services/app-labels/service.js'
import type { Demo } from './demo.js'
import { runWebhookDemo } from './webhook.js'

const namespace = 'blog'
const username = `system:serviceaccount:${namespace}:wordpress-operator`

function labelOf(object: ConfigMap | undefined): string | undefined {
  const value = object?.metadata.labels?.[DEFAULT_LABEL]
  return object && (value ? `${DEFAULT_LABEL}=${value}` : 'no label')
}

export const demo: Demo = {
  name: 'app-labels',
  summary: 'whatever an application creates is labelled with its name',
  suggestions: [
    `create configmap mine -n ${namespace} --as ${username}`,
    `get configmaps -n ${namespace} --show-labels`,
  ],
  async run(ctx) {
    const { client } = ctx
    const applied = await ctx.applyExample('app-labels')
    const uid = applied.find(({ kind }) => kind === 'ServiceAccount')?.metadata.uid ?? ''
    const createAsApplication = async (name: string, dryRun?: 'All'): Promise<ConfigMap> =>
      (await client.request({
        method: 'POST',
        path: `/api/v1/namespaces/${namespace}/configmaps`,
        query: { dryRun },
        headers: { 'impersonate-user': username, 'impersonate-uid': uid },
        body: { ...ConfigMap, metadata: { name } },
      })) as ConfigMap
    const stored = async (name: string): Promise<string | undefined> =>
      labelOf(await client.get(ConfigMap, { namespace, name }))

    await runWebhookDemo(ctx, namespace, appLabelsWebhook([namespace]), (options) =>
      startAppLabels({ ...options, namespaces: [namespace] }),
    )
    await ctx.check('the API server calls the webhook', 'yes', async () =>
      labelOf(await createAsApplication('probe', 'All')) === 'no label'
        ? 'no; can it reach 127.0.0.1 on this machine?'
        : 'yes',
    )
    await client.delete(ConfigMap, { namespace, name: 'wordpress-settings' })
    await createAsApplication('wordpress-settings')
    await ctx.apply([{ ...ConfigMap, metadata: { namespace, name: 'notes' } }])
    await ctx.check("a ConfigMap created by wordpress's account", `${DEFAULT_LABEL}=wordpress`, () =>
      stored('wordpress-settings'),
    )
    await ctx.check('one created by an administrator', 'no label', () => stored('notes'))
  },
}
