import type { AdmissionServer, WebhookDefinition, WebhookRegistration, WebhookRule } from 'kube-deputy'
import { Database } from './database.js'

const TIER = 'example.com/tier'
const PROTECTED = 'example.com/protected'

export function addWebhooks(server: AdmissionServer): void {
  server.convert({ path: '/convert', kind: Database })

  // Neither of these can be said in a CRD: its defaults are constants, and its rules do not see a deletion.
  server.mutate({ path: '/mutate', kind: Database }, ({ object }, ctx) => {
    if (object?.spec && object.metadata.labels?.[TIER] === 'production') ctx.edit().spec.backup ??= { everyHours: 24 }
  })
  server.validate({ path: '/validate', kind: Database }, ({ oldObject }, ctx) => {
    if (oldObject?.metadata.annotations?.[PROTECTED] === 'true') ctx.deny(`remove the annotation ${PROTECTED} first`)
  })
}

/** The API server converts a write of v1alpha1 for these. */
function webhook(verb: string, operations: WebhookRule['operations']): WebhookDefinition {
  const rules = [{ operations, apiGroups: ['example.com'], apiVersions: ['v1'], resources: ['databases'] }]
  return { name: `${verb}.databases.example.com`, path: `/${verb}`, rules }
}

export const registrations: WebhookRegistration[] = [
  { type: 'conversion', name: Database.crd.metadata.name },
  { type: 'mutating', name: 'databases', webhooks: [webhook('mutate', ['CREATE'])] },
  { type: 'validating', name: 'databases', webhooks: [webhook('validate', ['DELETE'])] },
]
