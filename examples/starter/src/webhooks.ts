import {
  type AdmissionServer,
  type AdmissionServerOptions,
  createAdmissionServer,
  type Manager,
  requireAccountAccess,
} from 'kube-deputy'
import { Bundle } from './bundle.js'
import { NAME } from './controller.js'

/** Serves on every replica, with a certificate that the replicas issue, share and renew by themselves. */
export function addWebhooks(manager: Manager, options: Partial<AdmissionServerOptions> = {}): AdmissionServer {
  const { client, registry, log } = manager
  const server = createAdmissionServer({
    certificate: {
      client,
      secret: { namespace: NAME, name: `${NAME}-tls` },
      service: { namespace: NAME, name: `${NAME}-webhook` },
      registrations: [
        { type: 'mutating', name: NAME },
        { type: 'validating', name: NAME },
      ],
    },
    registry,
    logger: log,
    ...options,
  })

  // A default that depends on the object, which a CRD cannot express.
  server.mutate({ path: '/mutate', kind: Bundle }, ({ namespace = '' }, ctx) => {
    for (const source of ctx.edit().spec?.sources ?? []) source.namespace ||= namespace
  })

  // A rule that depends on who asks. The admission policy in manifests.ts does the same without a webhook.
  server.validate(
    { path: '/validate', kind: Bundle },
    requireAccountAccess({ client, accounts: (bundle) => bundle.spec.serviceAccountName }),
  )

  manager.add(server)
  return server
}
