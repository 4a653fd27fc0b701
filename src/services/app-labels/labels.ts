import { type AdmissionRequest, jsonPointer, type PatchOperation } from '../../index.js'
import type { ExtraLabels } from './extra-labels.js'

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

/**
 * The labels that an update must leave as they were, with those values. Extra ones count only where they were stamped,
 * since labels such as `app.kubernetes.io/managed-by` are also in use on other objects.
 */
function preserved({ oldObject }: AdmissionRequest, label: string, extra: ExtraLabels): [string, string | undefined][] {
  const old = oldObject?.metadata?.labels
  const creator = valueOf(old, label)
  const stamped = Object.entries(extra).filter(([key, value]) => creator !== undefined && valueOf(old, key) === value)
  return [[label, creator], ...stamped]
}

/** Whether the answer depends on who is asking. It does not for an update that leaves the labels as they were. */
export function dependsOnAuthor(request: AdmissionRequest, label: string, extra: ExtraLabels = {}): boolean {
  const { object, operation, subResource, kind } = request
  if (!object || subResource || REVIEW_GROUPS.has(kind?.group)) return false
  if (operation !== 'UPDATE') return !operation || operation === 'CREATE'
  return preserved(request, label, extra).some(([key, value]) => valueOf(object.metadata?.labels, key) !== value)
}

/** Stamps what an application creates. On an update, it puts back whatever the labels were. */
export function labelPatch(
  request: AdmissionRequest,
  label: string,
  application: string,
  extra: ExtraLabels = {},
): PatchOperation[] {
  const metadata = request.object?.metadata
  const wanted =
    request.operation === 'UPDATE'
      ? preserved(request, label, extra)
      : Object.entries({ [label]: application, ...extra })
  const operations = wanted.flatMap(([key, value]): PatchOperation[] => {
    const present = valueOf(metadata?.labels, key)
    const path = jsonPointer('metadata', 'labels', key)
    if (value === present) return []
    return [
      value === undefined ? { op: 'remove', path } : { op: present === undefined ? 'add' : 'replace', path, value },
    ]
  })
  if (operations.length > 0 && !metadata?.labels) operations.unshift({ op: 'add', path: '/metadata/labels', value: {} })
  if (operations.length > 0 && !metadata) operations.unshift({ op: 'add', path: '/metadata', value: {} })
  return operations
}
