import { expect, test } from 'vitest'
import { readinessOf } from './readiness.js'

const has = (type: string, status = 'True') => ({ conditions: [{ type, status, message: 'the reason' }] })
const rolledOut = { replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 }
const two = { replicas: 2 }
const partitioned = { ...two, updateStrategy: { rollingUpdate: { partition: 1 } } }

test.each([
  ['apps/v1 Deployment', two, rolledOut, 'ready'],
  ['apps/v1 Deployment', { replicas: 0 }, {}, 'ready'],
  [
    'apps/v1 Deployment',
    two,
    { ...rolledOut, observedGeneration: 1 },
    'waiting: its controller has not seen the latest change',
  ],
  ['apps/v1 Deployment', two, { ...rolledOut, updatedReplicas: 1 }, 'waiting: 1 of 2 pods are updated'],
  ['apps/v1 Deployment', two, { ...rolledOut, availableReplicas: 0 }, 'waiting: 0 of 2 pods are available'],
  ['apps/v1 Deployment', two, { ...rolledOut, replicas: 4 }, 'waiting: 2 old pods are still running'],
  ['apps/v1 Deployment', two, has('Progressing', 'False'), 'failed: the reason'],
  ['apps/v1 StatefulSet', two, { ...rolledOut, updatedReplicas: 1 }, 'waiting: 1 of 2 pods are updated'],
  ['apps/v1 StatefulSet', partitioned, { ...rolledOut, updatedReplicas: 1 }, 'ready'],
  ['apps/v1 StatefulSet', { ...two, updateStrategy: { type: 'OnDelete' } }, { readyReplicas: 2 }, 'ready'],
  [
    'apps/v1 DaemonSet',
    {},
    { desiredNumberScheduled: 3, updatedNumberScheduled: 3 },
    'waiting: 0 of 3 pods are available',
  ],
  ['apps/v1 ReplicaSet', two, rolledOut, 'ready'],
  ['batch/v1 Job', {}, {}, 'waiting: it has not completed'],
  ['batch/v1 Job', {}, has('Complete'), 'ready'],
  ['batch/v1 Job', {}, has('Failed'), 'failed: the reason'],
  ['v1 Pod', {}, has('Ready', 'False'), 'waiting: it is not ready'],
  ['v1 Pod', {}, { phase: 'Succeeded' }, 'ready'],
  ['v1 Service', { type: 'LoadBalancer' }, { loadBalancer: {} }, 'waiting: its load balancer has no address'],
  ['v1 Service', { type: 'LoadBalancer' }, { loadBalancer: { ingress: [{}] } }, 'ready'],
  ['v1 PersistentVolumeClaim', {}, { phase: 'Pending' }, 'ready'],
  ['apiextensions.k8s.io/v1 CustomResourceDefinition', {}, {}, 'waiting: it is not established'],
  ['apiextensions.k8s.io/v1 CustomResourceDefinition', {}, has('NamesAccepted', 'False'), 'failed: the reason'],
  ['apiregistration.k8s.io/v1 APIService', {}, has('Available'), 'ready'],
  ['packaging.carvel.dev/v1alpha1 PackageInstall', {}, has('ReconcileFailed'), 'failed: the reason'],
  ['example.com/v1 Deployment', two, {}, 'ready'],
])('%s with %j and %j is %s', (type, spec, status, expected) => {
  const [apiVersion, kind] = type.split(' ')
  const object = { apiVersion, kind, metadata: { generation: 2 }, spec, status: { observedGeneration: 2, ...status } }
  expect(Object.values(readinessOf(object)).join(': ')).toBe(expected)
})
