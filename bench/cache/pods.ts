import { createHash } from 'node:crypto'
import type { Draft } from 'kube-deputy'
import type { Pod } from 'kube-deputy/kinds'

export interface PodIdentity {
  readonly index: number
  /** Pods of one workload have the same labels, owner, image and environment. */
  readonly workload: number
  /** Each is a restart, with its new conditions and container status. */
  readonly restarts: number
}

export type PodDraft = Draft<Pod> & { metadata: { name: string; namespace: string } }

const NAMESPACES = 50
const START = Date.UTC(2025, 0, 1)

const hex = (seed: string, length: number): string => createHash('sha256').update(seed).digest('hex').slice(0, length)
const uid = (seed: string): string => hex(seed, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
const time = (seconds: number): string => new Date(START + seconds * 1000).toISOString().replace('.000', '')

/** A running pod of a Deployment, as a scheduler and a kubelet would leave it. The same identity gives the same pod. */
export function podOf({ index, workload, restarts }: PodIdentity): PodDraft {
  const app = `service-${hex(`app${workload}`, 8)}`
  const hash = hex(`template${workload}`, 10)
  const repository = `registry.example.com/${app}`
  const image = `${repository}:1.${workload % 40}.${workload % 7}`
  const volume = `kube-api-access-${hex(`volume${index}`, 5)}`
  const node = (index * 7919) % 250
  const [hostIP, podIP] = [`10.1.0.${node}`, `10.${2 + (index >> 16)}.${(index >> 8) & 255}.${index & 255}`]
  const createdAt = index * 61
  const startedAt = time(createdAt + 5 + restarts * 3600)
  const condition = (
    type: string,
    lastTransitionTime: string,
  ): Record<'type' | 'status' | 'lastTransitionTime', string> => ({ type, status: 'True', lastTransitionTime })
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${app}-${hash}-${hex(`name${index}`, 8)}`,
      generateName: `${app}-${hash}-`,
      namespace: `team-${workload % NAMESPACES}`,
      uid: uid(`pod${index}`),
      creationTimestamp: time(createdAt),
      labels: { app, 'pod-template-hash': hash },
      annotations: { 'checksum/config': hex(`config${workload}`, 64) },
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${app}-${hash}`, uid: uid(app), controller: true },
      ],
    },
    spec: {
      nodeName: `node-${node}`,
      serviceAccountName: app,
      containers: [
        {
          name: 'app',
          image,
          ports: [{ name: 'http', containerPort: 8000 + (workload % 100) }],
          env: [
            { name: 'SERVICE_NAME', value: app },
            { name: 'DATABASE_URL', value: `postgres://db-${hex(`db${workload}`, 12)}.example.com/${app}` },
          ],
          resources: { requests: { cpu: `${100 + (workload % 50) * 10}m`, memory: `${128 + (workload % 64) * 8}Mi` } },
          readinessProbe: { httpGet: { path: `/${app}/ready`, port: 'http' } },
          volumeMounts: [{ name: volume, readOnly: true, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }],
        },
      ],
      volumes: [
        {
          name: volume,
          projected: {
            sources: [
              { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
              { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
              { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
            ],
          },
        },
      ],
      tolerations: ['not-ready', 'unreachable'].map((taint) => ({
        key: `node.kubernetes.io/${taint}`,
        operator: 'Exists',
        effect: 'NoExecute',
        tolerationSeconds: 300,
      })),
    },
    status: {
      phase: 'Running',
      qosClass: 'Burstable',
      hostIP,
      podIP,
      podIPs: [{ ip: podIP }],
      startTime: time(createdAt + 1),
      conditions: [
        condition('Initialized', time(createdAt + 1)),
        condition('Ready', startedAt),
        condition('ContainersReady', startedAt),
        condition('PodScheduled', time(createdAt)),
      ],
      containerStatuses: [
        {
          name: 'app',
          image,
          imageID: `${repository}@sha256:${hex(image, 64)}`,
          containerID: `containerd://${hex(`container${index}/${restarts}`, 64)}`,
          ready: true,
          started: true,
          restartCount: restarts,
          state: { running: { startedAt } },
        },
      ],
    },
  }
}
