// How the server stores the values of built-in kinds, as far as that is certain. What is not known here costs one apply.
import { isRecord, jsonEqual } from '../../core/json.js'
import { parseQuantity } from '../../core/quantity.js'

const QUANTITY = /\/(resources\/(limits|requests)\/.+|spec\/hard\/.+|emptyDir\/sizeLimit|resourceFieldRef\/divisor)$/
/** These have keys of any name. */
const FREE_FORM =
  /\/(labels|annotations|matchLabels|nodeSelector|selector|options|volumeAttributes)\/|^\/(data|binaryData|parameters|spec\/versions)/
const RBAC = 'rbac.authorization.k8s.io'

/** The defaults within lists and objects that are owned whole, by the end of their paths. */
const DEFAULTS: readonly (readonly [path: RegExp, value: unknown])[] = [
  [/\/fieldRef\/apiVersion$/, 'v1'],
  [/\/resourceFieldRef\/divisor$/, '0'],
  [/\/serviceAccountToken\/expirationSeconds$/, 3600],
  [/^\/(roleRef|subjects)\/apiGroup$/, RBAC],
  [/^\/webhooks\/rules\/scope$/, '*'],
  [/^\/spec\/(ingress|egress)\/ports\/protocol$/, 'TCP'],
  [/^\/spec\/volumeClaimTemplates\/apiVersion$/, 'v1'],
  [/^\/spec\/volumeClaimTemplates\/kind$/, 'PersistentVolumeClaim'],
  [/^\/spec\/volumeClaimTemplates\/metadata\/creationTimestamp$/, null],
  [/^\/spec\/volumeClaimTemplates\/spec\/volumeMode$/, 'Filesystem'],
  [/^\/spec\/volumeClaimTemplates\/status$/, { phase: 'Pending' }],
]

/** Fields that the server leaves out when they are empty. Of many others, `false` or `0` differs from nothing. */
const OMITTED =
  /\/(host(Network|PID|IPC)|stdin|tty|(volumeMounts|persistentVolumeClaim)\/(readOnly|subPath)|(env|tolerations)\/value|initialDelaySeconds|minReadySeconds|paused|publishNotReadyAddresses|priorityClassName|preserveUnknownFields)$/

const isEmpty = (value: unknown): boolean =>
  typeof value === 'object' && value !== null && Object.keys(value).length === 0

/** Whether a value that its manager owns whole would be stored as it is now. */
export function isStoredAs(draft: unknown, stored: unknown, path: string): boolean {
  return (stored === undefined && isEmpty(draft)) || isSame(draft, stored, path)
}

function isSame(draft: unknown, stored: unknown, path: string): boolean {
  if (jsonEqual(draft, stored)) return true
  if (FREE_FORM.test(path)) return false
  if (draft === undefined) return DEFAULTS.some(([end, value]) => end.test(path) && jsonEqual(value, stored))
  if (stored === undefined) return !draft && (OMITTED.test(path) || path === '/subjects/apiGroup')
  if (Array.isArray(draft)) {
    const isAsLong = Array.isArray(stored) && stored.length === draft.length
    return isAsLong && draft.every((item, at) => isSame(item, stored[at], path))
  }
  if (!isRecord(draft)) return typeof stored === 'string' && QUANTITY.test(path) && isSameAmount(draft, stored)
  const names = isRecord(stored) && Object.keys({ ...stored, ...draft })
  return names && names.every((name) => isSame(draft[name], stored[name], `${path}/${name}`))
}

function isSameAmount(draft: unknown, stored: string): boolean {
  const amount = parseQuantity(draft)
  return amount <= Number.MAX_SAFE_INTEGER && amount === parseQuantity(stored)
}
