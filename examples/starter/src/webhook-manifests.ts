import { type Client, createAdmissionServer } from 'kube-deputy'
import * as kinds from 'kube-deputy/kinds'
import type { Manifest } from 'kube-deputy/packaging'
import { install, until } from 'kube-deputy/testing'
import { NAME } from './controller.js'
import { addRoutes } from './webhooks.js'

const service = { namespace: NAME, name: `${NAME}-webhook` }

/** The way from the API server to the routes of webhooks.ts. The running server fills in `caBundle`. */
function route(spec: kinds.ServiceSpec, port: number): Manifest[] {
  const server = createAdmissionServer()
  addRoutes(server)
  const configurations = server.configurations({ name: NAME, service: { ...service, port } })
  return [{ ...kinds.Service, metadata: service, spec }, ...configurations]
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
export async function routeLocally(admin: Client, port = 9443): Promise<void> {
  const objects = route({ type: 'ExternalName', externalName: '127.0.0.1' }, port)
  await install(admin, objects)
  for (const kind of [kinds.MutatingWebhookConfiguration, kinds.ValidatingWebhookConfiguration]) {
    const stored = (): Promise<kinds.ValidatingWebhookConfiguration | undefined> => admin.get(kind, { name: NAME })
    if (!objects.some((object) => object.kind === kind.kind)) await admin.delete(kind, { name: NAME })
    else await until(async () => (await stored())?.webhooks?.every(({ clientConfig }) => clientConfig.caBundle))
  }
}
