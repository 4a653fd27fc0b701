import { ConfigError } from './errors.js'

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 3.6e6 }
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|\u00b5s|\u03bcs|ms|s|m|h)/gy

/**
 * Reads a Go duration, as Kubernetes fields and flags spell them, into milliseconds.
 *
 * @example
 * parseDuration('1m30s') // 90000
 */
export function parseDuration(text: string): number {
  const unsigned = text.replace(/^[+-]/, '')
  if (unsigned === '0') return 0
  let total = 0
  let read = 0
  for (const [part, amount, unit = ''] of unsigned.matchAll(PART)) {
    total += Number(amount) * (UNIT_MS[unit] ?? 0)
    read += part.length
  }
  if (read === 0 || read < unsigned.length) {
    throw new ConfigError(`invalid duration ${JSON.stringify(text)}: write it like 100ms, 30s or 1h30m`)
  }
  return text.startsWith('-') ? -total : total
}
