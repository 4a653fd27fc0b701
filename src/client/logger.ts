import { destination, pino, stdTimeFunctions } from 'pino'
import type { Logger } from '../core/logger.js'

/** JSON lines on standard error, written at once so that a crash loses none. */
export function createLogger(level: 'debug' | 'info' | 'warn' | 'error' | 'silent' = 'info'): Logger {
  return pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    destination({ dest: 2, sync: true }),
  )
}
