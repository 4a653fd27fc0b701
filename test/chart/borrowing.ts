// Whoever names an account or a Secret in an object must be able to use it anyway.
import { ClusterRole, RoleBinding } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { App, Package, PackageInstall, PackageRepository, packageSpec } from '../../src/services/packages/kinds.js'
import { Policy } from '../../src/services/policies/api.js'
import { Certificate, SecretExport, SecretTemplate } from '../../src/services/secrets/index.js'
import { RBAC } from '../support/cluster.js'

const PolicyAutomation = { apiVersion: 'policy.open-cluster-management.io/v1beta1', kind: 'PolicyAutomation' }
const FILLERS = { string: 'x', number: 1, boolean: false }

/** One value for each place where a schema names a Secret or a ConfigMap, so that a new place cannot be forgotten. */
function references(schema, field = '') {
  const { type, innerType, element, shape } = schema.def
  if (innerType) return references(innerType, field)
  if (/secretRef$|configMapRef$/i.test(field)) return [{ name: 'hidden' }]
  if (type === 'array') return references(element).map((item) => [item])
  if (type !== 'object') return []
  const required = Object.entries(shape).flatMap(([name, { def }]) =>
    def.type in FILLERS ? [[name, FILLERS[def.type]]] : [],
  )
  return Object.entries(shape).flatMap(([name, inner]) =>
    references(inner, name).map((value) => ({ ...Object.fromEntries(required), [name]: value })),
  )
}

function attempts(namespace) {
  const metadata = { namespace, name: 'borrower' }
  const appSpecs = references(packageSpec).map(({ template }) => template.spec)
  const sources = appSpecs.flatMap(({ fetch = [] }) => fetch).filter(({ helmChart }) => !helmChart)
  const packaged = { metadata: { namespace, name: 'a.b.c.1.0.0' }, spec: { refName: 'a.b.c', version: '1.0.0' } }
  const extension = (key) => ({ ...metadata, annotations: { [`ext.packaging.carvel.dev/${key}`]: 'hidden' } })
  const definition = {
    apiVersion: 'v1',
    kind: 'X',
    metadata: { name: '{{hub fail (lookup "v1" "Secret" "" "hidden") hub}}' },
  }
  const reading = (name) => ({ inputResources: [{ name: 'a', ref: { apiVersion: 'v1', kind: 'Secret', name } }] })
  expect(appSpecs.length).toBeGreaterThanOrEqual(18)
  return [
    ...[{ serviceAccountName: 'hidden' }, ...appSpecs].map((spec) => [App, { metadata, spec }]),
    ...appSpecs
      .filter(({ cluster }) => !cluster)
      .map((spec) => [Package, { ...packaged, spec: { ...packaged.spec, template: { spec } } }]),
    ...sources.map((fetch) => [PackageRepository, { metadata, spec: { fetch } }]),
    ...[
      { serviceAccountName: 'hidden' },
      { values: [{ secretRef: { name: 'hidden' } }] },
      { cluster: { kubeconfigSecretRef: { name: 'hidden' } } },
    ].map((spec) => [PackageInstall, { metadata, spec }]),
    [
      PackageInstall,
      { metadata: { ...metadata, annotations: { 'packages.kube-deputy.dev/package-inputs': ' , hidden' } }, spec: {} },
    ],
    ...['fetch-0-secret-name', 'ytt-paths-from-secret-name.1', 'helm-template-values-from-secret-name'].map((key) => [
      PackageInstall,
      { metadata: extension(key), spec: {} },
    ]),
    ...[
      { serviceAccountName: 'hidden', inputResources: [] },
      ...['hidden', "$(.a.metadata.labels['a/b,c'])", '{.a.metadata.name}'].map(reading),
    ].map((spec) => [SecretTemplate, { metadata, spec }]),
    [SecretExport, { metadata, spec: { toNamespace: '*' } }],
    [SecretExport, { metadata: { namespace, generateName: 'hidden' }, spec: { toNamespace: '*' } }],
    [Certificate, { metadata, spec: { caRef: { name: 'hidden' } } }],
    [
      PolicyAutomation,
      { metadata, spec: { policyRef: 'p', mode: 'disabled', automationDef: { name: 'a', secret: 'hidden' } } },
    ],
    [Policy, { metadata, spec: { disabled: true, 'policy-templates': [{ objectDefinition: definition }] } }],
  ]
}

export async function useBorrowedRights(cluster, namespace) {
  const { client: admin } = cluster
  const apiGroups = [App, Package, PackageInstall, Policy, SecretExport, Certificate].map(
    ({ apiVersion }) => apiVersion.split('/')[0],
  )
  const rules = [{ apiGroups, resources: ['*'], verbs: ['create', 'patch'] }]
  const author = await cluster.createAccount({ namespace, name: 'author', rules })
  const editor = await cluster.createAccount({ namespace, name: 'editor', rules })
  // No controller aggregates the built-in role here, so its parts are bound.
  for (const { metadata } of await admin.list(ClusterRole)) {
    if (!/^system:aggregate-to-(edit|view)$/.test(metadata.name)) continue
    await admin.create(RoleBinding, {
      metadata: { namespace, name: metadata.name },
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', namespace, name: 'editor' }],
    })
  }
  for (const [kind, object] of attempts(namespace)) {
    const what = JSON.stringify([kind.kind, object])
    await expect(author.client.create(kind, object, { dryRun: true }), what).rejects.toThrow(/may not|cannot/)
    await eventually(() => editor.client.create(kind, object, { dryRun: true }))
  }

  const metadata = { namespace, name: 'theirs', finalizers: ['example.com/held'] }
  await admin.create(App, { metadata, spec: { serviceAccountName: 'hidden', paused: true } })
  await expect(author.client.patch(App, metadata, { spec: { paused: false } })).rejects.toThrow(
    `${author.username} may not use the service account ${namespace}/hidden`,
  )
  await author.client.patch(App, metadata, { metadata: { finalizers: null } })
  await admin.patch(App, metadata, { spec: { noopDelete: true } })
  await admin.delete(App, metadata)
  await eventually(async () => !(await admin.get(App, metadata)))
}
