import { isRecord, type Reviewed } from '../../index.js'
import type { Pod } from '../../kinds/index.js'

export type ReviewedPod = Reviewed<Pod>

function isObjectList(value: unknown): value is readonly Record<string, unknown>[] | null | undefined {
  return value == null || (Array.isArray(value) && value.every(isRecord))
}

/** Checks the parts of a pod that the mutation reads. Returns the problem, if there is one. */
export function podProblem(pod: unknown): string | undefined {
  if (!isRecord(pod)) return 'the review has no pod'
  const spec = pod.spec ?? {}
  if (!isRecord(spec)) return "the pod's spec must be an object"
  if (typeof (spec.serviceAccountName ?? '') !== 'string') return 'spec.serviceAccountName must be a string'
  if (!isObjectList(spec.volumes)) return 'spec.volumes must be a list of objects'
  for (const field of ['initContainers', 'containers']) {
    const containers = spec[field]
    if (!isObjectList(containers)) return `spec.${field} must be a list of objects`
    for (const { env, volumeMounts, volumeDevices } of containers ?? []) {
      if (isObjectList(env) && isObjectList(volumeMounts) && isObjectList(volumeDevices)) continue
      return `env, volumeMounts and volumeDevices in spec.${field} must be lists of objects`
    }
  }
  return undefined
}

export function isWindows({ spec }: ReviewedPod): boolean {
  const { os, nodeSelector } = spec
  return (
    os?.name === 'windows' ||
    nodeSelector?.['kubernetes.io/os'] === 'windows' ||
    nodeSelector?.['beta.kubernetes.io/os'] === 'windows'
  )
}
