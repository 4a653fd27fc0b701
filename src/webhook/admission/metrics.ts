import type { Registry } from 'prom-client'
import { prometheus } from '../../support/libraries.cjs'
import type { AdmissionReply, ServedCertificate } from './types.js'

export interface AdmissionMetrics {
  replied(reply: AdmissionReply): void
  presented(certificate: ServedCertificate): void
}

const byRegistry = new WeakMap<Registry, AdmissionMetrics>()

/** Servers that share a registry share its metrics. */
export function admissionMetrics(registry: Registry): AdmissionMetrics {
  const known = byRegistry.get(registry)
  if (known) return known

  const { Gauge, Histogram } = prometheus()
  const durations = new Histogram({
    name: 'deputy_admission_duration_seconds',
    help: 'Time from the start of a review to its reply.',
    labelNames: ['path', 'result'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [registry],
  })
  const expiry = new Gauge({
    name: 'deputy_admission_certificate_expiry_timestamp_seconds',
    help: 'When the certificate being served expires.',
    registers: [registry],
  })
  const metrics: AdmissionMetrics = {
    replied({ path, code, allowed, durationMs }) {
      const result = code !== 200 ? 'error' : allowed ? 'allowed' : 'denied'
      durations.observe({ path, result }, durationMs / 1000)
    },
    presented: ({ notAfter }) => expiry.set(notAfter.getTime() / 1000),
  }
  byRegistry.set(registry, metrics)
  return metrics
}
