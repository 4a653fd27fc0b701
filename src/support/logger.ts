import { ConfigError } from '../core/errors.js'
import type { Logger } from '../core/logger.js'
import { pino as loadPino } from './libraries.cjs'

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const
export type LogLevel = (typeof LEVELS)[number]

export function checkLevel(level: string, source: string): LogLevel {
  const known = LEVELS.find((name) => name === level.trim().toLowerCase())
  if (!known) throw new ConfigError(`${source} must be one of ${LEVELS.join(', ')}, not ${JSON.stringify(level)}`)
  return known
}

export function levelFromEnv(): LogLevel | undefined {
  const level = process.env.DEPUTY_LOG_LEVEL
  return level ? checkLevel(level, 'DEPUTY_LOG_LEVEL') : undefined
}

export function isEnabled(level: string, least: LogLevel): boolean {
  return LEVELS.indexOf(level as LogLevel) >= LEVELS.indexOf(least)
}

function createPino(level: LogLevel): Logger {
  const { pino, destination, stdTimeFunctions } = loadPino()
  return pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    destination({ dest: 2, sync: true }),
  )
}

/** Makes the real logger for its first line, so that a program that logs nothing never loads one. */
function lazily(level: LogLevel, create: () => Logger): Logger {
  let made: Logger | undefined
  const real = (): Logger => (made ??= create())
  const method = (name: Exclude<LogLevel, 'silent'>): Logger['info'] =>
    isEnabled(name, level) ? (fields, message) => real()[name](fields, message) : () => {}
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    isLevelEnabled: (name) => isEnabled(name, level),
    child: (fields) => lazily(level, () => real().child(fields)),
  }
}

/** JSON lines on standard error, written at once so that a crash loses none. */
export function createLogger(level: LogLevel = levelFromEnv() ?? 'info'): Logger {
  return lazily(level, () => createPino(level))
}
