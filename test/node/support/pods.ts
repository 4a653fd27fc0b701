import { Deployment, Pod } from 'kube-deputy/kinds'
import { eventually, until } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { client } from './cluster.js'
import { IMAGE } from './images.js'

/** As OpenShift assigns them: in no image's /etc/passwd, and with root's group. */
export const ASSIGNED_USER = { runAsUser: 1_000_680_000, runAsGroup: 0, fsGroup: 1_000_680_000 }

/** A pod that meets the restricted profile. Without a command it sleeps. */
export function podOf(key, container = {}, spec = {}) {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } }
  const command = 'args' in container ? undefined : ['sleep', 'infinity']
  return {
    metadata: key,
    spec: {
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'main', image: IMAGE, command, securityContext, ...container }],
      ...spec,
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' }, ...spec.securityContext },
    },
  }
}

export const stateOf = async (pod) => (await client.get(Pod, pod)).status.containerStatuses?.[0].state

/** Resolves to the pod, once it runs. */
export async function startPod(pod) {
  const { metadata } = await client.create(Pod, pod)
  await until(async () => (await stateOf(metadata))?.running)
  return client.get(Pod, metadata)
}

export const terminated = (pod) => until(async () => (await stateOf(pod))?.terminated)

/** Runs a pod to its end, and resolves to what it printed. */
export async function outputOf(pod) {
  const { metadata } = await client.create(Pod, pod)
  const { exitCode } = await terminated(metadata)
  const output = await client.logs(metadata)
  expect(exitCode, output.slice(-2000)).toBe(0)
  return output
}

export const shell = async (pod, script) => (await client.exec(pod, ['sh', '-c', script])).stdout.trim()

/** Keeps a pod's status readable after its deletion. The result resolves to its exit code, and lets it go. */
export async function watchExit({ namespace, name }) {
  const key = { namespace, name }
  await client.patch(Pod, key, { metadata: { finalizers: ['example.com/exit-code'] } })
  return async () => {
    const { exitCode } = await terminated(key)
    await client.patch(Pod, key, { metadata: { finalizers: null } })
    return exitCode
  }
}

/** Waits until every Deployment of the namespace has only ready pods of its newest template. */
export function rolledOut(namespace, labels?) {
  return eventually(async () => {
    const deployments = await client.list(Deployment, { namespace, labels })
    expect(deployments).not.toEqual([])
    for (const { metadata, spec, status } of deployments) {
      const counts = [status.replicas, status.updatedReplicas, status.readyReplicas].map((count) => count ?? 0)
      const wanted = [metadata.generation, spec.replicas, spec.replicas, spec.replicas]
      expect([status.observedGeneration, ...counts], metadata.name).toEqual(wanted)
    }
  })
}
