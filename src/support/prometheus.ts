import { createRequire } from 'node:module'
import type * as Prometheus from 'prom-client'

/** Loaded on first use, so that a program with only a client or a cache does not carry it. */
export function prometheus(): typeof Prometheus {
  return createRequire(import.meta.url)('prom-client') as typeof Prometheus
}
