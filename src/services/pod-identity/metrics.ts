import { Counter, Gauge, Histogram, type Metric, type Registry } from 'prom-client'
import type { AdmissionReply, ServedCertificate } from '../../index.js'

const HOUR = 3600
const DAY = 24 * HOUR
const LATENCY_BUCKETS_US = [125_000, 250_000, 500_000, 1_000_000, 2_000_000, 4_000_000, 8_000_000]

interface Sample {
  readonly metricName?: string
  readonly labels: Record<string, string | number>
  readonly value: number
}

/** The requests of one verb. Plain numbers, because hashing labels on each request costs more than the mutation. */
interface Tally {
  readonly byCode: Map<number, number>
  readonly buckets: number[]
  count: number
  sumUs: number
}

export interface PodIdentityMetrics {
  replied(reply: AdmissionReply): void
  mutated(method: string): void
  missed(): void
  answeredFromCache(): void
  sawAccount(): void
  presented(certificate: ServedCertificate): void
}

function registerRequestMetrics(registry: Registry, tallies: ReadonlyMap<string, Tally>): void {
  function register(name: string, type: string, help: string, read: (tally: Tally) => Sample[]): void {
    const values = (): Sample[] =>
      [...tallies].flatMap(([verb, tally]) =>
        read(tally).map((sample) => ({ ...sample, labels: { verb, path: '/mutate', ...sample.labels } })),
      )
    const metric = { name, get: async () => ({ name, type, help, values: values() }), reset: () => {} }
    registry.registerMetric(metric as unknown as Metric)
  }
  const totals = (name: string, { sumUs, count }: Tally): Sample[] => [
    { metricName: `${name}_sum`, labels: {}, value: sumUs },
    { metricName: `${name}_count`, labels: {}, value: count },
  ]
  register('http_request_count', 'counter', 'Requests, by verb, path and status.', ({ byCode }) =>
    [...byCode].map(([code, value]) => ({ labels: { code }, value })),
  )
  register('http_request_latencies', 'histogram', 'Reply times in microseconds.', (tally) => [
    ...[...LATENCY_BUCKETS_US, '+Inf'].map((le, index) => ({
      metricName: 'http_request_latencies_bucket',
      labels: { le },
      value: tally.buckets[index] ?? tally.count,
    })),
    ...totals('http_request_latencies', tally),
  ])
  register('http_request_duration_microseconds', 'summary', 'Reply times in microseconds.', (tally) =>
    totals('http_request_duration_microseconds', tally),
  )
}

/** The original's metrics, under their names. `selfIssued` adds the one on rotation. */
export function createMetrics(registry: Registry, selfIssued: boolean): PodIdentityMetrics {
  const registers = [registry]
  const tallies = new Map<string, Tally>()
  registerRequestMetrics(registry, tallies)
  const pods: Record<string, number> = { sts_web_identity: 0, container_credentials: 0 }
  registry.registerMetric(
    new Counter({
      name: 'pod_identity_webhook_pod_count',
      help: 'Pods that were given an identity.',
      labelNames: ['method'],
      registers: [],
      collect() {
        this.reset()
        for (const [method, count] of Object.entries(pods)) this.inc({ method }, count)
      },
    }),
  )
  const counter = (name: string, help: string): Counter => new Counter({ name, help, registers })
  const missing = counter('pod_identity_webhook_missing_sa_count', 'Pods whose account could not be resolved.')
  const stale = counter(
    'pod_identity_webhook_cache_fallback_count',
    'Pods answered from the cache after a failed read.',
  )
  const used = new Gauge({ name: 'pod_identity_webhook_used', help: '1 once any account has been seen.', registers })
  const rotation = new Histogram({
    name: 'certificate_manager_server_rotation_seconds',
    help: 'How long the previous certificate lived before it was replaced.',
    buckets: [60, HOUR, 4 * HOUR, DAY, 7 * DAY, 30 * DAY, 90 * DAY, 180 * DAY, 360 * DAY, 1440 * DAY],
    registers: selfIssued ? registers : [],
  })
  let previous: ServedCertificate | undefined

  return {
    replied({ method, path, code, durationMs }) {
      if (path !== '/mutate') return
      // HTTP/2 lets a client send any word as the verb, and each would be a series for ever.
      const verb = method === 'POST' || /^(GET|HEAD|PUT|PATCH|DELETE|OPTIONS)$/.test(method) ? method : 'OTHER'
      const tally = tallies.get(verb) ?? {
        byCode: new Map(),
        buckets: LATENCY_BUCKETS_US.map(() => 0),
        count: 0,
        sumUs: 0,
      }
      if (tally.count++ === 0) tallies.set(verb, tally)
      const us = durationMs * 1000
      tally.sumUs += us
      tally.byCode.set(code, (tally.byCode.get(code) ?? 0) + 1)
      LATENCY_BUCKETS_US.forEach((limit, index) => us <= limit && tally.buckets[index]!++)
    },
    mutated: (method) => (pods[method] = (pods[method] ?? 0) + 1),
    missed: () => missing.inc(),
    answeredFromCache: () => stale.inc(),
    sawAccount: () => used.set(1),
    presented(certificate) {
      if (previous) rotation.observe((Date.now() - previous.notBefore.getTime()) / 1000)
      previous = certificate
    },
  }
}
