export const NAMESPACES = 100

export interface BenchAccount {
  readonly namespace: string
  readonly name: string
  readonly role: string
}

/** Every account has a role of its own, which is the most that a webhook can have to remember. */
export function accountAt(index: number): BenchAccount {
  const name = `workload-${index}`
  return { namespace: `team-${index % NAMESPACES}`, name, role: `arn:aws:iam::111122223333:role/${name}` }
}

function container(name: string, variables: number): object {
  const probe = { httpGet: { path: '/healthz', port: 8080, scheme: 'HTTP' }, timeoutSeconds: 1, periodSeconds: 10 }
  return {
    name,
    image: `registry.example.com/shop/${name}:1.42.0`,
    args: ['--listen=:8080', '--log-format=json'],
    ports: [{ name: 'http', containerPort: 8080, protocol: 'TCP' }],
    env: Array.from({ length: variables }, (_, index) => ({ name: `SETTING_${index}`, value: `value-${index}` })),
    resources: { limits: { cpu: '1', memory: '512Mi' }, requests: { cpu: '100m', memory: '128Mi' } },
    volumeMounts: [
      { name: 'settings', mountPath: '/etc/settings' },
      { name: 'kube-api-access-x7k2p', readOnly: true, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' },
    ],
    livenessProbe: { ...probe, successThreshold: 1, failureThreshold: 3 },
    readinessProbe: { ...probe, successThreshold: 1, failureThreshold: 3 },
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    imagePullPolicy: 'IfNotPresent',
    securityContext: { runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  }
}

export function podOf({ namespace, name }: BenchAccount): object {
  const uid = '0b0f7c1e-5c0a-4d5e-9a53-6f1d2c3b4a59'
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-7d9c5b6f4`, uid, controller: true }
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
    {
      downwardAPI: { items: [{ path: 'namespace', fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.namespace' } }] },
    },
  ]
  const toleration = { operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 }
  return {
    kind: 'Pod',
    apiVersion: 'v1',
    metadata: {
      generateName: `${owner.name}-`,
      namespace,
      labels: { 'app.kubernetes.io/name': name, 'app.kubernetes.io/part-of': 'shop', 'pod-template-hash': '7d9c5b6f4' },
      annotations: { 'prometheus.io/scrape': 'true', 'prometheus.io/port': '8080' },
      ownerReferences: [owner],
    },
    spec: {
      volumes: [
        { name: 'settings', configMap: { name: 'settings', defaultMode: 420 } },
        { name: 'kube-api-access-x7k2p', projected: { sources, defaultMode: 420 } },
      ],
      containers: [container('app', 16), container('proxy', 4)],
      restartPolicy: 'Always',
      terminationGracePeriodSeconds: 30,
      dnsPolicy: 'ClusterFirst',
      serviceAccountName: name,
      serviceAccount: name,
      securityContext: {},
      schedulerName: 'default-scheduler',
      tolerations: ['not-ready', 'unreachable'].map((key) => ({ key: `node.kubernetes.io/${key}`, ...toleration })),
      priority: 0,
      enableServiceLinks: true,
      preemptionPolicy: 'PreemptLowerPriority',
    },
    status: {},
  }
}

/** A review of about 5 KB, as the API server sends for a Deployment's pod of two containers. */
export function reviewOf(account: BenchAccount): Buffer {
  const kind = { group: '', version: 'v1', kind: 'Pod' }
  const resource = { group: '', version: 'v1', resource: 'pods' }
  const request = {
    uid: `review-of-${account.name}`,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    namespace: account.namespace,
    operation: 'CREATE',
    userInfo: {
      username: 'system:serviceaccount:kube-system:replicaset-controller',
      uid: '6c2d0f0e-3f4b-4c57-8d0a-1e9b7a5c3d21',
      groups: ['system:serviceaccounts', 'system:serviceaccounts:kube-system', 'system:authenticated'],
    },
    object: podOf(account),
    oldObject: null,
    dryRun: false,
    options: { kind: 'CreateOptions', apiVersion: 'meta.k8s.io/v1' },
  }
  return Buffer.from(JSON.stringify({ kind: 'AdmissionReview', apiVersion: 'admission.k8s.io/v1', request }))
}
