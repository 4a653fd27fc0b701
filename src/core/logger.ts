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
