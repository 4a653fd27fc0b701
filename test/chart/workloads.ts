// What users do with each service. Each function fails unless the service did its part.
import { ConfigMap, Pod, RoleBinding, Secret, ServiceAccount } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { App, Package, PackageInstall, PackageMetadata, PackageRepository } from '../../src/services/packages/kinds.js'
import * as api from '../../src/services/policies/api.js'
import * as secrets from '../../src/services/secrets/index.js'

export const arn = (name) => `arn:aws:iam::111122223333:role/${name}`

export async function variablesOfPod(client, namespace, serviceAccountName) {
  const spec = { serviceAccountName, containers: [{ name: 'app', image: 'example.com/app' }] }
  const pod = await client.create(Pod, { metadata: { namespace, generateName: 'app-' }, spec }, { dryRun: true })
  return Object.fromEntries((pod.spec.containers[0].env ?? []).map(({ name, value }) => [name, value]))
}

export async function usePodIdentity({ client }, namespace) {
  const annotations = { 'eks.amazonaws.com/role-arn': arn('annotated') }
  await client.create(ServiceAccount, { metadata: { namespace, name: 'annotated', annotations } })
  for (const name of ['mapped', 'listed']) await client.create(ServiceAccount, { metadata: { namespace, name } })
  // The API server learns of a caBundle a moment after it is written.
  const annotated = await eventually(() => variablesOfPod(client, namespace, 'annotated'))
  expect(annotated).toMatchObject({ AWS_ROLE_ARN: arn('annotated'), AWS_REGION: 'eu-west-1' })
  expect(await variablesOfPod(client, namespace, 'mapped')).toMatchObject({ AWS_ROLE_ARN: arn('mapped') })
  expect(await variablesOfPod(client, namespace, 'listed')).toHaveProperty('AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE')
}

/** An application's account, which may write ConfigMaps and namespaces anywhere. */
export async function application(cluster, namespace) {
  const clusterRules = [{ apiGroups: [''], resources: ['configmaps', 'namespaces'], verbs: ['create', 'patch'] }]
  const account = await cluster.createAccount({ namespace, name: 'operator', clusterRules })
  await cluster.client.patch(ServiceAccount, account, { metadata: { labels: { 'app.kubernetes.io/name': 'shop' } } })
  return account.client
}

export async function useAppLabels(operator, namespace) {
  const key = { namespace, name: 'labelled' }
  const label = 'app.kubernetes.io/created-by'
  const created = await eventually(() => operator.create(ConfigMap, { metadata: key }))
  expect(created.metadata.labels).toEqual({ [label]: 'shop' })
  const edited = await operator.patch(ConfigMap, key, { metadata: { labels: { [label]: null } } })
  expect(edited.metadata.labels).toEqual({ [label]: 'shop' })
  const clusterScoped = await operator.create(
    { apiVersion: 'v1', kind: 'Namespace' },
    { metadata: { generateName: 'n' } },
  )
  expect(clusterScoped.metadata.labels).toMatchObject({ [label]: 'shop' })
}

function policy(namespace, name, data, hubTemplateOptions?) {
  const objects = [{ complianceType: 'musthave', objectDefinition: { ...ConfigMap, metadata: { name }, data } }]
  const { apiVersion } = api.Policy
  const spec = { 'object-templates': objects }
  const templates = [{ objectDefinition: { apiVersion, kind: 'ConfigurationPolicy', metadata: { name }, spec } }]
  return {
    metadata: { namespace, name },
    spec: { disabled: false, remediationAction: 'inform', hubTemplateOptions, 'policy-templates': templates },
  }
}

async function placeOnNewCluster(cluster, namespace, subjects) {
  const { client } = cluster
  const clusterName = await cluster.createNamespace()
  await client.create(api.ManagedCluster, { metadata: { name: clusterName }, spec: { hubAcceptsClient: true } })
  const metadata = { namespace, name: 'everywhere', labels: { [api.PLACEMENT_LABEL]: 'everywhere' } }
  await client.create(api.Placement, { metadata, spec: {} })
  await client.create(api.PlacementDecision, { metadata })
  const status = { decisions: [{ clusterName, reason: '' }] }
  await client.patch(api.PlacementDecision, metadata, { status }, { subresource: 'status' })
  await client.create(api.PlacementBinding, {
    metadata,
    placementRef: { apiGroup: 'cluster.open-cluster-management.io', kind: 'Placement', name: 'everywhere' },
    subjects: subjects.map((subject) => ({ apiGroup: api.POLICY_GROUP, ...subject })),
  })
  return clusterName
}

export async function usePolicies(cluster, namespace) {
  const { client } = cluster
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] }]
  const reader = await cluster.createAccount({ namespace, name: 'reader', rules })
  await client.create(ConfigMap, { metadata: { namespace, name: 'site' }, data: { city: 'Lisbon' } })
  await client.create(Secret, { metadata: { namespace, name: 'login' }, stringData: { password: 'open' } })
  const city = `{{hub fromConfigMap "${namespace}" "site" "city" hub}}`
  const password = '{{hub fromSecret "" "login" "password" hub}}'
  await eventually(() => client.create(api.Policy, policy(namespace, 'own', { city, password })))
  await client.create(api.Policy, policy(namespace, 'borrowed', { city }, { serviceAccountName: 'reader' }))
  await client.create(api.PolicySet, { metadata: { namespace, name: 'set' }, spec: { policies: ['own'] } })
  const subjects = [
    { kind: 'PolicySet', name: 'set' },
    { kind: 'Policy', name: 'borrowed' },
  ]
  const target = await placeOnNewCluster(cluster, namespace, subjects)

  const replica = (name) => ({ namespace: target, name: `${namespace}.${name}` })
  const shows = (name, text) =>
    eventually(async () => expect(JSON.stringify(await client.get(api.Policy, replica(name)))).toContain(text))
  await shows('own', '$ocm_encrypted:')
  await shows('own', 'Lisbon')
  await shows('borrowed', 'Lisbon')

  await client.patch(api.Policy, replica('own'), { status: { compliant: 'Compliant' } }, { subresource: 'status' })
  await eventually(
    async () => (await client.get(api.PolicySet, { namespace, name: 'set' })).status?.compliant === 'Compliant',
  )

  const annotations = { [`${api.POLICY_GROUP}/last-rotated`]: '2020-01-01T00:00:00Z' }
  await client.patch(Secret, { namespace: target, name: 'policy-encryption-key' }, { metadata: { annotations } })
  await eventually(async () => {
    const { metadata } = await client.get(api.Policy, { namespace, name: 'own' })
    expect(metadata.annotations).toHaveProperty([api.TRIGGER_ANNOTATION])
  })

  await client.delete(RoleBinding, { namespace, name: reader.roleName })
  await shows('borrowed', 'is forbidden')
  await client.delete(api.Policy, { namespace, name: 'borrowed' })
  await eventually(async () => !(await client.get(api.Policy, replica('borrowed'))))
  await expect(client.create(api.Policy, policy(namespace, 'x'.repeat(62), {}))).rejects.toThrow('cannot exceed 62')
}

export async function usePackages(cluster, namespace, globalNamespace) {
  const { client } = cluster
  const verbs = ['get', 'list', 'watch', 'create', 'patch', 'delete']
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs }]
  await cluster.createAccount({ namespace, name: 'installer', rules })
  const manifest = (name, data) => JSON.stringify({ ...ConfigMap, metadata: { name }, data })
  await client.create(Secret, { metadata: { namespace, name: 'extra' }, stringData: { 'a.yaml': manifest('a', {}) } })
  await client.create(ConfigMap, { metadata: { namespace, name: 'extra' }, data: { 'b.yaml': manifest('b', {}) } })
  const pathsFrom = [{ secretRef: { name: 'extra' } }, { configMapRef: { name: 'extra' } }]
  const refName = 'shop.example.com'
  for (const version of ['1.0.0', '2.0.0']) {
    const fetch = [{ inline: { paths: { 'shop.yaml': manifest('shop', { version }) }, pathsFrom } }]
    await client.create(Package, {
      metadata: { namespace: globalNamespace, name: `${refName}.${version}` },
      spec: { refName, version, template: { spec: { fetch, template: [{ ytt: {} }], deploy: [{ kapp: {} }] } } },
    })
  }

  const key = { namespace, name: 'shop' }
  const install = (constraints) => {
    const spec = { serviceAccountName: 'installer', packageRef: { refName, versionSelection: { constraints } } }
    // The account may not get the Secret that the Package names.
    const annotations = { 'packages.kube-deputy.dev/package-inputs': 'extra' }
    return client.apply(PackageInstall, { metadata: { ...key, annotations }, spec })
  }
  const runs = (version) =>
    eventually(async () => {
      expect((await client.get(PackageInstall, key)).status).toMatchObject({
        version,
        conditions: [{ type: 'ReconcileSucceeded' }],
      })
      expect((await client.get(ConfigMap, key)).data).toEqual({ version })
    })
  await install('1.x')
  await runs('1.0.0')
  await install('2.x')
  await runs('2.0.0')
  await client.patch(ConfigMap, key, { data: { version: 'edited' } })
  await runs('2.0.0')

  const described = { namespace, name: refName }
  for (const displayName of ['Shop', 'The shop']) {
    const entry = JSON.stringify({ ...PackageMetadata, metadata: described, spec: { displayName } })
    const fetch = { inline: { paths: { 'packages/shop.yml': entry } } }
    await client.apply(PackageRepository, { metadata: key, spec: { fetch } })
    await eventually(async () => (await client.get(PackageMetadata, described))?.spec.displayName === displayName)
  }
  await client.delete(PackageRepository, key)
  await eventually(async () => !(await client.get(PackageRepository, key)))
  await client.delete(PackageInstall, key)
  await eventually(async () => !(await client.get(PackageInstall, key)))
  expect([await client.get(App, key), await client.get(ConfigMap, key)]).toEqual([undefined, undefined])
}

export async function useSecrets(cluster, namespace) {
  const { client } = cluster
  const at = (name) => ({ namespace, name })
  const rules = [{ apiGroups: [''], resources: ['secrets'], verbs: ['get', 'list', 'watch'] }]
  await cluster.createAccount({ ...at('templater'), rules })
  const pulled = async () => (await client.get(Secret, at('placeholder'))).data['.dockerconfigjson']
  const type = 'kubernetes.io/dockerconfigjson'
  await client.create(Secret, {
    metadata: { ...at('placeholder'), annotations: { 'secretgen.carvel.dev/image-pull-secret': '' } },
    type,
    stringData: { '.dockerconfigjson': '{}' },
  })
  await client.create(secrets.Password, { metadata: at('generated') })
  await client.create(secrets.Certificate, { metadata: at('authority'), spec: { isCA: true } })
  await client.create(secrets.SecretExport, { metadata: at('registry'), spec: { toNamespace: '*' } })
  const inputResources = [{ name: 'made', ref: { ...Secret, name: 'generated' } }]
  const stringData = { '.dockerconfigjson': '{"auths": {"example.com": {"auth": "$(.made.data.password)"}}}' }
  // A new type makes it delete the Secret.
  for (const template of [{ stringData }, { stringData, type }]) {
    const spec = { serviceAccountName: 'templater', inputResources, template }
    await client.apply(secrets.SecretTemplate, { metadata: at('registry'), spec })
    await eventually(async () => (await client.get(Secret, at('registry')))?.type === (template.type ?? 'Opaque'))
  }
  const { data } = await client.get(Secret, at('generated'))
  await eventually(async () => expect(atob(await pulled())).toContain(data.password))
  await eventually(async () => expect((await client.get(Secret, at('authority'))).data).toHaveProperty(['crt.pem']))
}
