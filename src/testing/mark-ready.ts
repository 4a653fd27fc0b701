import type { Client } from '../client/index.js'
import { ConfigError } from '../core/errors.js'
import { isBuiltIn, type Kind, type KubeObject, keyText, type ObjectKey } from '../core/object.js'
import type { PodSpec } from '../kinds/index.js'
import type { Patch } from '../core/patch.js'
import { eventually } from '../support/eventually.js'

interface Workload extends KubeObject {
  readonly spec?: Partial<PodSpec> & {
    readonly replicas?: number
    readonly completions?: number
    readonly resources?: { readonly requests?: object }
    readonly accessModes?: readonly string[]
  }
  readonly status?: { readonly startTime?: string; readonly conditions?: readonly { readonly type: string }[] }
}

/** The status that a kind's own controller, or the kubelet, writes when all is well. */
function readyStatus({ apiVersion, kind, metadata, spec = {}, status }: Workload, now: string): object | undefined {
  const { generation: observedGeneration, name } = metadata
  const { replicas = 1 } = spec
  const { startTime = now, conditions: present = [] } = status ?? {}
  const conditions = (types: string[], more: object = {}): object[] => [
    ...present.filter(({ type }) => !types.includes(type)),
    ...types.map((type) => ({
      type,
      status: 'True',
      reason: 'MarkedReady',
      message: '',
      lastTransitionTime: now,
      ...more,
    })),
  ]
  const counts = { observedGeneration, replicas, readyReplicas: replicas, availableReplicas: replicas }
  if (!isBuiltIn({ apiVersion, kind })) return { conditions: conditions(['Ready'], { observedGeneration }) }
  switch (kind) {
    case 'Deployment':
      return {
        ...counts,
        updatedReplicas: replicas,
        unavailableReplicas: 0,
        conditions: conditions(['Available', 'Progressing']),
      }
    case 'ReplicaSet':
      return { ...counts, fullyLabeledReplicas: replicas }
    case 'StatefulSet': {
      const revision = `${name}-${observedGeneration}`
      const revisions = { currentRevision: revision, updateRevision: revision }
      return { ...counts, ...revisions, currentReplicas: replicas, updatedReplicas: replicas }
    }
    case 'DaemonSet': {
      const scheduled = { desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1 }
      return { observedGeneration, ...scheduled, numberReady: 1, numberAvailable: 1, numberMisscheduled: 0 }
    }
    case 'Job': {
      const done = conditions(['SuccessCriteriaMet', 'Complete'])
      return { startTime, completionTime: now, active: 0, succeeded: spec.completions ?? 1, conditions: done }
    }
    case 'Pod': {
      const state = { ready: true, started: true, restartCount: 0, imageID: '', state: { running: { startedAt: now } } }
      const containerStatuses = spec.containers?.map(({ name, image }) => ({ name, image, ...state }))
      const all = conditions(['PodScheduled', 'Initialized', 'ContainersReady', 'Ready'])
      return { phase: 'Running', startTime, containerStatuses, conditions: all }
    }
    case 'PersistentVolumeClaim':
      return { phase: 'Bound', accessModes: spec.accessModes, capacity: spec.resources?.requests }
    default:
      return undefined
  }
}

export async function markReady<T extends KubeObject>(client: Client, kind: Kind<T>, key: ObjectKey): Promise<T> {
  const object = await eventually(async () => {
    const found = await client.get(kind, key)
    if (!found) throw new Error(`the ${kind.kind} ${keyText(key)} does not exist`)
    return found as KubeObject
  })
  const status = readyStatus(object, new Date().toISOString().replace(/\.\d+/, ''))
  if (!status) throw new ConfigError(`it is not known what makes a ${kind.kind} ready; patch its status instead`)
  return client.patch(kind, key, { status } as object as Patch<T>, { subresource: 'status' })
}
