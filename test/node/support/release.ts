// The chart's release "deputy", installed as the deployment guide says.
import { Deployment, Lease, Node, Pod } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { CHART, everyService, helm } from '../../chart/helm.js'
import { client, deputy, kubeconfig, kubectl, setSchedulable } from './cluster.js'
import { REPOSITORY } from './images.js'
import { IS_SLOW, SLOW_PROBES } from './pace.js'
import { rolledOut } from './pods.js'

export const NAMESPACE = 'deputy-system'
export const LEASES = {
  policies: 'policy-propagator.open-cluster-management.io',
  packages: 'deputy-packages',
  secrets: 'deputy-secrets',
}
export const COMPONENTS = ['pod-identity', 'app-labels', ...Object.keys(LEASES)]
export const SLOW_WEBHOOKS = IS_SLOW ? { webhooks: { timeoutSeconds: 30 } } : {}

/** Every service is on, and all else is the chart's default, but for the time limits of a slow node. */
export function valuesWith({ defaults, ...values } = {}) {
  const probes = IS_SLOW ? { probes: SLOW_PROBES } : {}
  return everyService({
    image: { repository: REPOSITORY },
    ...SLOW_WEBHOOKS,
    defaults: { ...probes, ...defaults },
    ...values,
  })
}

export const runHelm = (args, values?) => helm([...args, '--namespace', NAMESPACE], { kubeconfig, values })
export const release = (values, chart = CHART) => runHelm(['upgrade', '--install', 'deputy', chart], values)

/** One replica of one service. */
export function releaseAlone(component, own) {
  const key = component.replace(/-(.)/, (_, letter) => letter.toUpperCase())
  const { image, webhooks, defaults } = valuesWith({ defaults: { replicas: 1 } })
  return release({ image, webhooks, defaults, [key]: { enabled: true, ...own } })
}

export async function createCrds(services = Object.keys(LEASES)) {
  for (const service of services) await kubectl(['create', '-f', '-'], await deputy('crds', service))
  await kubectl(['wait', '--for=condition=Established', 'crd', '--all', '--timeout=5m'])
}

/** Those of one service, or of all. */
export const podsOf = (component?) =>
  client.list(Pod, { namespace: NAMESPACE, labels: `app.kubernetes.io/component${component ? `=${component}` : ''}` })

/**
 * Lets the release's pods, which wait for a cordoned node, start, and resolves once all are ready. A slow node starts one
 * service at a time, because with all at once it cannot finish a TLS handshake within the services' limit.
 */
export async function startReplicas() {
  if (IS_SLOW) {
    const [node] = await client.list(Node)
    const target = { kind: Node.kind, name: node.metadata.name }
    for (const { metadata, spec } of await client.list(Deployment, { namespace: NAMESPACE })) {
      const component = metadata.labels['app.kubernetes.io/component']
      const waiting = await eventually(async () => {
        const found = (await podsOf(component)).filter((pod) => !pod.spec.nodeName)
        expect(found).toHaveLength(spec.replicas)
        return found
      })
      for (const { metadata: key } of waiting)
        await client.createSubresource(Pod, key, 'binding', {
          apiVersion: 'v1',
          kind: 'Binding',
          metadata: { name: key.name },
          target,
        })
      await rolledOut(NAMESPACE, `app.kubernetes.io/component=${component}`)
    }
  }
  await setSchedulable(true)
  await rolledOut(NAMESPACE)
}

export async function leaderOf(component) {
  const { spec } = await client.get(Lease, { namespace: NAMESPACE, name: LEASES[component] })
  return { namespace: NAMESPACE, name: spec.holderIdentity?.split('_')[0] }
}

export async function expectNoRestarts() {
  const restarted = (await podsOf()).filter(({ status }) => status.containerStatuses?.[0].restartCount > 0)
  expect(restarted.map(({ metadata, status }) => [metadata.name, status.containerStatuses[0].lastState])).toEqual([])
}
