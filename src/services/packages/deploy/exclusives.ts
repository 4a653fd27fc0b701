import { type KubeObject, type Steps, valueAt, stringifyExactly } from '../../../index.js'
import { dotted, placesOf } from '../kapp/paths.js'
import type { Manifest } from '../render/manifests.js'
import { fieldAt, groupKind } from './objects.js'

const POD_PORTS = 'spec.template.spec.containers.*.ports.*'
const MOST_EXCLUSIVES = 100

/** Something that only one object can have at a time, and where an object asks for it. */
export interface Exclusive {
  readonly what: string
  readonly steps: Steps
}

/**
 * A Service's node ports and addresses, a workload's host ports and an Ingress's routes. A renamed object needs them,
 * so its predecessor cannot wait to be pruned until it is ready.
 */
export function exclusivesOf(object: Manifest | KubeObject): Exclusive[] {
  const at = (name: (value: string, steps: Steps) => string, ...paths: string[]): Exclusive[] =>
    paths
      .flatMap((path) => placesOf(dotted(path), object))
      .flatMap((steps) => {
        const value = valueAt(object, steps)
        const isSet = (typeof value === 'string' || typeof value === 'number') && value && value !== 'None'
        return isSet ? { what: name(String(value), steps), steps } : []
      })
      .slice(0, MOST_EXCLUSIVES)

  switch (groupKind(object)) {
    case 'Service':
      return [
        ...at((port) => `node port ${port}`, 'spec.ports.*.nodePort', 'spec.healthCheckNodePort'),
        ...at((address) => `address ${address}`, 'spec.clusterIP', 'spec.clusterIPs.*', 'spec.loadBalancerIP'),
      ]
    case 'DaemonSet.apps':
    case 'Deployment.apps':
    case 'StatefulSet.apps':
      return at(
        (port, steps) =>
          stringifyExactly(['host port', port, valueAt(object, [...steps.slice(0, -1), 'protocol']) ?? 'TCP']),
        `${POD_PORTS}.${fieldAt(object, 'spec.template.spec.hostNetwork') ? 'containerPort' : 'hostPort'}`,
      )
    case 'Ingress.networking.k8s.io':
      return at(
        (path, steps) => stringifyExactly(['route', valueAt(object, [...steps.slice(0, 3), 'host']), path]),
        'spec.rules.*.http.paths.*.path',
      )
    default:
      return []
  }
}
