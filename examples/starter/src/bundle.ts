import { defineResource } from 'kube-deputy'
import { z } from 'zod'

/** One schema gives the TypeScript type, the check before each reconcile, and the CRD. */
export const Bundle = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Bundle',
  description: 'Merges ConfigMaps into one of its own name.',
  spec: z.object({
    serviceAccountName: z.string().describe('Reads the sources and writes the result.'),
    sources: z.array(z.object({ namespace: z.string(), name: z.string() })).describe('Later ones win.'),
  }),
  status: z.object({ keys: z.int().optional() }),
  conditions: true,
  printerColumns: [{ name: 'Keys', jsonPath: '.status.keys' }],
})
export type Bundle = ReturnType<typeof Bundle.parse>
