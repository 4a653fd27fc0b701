import { createRequire } from 'node:module'
import type * as Pino from 'pino'
import type { Logger } from '../core/logger.js'

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const
type Level = (typeof LEVELS)[number]

function createPino(level: Level): Logger {
  const { pino, destination, stdTimeFunctions } = createRequire(import.meta.url)('pino') as typeof Pino
  return pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    destination({ dest: 2, sync: true }),
  )
}

/** Makes the real logger for its first line, so that a program that logs nothing never loads one. */
function lazily(level: Level, create: () => Logger): Logger {
  let made: Logger | undefined
  const real = (): Logger => (made ??= create())
  const method = (name: Exclude<Level, 'silent'>): Logger['info'] =>
    LEVELS.indexOf(name) < LEVELS.indexOf(level) ? () => {} : (fields, message) => real()[name](fields, message)
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    child: (fields) => lazily(level, () => real().child(fields)),
  }
}

/** JSON lines on standard error, written at once so that a crash loses none. */
export function createLogger(level: Level = 'info'): Logger {
  return lazily(level, () => createPino(level))
}
