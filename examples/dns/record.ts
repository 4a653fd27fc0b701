import { defineResource } from 'kube-deputy'
import { z } from 'zod'

// A change to these would leave the old record behind, at a name or in an account that nothing remembers.
const fixed = { 'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'cannot be changed' }] }

export const DnsRecord = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'DnsRecord',
  description: 'One record at a DNS provider.',
  spec: z.object({
    name: z.string().max(253).meta(fixed),
    type: z.enum(['A', 'AAAA', 'CNAME', 'TXT']).meta(fixed),
    secretName: z.string().max(253).meta(fixed).describe("Holds the provider's token, under the key token."),
    value: z.string(),
    deletionPolicy: z.enum(['Delete', 'Retain']).default('Delete'),
    paused: z.boolean().default(false),
  }),
  status: z.object({ id: z.string().optional() }),
  conditions: true,
  printerColumns: [{ name: 'Value', jsonPath: '.spec.value' }],
})
export type DnsRecord = ReturnType<typeof DnsRecord.parse>
