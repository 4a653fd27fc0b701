import * as kinds from 'kube-deputy/kinds'
import { type TestCluster, until } from 'kube-deputy/testing'
import { Bundle } from './bundle.js'
import { NAME } from './controller.js'

type Manifest = { apiVersion: string; kind: string; [field: string]: unknown }

const service = { namespace: NAME, name: `${NAME}-webhook` }
const { group, names } = Bundle.crd.spec

/** The manager's own readiness waits for its caches, which may in turn need a conversion webhook. */
export const webhookContainer: Partial<kinds.Container> = {
  readinessProbe: { httpGet: { scheme: 'HTTPS', path: '/readyz', port: 9443 }, periodSeconds: 2 },
}

/** The server fills in `caBundle`. */
function webhook(verb: string, port: number): kinds.ValidatingWebhook {
  return {
    name: `${verb}.${names.plural}.${group}`,
    clientConfig: { service: { ...service, port, path: `/${verb}` } },
    rules: [{ operations: ['CREATE', 'UPDATE'], apiGroups: [group], apiVersions: ['v1'], resources: [names.plural] }],
    failurePolicy: 'Fail',
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  }
}

/** The way from the API server to the webhooks. */
function route(spec: kinds.ServiceSpec, port: number): Manifest[] {
  const metadata = { name: NAME }
  return [
    { ...kinds.Service, metadata: service, spec },
    { ...kinds.MutatingWebhookConfiguration, metadata, webhooks: [webhook('mutate', port)] },
    { ...kinds.ValidatingWebhookConfiguration, metadata, webhooks: [webhook('validate', port)] },
  ]
}

export function webhookManifests(selector: Record<string, string>): Manifest[] {
  // It starts empty, so that the controller needs no right to create Secrets.
  const secret = { ...kinds.Secret, metadata: { namespace: NAME, name: `${NAME}-tls` } }
  return [secret, ...route({ selector, ports: [{ port: 443, targetPort: 9443 }] }, 443)]
}

export function isRoute({ kind, metadata }: Manifest): boolean {
  return kind.endsWith('WebhookConfiguration') || metadata === service
}

/** A local cluster has no pods, so its route leads to a port of this machine. */
export async function routeLocally(cluster: TestCluster, port = 9443): Promise<void> {
  await cluster.install(...route({ type: 'ExternalName', externalName: '127.0.0.1' }, port))
  for (const kind of [kinds.MutatingWebhookConfiguration, kinds.ValidatingWebhookConfiguration]) {
    await until(async () => (await cluster.client.get(kind, { name: NAME }))?.webhooks?.[0]?.clientConfig.caBundle)
  }
}
