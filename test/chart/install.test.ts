import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { connect } from 'kube-deputy'
import {
  ConfigMap,
  Deployment,
  MutatingWebhookConfiguration,
  Namespace,
  Pod,
  Secret,
  SubjectAccessReview,
} from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { crds as packageCrds } from '../../src/services/packages/crds.js'
import { crds as policyCrds } from '../../src/services/policies/crds.js'
import { crds as secretCrds } from '../../src/services/secrets/index.js'
import { explain } from '../tools/explain/support.js'
import { hasAdmissionPolicies } from '../support/cluster.js'
import { useBorrowedRights } from './borrowing.js'
import { buildPackage } from './build.js'
import { CHART, everyService, helm, IMAGE } from './helm.js'
import { addOnCrds, freePorts, playCertManager, routeServicesToLoopback, runContainer } from './stand-ins.js'
import {
  application,
  arn,
  useAppLabels,
  usePackages,
  usePodIdentity,
  usePolicies,
  useSecrets,
  variablesOfPod,
} from './workloads.js'

const directory = mkdtempSync(join(tmpdir(), 'deputy-chart-'))
let cluster, entryPoint

beforeAll(async () => {
  const apiServerFlags = ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement']
  entryPoint = await buildPackage(directory)
  cluster = await startCluster({ audit: true, apiServerFlags })
  await cluster.install(...policyCrds, ...packageCrds, ...secretCrds, ...addOnCrds)
})
afterAll(async () => {
  await cluster?.stop()
  rmSync(directory, { recursive: true, force: true })
})

/** Everything on, with its defaults. The extra flags only keep the ports on loopback. */
async function valuesFor(tenant, namespaces, mode) {
  const ports = await freePorts(11)
  const take = (...names) => Object.fromEntries(names.map((name) => [name, ports.pop()]))
  const webhook = () => ({
    ports: take('webhook', 'metrics'),
    extraArgs: ['--bind-address=127.0.0.1', '--shutdown-delay=0'],
  })
  const flags = { webhook: 'webhook', metrics: 'metrics', probes: 'health-probe' }
  const manager = (own) => ({
    // One installation has shards, and the other a single leader.
    shards: mode === 'self' ? 4 : 0,
    ports: own,
    ...(hasAdmissionPolicies ? {} : { checkAccountAccess: false }),
    extraArgs: Object.entries(own).map(([name, port]) => `--${flags[name]}-bind-address=127.0.0.1:${String(port)}`),
  })
  return everyService({
    ...IMAGE,
    namespaces,
    certificates: { mode },
    webhooks: { timeoutSeconds: 30 },
    ...(hasAdmissionPolicies ? {} : { rbac: { confineSecrets: false } }),
    monitoring: { serviceMonitor: { enabled: true }, alerts: { enabled: true } },
    podIdentity: {
      ...webhook(),
      region: 'eu-west-1',
      roles: { '*/mapped': { RoleARN: arn('mapped'), TokenExpiration: 1_000_000 } },
      containerCredentials: [{ namespace: tenant, serviceAccount: 'listed' }],
    },
    appLabels: webhook(),
    policies: manager(take('webhook', 'metrics', 'probes')),
    packages: manager(take('metrics', 'probes')),
    secrets: { ...manager(take('metrics', 'probes')), loginNamespaces: [tenant] },
  })
}

describe.each([
  { title: 'cluster-wide, with its own certificates', tenant: 'wide', namespaces: [], mode: 'self' },
  { title: 'in two namespaces, with cert-manager', tenant: 'team', namespaces: ['team', '42'], mode: 'cert-manager' },
])('$title', ({ tenant, namespaces, mode }) => {
  const namespace = `${tenant}-system`
  const run = (verb, values?) =>
    helm([verb, 'deputy', ...(values ? [CHART] : []), '--namespace', namespace, '--qps=1000'], { ...cluster, values })
  let values, installed, deployments, operator
  let services = []

  beforeAll(async () => {
    const { client } = cluster
    const labels = Object.fromEntries(
      ['enforce', 'warn'].map((how) => [`pod-security.kubernetes.io/${how}`, 'restricted']),
    )
    await client.create(Namespace, { metadata: { name: namespace, labels } })
    for (const name of new Set([tenant, ...namespaces])) await cluster.createNamespace(name)
    operator = await application(cluster, tenant)
    values = await valuesFor(tenant, namespaces, mode)
    installed = await run('install', values)
    await routeServicesToLoopback(client, namespace)
    if (mode === 'cert-manager') await playCertManager(client, namespace)
    deployments = await client.list(Deployment, { namespace })
  })
  afterAll(async () => {
    await Promise.all(services.map((service) => service.stop('SIGKILL')))
    await run('uninstall')
  })

  test('a cluster whose webhooks are all down can start the system and the services, but no tenant', async () => {
    const { client } = cluster
    expect(installed.stderr).not.toMatch(/warning/i)
    const metadata = (where) => ({ metadata: { namespace: where, generateName: 'made-' } })
    await eventually(() => expect(variablesOfPod(client, tenant, 'any')).rejects.toThrow('failed calling webhook'))
    await eventually(() =>
      expect(operator.create(ConfigMap, metadata(tenant))).rejects.toThrow('failed calling webhook'),
    )
    expect(await variablesOfPod(client, 'kube-system', 'any')).toEqual({})
    const { metadata: made } = await operator.create(ConfigMap, metadata('kube-system'))
    expect(made.labels).toBeUndefined()
    const lease = await client.create(ConfigMap, metadata(tenant))
    expect((await operator.patch(ConfigMap, lease.metadata, { data: { renewed: 'yes' } })).data.renewed).toBe('yes')

    const clusterRules = [{ apiGroups: [''], resources: ['pods'], verbs: ['create'] }]
    const replicaSets = await cluster.createAccount({ namespace: 'kube-system', name: tenant, clusterRules })
    expect(deployments).toHaveLength(5)
    for (const {
      metadata: { name },
      spec,
    } of deployments) {
      const pod = { ...spec.template, metadata: { ...spec.template.metadata, namespace, name } }
      expect((await replicaSets.client.create(Pod, pod, { dryRun: true })).metadata.name).toBe(name)
    }
  })

  test('each service passes its probes and does its work', async () => {
    services = await Promise.all(
      deployments.map((deployment) =>
        runContainer(cluster, entryPoint, deployment, join(directory, deployment.metadata.uid)),
      ),
    )
    await Promise.all(services.map((service) => eventually(service.probe, { timeoutMs: 80_000, intervalMs: 250 })))
    await Promise.all([
      usePodIdentity(cluster, tenant),
      useAppLabels(operator, tenant),
      usePolicies(cluster, tenant),
      usePackages(cluster, tenant, namespace),
      useSecrets(cluster, tenant),
    ])
  }, 180_000)

  test('deputy explain agrees with what the webhook did', async () => {
    for (const name of ['annotated', 'mapped', 'listed']) {
      const spec = { serviceAccountName: name, containers: [{ name: 'app', image: 'example.com/app' }] }
      await cluster.client.create(Pod, { metadata: { namespace: tenant, name }, spec })
      const { findings } = await explain(cluster.kubeconfig, 'pod', name, '-n', tenant)
      expect(findings.filter(({ status }) => status !== 'ok')).toEqual([])
    }
  })

  test('each alert reads a metric that its service has', async () => {
    const [{ spec }] = await cluster.client.list(
      { apiVersion: 'monitoring.coreos.com/v1', kind: 'PrometheusRule' },
      { namespace },
    )
    expect(spec.groups.map(({ name }) => name)).toEqual(expect.arrayContaining(services.map(({ name }) => name)))
    for (const { name, rules } of spec.groups) {
      const page = await services.find((service) => service.name === name).metrics()
      const metrics = rules.map(({ expr }) => /(\w+)\{job=/.exec(expr)[1]).filter((metric) => metric !== 'up')
      expect(
        metrics.filter((metric) => !page.includes(`# TYPE ${metric} `)),
        name,
      ).toEqual([])
    }
  })

  test("metrics that name tenants' objects need a token", async () => {
    for (const { name, metrics } of services.filter((service) => /policies|packages|secrets/.test(service.name)))
      await expect(metrics({ anonymous: true }), name).rejects.toThrow('401')
  })

  test.runIf(hasAdmissionPolicies)('an author cannot borrow an account or a Secret', () =>
    useBorrowedRights(cluster, tenant),
  )

  test('an upgrade keeps the certificates and the trust in them', async () => {
    const { client } = cluster
    const read = async () => [
      (await client.list(MutatingWebhookConfiguration)).flatMap(({ webhooks }) =>
        webhooks.map((each) => each.clientConfig),
      ),
      (await client.list(Secret, { namespace, labels: '!owner' })).map(({ data }) => data?.['tls.crt']),
    ]
    const before = await read()
    await run('upgrade', { ...values, webhooks: { timeoutSeconds: 29 } })
    expect(await read()).toEqual(before)
    expect(await variablesOfPod(client, tenant, 'annotated')).toHaveProperty('AWS_ROLE_ARN')
  })

  test('the services stop cleanly, and nothing that they asked was refused', async () => {
    expect(await Promise.all(services.map((service) => service.stop()))).toEqual([0, 0, 0, 0, 0])
    const audit = await cluster.auditLog()
    for (const { username } of services) {
      const own = audit.filter(({ user }) => user === username)
      expect(own.filter(({ resource }) => resource).length).toBeGreaterThan(1)
      expect(own.filter(({ code }) => code === 403).map(({ verb, uri }) => `${username}: ${verb} ${uri}`)).toEqual([])
    }
    expect(audit.filter(({ code }) => code === 401)).toEqual([])
  })

  test.runIf(hasAdmissionPolicies)("no service can have another account's token made into a Secret", async () => {
    const annotations = { 'kubernetes.io/service-account.name': 'default' }
    for (const [service, metadata] of [
      ['deputy-policies', { namespace: 'kube-system', name: 'policy-encryption-key', annotations }],
      ['deputy-packages', { namespace, name: 'deputy-packages-render-key', annotations }],
      ['deputy-secrets', { namespace: tenant, name: 'token', annotations }],
    ]) {
      const client = connect({ kubeconfig: services.find(({ name }) => name === service).kubeconfig })
      const token = { metadata, type: 'kubernetes.io/service-account-token' }
      await expect(client.create(Secret, token)).rejects.toThrow('this account may write only')
      await expect(client.create(Secret, { metadata: { ...metadata, name: 'other' } })).rejects.toThrow(
        'may write only',
      )
      client.close()
    }
  })

  test.runIf(hasAdmissionPolicies)("the secrets service can neither change nor delete others' Secrets", async () => {
    const client = connect({ kubeconfig: services.find(({ name }) => name === 'deputy-secrets').kubeconfig })
    const key = { namespace: tenant, name: 'extra' }
    const metadata = { annotations: { 'secretgen.carvel.dev/image-pull-secret': '' } }
    await expect(client.patch(Secret, key, { metadata })).rejects.toThrow('may write only')
    await expect(client.delete(Secret, key)).rejects.toThrow('may write only')
    client.close()
  })

  test('only the services that need them can reach Secrets and tokens, and only where they serve', async () => {
    const who = async (resourceAttributes) => {
      const allowed = []
      for (const { name, username: user } of services) {
        const { status } = await cluster.client.create(SubjectAccessReview, { spec: { user, resourceAttributes } })
        if (status.allowed) allowed.push(name)
      }
      return allowed
    }
    const managers = ['deputy-packages', 'deputy-policies', 'deputy-secrets']
    for (const right of [
      { verb: 'list', resource: 'secrets' },
      { verb: 'create', resource: 'serviceaccounts', subresource: 'token' },
    ]) {
      expect(await who({ ...right, namespace: tenant })).toEqual(managers)
      expect(await who({ ...right, namespace: 'kube-system' })).toEqual(namespaces.length > 0 ? [] : managers)
    }
    expect(await who({ verb: 'create', resource: 'secrets', namespace })).toEqual(
      namespaces.length > 0 ? ['deputy-packages', 'deputy-policies'] : managers,
    )
    // For the records of repositories. Nobody may change a ConfigMap.
    expect(await who({ verb: 'create', resource: 'configmaps', namespace: tenant })).toEqual(['deputy-packages'])
    for (const verb of ['update', 'patch'])
      expect(await who({ verb, resource: 'configmaps', namespace: tenant })).toEqual([])
  })
})
