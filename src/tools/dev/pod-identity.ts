import { Pod, ServiceAccount } from '../../kinds/index.js'
import { podIdentityWebhook, startPodIdentity } from '../../services/pod-identity/service.js'
import type { Demo } from './demo.js'
import { runWebhookDemo } from './webhook.js'

const namespace = 'shop'
const ROLE = 'arn:aws:iam::111122223333:role/'

function roleOf(pod: Pod | undefined, container = 0): string | undefined {
  const variables = pod?.spec.containers[container]?.env
  return pod && (variables?.find(({ name }) => name === 'AWS_ROLE_ARN')?.value ?? 'no role')
}

export const demo: Demo = {
  name: 'pod-identity',
  summary: "pods get their service account's current AWS role",
  suggestions: [`get pod uploader -n ${namespace} -o yaml`],
  async run(ctx) {
    const { client } = ctx
    const stored = (name: string): Promise<Pod | undefined> => client.get(Pod, { namespace, name })
    const create = (name: string, dryRun = false): Promise<Pod> => {
      const containers = [{ name: 'app', image: 'registry.example.com/uploader:1.0' }]
      const spec = { serviceAccountName: 'uploader', containers }
      return client.create(Pod, { metadata: { namespace, name }, spec }, { dryRun })
    }

    await ctx.applyExample('pod-identity/accounts.yaml')
    await runWebhookDemo(ctx, namespace, podIdentityWebhook, startPodIdentity)
    // The API server learns of a registration through a watch of its own.
    await ctx.check('the API server calls the webhook', 'yes', async () =>
      roleOf(await create('probe', true)) === 'no role' ? 'no; can it reach 127.0.0.1 on this machine?' : 'yes',
    )
    await ctx.applyExample('pod-identity/pods.yaml')
    await ctx.check('pod uploader', `${ROLE}uploader`, async () => roleOf(await stored('uploader')))
    await ctx.check('its skipped container', 'no role', async () => roleOf(await stored('uploader'), 1))
    await ctx.check('pod storefront, whose account has no role', 'no role', async () =>
      roleOf(await stored('storefront')),
    )

    await client.delete(Pod, { namespace, name: 'uploader-2' }, { gracePeriodSeconds: 0 })
    const annotations = { 'eks.amazonaws.com/role-arn': `${ROLE}archiver` }
    await client.patch(ServiceAccount, { namespace, name: 'uploader' }, { metadata: { annotations } })
    await create('uploader-2')
    await ctx.check('a pod created the moment the role changed', `${ROLE}archiver`, async () =>
      roleOf(await stored('uploader-2')),
    )
  },
}
