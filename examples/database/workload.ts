import { createHash } from 'node:crypto'
import type { Draft } from 'kube-deputy'
import type { ConfigMap, Service, StatefulSet } from 'kube-deputy/kinds'
import type { Database } from './database.js'

export const LABEL = 'example.com/database'

export function serviceOf({ metadata: { namespace, name } }: Database): Draft<Service> {
  const spec = { clusterIP: 'None', selector: { [LABEL]: name }, ports: [{ port: 5432 }] }
  return { metadata: { namespace, name }, spec }
}

export function statefulSetOf({ metadata, spec }: Database, config: ConfigMap | undefined): Draft<StatefulSet> {
  const { namespace, name } = metadata
  const labels = { [LABEL]: name }
  // A change of the template is what makes the pods restart.
  const digest = createHash('sha256').update(JSON.stringify(config?.data ?? {}))
  const container = {
    name: 'db',
    image: 'postgres:18',
    resources: spec.resources,
    env: [{ name: 'POSTGRES_PASSWORD', valueFrom: { secretKeyRef: { name, key: 'password' } } }],
    envFrom: config && [{ configMapRef: { name: config.metadata.name } }],
    readinessProbe: { exec: { command: ['pg_isready'] } },
    volumeMounts: [{ name: 'data', mountPath: '/var/lib/postgresql' }],
  }
  const claim = { accessModes: ['ReadWriteOnce' as const], resources: { requests: { storage: spec.storage } } }
  return {
    metadata: { namespace, name },
    spec: {
      replicas: spec.replicas,
      serviceName: name,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: { 'example.com/config': digest.digest('hex') } },
        spec: { containers: [container] },
      },
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
    },
  }
}

export function isRolledOut({ metadata, spec, status }: StatefulSet): boolean {
  const { observedGeneration, updatedReplicas = 0, readyReplicas = 0 } = status ?? {}
  return observedGeneration === metadata.generation && Math.min(updatedReplicas, readyReplicas) === spec?.replicas
}
