import { type Steps, valueAt } from '../../../core/pointer.js'
import type { KubeObject } from '../../../index.js'
import { dotted, placesOf } from '../kapp/paths.js'
import type { Manifest } from '../render/manifests.js'
import { fieldAt, groupKind } from './objects.js'

const POD_PORTS = 'spec.template.spec.containers.*.ports.*'
const MOST_EXCLUSIVES = 100

/**
 * What only one object can have at a time: a Service's node ports and addresses, a workload's host ports and an
 * Ingress's routes. A renamed object needs them, so its predecessor cannot wait to be pruned until it is ready.
 */
export function exclusivesOf(object: Manifest | KubeObject): string[] {
  const places = (path: string): Steps[] => placesOf(dotted(path), object)
  const valuesAt = (word: string, ...paths: string[]): string[] =>
    paths
      .flatMap(places)
      .map((steps) => valueAt(object, steps))
      .filter((value) => value && value !== 'None' && typeof value !== 'object')
      .map((value) => `${word} ${String(value)}`)
      .slice(0, MOST_EXCLUSIVES)

  switch (groupKind(object)) {
    case 'Service':
      return [
        ...valuesAt('node port', 'spec.ports.*.nodePort', 'spec.healthCheckNodePort'),
        ...valuesAt('address', 'spec.clusterIP', 'spec.clusterIPs.*', 'spec.loadBalancerIP'),
      ]
    case 'DaemonSet.apps':
    case 'Deployment.apps':
    case 'StatefulSet.apps':
      return valuesAt(
        'host port',
        `${POD_PORTS}.${fieldAt(object, 'spec.template.spec.hostNetwork') ? 'containerPort' : 'hostPort'}`,
      )
    case 'Ingress.networking.k8s.io':
      return places('spec.rules.*.http.paths.*.path')
        .slice(0, MOST_EXCLUSIVES)
        .map(
          (steps) =>
            `route ${JSON.stringify([valueAt(object, [...steps.slice(0, 3), 'host']), valueAt(object, steps)])}`,
        )
    default:
      return []
  }
}
