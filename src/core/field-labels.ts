import type { KubeObject } from './object.js'

interface FieldLabel {
  /** Where the value is: the first of these paths that has one. Default: the label itself. */
  readonly paths?: readonly string[]
  /** What the server compares when JSON leaves the field out. Default: the empty text. */
  readonly zero?: string
}

/**
 * A field label is a name that the server computes a value for. Most are the value's path, as all those of custom
 * resources are. These are the built-in ones that are not, or that are not text, by API version and kind.
 */
const FIELD_LABELS: Readonly<Record<string, FieldLabel>> = {
  'batch/v1 Job status.successful': { paths: ['status.succeeded'], zero: '0' },
  'v1 ReplicationController status.replicas': { zero: '0' },
  'v1 Event source': { paths: ['source.component', 'reportingComponent'] },
  'v1 Node spec.unschedulable': { zero: 'false' },
  'v1 Pod spec.host': { paths: ['spec.nodeName'] },
  'v1 Pod spec.hostNetwork': { zero: 'false' },
  // The server accepts this label, and gives it no value.
  'v1 Pod status.podIPs': { paths: [] },
}

/** The text that the API server compares a field selector with. */
export function fieldValue(object: KubeObject, label: string): string {
  const { paths = [label], zero = '' } = FIELD_LABELS[`${object.apiVersion} ${object.kind} ${label}`] ?? {}
  for (const path of paths) {
    let found: unknown = object
    for (const step of path.split('.')) found = (found as Record<string, unknown> | undefined)?.[step]
    if (found != null && found !== '') return `${found as string}`
  }
  return zero
}
