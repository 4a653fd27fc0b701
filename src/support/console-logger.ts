import { stringifyExactly } from '../core/exact-numbers.js'
import type { Logger } from '../core/logger.js'
import { type LogLevel, isEnabled } from './logger.js'

const showErrors = (_key: string, value: unknown): unknown => (value instanceof Error ? value.message : value)

/** Tab-separated time, level, message and fields: the layout of zap's `console` encoder. */
export function createConsoleLogger(
  least: LogLevel,
  write: (line: string) => unknown = (line) => process.stderr.write(line),
  bound: object = {},
): Logger {
  const method = (level: LogLevel): Logger['info'] => {
    if (!isEnabled(level, least)) return () => {}
    return (fields, message) => {
      const details = stringifyExactly({ ...bound, ...fields }, showErrors)
      const columns = [new Date().toISOString(), level, message.replaceAll('\n', ' ')]
      write(`${[...columns, ...(details === '{}' ? [] : [details])].join('\t')}\n`)
    }
  }
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    isLevelEnabled: (level) => isEnabled(level, least),
    child: (fields) => createConsoleLogger(least, write, { ...bound, ...fields }),
  }
}
