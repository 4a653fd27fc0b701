import { heapBytes } from '../../core/memory.js'
import { type AccountKey, type KubeObject, keyText } from '../../core/object.js'
import { shortName } from '../../core/short-name.js'

interface Binding extends KubeObject {
  readonly roleRef: { readonly kind: string; readonly name: string }
  readonly subjects?: readonly { readonly kind: string; readonly name: string; readonly namespace?: string }[]
}

/** What is kept of a binding. */
export interface Grant extends KubeObject {
  readonly role: string
  /** Whom it names: `namespace/name`, `namespace/` for all accounts there, or `/` for all accounts. */
  readonly audiences: readonly string[]
  /** Set where it names too many to keep. Every change to it is then taken to concern all accounts. */
  readonly isCrowded?: true
}

export const EVERY_ACCOUNT = '/'

/** For a RoleBinding, which tenants write. It is room for about a hundred accounts. */
const MAX_AUDIENCE_BYTES = 4096
// The lengths are bounded because a match keeps the whole of its text in memory.
const ACCOUNT_USER = /^system:serviceaccount:([^:]{1,63}):([^:]{1,253})$/
const NAMESPACE_GROUP = /^system:serviceaccounts:([^:]{1,63})$/

export function roleId(kind: string, namespace: string | undefined, name: string): string {
  return kind === 'ClusterRole' ? `/${shortName(name)}` : `${namespace}/${shortName(name)}`
}

export function grantOf({ metadata, roleRef, subjects = [] }: Binding): Omit<Grant, keyof KubeObject> {
  const audiences = subjects.flatMap(({ kind, name, namespace }) => {
    if (kind === 'ServiceAccount') return `${namespace || metadata.namespace}/${name}`
    if (kind === 'User') return ACCOUNT_USER.exec(name)?.slice(1).join('/') ?? []
    if (name === 'system:serviceaccounts' || name === 'system:authenticated') return EVERY_ACCOUNT
    const [, scope] = NAMESPACE_GROUP.exec(name) ?? []
    return scope ? `${scope}/` : []
  })
  const role = roleId(roleRef.kind, metadata.namespace, roleRef.name)
  const isCrowded = metadata.namespace !== undefined && heapBytes(audiences) > MAX_AUDIENCE_BYTES
  return isCrowded ? { role, audiences: [EVERY_ACCOUNT], isCrowded } : { role, audiences }
}

/** Whose rights differ between two versions of a binding. */
export function audiencesChanged(previous: Grant | undefined, current: Grant | undefined): string[] {
  if (previous?.isCrowded || current?.isCrowded) return [EVERY_ACCOUNT]
  const [before, after] = [new Set(previous?.audiences), new Set(current?.audiences)]
  const all = [...new Set([...before, ...after])]
  return previous?.role === current?.role ? all.filter((audience) => before.has(audience) !== after.has(audience)) : all
}

export function includesAccount(audience: string, account: AccountKey): boolean {
  return audience === EVERY_ACCOUNT || audience === `${account.namespace}/` || audience === keyText(account)
}
