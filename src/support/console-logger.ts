import type { Logger } from '../core/logger.js'

const LEVELS = ['debug', 'info', 'warn', 'error'] as const

export type Level = (typeof LEVELS)[number]

const showErrors = (_key: string, value: unknown): unknown => (value instanceof Error ? value.message : value)

/** Tab-separated time, level, message and fields: the layout of zap's `console` encoder. */
export function createConsoleLogger(
  least: Level,
  write: (line: string) => unknown = (line) => process.stderr.write(line),
  bound: object = {},
): Logger {
  const method = (level: Level): Logger['info'] => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(least)) return () => {}
    return (fields, message) => {
      const details = JSON.stringify({ ...bound, ...fields }, showErrors)
      const columns = [new Date().toISOString(), level, message.replaceAll('\n', ' ')]
      write(`${[...columns, ...(details === '{}' ? [] : [details])].join('\t')}\n`)
    }
  }
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    child: (fields) => createConsoleLogger(least, write, { ...bound, ...fields }),
  }
}
