import { Pod, ServiceAccount } from 'kube-deputy/kinds'

export const ROLE_ANNOTATION = 'eks.amazonaws.com/role-arn'
export const arn = (name) => `arn:aws:iam::111122223333:role/${name}`
export const roleOf = (pod) => pod.spec.containers[0].env?.find(({ name }) => name === 'AWS_ROLE_ARN')?.value
export const podFor = (serviceAccountName) => ({
  metadata: { generateName: 'pod-' },
  spec: { serviceAccountName, containers: [{ name: 'app', image: 'example.com/app' }] },
})

/** An account with the rights that docs/services/pod-identity.md lists, for a service in this namespace. */
export function serviceAccount(cluster, namespace) {
  const read = ['get', 'list', 'watch']
  const rule = (group, resource, verbs, name?) => ({
    apiGroups: [group],
    resources: [resource],
    verbs,
    resourceNames: name && [name],
  })
  return cluster.createAccount({
    namespace,
    name: 'webhook',
    rules: [
      rule('', 'secrets', ['create']),
      rule('', 'secrets', ['get', 'patch'], 'pod-identity-webhook'),
      rule('', 'configmaps', read, 'pod-identity-webhook'),
    ],
    clusterRules: [
      rule('', 'serviceaccounts', read),
      rule('admissionregistration.k8s.io', 'mutatingwebhookconfigurations', [...read, 'patch'], namespace),
    ],
  })
}

/** Writes to one namespace as the administrator. */
export function tenant({ client }, namespace) {
  return {
    setRole: (name, role) =>
      client.apply(ServiceAccount, { metadata: { namespace, name, annotations: { [ROLE_ANNOTATION]: role } } }),
    remove: (name) => client.delete(ServiceAccount, { namespace, name }),
    createPod: (account, dryRun = false) =>
      client.create(Pod, { ...podFor(account), metadata: { namespace, generateName: 'pod-' } }, { dryRun }),
  }
}

/** A configuration named after the one namespace that it covers. */
export function configuration(webhook, namespace, port, ca?) {
  const { path, ...fields } = webhook
  const clientConfig = { url: `https://127.0.0.1:${port}${path}`, caBundle: ca && Buffer.from(ca).toString('base64') }
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } }
  const common = {
    sideEffects: 'None',
    admissionReviewVersions: ['v1beta1'],
    timeoutSeconds: 30,
    failurePolicy: 'Fail',
  }
  return { metadata: { name: namespace }, webhooks: [{ ...fields, ...common, clientConfig, namespaceSelector }] }
}
