import { type Kind, type KubeObject, keyText } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { dataNamespace, fromBase64, SECRET_PREFIX, type Tenant, toBase64 } from '../tenants.js'

export const INSTALLER = 'installer'
export const INSTALLED_LABEL = 'soak.example.com/installed'

export interface Reconciled extends KubeObject {
  readonly spec?: object
  readonly status?: {
    readonly observedGeneration?: number
    readonly version?: string
    readonly conditions?: readonly { readonly type: string }[]
  }
}

export const App: Kind<Reconciled> = { apiVersion: 'kappctrl.k14s.io/v1alpha1', kind: 'App' }
export const PackageInstall: Kind<Reconciled> = { apiVersion: 'packaging.carvel.dev/v1alpha1', kind: 'PackageInstall' }
export const Package = { apiVersion: 'data.packaging.carvel.dev/v1alpha1', kind: 'Package' }

export interface Installed {
  readonly kind: Kind<ConfigMap> | Kind<Secret>
  readonly namespace: string
  readonly name: string
  readonly value: string
}

const SECRET_PART = 'keys'
export const PARTS = ['web', 'db', 'cache', SECRET_PART]
/** Enough names that one watch stands in for them all. */
export const BULK_PARTS = Array.from({ length: 40 }, (_, index) => `shard-${index}`)

export function releaseOf(tenant: Tenant, app: string, parts: readonly string[], mark: string): Installed[] {
  return parts.map((part) => ({
    kind: part === SECRET_PART ? Secret : ConfigMap,
    namespace: dataNamespace(tenant),
    name: `${app}-${part}`,
    value: part === SECRET_PART ? SECRET_PREFIX + mark : mark,
  }))
}

export function dataOf({ kind, value }: Installed): { readonly value: string } {
  return { value: kind === Secret ? toBase64(value) : value }
}

export function manifestsOf(objects: readonly Installed[]): string {
  const documents = objects.map((object) => {
    const { kind, namespace, name } = object
    return { ...kind, metadata: { namespace, name, labels: { [INSTALLED_LABEL]: 'true' } }, data: dataOf(object) }
  })
  return documents.map((document) => `---\n${JSON.stringify(document)}\n`).join('')
}

export function appSpec(fetch: object, step: object = { ytt: {} }): object {
  return { fetch: [fetch], template: [step], deploy: [{ kapp: {} }] }
}

export const inline = (objects: readonly Installed[]): object => ({
  inline: { paths: { 'objects.yaml': manifestsOf(objects) } },
})

export function expectedObject({ kind, value, ...key }: Installed): [string, string] {
  return [`${keyText(key)} (${kind.kind})`, value]
}

export function observedObject({ kind, metadata, data }: ConfigMap | Secret): [string, string] {
  const value = data?.value ?? ''
  return [`${keyText(metadata)} (${kind})`, kind === Secret.kind ? fromBase64(value) : value]
}

export function observedOutcome({ metadata, status }: Reconciled): [string, string] {
  const isCurrent = status?.observedGeneration === metadata.generation
  const outcome = [status?.conditions?.[0]?.type, status?.version].filter(Boolean).join(' ')
  return [keyText(metadata), isCurrent ? outcome : `${outcome}, of an earlier generation`]
}
