import { defineResource } from 'kube-deputy'
import { Quantity, ResourceRequirements } from 'kube-deputy/schemas'
import { z } from 'zod'

const count = z.int().min(0).max(9)
const hours = z.int().min(1).max(720)
const storage = Quantity.meta({
  'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'the storage cannot change' }],
})

export const Database = defineResource({
  group: 'example.com',
  kind: 'Database',
  version: 'v1',
  spec: z.object({
    replicas: count.default(1),
    storage,
    resources: ResourceRequirements.optional(),
    configMapName: z.string().min(1).optional().describe('Settings for the pods, which restart when they change.'),
    backup: z.object({ everyHours: hours }).optional(),
  }),
  status: z.object({
    replicas: z.int().optional(),
    selector: z.string().optional(),
    bucket: z.string().optional(),
    lastBackup: z.iso.datetime().optional(),
  }),
  conditions: true,
  scale: { replicas: '.spec.replicas', statusReplicas: '.status.replicas', selector: '.status.selector' },
  // A StatefulSet's name becomes part of a label's value.
  validations: [{ rule: "self.metadata.name.matches('^[a-z][-a-z0-9]{0,51}$')", message: 'use a short DNS label' }],
  printerColumns: [{ name: 'Last backup', jsonPath: '.status.lastBackup' }],
  olderVersions: {
    // It has no resources and no ConfigMap. Both survive a write through it.
    v1alpha1: {
      deprecated: true,
      spec: z.object({ size: count, disk: storage, backupHours: hours.optional() }),
      up: ({ spec: { size, disk, backupHours } }) => ({
        spec: { replicas: size, storage: disk, backup: backupHours ? { everyHours: backupHours } : undefined },
      }),
      down: ({ spec }) => ({ spec: { size: spec.replicas, disk: spec.storage, backupHours: spec.backup?.everyHours } }),
    },
  },
})
export type Database = ReturnType<typeof Database.parse>
