import type { ObjectKey } from '../../core/object.js'
import { objectPath } from '../api/paths.js'
import type { PodRef } from './types.js'

export const DEFAULT_MAX_BYTES = 16 << 20

const PODS = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true, verbs: [] }

export function podKey(pod: PodRef): ObjectKey {
  return 'metadata' in pod ? pod.metadata : pod
}

export function podPath(pod: PodRef, subresource?: string): string {
  return objectPath(PODS, podKey(pod), subresource)
}

export function defaultContainer(pod: PodRef): string | undefined {
  return 'metadata' in pod ? pod.metadata.annotations?.['kubectl.kubernetes.io/default-container'] : undefined
}
