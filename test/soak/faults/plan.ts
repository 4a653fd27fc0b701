import { CONTROLLERS, type ServiceName, WEBHOOKS } from '../fleet/services.js'
import { Random } from '../random.js'
import { type Tenant, TENANTS } from '../tenants.js'

/** The faults that every round has, with the least and the most seconds that each lasts. */
const NETWORK = {
  reset: [0, 3],
  'unacknowledged writes': [2, 8],
  'black hole': [2, 12],
  '410': [0, 3],
  'lost events': [3, 8],
  '429': [2, 5],
  '401 or 5xx': [1, 4],
  lag: [3, 8],
  'watches ended': [0, 0],
} as const

const TENANT = {
  'account recreated': [0, 0],
  'account deleted': [1, 20],
  'binding deleted': [1, 20],
  'role emptied': [1, 20],
} as const

export type NetworkFault = keyof typeof NETWORK | 'dead connections'
export type TenantFault = keyof typeof TENANT
export type FaultKind = NetworkFault | TenantFault | 'own rights revoked' | 'kill -9' | 'failover'

export interface PlannedFault {
  readonly kind: FaultKind
  readonly atMs: number
  readonly forMs: number
  readonly service: ServiceName
  /** Which of the service's running replicas, counted round. */
  readonly replica: number
  readonly tenant: Tenant
  /** Chooses among the forms of this kind, such as a 410 as an event or as a status. */
  readonly variant: number
}

export interface Round {
  /** Comes first, and the faults' clock starts after it, so that a slow start-up does not use up the storm. */
  readonly restart: { readonly compact: boolean } | undefined
  readonly stormMs: number
  readonly faults: readonly PlannedFault[]
}

const BRIEF_MS = 20_000
/** Long enough for two handovers after a time-out, and for pings to find a dead connection. */
const LONG_MS = 70_000
const FINALE_MS = 4000
/** Those that act as the tenants' accounts. */
const ACTING = ['policies', 'packages', 'secrets'] as const
const TARGETS = [...WEBHOOKS, ...CONTROLLERS, ...CONTROLLERS]

/** Every second round is long. The same seed and number always give the same round. */
export function planRound(seed: number, number: number): Round {
  const random = new Random(seed, `round ${number}`)
  const isLong = number % 2 === 0
  const stormMs = isLong ? LONG_MS : BRIEF_MS
  const faults: PlannedFault[] = []
  const add = (kind: FaultKind, [least, most]: readonly [number, number], fixed: Partial<PlannedFault> = {}): void => {
    faults.push({
      kind,
      atMs: random.between(0, stormMs - 2000),
      forMs: random.between(least * 1000, most * 1000),
      service: random.pick(TARGETS),
      replica: random.between(0, 5),
      tenant: random.pick(TENANTS),
      variant: random.between(0, 11),
      ...fixed,
    })
  }

  for (let deal = 0; deal < (isLong ? 2 : 1); deal++) {
    for (const [kind, seconds] of Object.entries(NETWORK)) add(kind as FaultKind, seconds)
    for (const [kind, seconds] of Object.entries(TENANT))
      add(kind as FaultKind, seconds, { service: random.pick(ACTING) })
  }
  add('own rights revoked', [1, 4])
  if (isLong) add('dead connections', [60, 60], { atMs: random.between(0, 10_000) })
  for (const service of CONTROLLERS) {
    if (isLong) add('failover', [4, 15], { service, atMs: random.between(0, 10_000) })
    else add('kill -9', [0, 0], { service, atMs: random.between(3000, 6000) })
    // Later churn would write over what a lost event left stale, so some are lost at the very end.
    add('lost events', [4, 4], { service, atMs: stormMs - FINALE_MS })
  }
  const restart = isLong ? undefined : { compact: random.chance(0.5) }
  return { restart, stormMs, faults: faults.sort((a, b) => a.atMs - b.atMs) }
}
