import { type AccountKey, type KubeObject, keyText } from '../../core/object.js'

interface Binding extends KubeObject {
  readonly roleRef: { readonly kind: string; readonly name: string }
  readonly subjects?: readonly { readonly kind: string; readonly name: string; readonly namespace?: string }[]
}

/** What is kept of a binding. */
export interface Grant extends KubeObject {
  readonly role: string
  /** Whom it names: `namespace/name`, `namespace/` for all accounts there, or `/` for all accounts. */
  readonly audiences: readonly string[]
}

export const EVERY_ACCOUNT = '/'

export function roleId(kind: string, namespace: string | undefined, name: string): string {
  return kind === 'ClusterRole' ? `/${name}` : `${namespace}/${name}`
}

export function grantOf({ metadata, roleRef, subjects = [] }: Binding): Pick<Grant, 'role' | 'audiences'> {
  const audiences = subjects.flatMap(({ kind, name, namespace }) => {
    if (kind === 'ServiceAccount') return `${namespace || metadata.namespace}/${name}`
    if (kind === 'User') return /^system:serviceaccount:([^:]+):([^:]+)$/.exec(name)?.slice(1).join('/') ?? []
    if (name === 'system:serviceaccounts' || name === 'system:authenticated') return EVERY_ACCOUNT
    return name.startsWith('system:serviceaccounts:') ? `${name.split(':')[2]}/` : []
  })
  return { role: roleId(roleRef.kind, metadata.namespace, roleRef.name), audiences }
}

/** Whose rights differ between two versions of a binding. */
export function audiencesChanged(previous: Grant | undefined, current: Grant | undefined): string[] {
  const [before, after] = [new Set(previous?.audiences), new Set(current?.audiences)]
  const all = [...new Set([...before, ...after])]
  return previous?.role === current?.role ? all.filter((audience) => before.has(audience) !== after.has(audience)) : all
}

export function includesAccount(audience: string, account: AccountKey): boolean {
  return audience === EVERY_ACCOUNT || audience === `${account.namespace}/` || audience === keyText(account)
}
