import type { AdmissionServer, WebhookRegistration } from 'kube-deputy'
import { Database } from './database.js'

const TIER = 'example.com/tier'
const PROTECTED = 'example.com/protected'

export function addWebhooks(server: AdmissionServer): void {
  server.convert({ path: '/convert', kind: Database })

  // Neither of these can be said in a CRD: its defaults are constants, and its rules do not see a deletion.
  server.mutate({ path: '/mutate', kind: Database, operations: ['CREATE'] }, (_, ctx) => {
    const { metadata, spec } = ctx.edit()
    if (spec && metadata.labels?.[TIER] === 'production') spec.backup ??= { everyHours: 24 }
  })
  server.validate({ path: '/validate', kind: Database, operations: ['DELETE'] }, ({ oldObject }, ctx) => {
    if (oldObject?.metadata.annotations?.[PROTECTED] === 'true') ctx.deny(`remove the annotation ${PROTECTED} first`)
  })
}

export const registrations: WebhookRegistration[] = [
  { type: 'conversion', name: Database.crd.metadata.name },
  { type: 'mutating', name: 'databases', webhooks: 'routes' },
  { type: 'validating', name: 'databases', webhooks: 'routes' },
]
