type LogMethod = (fields: object, message: string) => void

/** The part of pino's interface that the library uses. An error goes in the field `err`. */
export interface Logger {
  debug: LogMethod
  info: LogMethod
  warn: LogMethod
  error: LogMethod
  /**
   * Lets the library skip the work of a line that would be dropped. Without it, every line is made.
   *
   * @example
   * if (ctx.log.isLevelEnabled?.('debug')) ctx.log.debug({ causes: ctx.causes }, 'running')
   */
  isLevelEnabled?(level: string): boolean
  /**
   * A logger that adds these fields to every line.
   *
   * @example
   * ctx.log.child({ bucket: 'backups' }).info({}, 'uploaded')
   */
  child(fields: object): Logger
}

type TextMethod = LogMethod & ((message: string) => void)

/** The logger that the library hands to your code. A line needs no fields. */
export interface Log extends Logger {
  debug: TextMethod
  info: TextMethod
  warn: TextMethod
  error: TextMethod
  /**
   * A logger that adds these fields to every line.
   *
   * @example
   * ctx.log.child({ bucket: 'backups' }).info('uploaded')
   */
  child(fields: object): Log
}

/** The program's own logger may expect both arguments. */
export function logOf(logger: Logger): Log {
  const method =
    (level: 'debug' | 'info' | 'warn' | 'error') =>
    (first: object | string, message = ''): void =>
      typeof first === 'string' ? logger[level]({}, first) : logger[level](first, message)
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    isLevelEnabled: (level) => logger.isLevelEnabled?.(level) ?? true,
    child: (fields) => logOf(logger.child(fields)),
  }
}
