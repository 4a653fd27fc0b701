import { hasCode } from './errors.js'
import { parseQuantity } from './quantity.js'

/** One resource of a ResourceQuota that a write would pass. */
export interface Excess {
  /** Such as `pods`, `count/jobs.batch` or `requests.storage`. */
  readonly resource: string
  readonly requested: number
  readonly used: number
  readonly limited: number
}

const EXCEEDED = /exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)/

function amountsOf(list = ''): Map<string, number> {
  const pairs = list.split(',').map((pair) => pair.split('='))
  return new Map(pairs.map(([resource = '', amount]) => [resource, parseQuantity(amount)]))
}

/**
 * What the server says when a quota refuses a write. It names only the first quota that does.
 *
 * @example
 * const full = exceededQuota(error)?.map(({ resource }) => resource)
 */
export function exceededQuota(error: unknown): Excess[] | undefined {
  const match = hasCode(error, 403) && EXCEEDED.exec(error.message)
  if (!match) return undefined
  const [used, limited] = [amountsOf(match[2]), amountsOf(match[3])]
  return [...amountsOf(match[1])].map(([resource, requested]) => ({
    resource,
    requested,
    used: used.get(resource) ?? NaN,
    limited: limited.get(resource) ?? NaN,
  }))
}
