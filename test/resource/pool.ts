import { defineResource } from 'kube-deputy'
import { z } from 'zod'

const names = { group: 'example.com', kind: 'Pool', conditions: true }
const oldSpec = z.object({
  size: z.int().min(0).max(99),
  users: z.array(z.string().min(1)).optional(),
  legacy: z.string().optional(),
})
const oldStatus = z.object({ up: z.int().optional() })

/** The release before there was a v1. */
export const OldPool = defineResource({ ...names, version: 'v1alpha1', spec: oldSpec, status: oldStatus })

export const Pool = defineResource({
  ...names,
  version: 'v1',
  spec: z.object({
    replicas: z.int().min(0).max(99),
    tier: z.enum(['small', 'large']).default('small'),
    backup: z.object({ everyHours: z.int(), keep: z.int().optional() }).optional(),
    users: z.array(z.object({ name: z.string().min(1), admin: z.boolean().optional() })).optional(),
  }),
  status: z.object({ replicas: z.int().optional(), selector: z.string().optional() }),
  scale: { replicas: '.spec.replicas', statusReplicas: '.status.replicas', selector: '.status.selector' },
  olderVersions: {
    v1alpha1: {
      spec: oldSpec,
      status: oldStatus,
      deprecated: 'use example.com/v1',
      scale: { replicas: '.spec.size', statusReplicas: '.status.up' },
      up({ metadata, spec, status }) {
        if (metadata.labels?.unconvertible) throw new Error('the label forbids it')
        const users = spec.users?.map((name) => ({ name }))
        return { spec: { replicas: spec.size, users }, status: { replicas: status?.up } }
      },
      down: ({ spec, status }) => ({
        spec: { size: spec.replicas, users: spec.users?.map(({ name }) => name) },
        status: { up: status?.replicas },
      }),
    },
  },
})
