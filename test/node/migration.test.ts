// The steps of docs/services/pod-identity.md, on a Deployment that is laid out like the original webhook's.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import {
  ClusterRole,
  ClusterRoleBinding,
  Deployment,
  MutatingWebhookConfiguration,
  Pod,
  Secret,
  Service,
  ServiceAccount,
} from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { issueAuthority, issueLeaf } from '../../src/webhook/certificates/issue.js'
import { ROOT } from '../chart/build.js'
import { client, cluster, kubectl, useEmptyCluster } from './support/cluster.js'
import { admittedRole, applyAccounts, UPLOADER_ROLE } from './support/examples.js'
import { IMAGE } from './support/images.js'
import { rolledOut, shell } from './support/pods.js'

const metadata = { namespace: 'eks', name: 'pod-identity-webhook' }
const labels = { app: metadata.name }
const FLAGS = [
  '--in-cluster=false',
  '--namespace=eks',
  `--service-name=${metadata.name}`,
  '--annotation-prefix=eks.amazonaws.com',
  '--token-audience=sts.amazonaws.com',
  '--logtostderr',
]

/** The original's image cannot be pulled here, so its own pod never starts. */
async function deployOriginal() {
  const { namespace, name } = metadata
  await cluster.createNamespace(namespace)
  const validity = { now: Date.now(), lifetimeMs: 86_400_000 }
  const authority = await issueAuthority(validity)
  const { cert, key } = await issueLeaf(authority, [`${name}.${namespace}.svc`], validity)
  await client.create(Secret, { metadata, stringData: { 'tls.crt': cert, 'tls.key': key } })
  await client.create(ServiceAccount, { metadata })
  await client.apply(ClusterRole, {
    metadata: { name },
    rules: [{ apiGroups: [''], resources: ['serviceaccounts'], verbs: ['get', 'list', 'watch'] }],
  })
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name }
  await client.apply(ClusterRoleBinding, {
    metadata: { name },
    roleRef,
    subjects: [{ kind: 'ServiceAccount', ...metadata }],
  })
  await client.create(Service, { metadata, spec: { selector: labels, ports: [{ port: 443, targetPort: 443 }] } })
  const container = {
    name,
    image: 'localhost/original',
    imagePullPolicy: 'Never',
    command: ['/webhook', ...FLAGS],
    volumeMounts: [{ name: 'cert', mountPath: '/etc/webhook/certs', readOnly: true }],
  }
  const spec = {
    serviceAccountName: name,
    containers: [container],
    volumes: [{ name: 'cert', secret: { secretName: name } }],
  }
  await client.create(Deployment, {
    metadata,
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  })
  const webhook = {
    name: 'pod-identity-webhook.amazonaws.com',
    failurePolicy: 'Ignore',
    sideEffects: 'None',
    timeoutSeconds: 30,
    admissionReviewVersions: ['v1beta1'],
    clientConfig: { service: { ...metadata, path: '/mutate' }, caBundle: btoa(authority.cert) },
    rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
  }
  await client.create(MutatingWebhookConfiguration, { metadata: { name }, webhooks: [webhook] })
}

useEmptyCluster()

test("with the page's patch, the image serves on port 443 without root, behind the same Service and registration", async () => {
  await applyAccounts()
  await deployOriginal()
  const page = readFileSync(join(ROOT, 'docs/services/pod-identity.md'), 'utf8')
  const [patch] = /^ *# move\.yaml\n[^`]*/m.exec(page)
  const flags = ['--namespace', metadata.namespace, '--type=json', '--patch', patch.replace('IMAGE', IMAGE)]
  await kubectl(['patch', 'deployment', metadata.name, ...flags])
  await rolledOut(metadata.namespace)

  await eventually(async () => expect(await admittedRole()).toBe(UPLOADER_ROLE))
  const pod = (await client.list(Pod, { namespace: metadata.namespace })).find(
    ({ spec }) => spec.containers[0].image === IMAGE,
  )
  expect(pod.spec.containers[0].args).toEqual(['pod-identity', ...FLAGS])
  expect(await shell(pod, 'id -u; cat /proc/1/comm')).toBe('1000\ntini')
})
