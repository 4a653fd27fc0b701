import { Pod, ServiceAccount } from '../../kinds/index.js'
import { defaultSettings } from '../../services/pod-identity/aws/settings.js'
import { AUTHORITY_HOSTS, AZURE_AUDIENCE } from '../../services/pod-identity/azure/provider.js'
import { defaultGcpSettings } from '../../services/pod-identity/gcp/provider.js'
import { podIdentityWebhook, startPodIdentity } from '../../services/pod-identity/service.js'
import type { Demo } from './demo.js'
import { runWebhookDemo } from './webhook.js'

const namespace = 'shop'
const ROLE = 'arn:aws:iam::111122223333:role/'

const clouds = {
  aws: defaultSettings,
  azure: { tenantId: 'example.com', authorityHost: AUTHORITY_HOSTS.AzurePublicCloud, audience: AZURE_AUDIENCE },
  gcp: defaultGcpSettings,
}

function variableOf(pod: Pod | undefined, variable: string, container = 0): string | undefined {
  return pod?.spec.containers[container]?.env?.find(({ name }) => name === variable)?.value
}

function roleOf(pod: Pod | undefined, container = 0): string | undefined {
  return pod && (variableOf(pod, 'AWS_ROLE_ARN', container) ?? 'no role')
}

export const demo: Demo = {
  name: 'pod-identity',
  summary: "pods get their service account's current AWS, Azure and Google identities",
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
    await runWebhookDemo(ctx, namespace, podIdentityWebhook(clouds), (options) =>
      startPodIdentity({ ...options, clouds }),
    )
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
    const mover = (variable: string) => async () => variableOf(await stored('mover'), variable)
    await ctx.check('pod mover, in AWS', `${ROLE}mover`, mover('AWS_ROLE_ARN'))
    await ctx.check('in Azure', '00000000-0000-0000-0000-000000000001', mover('AZURE_CLIENT_ID'))
    await ctx.check("and in Google's project", 'shop', mover('CLOUDSDK_CORE_PROJECT'))

    await client.delete(Pod, { namespace, name: 'uploader-2' }, { gracePeriodSeconds: 0 })
    const annotations = { 'eks.amazonaws.com/role-arn': `${ROLE}archiver` }
    await client.patch(ServiceAccount, { namespace, name: 'uploader' }, { metadata: { annotations } })
    await create('uploader-2')
    await ctx.check('a pod created the moment the role changed', `${ROLE}archiver`, async () =>
      roleOf(await stored('uploader-2')),
    )
  },
}
