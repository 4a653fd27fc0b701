import { type AdmissionServer, type AdmissionServerOptions, createAdmissionServer, type Manager } from 'kube-deputy'
import { Bundle } from './bundle.js'
import { NAME } from './controller.js'

/** The manifests register whatever is routed here. */
export function addRoutes(server: AdmissionServer): void {
  // A default that depends on the object, which a CRD cannot express.
  server.mutate({ path: '/mutate', kind: Bundle }, ({ namespace }, ctx) => {
    for (const source of ctx.edit().spec?.sources ?? []) source.namespace ||= namespace
  })

  // The denials add up, so the author sees every mistake at once.
  server.validate({ path: '/validate', kind: Bundle }, ({ object, namespace }, ctx) => {
    for (const [at, source] of object?.spec.sources.entries() ?? []) {
      if (source.namespace === namespace && source.name === object?.metadata.name)
        ctx.deny('a Bundle cannot merge its own result', { field: `spec.sources[${at}]` })
    }
  })
}

/** Serves on every replica, with a certificate that the replicas issue, share and renew by themselves. */
export function addWebhooks(manager: Manager, options: Partial<AdmissionServerOptions> = {}): AdmissionServer {
  const { client, registry, log } = manager
  const { namespace } = client
  const server = createAdmissionServer({
    certificate: {
      client,
      secret: { namespace, name: `${NAME}-tls` },
      service: { namespace, name: `${NAME}-webhook` },
      registrations: [
        { type: 'mutating', name: NAME },
        { type: 'validating', name: NAME },
      ],
    },
    registry,
    logger: log,
    ...options,
  })
  addRoutes(server)
  manager.add(server)
  return server
}
