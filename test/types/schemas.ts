import { type DeepReadonly, defineResource } from 'kube-deputy'
import type * as kinds from 'kube-deputy/kinds'
import * as schemas from 'kube-deputy/schemas'
import { z } from 'zod'

type Parsed<Name extends keyof typeof schemas> = DeepReadonly<z.output<(typeof schemas)[Name]>>

export const template = (value: Parsed<'PodTemplateSpec'>): kinds.PodTemplateSpec => value
export const job = (value: Parsed<'JobSpec'>): kinds.JobSpec => value
export const service = (value: Parsed<'ServiceSpec'>): kinds.ServiceSpec => value
export const claim = (value: Parsed<'PersistentVolumeClaimSpec'>): kinds.PersistentVolumeClaim['spec'] => value
export const strategy = (value: Parsed<'DeploymentStrategy'>): kinds.DeploymentSpec['strategy'] => value
export const rule = (value: Parsed<'PolicyRule'>): kinds.PolicyRule => value

const spec = z.object({ resources: schemas.ResourceRequirements.omit({ claims: true }) })
const Database = defineResource({ group: 'example.com', version: 'v1', kind: 'Database', spec })
export const resources = (db: ReturnType<typeof Database.parse>): kinds.ResourceRequirements => db.spec.resources
