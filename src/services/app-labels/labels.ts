import { type AdmissionRequest, jsonPointer, type PatchOperation } from '../../index.js'

export const DEFAULT_LABEL = 'app.kubernetes.io/created-by'

/** Their kinds are questions rather than objects, and a label can get them refused. */
const REVIEW_GROUPS = new Set(['authorization.k8s.io', 'authentication.k8s.io'])

type Labels = Readonly<Record<string, string>> | undefined

/** The application that an account belongs to. An empty label counts as absent. */
export function applicationOf(labels: Labels): string | undefined {
  return labels?.['app.kubernetes.io/name'] || labels?.['juju-app'] || undefined
}

function valueOf(labels: Labels, label: string): string | undefined {
  return labels && Object.hasOwn(labels, label) ? labels[label] : undefined
}

/** Whether the answer depends on who is asking. It does not for an update that leaves the label as it was. */
export function dependsOnAuthor(request: AdmissionRequest, label: string): boolean {
  const { object, oldObject, operation, subResource, kind } = request
  if (!object || subResource || REVIEW_GROUPS.has(kind?.group)) return false
  if (operation !== 'UPDATE') return !operation || operation === 'CREATE'
  return valueOf(object.metadata?.labels, label) !== valueOf(oldObject?.metadata?.labels, label)
}

/** Stamps what an application creates. On an update, it puts back whatever the label was. */
export function labelPatch(request: AdmissionRequest, label: string, application: string): PatchOperation[] {
  const metadata = request.object?.metadata
  const present = valueOf(metadata?.labels, label)
  const wanted = request.operation === 'UPDATE' ? valueOf(request.oldObject?.metadata?.labels, label) : application
  const path = jsonPointer('metadata', 'labels', label)
  if (wanted === present) return []
  if (wanted === undefined) return [{ op: 'remove', path }]
  const operations: PatchOperation[] = []
  if (!metadata) operations.push({ op: 'add', path: '/metadata', value: {} })
  if (!metadata?.labels) operations.push({ op: 'add', path: '/metadata/labels', value: {} })
  return [...operations, { op: present === undefined ? 'add' : 'replace', path, value: wanted }]
}
