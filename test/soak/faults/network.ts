import type { Fault, FaultProxy, ProxyRequest } from 'kube-deputy/testing'
import type { NetworkFault } from './plan.js'

/** Ends a fault, and says whether it met any traffic. */
export type Undo = () => boolean

const oneOf = <T>(variant: number, ...forms: T[]): T => forms[variant % forms.length] as T
const isWork = ({ method, resource }: ProxyRequest): boolean => method !== 'GET' && resource !== 'leases'

function standing(fault: Fault): Undo {
  return () => {
    fault.undo()
    return fault.hits > 0
  }
}

export const NETWORK_FAULTS: Readonly<Record<NetworkFault, (proxy: FaultProxy, variant: number) => Undo>> = {
  reset: (proxy, variant) => standing(proxy.reset({ stage: oneOf(variant, 'request', 'response') })),
  'unacknowledged writes'(proxy) {
    return standing(proxy.reset({ stage: 'response', match: isWork, times: 3 }))
  },
  'black hole': (proxy) => standing(proxy.blackHole()),
  'dead connections': (proxy) => standing(proxy.blackHole({ existingOnly: true })),
  '410': (proxy, variant) => standing(proxy.expire({ as: oneOf(variant, 'event', 'status') })),
  // What was held back is never delivered, so only a new list can tell what changed.
  'lost events'(proxy) {
    const undo = standing(proxy.hold({ stage: 'events' }))
    return () => {
      proxy.expire().undo()
      return undo()
    }
  },
  '429': (proxy, variant) => standing(proxy.throttle({ retryAfterMs: oneOf(variant, 1000, 2000) })),
  '401 or 5xx': (proxy, variant) => standing(proxy.fail(oneOf(variant, 401, 500, 503, 504))),
  lag(proxy, variant) {
    return standing(
      proxy.delay(oneOf(variant, 200, 500, 900, 2000), { stage: oneOf(variant, 'events', 'response', 'request') }),
    )
  },
  'watches ended'(proxy) {
    const hadWatches = proxy.openWatches > 0
    proxy.endWatches()
    return () => hadWatches
  },
}
